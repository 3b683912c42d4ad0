#include <catch2/generators/catch_generators.hpp>

#include "onnxmend/analysis.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("the algebra of sizes proves what holds, and only that", "[shapes]") {
  const Model model = Parse(17, "g (float[h, w] x) => (float[h, w] y) { y = Relu(x) }");
  const Dim h = (*Named(model, "x").shape())[0];
  const Dim w = (*Named(model, "x").shape())[1];
  const Dim padded = FloorDiv(h + 31, 32) * 32;

  CHECK((h + w) * (h - w) == h * h - w * w);
  CHECK(FloorDiv(h * w * 6, w * 2) == h * 3);
  CHECK(FloorDiv(FloorDiv(h + 1, 2) + 1, 2) == FloorDiv(h + 3, 4));
  CHECK(FloorDiv(padded, 8) * 8 == padded);
  CHECK(Proven(AtLeast(padded, h)));
  CHECK(Proven(AtLeast(31, padded - h)));
  CHECK(Proven(!Equal(padded, 1)));
  CHECK(Min(h, w) - Min(w, h) == 0);
  CHECK(Proven(AtLeast(h, Min(h, w))));
  CHECK(AtLeast(h, 1) == !Equal(h, 0));

  CHECK_FALSE(Equal(h, 1).constant());
  CHECK_FALSE(AtLeast(h, 1).constant());
  CHECK_FALSE(AtLeast(30, padded - h).constant());
  CHECK_FALSE(Equal(FloorDiv(h, 2) * 2, h).constant());
}

TEST_CASE("an expression that would explode becomes a symbol", "[shapes]") {
  const Model model = Parse(17, "g (float[h, w] x) => (float[h, w] y) { y = Relu(x) }");
  const Shape sizes = *Named(model, "x").shape();
  Dim grown = sizes[0] + sizes[1] + 1;
  for (int i = 0; i < 200; ++i) grown = Max(grown * grown, grown + sizes[1]);
  CHECK(grown.ToString().size() < 4000);
}

TEST_CASE("inference gives exact expressions", "[shapes]") {
  const auto [graph, expected] = GENERATE(table<std::string, std::string>({
      {"(float[n, 3, h, w] x, float[8, 3, 3, 3] k) => (float[] y) { y = Conv <strides = [2, 1], "
       "pads = [1, 1, 1, 1]> (x, k) }",
       "float[n, 8, (h + 1)/2, w]"},
      {"(float[1, 1, 5] x) => (float[] y) { y = MaxPool <kernel_shape = [2], strides = [2], pads = "
       "[1, 1], ceil_mode = 1> (x) }",
       "float[1, 1, 3]"},
      {"(float[n, t, 12] x) => (float[] y) <int64[3] s = {0, -1, 4}> { y = Reshape(x, s) }",
       "float[n, 3*t, 4]"},
      {R"((float[n, i, 4] a, float[n, j, 4] b) => (float[] y) { y = Einsum <equation = "...id,...jd->...ij"> (a, b) })",
       "float[n, i, j]"},
      {"(float[n, 2] x, float[m, 2] z, bool c) => (float[] y) { y = If(c) <then_branch = t () => "
       "(float[] p) { p = Concat <axis = 0> (x, z) },"
       "else_branch = e () => (float[] q) { q = Concat <axis = 0> (z, x) }> }",
       "float[m + n, 2]"},
      {"(float[t, 3] x, float[3] s) => (float[] y) { last, y = Scan <num_scan_inputs = 1, body = b "
       "(float[] acc, float[] row) => "
       "(float[] next, float[] out) { next = Add(acc, row) out = Identity(next) }> (s, x) }",
       "float[t, 3]"},
      {"(float[n, 3] x) => (float[] y) { y = local.Twice <axis = 1> (x) } "
       R"(<domain: "local", opset_import: ["": 17]> Twice <axis> (a) => (b) { b = Concat <axis: int = @axis> (a, a) })",
       "float[n, 6]"},
  }));
  const Model model = Parse(17, "g " + graph, R"("local": 1)");
  CHECK(ToString(Named(model, "y").facts()) == expected);
}

TEST_CASE("sizes that depend on data get bounded symbols", "[shapes]") {
  const Model model = Parse(17, "g (float[n] x) => (int64[] y) { y = NonZero(x) }");
  const Dim count = (*Named(model, "y").shape())[1];
  CHECK_FALSE(count.follows_from_input_shapes());
  CHECK(Proven(AtLeast((*Named(model, "x").shape())[0], count)));
}

TEST_CASE("a Loop's carried value keeps only the sizes that the body keeps", "[shapes]") {
  const Model model = Parse(17, R"(g (float[n, 2] x, int64 trips) => (float[] y) {
    y = Loop(trips, , x) <body = b (int64 i, bool go, float[] rows) => (bool go_on, float[] more) {
      go_on = Identity(go)
      more = Concat <axis = 0> (rows, x)
    }> })");
  const Shape shape = *Named(model, "y").shape();
  CHECK_FALSE(shape[0].follows_from_input_shapes());
  CHECK(shape[1] == 2);
  CHECK(MendCopy(model, For("tensorrt")).Findings("growing-loop").size() == 1);
}

TEST_CASE("inference claims nothing that the file does not prove", "[shapes]") {
  const Model model = Parse(
      17,
      R"(g (float[d, d] square, float[None] p, float[None] q, float[h, 4] x, float[m] other) => (float[] y)
    <float[7, 7] stale, float big = {800}> {
      stale = Relu(x)
      shape = Shape(x)
      real = Cast <to = 1> (shape)
      ratio = Div(big, real)
      scaled = Mul(real, ratio)
      back = Cast <to = 7> (scaled)
      count = Shape(other)
      four = Constant <value = int64[1] {4}> ()
      sizes = Concat <axis = 0> (count, four)
      y = Reshape(x, sizes)
    })");
  CHECK((*Named(model, "square").shape())[0] != (*Named(model, "square").shape())[1]);
  CHECK(Named(model, "p").shape() != Named(model, "q").shape());
  CHECK(ToString(Named(model, "stale").facts()) == "float[h, 4]");
  CHECK_FALSE(Named(model, "back").constant());
  // With m = 0, Reshape copies h.
  CHECK((*Named(model, "y").shape())[0] != (*Named(model, "other").shape())[0]);
}

TEST_CASE("what is learned replaces stale declarations, and names that people gave stay",
          "[shapes]") {
  const Mended mended =
      Repair(Parse(17, R"(g (float[n, 4] x) => (float[2, 9] y, int64[2, found] z) <float16[5] r> {
      r = Relu(x)
      y = Concat <axis = 0> (r, x)
      z = NonZero(r)
    })"));
  using Sizes = std::vector<DeclaredType::Size>;
  CHECK(Named(mended.model, "r").declared_type() ==
        DeclaredType{ValueKind::kTensor, false, DType::kFloat32, Sizes{"n", 4}});
  CHECK(mended.model.graph().output_type(0).shape == Sizes{"2*n", 4});
  CHECK(mended.model.graph().output_type(1).shape == Sizes{2, "found"});
}

}  // namespace
}  // namespace onnxmend::testing
