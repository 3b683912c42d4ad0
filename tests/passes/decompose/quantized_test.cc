#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("Q and DQ pairs survive every pass", "[decompose]") {
  // There are twin pairs, pairs on weights, a pair behind a no-op and one inside a decided If.
  const Model model = Parse(GENERATE(13, 21), R"(
    g (float[n, 2] x) => (float[n, 2] y)
        <float s = {0.05}, int8 z = {0}, int8[2, 2] k = {9, -7, 3, 20}, float[2, 2] f = {1, 2, -1, 0.3},
         bool yes = {1}> {
      q1 = QuantizeLinear(x, s, z)  d1 = DequantizeLinear(q1, s, z)
      q2 = QuantizeLinear(x, s, z)  d2 = DequantizeLinear(q2, s, z)
      dk = DequantizeLinear(k, s, z)
      qf = QuantizeLinear(f, s, z)  df = DequantizeLinear(qf, s, z)
      a = MatMul(d1, dk)
      c = MatMul(d2, df)
      sum = Add(a, c)
      q3 = QuantizeLinear(sum, s, z)  d3 = DequantizeLinear(q3, s, z)
      same = Identity(d3)
      y = If(yes) <
        then_branch = t () => (float[n, 2] d4) {
          q4 = QuantizeLinear(same, s, z)  d4 = DequantizeLinear(q4, s, z) },
        else_branch = e () => (float[n, 2] r) { r = Relu(same) }>
    })");
  const Mended mended =
      Repair(model, For(GENERATE("onnxruntime", "tensorrt-8.6", "tensorrt", "openvino")));

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CHECK(mended.Count("QuantizeLinear") == 5);
  CHECK(mended.Count("DequantizeLinear") == 6);
  for (Node node : mended.model.graph().nodes()) {
    if (!node.Is("QuantizeLinear")) continue;
    REQUIRE(node.output().use_count() == 1);
    CHECK(node.output().uses().at(0).node.Is("DequantizeLinear"));
  }
  CheckSameOutputs(model, mended.model, {{{"n", 1}}, {{"n", 9}}});
}

TEST_CASE("QLinear operators become float ones between Q and DQ", "[decompose]") {
  const Model model = Parse(13, R"(
    g (float[n, 1, 3, w] x) => (float[n, 2, 2, 2] y, float[n, 2, 2, w] z)
        <float s = {0.03}, int8 o = {0}, float out = {0.0713}, int32[2] bias = {700, -300},
         int8[2, 1, 2, 1] k = {9, -7, 3, 20}, float[2] ks = {0.11, 0.07}, int8[2] ko = {0, 0},
         int8[4, 2] m = {5, 1, -9, 30, 2, 2, -17, 4}, int64[4] columns = {0, 1, 1, -1}> {
      q = QuantizeLinear(x, s, o)
      c = QLinearConv(q, s, o, k, ks, ko, out, o, bias)
      z = DequantizeLinear(c, out, o)
      g = Gather <axis = 3> (z, columns)
      r = QuantizeLinear(g, out, o)
      p = QLinearMatMul(r, out, o, m, s, o, out, o)
      y = DequantizeLinear(p, out, o)
    })");
  const Mended mended = Repair(model, For("tensorrt"));

  CHECK(FirstOf(mended.model, "Conv").input(1).producer().Is("DequantizeLinear"));
  CHECK(FirstOf(mended.model, "MatMul").output().uses().at(0).node.Is("QuantizeLinear"));
  CheckSameOutputs(model, mended.model, {{{"n", 1}, {"w", 2}}, {{"n", 2}, {"w", 5}}});
}

}  // namespace
}  // namespace onnxmend::testing
