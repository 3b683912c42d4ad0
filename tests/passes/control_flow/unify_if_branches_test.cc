#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// What PyTorch exports for `result = x.squeeze(axis)`.
std::string Guard(std::string_view result, std::string_view x, int axis) {
  return fmt::format(R"(
    {0}_axis = Constant <value = int64[1] {{{2}}}> ()
    {0}_one = Constant <value = int64[1] {{1}}> ()
    {0}_shape = Shape({1})
    {0}_size = Gather({0}_shape, {0}_axis)
    {0}_is_one = Equal({0}_size, {0}_one)
    {0} = If({0}_is_one) <
      then_branch = t () => (float[] {0}_t) {{ {0}_t = Squeeze({1}, {0}_axis) }},
      else_branch = e () => (float[] {0}_e) {{ {0}_e = Identity({1}) }}>
  )",
                     result, x, axis);
}

const std::vector<Sizes> kSizes = {
    {{"a", 1}, {"b", 1}}, {{"a", 1}, {"b", 4}}, {{"a", 3}, {"b", 1}}, {{"a", 2}, {"b", 5}}};
const Options kStrictest = For("tensorrt-8.6");

TEST_CASE("a chain of squeeze guards is decided in one go", "[control_flow]") {
  const Model model = Parse(13, R"(g (float[a, b, 6] x) => (float[a] y)
    <int64[3] pads = {0, 0, 0}, int64[6] grow = {0, 1, 0, 0, 1, 0}, int64[2] from = {-2, 4}, int64[2] to = {-1, 5}, int64[2] axes = {1, 2}> {
      padded = Pad(x, grow)
      cell = Slice(padded, from, to, axes))" +
                                    Guard("row", "cell", -1) + Guard("y", "row", -1) + "}");
  const Mended mended = Repair(model, For(GENERATE("onnxruntime", "tensorrt-8.6")));

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CHECK(mended.Count("Squeeze") == 1);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a guard in a Loop is decided by the counter's bounds", "[control_flow]") {
  const Model model = Parse(
      13,
      R"(g (float[a, b] x, float[a] start) => (float[a] y) <int64 one = {1}, int64[1] front = {0}, int64[1] second = {1}> {
      shape = Shape(x)
      steps = Gather(shape, one)
      y = Loop(steps, , start) <body = body (int64 i, bool go, float[a] sum) => (bool go_on, float[a] next) {
        go_on = Identity(go)
        from = Unsqueeze(i, front)
        to = Add(from, second)
        column = Slice(x, from, to, second))" +
          Guard("vector", "column", 1) + R"(
        next = Add(sum, vector)
      }>
    })");
  const Mended mended = Repair(model, kStrictest);

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CheckSameOutputs(model, mended.model,
                   {{{"a", 2}, {"b", 0}}, {{"a", 1}, {"b", 1}}, {{"a", 3}, {"b", 4}}});
}

TEST_CASE("a branch whose result its consumers cannot take is dropped", "[control_flow]") {
  const Model model =
      Parse(13, "g (float[a, b, 3] x) => (float[3, a] y) {" + Guard("s", "x", 1) + R"(
      r = Relu(s)
      y = Transpose <perm = [1, 0]> (r)
    })");
  const Mended mended = Repair(model);

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CheckSameOutputs(model, mended.model, {{{"a", 1}, {"b", 1}}, {{"a", 4}, {"b", 1}}});
}

TEST_CASE("a squeeze that makes no difference downstream goes", "[control_flow]") {
  const Model model = Parse(
      13, R"(g (float[a, b, 4] x, float[4] bias) => (float[?, 4] y) <int64[2] rows = {-1, 4}> {)" +
              Guard("s", "x", 0) + R"(
      shifted = Add(s, bias)
      y = Reshape(shifted, rows)
    })");
  const Mended mended = Repair(model, For(GENERATE("tensorrt", "tensorrt-8.6")));

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a squeeze that changes the result stays, with its consumers moved in",
          "[control_flow]") {
  // Softmax's axis, and what Add broadcasts against, depend on the branch.
  const std::string consumer = GENERATE("t = Softmax <axis = 1> (s)", "t = Add(s, column)");
  const Model model =
      Parse(14, R"(g (float[a, b, 4] x, float[a, 1, 1] column) => (float y, float z) {)" +
                    Guard("s", "x", 1) + consumer + R"(
      z = ReduceMax <keepdims = 0> (s)
      squares = Mul(t, t)
      y = ReduceSum <keepdims = 0> (squares)
    })");
  const Mended mended = Repair(model, kStrictest);

  CHECK(mended.Count("If") == 1);
  CheckSameOutputs(model, mended.model, kSizes);
  CHECK(Repair(model).Count("ReduceSum") == 1);
}

TEST_CASE("an If that no rewrite settles names the --input-shape that does", "[control_flow]") {
  const Model model =
      Parse(13, "g (float[a, b, 3] x) => (float[a, 3] y) {" + Guard("y", "x", 1) + "}");
  const Mended left = MendCopy(model, For("tensorrt"));
  CHECK(left.Declined("--input-shape x=?x<b>x3"));
  CheckSameOutputs(model, left.model, kSizes);

  const Mended pinned = Repair(model, For("tensorrt", {.input_shapes = {"x=?x1x3"}}));
  CHECK_THAT(pinned.model, HasNoOperator("If"));
  CHECK(pinned.report.assumptions.size() == 1);
  CheckSameOutputs(model, pinned.model, {{{"a", 1}, {"b", 1}}, {{"a", 5}, {"b", 1}}});
}

// torchvision's batched_nms.
Model GuardedNms(std::string_view score_count, std::string_view when_empty) {
  return Parse(13, fmt::format(R"(g (float[n, 4] boxes, float[{}] scores) => (int64[?] keep)
    <int64 zero = {{0}}, int64 two = {{2}}, int64[1] front = {{0}}, int64[2] both = {{0, 1}}, int64[1] all = {{100}}, float[1] iou = {{0.5}}> {{
      count = Size(boxes)
      is_empty = Equal(count, zero)
      keep = If(is_empty) <
        then_branch = t () => (int64[?] none) {{ none = Constant <value = {}> () }},
        else_branch = e () => (int64[?] kept) {{
          largest = ReduceMax <keepdims = 0> (boxes)
          moved = Add(boxes, largest)
          b = Unsqueeze(moved, front)
          s = Unsqueeze(scores, both)
          selected = NonMaxSuppression(b, s, all, iou)
          kept = Gather <axis = 1> (selected, two)
        }}>
    }})",
                               score_count, when_empty));
}

TEST_CASE("the guard around NMS goes, and negative scores survive", "[control_flow]") {
  const Model model = GuardedNms("n", "int64[0] {}");
  const Mended mended = Repair(model, kStrictest);

  CHECK_THAT(mended.model, HasNoOperator("If"));
  CHECK(FirstOf(mended.model, "NonMaxSuppression").input(4).number() < -1e38);
  CheckSameOutputs(model, mended.model, {{{"n", 0}}, {{"n", 1}}, {{"n", 20}}});
}

TEST_CASE("a guard stays if the general branch would give something else, or might not run",
          "[control_flow]") {
  const Model model =
      GENERATE(true, false) ? GuardedNms("n", "int64[1] {7}") : GuardedNms("m", "int64[0] {}");
  const Mended mended = MendCopy(model, kStrictest);

  CHECK(mended.Findings("uneven-if").size() == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 0}, {"m", 3}}, {{"n", 3}, {"m", 3}}});
  CHECK(Repair(model, For("tensorrt-10.11")).Count("If") == 1);
}

Model OnFlag(std::string_view then, std::string_view otherwise,
             std::string_view after = "y = Identity(r)", std::string_view type = "float[]") {
  return Parse(16, fmt::format(R"(g (float[a, b] x, bool flag) => (float[?, ?] y) {{
      r = If(flag) <then_branch = t () => ({3} p) {{ {0} }}, else_branch = e () => ({3} q) {{ {1} }}>
      {2}
    }})",
                               then, otherwise, after, type));
}

void CheckBothWays(const Model& expected, const Model& actual) {
  for (const int flag : {0, 1})
    CheckSameOutputs(expected, actual, kSizes, {{"flag", Bools({}, {flag})}});
}

TEST_CASE("an even If on data stays as it is", "[control_flow]") {
  const Model model = OnFlag("p = Relu(x)", "q = Neg(x)");
  const Mended mended = Repair(model, kStrictest);
  CHECK(mended.model.graph().AllNodes().size() == 3);
  CheckBothWays(model, mended.model);
}

TEST_CASE("an old If is raised to opset 11 only if it stays uneven", "[control_flow]") {
  const auto [then, opset] = GENERATE(table<std::string_view, int>(
      {{"Reshape(x, flat)", 11}, {"Concat <axis = 0> (x, x)", 11}, {"Relu(x)", 9}}));
  // The Reshape hides the second branch's shape from ONNX Runtime, which then runs the original.
  const Model model = Parse(9, fmt::format(R"(
    g (float[a, b] x, bool flag) => (float y) <int64[1] flat = {{-1}}> {{
      r = If(flag) <then_branch = t () => (float[] p) {{ p = {} }},
                    else_branch = e () => (float[] q) {{ n = Neg(x) s = Shape(x) q = Reshape(n, s) }}>
      y = ReduceSum <keepdims = 0> (r)
    }})",
                                           then));
  const Mended mended = Repair(model);

  CHECK(mended.model.opset() == opset);
  CHECK(std::ranges::count(Check(model, {})->findings, "uneven-if-before-11", &Finding::rule) ==
        (opset == 11 ? 1 : 0));
  CHECK(mended.Findings("uneven-if-before-11").empty());
  CheckBothWays(model, mended.model);
  CHECK(MendCopy(model, {.opset = 9}).Declined("must give equal shapes") == (opset == 11));
}

TEST_CASE("branches with equally many elements yield them flat", "[control_flow]") {
  const Model model = OnFlag("p = Transpose(x)", "q = Neg(x)");
  const Mended mended = Repair(model, kStrictest);
  CHECK(FirstOf(mended.model, "If").output().rank() == 1);
  CheckBothWays(model, mended.model);
}

TEST_CASE("branches of two types are cast to one", "[control_flow]") {
  const Mended mended = Repair(OnFlag("p = Cast <to = 7> (x)", "q = Neg(x)"));
  CheckBothWays(OnFlag("i = Cast <to = 7> (x) p = Cast <to = 1> (i)", "q = Neg(x)"), mended.model);
}

TEST_CASE("a branch that cannot run, as after an assert, is dropped", "[control_flow]") {
  const Mended mended =
      Repair(OnFlag("p = Relu(x)", "q = Transpose <perm = [2, 1, 0]> (x)"), kStrictest);
  CHECK_THAT(mended.model, HasNoOperator("If"));
  CheckSameOutputs(OnFlag("p = Relu(x)", "q = Neg(x)"), mended.model, kSizes,
                   {{"flag", Bools({}, {1})}});
}

TEST_CASE("an Optional that passes through an If is resolved in its branches", "[control_flow]") {
  const Model model =
      OnFlag("n = Neg(x) p = Optional(n)", "q = Optional <type = float[a, b]> ()", R"(
      has = OptionalHasElement(r)
      y = If(has) <then_branch = t () => (float[a, b] u) { u = OptionalGetElement(r) },
                   else_branch = e () => (float[a, b] v) { v = Relu(x) }>)",
             "optional(float[a, b])");
  const Mended mended = Repair(model, kStrictest);
  CHECK_THAT(mended.model, HasNoOperator("Optional"));
  CHECK(mended.Count("If") == 1);
  CheckBothWays(OnFlag("p = Neg(x)", "q = Relu(x)"), mended.model);
}

}  // namespace
}  // namespace onnxmend::testing
