#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("folded constants are what ONNX Runtime computes", "[cleanup][eval]") {
  const std::string nodes = GENERATE(
      "y = Div(i, k)", "y = Mod(i, k)", "y = Mod <fmod = 1> (i, k)", "y = Cast <to = 6> (f)",
      "y = Cast <to = 10> (f)", "y = Cast <to = 9> (i)", "y = Cast <to = 2> (i)", "y = Round(f)",
      "y = Sigmoid(f)", "y = Pow(f, two)", "y = Max(i, k, two)", "y = Transpose(f)",
      "y = Tile(i, twice)", "y = Gather <axis = 1> (f, last)", "y = Slice(f, last, far, one, last)",
      "y = ReduceMax <axes = [0], keepdims = 0> (f)", "y = ReduceSum(i, one)", "y = CumSum(f, one)",
      "y = NonZero(i)", "y = Pad(f, pads)", "y = Trilu <upper = 0> (f)",
      "c = Less(i, k) y = Where(c, i, k)", "y = Range(two, nine, two)",
      "a, y = Split <axis = 0> (f)", "y = Expand(k, wide)", "y = ScatterND(f, corner, half)",
      "y = Clip(i, , two)");
  const Model model = Parse(17, R"(g () => (float[] y) <
      float[2, 3] f = {-2.5, -0.3, 0, 0.5, 1.5, 1000.37}, int64[2, 3] i = {-7, -1, 0, 3, 8, 300}, int64[3] k = {2, -3, 5},
      int64 two = {2}, int64 nine = {9}, int64[2] twice = {2, 1}, int64[1] last = {-1}, int64[1] far = {-99}, int64[1] one = {1},
      int64[4] pads = {1, -1, 0, 2}, int64[2] wide = {2, 1}, int64[1, 2] corner = {-1, 0}, float[1] half = {0.5}> {)" +
                                    nodes + "}");
  model.graph().DeclareOutput(0,
                              {ValueKind::kTensor, false, Named(model, "y").dtype(), std::nullopt});
  INFO(nodes);
  const Mended mended = Repair(model);

  CHECK(mended.model.graph().nodes().size() == 1);
  CHECK(mended.Count("Identity") == 1);
  CheckSameOutputs(model, mended.model, {{}});
}

TEST_CASE("what would grow the file, or is not defined, is not folded", "[cleanup]") {
  const auto [nodes, op_type] = GENERATE(table<std::string, std::string>({
      {"c = ConstantOfShape(large)", "ConstantOfShape"},
      {"q = Div(large, zero) c = Cast <to = 1> (q)", "Div"},
      {"q = Cast <to = 6> (huge) c = Cast <to = 1> (q)", "Cast"},
      {"c = RandomUniform <shape = [1]> ()", "RandomUniform"},
  }));
  const Mended mended = Repair(Parse(17,
                                     "g (float[1] x) => (float[] y) <int64[2] large = {512, 512}, "
                                     "int64 zero = {0}, float huge = {1e30}> {" +
                                         nodes + " y = Add(x, c) }"));
  CHECK(mended.Count(op_type) > 0);
}

TEST_CASE("a weight that a caller may override is no constant", "[cleanup]") {
  const Model model =
      Parse(17, "g (float[1] x, float[1] w = {3}) => (float[1] y) { n = Neg(w) y = Add(x, n) }");
  const Feeds feeds = {{"x", Floats({1}, {1})}, {"w", Floats({1}, {10})}};
  CheckOutputs(Repair(model).model, feeds, {Floats({1}, {-9})});

  for (const Options& options : {For("tensorrt"), Options{.assume = {"frozen-weights"}}}) {
    const Mended frozen = Repair(model, options);
    CHECK_THAT(frozen.model, HasNoOperator("Neg"));
    CHECK(frozen.model.graph().inputs().size() == 1);
    CheckSameOutputs(model, frozen.model, {{}});
  }
}

TEST_CASE("no-ops, duplicates and dead nodes go, and the interface stays", "[cleanup]") {
  const Model model = Parse(
      17,
      R"(g (float[n, 3] x) => (float[n, 3] same, float[n, 3] y, float[n, 3] again, float[n, 3] flipped)
    <int64[1] zero = {0}, int64[1] end = {9223372036854775807}, int64[1] back = {-1}, int64[1] far = {-9223372036854775807}> {
      shape = Shape(x)
      a = Reshape(x, shape)
      b = Slice(a, zero, end)
      same = Cast <to = 1> (b)
      p = Relu(x)
      q = Relu(same)
      dead = Exp(p)
      y = Add(p, q)
      again = Identity(y)
      flipped = Slice(x, back, far, zero, back)
    })");
  const Mended mended = Repair(model);

  std::vector<std::string_view> left;
  for (Node node : mended.model.graph().nodes()) left.push_back(node.op_type());
  CHECK(left == std::vector<std::string_view>{"Relu", "Add", "Identity", "Slice", "Identity"});
  CHECK(mended.model.graph().outputs()[0].name() == "same");
  CHECK(mended.model.graph().outputs()[2].name() == "again");
  CheckSameOutputs(model, mended.model, {{{"n", 0}}, {{"n", 1}}, {{"n", 4}}});
}

TEST_CASE("an unread If stays if it writes to a tensor outside", "[cleanup]") {
  const Mended mended = MendCopy(Parse(17, R"(g (float[4] x, bool c) => (float[4] y) {
      z = Neg(x)
      unread = If(c) <then_branch = t () => (float[4] a) { w = org.pytorch.aten.relu_(z) a = Abs(x) },
                      else_branch = e () => (float[4] b) { b = Neg(x) }>
      y = Abs(z) })"));
  CHECK(mended.Count("relu_") == 1);
  CHECK(mended.report.blockers() > 0);
}

TEST_CASE("random nodes are not merged", "[cleanup]") {
  CHECK(Repair(Parse(17,
                     "g (float[n] x) => (float[n] y) { a = RandomNormalLike(x) b = "
                     "RandomNormalLike(x) y = Sub(a, b) }"))
            .Count("RandomNormalLike") == 2);
}

}  // namespace
}  // namespace onnxmend::testing
