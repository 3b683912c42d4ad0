#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model WriteByRows(std::string_view rows) {
  return Parse(17, fmt::format(R"(g (float[2, n] x, float[2, n, 3] knots) => (float[2, n] y)
      <float zero = {{0}}, float far = {{-1000}}, int64 last = {{-1}}, int64[1] ones = {{1}}> {{
    inside = Greater(x, zero)  at = NonZero(inside)  list = Transpose(at)
    v = GatherND(x, list)  k = GatherND(knots, list)  {}  y = ScatterND(x, list, f) }})",
                               rows));
}

TEST_CASE("a masked write of what works row by row becomes a Where", "[shape-tensors]") {
  // Outside the mask, this index lies far out of range.
  const Model model = WriteByRows(
      R"(s = Softmax(k)  c = CumSum(s, last)  m = Mul(v, far)  h = Max(m, v)  i = Cast <to = 7> (h)
      u = Unsqueeze(i, ones)  e = GatherElements <axis = 1> (c, u)  f = Squeeze(e, ones))");
  const Mended mended = Repair(model, For("tensorrt-rtx"));
  CHECK(mended.Count("NonZero") + mended.Count("ScatterND") == 0);
  CheckSameOutputs(model, mended.model, {{{"n", 1}}, {{"n", 9}}});
  CheckSameOutputs(model, mended.model, {{{"n", 2}}}, {{"x", Floats({2, 2}, {-1})}});
}

TEST_CASE("the selection stays if a row depends on the others", "[shape-tensors]") {
  const Model model =
      WriteByRows(GENERATE("f = Softmax <axis = 0> (v)", "m = ReduceMean(v)  f = Sub(v, m)",
                           "s = Size(v)  c = Cast <to = 1> (s)  f = Div(v, c)"));
  const Mended mended = MendCopy(model, For("tensorrt-rtx"));
  CHECK(mended.Count("NonZero") == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 9}}});
}

TEST_CASE("a float input that decides a size is shielded", "[shape-tensors]") {
  const Model model = Parse(
      17, R"(g (float[n] x, float[1] pace) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> {
      a = Abs(x)  w = Mul(a, pace)  s = ReduceSum <keepdims = 0> (w)  c = Cast <to = 7> (s)  y = Range(zero, c, one) })");
  const Mended mended = Repair(model, For("tensorrt-rtx"));
  CHECK(mended.Count("CumSum") == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 5}}}, {{"pace", Floats({1}, {2.5})}});
}

}  // namespace
}  // namespace onnxmend::testing
