#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model Bags(std::string_view pooling, std::string_view step = "one") {
  return Parse(17, fmt::format(R"(g (float[i, 4] rows, int64[b] offsets) => (float[b, 4] y)
      <float[1, 4] zeros = {{0, 0, 0, 0}}, int64[1] ones = {{1}}, int64[1] first = {{0}}, int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}> {{
    length = Shape <end = 1> (rows)  bounds = Concat <axis = 0> (offsets, length)  count = Size(offsets)
    empty = SequenceEmpty()  any = Less(zero, count)
    end, list = Loop("", any, zero, empty) <body = bag (int64 trip, bool go, int64 k, seq(float) old) => (bool on, int64 next, seq(float) new) {{
      k0 = Reshape(k, ones)  k1 = Add(k0, ones)  k2 = Add(k1, ones)
      from = Slice(bounds, k0, k1)  to = Slice(bounds, k1, k2)  bare = Equal(from, to)
      row = If(bare) <then_branch = none () => (float[1, 4] blank) {{ blank = Identity(zeros) }},
                      else_branch = some () => (float[1, 4] pooled) {{ part = Slice(rows, from, to)  pooled = {} }}>
      new = SequenceInsert(old, row)  next = Add(k, {})  on = Less(next, count) }}>
    y = ConcatFromSequence <axis = 0> (list) }})",
                               pooling, step));
}

TEST_CASE("a Loop over bags becomes a masked reduction", "[sequences]") {
  const Model model = Bags(GENERATE("ReduceSum(part, first)", "ReduceMean <axes = [0]> (part)",
                                    "ReduceMax <axes = [0]> (part)"));
  const Mended mended = Repair(model, For("tensorrt-rtx"));
  CHECK(mended.Count("Loop") + mended.Count("If") == 0);
  for (const Ints& offsets : {Ints{0}, Ints{0, 2, 2, 5, 6}})
    CheckSameOutputs(model, mended.model, {{{"i", 6}}},
                     {{"offsets", Int64s({std::ssize(offsets)}, offsets)}});
}

TEST_CASE("a Loop that skips bags, or does more with them, stays", "[sequences]") {
  CHECK(MendCopy(Bags("ReduceSum(part, first)", "two"), For("tensorrt-rtx")).Count("Loop") == 1);
  CHECK(MendCopy(Bags("ReduceProd <axes = [0]> (part)"), For("tensorrt-rtx")).Count("Loop") == 1);
}

}  // namespace
}  // namespace onnxmend::testing
