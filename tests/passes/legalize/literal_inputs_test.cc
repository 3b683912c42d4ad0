#include <algorithm>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// `x` is float[n, 3, 1, m], and the caller gives `a`.
struct Case {
  int opset;
  int output_rank;
  std::string_view nodes;
  // Values of `a`, all of one length.
  std::vector<Ints> choices;
};

// clang-format off
const std::vector<Case> kCases = {
    {13, 2, "y = ReduceSum <keepdims = 0> (x, a)", {{0, 2}, {-1, 1}}},
    {18, 4, "y = ReduceL2 (x, a)", {{1}, {-1}}},
    {18, 0, "y = ReduceSumSquare <keepdims = 0> (x, a)", {{3, 1, 0, -2}}},
    {13, 3, "y = Squeeze (x, a)", {{2}, {-2}}},
    {13, 6, "y = Unsqueeze (x, a)", {{0, 5}, {-2, 1}}},
    {13, 4, "y = Slice (x, from, to, a, steps)", {{3, 1}, {1, -1}}},
    {18, 4, "y = Pad (x, pads, , a)", {{3, 1}, {-3, 2}}},
    {14, 4, "s = Squeeze (a)  y = CumSum <reverse = 1> (x, s)", {{0}, {1}, {-1}}},
    {13, 5, "i = Cast <to = 7> (x)  y = OneHot <axis = 1> (i, a, values)", {{2}, {5}}},
    {13, 4, "s = Cast <to = 1> (a)  t = Neg (s)  u = Transpose <perm = [2, 1, 0, 3]> (x)  "
            "y = InstanceNormalization (u, s, t)", {{1, -2, 3}}},
};
// clang-format on

Model ModelOf(const Case& c) {
  const std::vector<std::string_view> free(c.output_rank, "?");
  const std::string output =
      c.output_rank == 0 ? "float" : fmt::format("float[{}]", fmt::join(free, ","));
  return Parse(c.opset, fmt::format(R"(g (float[n, 3, 1, m] x, int64[{}] a) => ({} y)
      <int64[2] from = {{1, -1}}, int64[2] to = {{99, -99}}, int64[2] steps = {{1, -2}},
       int64[4] pads = {{1, 0, 2, -1}}, float[2] values = {{-1, 7}}> {{ {} }})",
                                    c.choices.front().size(), output, c.nodes));
}

void CheckChoices(const Case& c, const Model& model, const Model& mended) {
  for (const Ints& choice : c.choices) {
    CAPTURE(choice);
    CheckSameOutputs(model, mended, {{{"n", 2}, {"m", 5}}, {{"n", 4}, {"m", 2}}},
                     {{"a", Int64s({std::ssize(choice)}, choice)}}, 1e-4);
  }
}

TEST_CASE("what TensorRT needs as a constant is reported, and made one", "[literals]") {
  const Case c = GENERATE(from_range(kCases));
  CAPTURE(c.nodes);
  const Model model = ModelOf(c);
  auto findings = [&](const Options& options) {
    return std::ranges::count(Check(model, options).value().findings, "computed-literal",
                              &Finding::rule);
  };
  CHECK(findings(For("tensorrt-8.6")) == 1);
  CHECK(findings(For("onnxruntime")) == 0);
  CheckChoices(c, model, Repair(model, For("tensorrt-8.6")).model);
}

TEST_CASE("computed axes go down to opsets that hold them in an attribute", "[literals]") {
  const Case c = GENERATE(from_range(kCases));
  CAPTURE(c.nodes);
  const Model model = ModelOf(c);
  const Mended mended = Repair(model, {.opset = 11});
  CHECK(mended.model.opset() == 11);
  CheckChoices(c, model, mended.model);
}

TEST_CASE("a release that computes the axes keeps its node", "[literals]") {
  const Model model = ModelOf({13, 4, "y = Slice (x, from, to, a)", {{0, 1}}});
  CHECK(Repair(model, For("tensorrt-10.3")).model.graph().nodes().size() == 1);
  CHECK(Repair(model, For("tensorrt-10.2")).model.graph().nodes().size() > 1);
}

TEST_CASE("a computed input that has no other form stays, with the reason", "[literals]") {
  auto declines = [](std::string_view graph, std::string_view reason) {
    return MendCopy(Parse(13, graph), For("tensorrt")).Declined(reason);
  };
  CHECK(declines("g (float[2, 3] x, int64[k] a) => (float[?, ?] y) { y = ReduceSum (x, a) }",
                 "number of its axes"));
  CHECK(declines(R"(g (float[2, 2, 2, 2, 2] x, int64[1] a) => (float[?, ?, ?, ?, ?] y) {
                      y = ReduceSum (x, a) })",
                 "beyond rank 4"));
  CHECK(declines("g (float[2] x, float r, bool t) => (float[2] y) { y = Dropout (x, r, t) }",
                 "'training_mode' is known only at run time"));
}

}  // namespace
}  // namespace onnxmend::testing
