// What may be concluded inside a branch, and what may be moved there.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("a clamped size in a condition says nothing more of the size", "[control_flow]") {
  const std::string test =
      GENERATE("m = Min (n, one)  c = Greater (m, zero)",
               "d = Sub (n, four)  v = Min (d, one)  m = Max (v, zero)  c = Equal (m, zero)");
  const Model model = Parse(17, fmt::format(R"(
    g (float[rows] x) => (float[rows] y) <int64 zero = {{0}}, int64 one = {{1}}, int64 four = {{4}}> {{
      n = Size (x)  {}
      y = If (c) <then_branch = t () => (float[] p) {{ e = Sub (n, four)  f = Cast <to = 1> (e)  p = Mul (x, f) }},
                  else_branch = e () => (float[] q) {{ q = Neg (x) }}>
    }})",
                                            test));
  CheckSameOutputs(model, Repair(model).model,
                   {{{"rows", 0}}, {{"rows", 1}}, {{"rows", 3}}, {{"rows", 6}}});
}

TEST_CASE("a Concat is not copied to where it would be ill-shaped", "[control_flow]") {
  const Model model = Parse(17, R"(
    g (float[n, 4] x, float[k] tail) => (float[m] y) <int64 zero = {0}, int64[1] flat = {-1}> {
      sizes = Shape (x)  rows = Gather (sizes, zero)  none = Equal (rows, zero)
      part = If (none) <then_branch = t () => (float[] p) { p = Neg (x) },
                        else_branch = e () => (float[] q) { q = Reshape (x, flat) }>
      y = Concat <axis = 0> (tail, part)
    })");
  const Mended mended = MendCopy(model, For(GENERATE("tensorrt-8.6", "openvino")));
  CHECK(mended.Findings("uneven-if").size() == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 0}, {"k", 2}}, {{"n", 3}, {"k", 1}}});
}

TEST_CASE("a Loop never ends up with a body that is ill-shaped", "[control_flow]") {
  const bool is_decided = GENERATE(false, true);
  const Model model = Parse(17, fmt::format(R"(
    g (float[2, 3] x, float[6] state, bool flag, int64 trips) => (float y) <int64[1] flat = {{6}}, bool go = {{1}}> {{
      keep = {}
      part = If (keep) <then_branch = t () => (float[] p) {{ p = Neg (x) }},
                        else_branch = e () => (float[] q) {{ q = Reshape (x, flat) }}>
      last = Loop (trips, go, state) <body = step (int64 i, bool on, float[6] before) => (bool more, float[6] after) {{
        more = Identity (on)  weighted = Mul (part, state)  score = ReduceSum <keepdims = 0> (weighted)
        after = Add (before, score)
      }}>
      total = ReduceSum <keepdims = 0> (last)  own = ReduceSum <keepdims = 0> (part)  y = Add (total, own)
    }})",
                                            is_decided ? "And (go, go)" : "Identity (flag)"));
  const Mended mended = MendCopy(model, For("tensorrt-8.6"));
  CHECK(mended.Count("Loop") == (is_decided ? 0 : 1));
  CheckSameOutputs(model, mended.model, {{}},
                   {{"flag", Bools({}, {1})}, {"trips", Int64s({}, {0})}});
  if (!is_decided)
    CheckSameOutputs(model, mended.model, {{}},
                     {{"flag", Bools({}, {0})}, {"trips", Int64s({}, {2})}});
}

}  // namespace
}  // namespace onnxmend::testing
