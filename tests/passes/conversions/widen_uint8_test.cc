#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("uint8 is widened through If and Loop, and still wraps around", "[widen-uint8]") {
  const std::string nodes = GENERATE(
      R"(u = If(c) <then_branch = t () => (uint8[n] p) { p = Add(a, a) }, else_branch = e () => (uint8[n] q) { q = Identity(x) }>
         y = Mul(u, a))",
      R"(y = If(c) <then_branch = t () => (uint8[n] p) {
           p = If(c) <then_branch = t2 () => (uint8[n] r) { r = Sub(x, a) }, else_branch = e2 () => (uint8[n] s) { s = Identity(a) }> },
         else_branch = e () => (uint8[n] q) { f = Cast <to = 6> (a)  g = Mul(f, f)  q = Cast <to = 2> (g) }>)",
      R"(u, all = Loop(three, , a) <body = b (int64 t, bool k, uint8[n] h) => (bool k2, uint8[n] h2, uint8[n] each) {
           k2 = Identity(k)  h2 = Add(h, x)  each = Mul(h, h) }>
         last = Gather(all, two)  y = Sub(u, last))");
  INFO(nodes);
  const Model model = Parse(
      17,
      fmt::format(
          R"(g (uint8[n] x, bool c) => (uint8[n] y) <int64 two = {{2}}, int64 three = {{3}}> {{ a = Mul(x, x)  {} }})",
          nodes));
  const Mended mended = Repair(model, For(GENERATE("tensorrt-8.6", "tensorrt")));
  for (Node node : mended.model.graph().AllNodes()) {
    for (Value output : node.outputs())
      CHECK((output.dtype() != DType::kUint8 || (output.is_output() && !node.graph().parent())));
  }
  for (const int64_t flag : {0, 1}) {
    for (const Ints& x : {Ints{}, Ints{200}, Ints{0, 1, 17, 128, 255}}) {
      const Feeds feeds = {{"x", Tensor::FromInts(DType::kUint8, {std::ssize(x)}, x)},
                           {"c", Bools({}, {flag})}};
      CheckOutputs(mended.model, feeds, Run(model, feeds));
    }
  }
}

}  // namespace
}  // namespace onnxmend::testing
