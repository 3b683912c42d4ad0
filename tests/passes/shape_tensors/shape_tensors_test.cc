#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kSizes = {
    {{"h", 1}, {"w", 1}}, {{"h", 2}, {"w", 7}}, {{"h", 5}, {"w", 3}}};

// `sizes` must compute `s`, two sizes that Expand gets.
Model Sized(std::string_view constants, std::string_view sizes, std::string_view inputs = "") {
  return Parse(18, fmt::format(R"(g (float[h, w] x, float[1] v{}) => (float[?, ?] y) <{}> {{
      shape = Shape(x)
      {}
      y = Expand(v, s)
    }})",
                               inputs, constants, sizes));
}

int Forbidden(const Mended& mended) {
  int count = 0;
  for (const char* op : {"ScatterND", "ScatterElements", "OneHot", "GatherND", "GatherElements"})
    count += mended.Count(op);
  return count;
}

TEST_CASE("known elements become constants and live dimensions, for every target",
          "[shape_tensors]") {
  const auto [constants, sizes] = GENERATE(table<std::string, std::string>({
      {"int64[1, 1] i = {-1}, int64[1] u = {4}", "s = ScatterND(shape, i, u)"},
      {"int64[2] i = {1, 0}, int64 k = {3}", "t = Mul(shape, k) s = ScatterElements(shape, i, t)"},
      {"int64[2] i = {1, 1}", "s = GatherElements(shape, i)"},
      {"int64[2, 1] i = {-1, 0}", "s = GatherND(shape, i)"},
      {"int64[1] i = {0}, int64 depth = {2}", "h = OneHot(i, depth, shape) s = Squeeze(h)"},
  }));
  const Model model = Sized(constants, sizes);
  const Mended mended = Repair(model, For(GENERATE("onnxruntime", "tensorrt-8.6")));

  CHECK(Forbidden(mended) == 0);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("with fixed sizes nothing is left of the size computation", "[shape_tensors]") {
  const Model model = Sized("int64[1, 1] i = {0}, int64[1] u = {4}", "s = ScatterND(shape, i, u)");
  const Mended mended = Repair(model, For("tensorrt-8.6", {.input_shapes = {"x=2x7"}}));

  CHECK(mended.model.graph().nodes().size() == 1);
  CHECK(mended.model.graph().outputs()[0].static_shape() == Ints{4, 7});
  CheckSameOutputs(model, mended.model, {kSizes[1]});
}

TEST_CASE("run-time indices get an exact form, where the target needs one", "[shape_tensors]") {
  const auto [constants, sizes] = GENERATE(table<std::string, std::string>({
      {"int64[1] last = {1}, int64[2] u = {4, 6}",
       "c = Unsqueeze(i, last) s = ScatterND(shape, c, u)"},
      {"int64[1] last = {1}, int64[2] u = {4, 6}",
       R"(c = Unsqueeze(i, last) s = ScatterND <reduction = "add"> (shape, c, u))"},
      {"int64[2] u = {4, 6}", R"(s = ScatterElements <reduction = "max"> (shape, i, u))"},
      {"int64 unused = {0}", "s = GatherElements(shape, i)"},
      {"int64[1] last = {1}", "c = Unsqueeze(i, last) s = GatherND(shape, c)"},
      {"int64[1] first = {0}, int64 depth = {2}",
       "k = Gather(i, first) h = OneHot(k, depth, shape) s = Squeeze(h)"},
  }));
  const Model model = Sized(constants, sizes, ", int64[2] i");
  const Mended mended = Repair(model, For("tensorrt-8.6"));

  CHECK(Forbidden(mended) == 0);
  CHECK(Forbidden(Repair(model)) == 1);
  for (const Ints& i : {Ints{0, 1}, Ints{-1, 0}, Ints{1, 1}})
    CheckSameOutputs(model, mended.model, kSizes, {{"i", Int64s({2}, i)}});
}

TEST_CASE("a size that comes out of a scatter on large data is reported", "[shape_tensors]") {
  const Model model =
      Sized("int64[2] two = {0, 1}", "t = ScatterElements(table, i, i) s = Gather(t, two)",
            ", int64[n] table, int64[2] i");
  CHECK(MendCopy(model, For("tensorrt")).Declined("too large for a size computation"));
}

TEST_CASE("a masked write becomes a Where", "[shape_tensors]") {
  const std::string updates =
      GENERATE("u = GatherND(z, places)", "p = GatherND(x, places) u = Mul(p, two)",
               "p = GatherND(x, places) n = Shape(p) u = Expand(two, n)");
  const std::string mask = GENERATE("bool[h, w] mask", "bool[h] mask");
  const Model model = Parse(
      13,
      fmt::format(R"(g (float[h, w] x, float[h, w] z, {}) => (float[h, w] y) <float two = {{2}}> {{
      found = NonZero(mask)
      places = Transpose <perm = [1, 0]> (found)
      {}
      y = ScatterND(x, places, u)
    }})",
                  mask, updates));
  const Mended mended = Repair(model);

  CHECK(mended.Count("Where") == 1);
  CHECK_THAT(mended.model, HasNoOperator("NonZero"));
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a masked write of values that are only given for the mask stays", "[shape_tensors]") {
  const Mended mended =
      Repair(Parse(13, R"(g (float[n] x, bool[n] mask, float[k] u) => (float[n] y) {
      found = NonZero(mask)
      places = Transpose(found)
      y = ScatterND(x, places, u)
    })"));
  CHECK(mended.Count("ScatterND") == 1);
}

TEST_CASE("a slice write becomes Slices and a Concat", "[shape_tensors]") {
  // x[:, 1:3] = u, with the coordinates built as PyTorch builds them.
  const Model model = Parse(13, R"(g (float[h, 5, w] x, float[h, 2, w] u) => (float[h, 5, w] y)
    <int64 zero = {0}, int64 one = {1}, int64[2] column = {-1, 1}, int64[2] columns = {1, 2}, int64[1] last = {-1}> {
      shape = Shape(x)
      height = Gather(shape, zero)
      range = Range(zero, height, one)
      rows = Reshape(range, column)
      sum = Add(rows, columns)
      grid = Shape(sum)
      a = Expand(rows, grid)
      b = Expand(columns, grid)
      a1 = Unsqueeze(a, last)
      b1 = Unsqueeze(b, last)
      places = Concat <axis = -1> (a1, b1)
      y = ScatterND(x, places, u)
    })");
  const Mended mended = Repair(model);

  CHECK_THAT(mended.model, HasNoOperator("ScatterND"));
  CHECK(mended.model.graph().nodes().size() == 3);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("constant places are a slice only if they form one", "[shape_tensors]") {
  const auto [places, is_slice] = GENERATE(table<std::string, bool>(
      {{"1, 2", true}, {"-2, -1", true}, {"0, 2", false}, {"2, 1", false}, {"-1, 0", false}}));
  const Model model =
      Parse(13, "g (float[4, w] x, float[2, w] u) => (float[4, w] y) <int64[2, 1] i = {" + places +
                    "}> { y = ScatterND(x, i, u) }");
  const Mended mended = Repair(model);

  CHECK(mended.Count("ScatterND") == (is_slice ? 0 : 1));
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("reductions are spelt out for TensorRT", "[shape_tensors]") {
  const std::string reduction = GENERATE("add", "mul", "min", "max");
  const std::string sizes = GENERATE("float[3, 3, 2] x, int64[6, 2] i, float[6, 2] u",
                                     "float[3, 3, 2] x, int64[k, 2] i, float[k, 2] u",
                                     "float[3, 3] x, int64[k, 3] i, float[k, 3] u");
  const std::string op_type = sizes.starts_with("float[3, 3] ") ? "ScatterElements" : "ScatterND";
  const Model model =
      Parse(18, fmt::format(R"(g ({}) => (float[] y) {{ y = {} <reduction = "{}"> (x, i, u) }})",
                            sizes, op_type, reduction));
  const bool is_old = GENERATE(true, false);
  const Mended mended = Repair(model, For(is_old ? "tensorrt-8.6" : "tensorrt"));

  for (Node node : mended.model.graph().AllNodes()) {
    if (is_old || node.Is("ScatterND")) CHECK_FALSE(node.FindAttribute("reduction"));
  }
  CheckSameOutputs(model, mended.model, {{{"k", 1}}, {{"k", 0}}, {{"k", 14}}});
}

}  // namespace
}  // namespace onnxmend::testing
