// Models for which a plausible conclusion about a shape or a value is wrong.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("what ONNX Runtime computes survives where the standard suggests otherwise", "[shapes]") {
  const auto [opset, graph] = GENERATE(table<int, std::string>({
      // It samples volumes before opset 20.
      {16, R"(g (float[1, 1, 2, 2, 2] x, float[1, 1, 1, 1, 3] q, bool c) => (float[] y) {
           y = If(c) <then_branch = t () => (float[] r) { r = GridSample(x, q) }, else_branch = e () => (float[] s) { s = Relu(x) }> })"},
      // It pads for the kernel without its dilation.
      {17, R"(g (float[1, 1, 7] x) => (float[] y) {
           p = MaxPool <kernel_shape = [3], strides = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x)
           s = Shape <start = 1> (p) y = Reshape(p, s) })"},
      {17, R"(g (float[2] x) => (float[2] y) <int64 trips = {2}, bool[1] go = {1}> {
           y = Loop(trips, go, x) <body = b (int64 i, bool[] more, float[2] p) => (bool[] on, float[2] s) { on = Identity(more) s = Add(p, p) }> })"},
      {17, R"(g (int64[1] big) => (int64[1] y) <int64 prime = {1099511628211}, int64 zero = {0}> {
           a = Max(big, zero) hash = Mul(a, prime) y = Abs(hash) })"},
      {17,
       R"(g (float[1] x) => (int64[] y) <float from = {0}, float to = {3.05}, float step = {0.1}, float ten = {10}> {
           r = Range(from, to, step) s = Mul(r, ten) y = Cast <to = 7> (s) })"},
  }));
  INFO(graph);
  const Model model = Parse(opset, graph);
  Feeds given;
  if (graph.find("bool c") != std::string::npos) given.emplace("c", Bools({}, {1}));
  if (graph.find("big") != std::string::npos) given.emplace("big", Int64s({1}, {10000000}));
  Model mended = model.Clone();
  REQUIRE(Mend(mended).ok());
  CheckSameOutputs(model, mended, {{}}, given);
}

TEST_CASE("a branch that a pass repairs is not taken for one that cannot run", "[shapes]") {
  auto guarded = [](std::string_view indices) {
    return Parse(
        17,
        fmt::format(
            R"(g (float[1, 1, 4, 4] x, float[n, 4] boxes, bool c) => (float[?, 1, 1, 1] y) <{} i = {{0}}> {{
      y = If(c) <then_branch = t () => (float[] r) {{ r = RoiAlign <sampling_ratio = 2> (x, boxes, i) }},
                 else_branch = e () => (float[] q) {{ q = GlobalAveragePool(x) }}> }})",
            indices));
  };
  CheckSameOutputs(guarded("int64[1]"), Repair(guarded("int64[1, 1]")).model, {{{"n", 1}}},
                   {{"c", Bools({}, {1})}});
}

TEST_CASE("old opsets keep their own defaults and broadcasting", "[shapes]") {
  const Feeds feeds = {{"x", Floats({2, 1}, {10, 20})}};
  CheckOutputs(
      Repair(
          Parse(
              6,
              R"(g (float[2, 1] x) => (float[2, 3] y) <float[2, 2] a = {0, 0, 0, 0}, float[2] b = {1, 2}> {
                   s = Add <broadcast = 1, axis = 0> (a, b) y = Concat <axis = 1> (x, s) })"))
          .model,
      feeds, {Floats({2, 3}, {10, 1, 1, 20, 2, 2})});
  // No runtime at hand reads opset 3, where Concat's axis was 1 by default.
  const Model old =
      Parse(3,
            "g (float[2, 1] x) => (float[] y) { a = Concat <axis = 0> (x, x) n = Neg(x) "
            "b = Concat <axis = 0> (n, n) y = Concat(a, b) }");
  CHECK(MendCopy(old).model.graph().outputs()[0].static_shape() == Ints{4, 2});
}

TEST_CASE("an input without elements is known to name no axes", "[shapes]") {
  const Model model =
      Parse(13, "g (float[3, 2] x, int64[0] axes) => (float[] y) { y = ReduceSum(x, axes) }");
  CHECK(Named(model, "y").static_shape() == Run(model, RandomFeeds(model, {}))[0].shape());
}

TEST_CASE("a size is not read from an input that may be absent", "[shapes]") {
  const Model model = Parse(17, R"(g (float[n] spare, float[m, n] x) => (float[] y, float[] z)
      <float[1] spare = {1}, int64[4] none = {0, 0, 0, 0}, int64[2, 1] at = {3, 2}> {
      s = Shape(x) pads = ScatterND(none, at, s) y = Pad(x, pads) z = Neg(spare) })");
  const Mended mended = Repair(model);
  for (Use use : Named(mended.model, "spare").uses()) CHECK(use.node.Is("Neg"));

  const Model optional = Parse(17, R"(g (optional(float[n]) spare, float[m, n] x) => (float[] y)
      <int64[4] none = {0, 0, 0, 0}, int64[2, 1] at = {3, 2}> { s = Shape(x) pads = ScatterND(none, at, s) y = Pad(x, pads) })");
  CHECK(Named(Repair(optional).model, "spare").use_count() == 0);
}

}  // namespace
}  // namespace onnxmend::testing
