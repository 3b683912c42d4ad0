// examples/board.profile: no Erf, no Einsum, at most five axes, and no Where on int64.
#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Options ForBoard() { return For(SourcePath("examples/board.profile").string()); }

// What the profile says, checked without its rules.
void CheckFitsBoard(const Model& model) {
  for (Node node : model.graph().AllNodes()) {
    INFO(node.op_type() << " in " << Show(model).value());
    CHECK((!node.Is("Erf") && !node.Is("Einsum")));
    CHECK((!node.Is("Where") || node.output().dtype() != DType::kInt64));
    for (Value output : node.outputs()) CHECK(output.rank().value_or(99) <= 5);
  }
}

TEST_CASE("a runtime that is only a profile gets its models repaired", "[profiles]") {
  const Scratch scratch;
  const Model model = Parse(
      17, R"(g (float[n, 8, h, 3] x, float[2, 4] w, int64[n] i) => (float[?, ?, ?, ?] y, int64[n] j)
      <int64[6] six = {0, 2, 2, 2, -1, 3}, int64[4] four = {0, 2, -1, 6}, int64 one = {1}, int64 big = {9007199254740993}> {
    r = Reshape(x, six)  t = Transpose <perm = [0, 1, 4, 2, 5, 3]> (r)  s = Reshape(t, four)
    e = Erf(s)  y = Einsum <equation = "nchw,cd->ndhw"> (e, w)
    less = Less(i, one)  j = Where(less, big, i) })");
  REQUIRE(Save(model, scratch / "in.onnx").ok());
  const std::string profile = SourcePath("examples/board.profile");

  const Exit checked = RunCommand({"check", scratch / "in.onnx", "--target", profile});
  CHECK_THAT(checked.out,
             Catch::Matchers::ContainsSubstring("6 blockers for board; fix repairs all"));
  REQUIRE(
      RunCommand({"fix", scratch / "in.onnx", "-o", scratch / "out.onnx", "-t", profile}).status ==
      0);
  const Model mended = Load(scratch / "out.onnx").value();
  CheckFitsBoard(mended);
  CheckSameOutputs(model, mended, {{{"n", 1}, {"h", 1}}, {{"n", 5}, {"h", 4}}});
}

TEST_CASE("an Einsum by MatMul still broadcasts a free size that is 1", "[decompose]") {
  const Model model = Parse(13, R"(g (float[2, a, 3] x, float[3, b, 2] w) => (float[2, 2] y) {
      y = Einsum <equation = "ijl,ljk->ik"> (x, w) })");
  CheckSameOutputs(model, Repair(model, ForBoard()).model,
                   {{{"a", 1}, {"b", 3}}, {{"a", 4}, {"b", 1}}, {{"a", 5}, {"b", 5}}});
}

TEST_CASE("Erf by Tanh is as precise as a float, and is not taken for a double", "[decompose]") {
  std::vector<double> points = {0, 1e-30, -1e-8, 1e30, INFINITY, -INFINITY, NAN};
  for (int i = -600; i <= 600; ++i) points.push_back(i / 100.0);
  const Tensor x = Floats({std::ssize(points)}, points);
  const Mended mended =
      Repair(Parse(13, "g (float[n] x) => (float[n] y) { y = Erf(x) }"), ForBoard());
  const Tensor y = Run(mended.model, {{"x", x}})[0];
  for (int64_t i = 0; i < x.size(); ++i) {
    const double expected = std::erf(x.FloatAt(i));
    INFO(x.FloatAt(i));
    CHECK((std::isnan(expected) ? std::isnan(y.FloatAt(i))
                                : std::abs(y.FloatAt(i) - expected) <= 6e-7 * std::abs(expected)));
  }
  CHECK(MendCopy(Parse(13, "g (double[n] x) => (double[n] y) { y = Erf(x) }"), ForBoard())
            .Declined("--assume float32"));
}

// `nodes` make `z` of `r`, which is [n, 2, 3, 2, m, 2], and of `s`, which is [1, 2, 1, 1, m, 2].
Model WithSixAxes(std::string_view nodes) {
  return Parse(
      17,
      fmt::format(
          R"(g (float[n, 12, m, 2] x, float[2, m, 2] v, float[2, 3] w, bool flag, int64[2, 2] i) => (float[?] y)
      <int64[1] flat = {{-1}}, int64[3] units = {{0, 2, 3}}, int64[3] middle = {{2, 3, 2}}, int64[2] two = {{1, 4}},
       int64[2] from = {{1, 0}}, int64[2] to = {{9, -1}}, int64 three = {{3}}, float half = {{0.5}}> {{
    head = Shape <end = 1> (x)  tail = Shape <start = 2> (x)  six = Concat <axis = 0> (head, middle, tail)
    r = Reshape <allowzero = 1> (x, six)  s = Unsqueeze(v, units)
    {}
    y = Reshape(z, flat) }})",
          nodes));
}

TEST_CASE("operators on too many axes are computed on fewer", "[lower-ranks]") {
  const std::string nodes = GENERATE(
      "z = Add(r, s)", "c = Less(r, s)  z = Where(c, r, half)", "p = Relu(r)  z = Clip(p, , half)",
      "d = Shape(r)  z = Expand(s, d)", "z = Softmax <axis = 2> (r)", "z = MatMul(r, w)",
      "t = Transpose <perm = [0, 1, 2, 3, 5, 4]> (s)  z = MatMul(r, t)",
      "z = Concat <axis = -3> (r, r)", "a, z = Split <axis = 3> (r)",
      "a = Constant <value_ints = [1, 2, 1, 1, 1, 1]> ()  z = Tile(r, a)",
      "z = Gather <axis = 2> (r, i)", "z = CumSum(r, three)", "z = Slice(r, from, to, two)",
      "z = ReduceSum <keepdims = 0> (r, two)", "z = ReduceMean <axes = [1, 2]> (r)",
      "a = ArgMax <axis = 2, keepdims = 0> (r)  z = Cast <to = 1> (a)",
      "t = Transpose(r)  z = Flatten <axis = 2> (t)", "t = Neg(s)  z = Squeeze(t, units)",
      "t = Transpose(r)  d = Shape <start = 1> (t)  z = Cast <to = 1> (d)",
      R"(b = If(flag) <then_branch = t () => (float[] p) { p = Add(r, s) }, else_branch = e () => (float[] q) { q = Neg(r) }>
         z = Transpose(b))",
      R"(z = Loop(three, , r) <body = b (int64 t, bool c, float[] a) => (bool c2, float[] a2) {
           c2 = Identity(c)  a2 = Mul(a, half) }>)");
  INFO(nodes);
  const Model model = WithSixAxes(nodes);
  const Mended mended = Repair(model, ForBoard());
  CheckFitsBoard(mended.model);
  for (const int64_t flag : {0, 1})
    CheckSameOutputs(model, mended.model, {{{"n", 1}, {"m", 2}}, {{"n", 3}, {"m", 4}}},
                     {{"flag", Bools({}, {flag})}});
}

TEST_CASE("any Transpose of up to eight axes is done with five", "[lower-ranks]") {
  std::mt19937 random(GENERATE(1U, 2U, 3U, 4U, 5U, 6U, 7U, 8U));
  Ints sizes = {-1, 2, 3, 1, 2, 2, 3, 2};
  sizes.resize(6 + random() % 3);
  Ints perm = Iota(0, std::ssize(sizes));
  std::ranges::shuffle(perm, random);
  const Model model = Parse(
      13,
      fmt::format(
          R"(g (float[n, 144] x) => (float[?] y) <int64[{}] sizes = {{{}}}, int64[1] flat = {{-1}}> {{
      r = Reshape(x, sizes)  t = Transpose <perm = {}> (r)  y = Reshape(t, flat) }})",
          sizes.size(), fmt::join(sizes, ", "), perm));
  const Mended mended = Repair(model, ForBoard());
  CheckFitsBoard(mended.model);
  CheckSameOutputs(model, mended.model, {{{"n", 0}}, {{"n", 1}}, {{"n", 3}}});
}

TEST_CASE("too many axes stay where no rule merges them", "[lower-ranks]") {
  CHECK(MendCopy(WithSixAxes("a = Constant <value_ints = [0, 2, 4]> ()  z = ReduceSum(r, a)"),
                 ForBoard())
            .Declined("too many separate axes"));
  CHECK(MendCopy(WithSixAxes("z = Trilu(r)"), ForBoard()).Declined("Trilu with fewer axes"));
  const Mended input = MendCopy(
      Parse(13, "g (float[1, 2, 1, 2, 1, 2] x) => (float[1, 2, 1, 2, 1, 2] y) { y = Neg(x) }"),
      ForBoard());
  CHECK_FALSE(input.Findings("rank").empty());
}

}  // namespace
}  // namespace onnxmend::testing
