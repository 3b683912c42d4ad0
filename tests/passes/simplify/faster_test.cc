// The clean-up that is there for the result's speed.
#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kFasterSizes = {
    {{"n", 2}, {"m", 5}}, {{"n", 1}, {"m", 1}}, {{"n", 3}, {"m", 3}}};

// a and b are x and z, [n, m, 3], as [n, 3, m].
Model Transposing(int opset, std::string_view nodes) {
  return Parse(
      opset,
      fmt::format(
          "g (float[n, m, 3] x, float[n, m, 3] z, float[m] row) => (float[] y) <float[3, 1] c = "
          "{{1, 2, 3}}, "
          "float low = {{-1}}, int64[1] one = {{1}}> {{ a = Transpose <perm = [0, 2, 1]> (x) "
          "b = Transpose <perm = [0, 2, 1]> (z) {} }}",
          nodes));
}

TEST_CASE("Transposes cancel across operators that work in any order", "[simplify]") {
  const std::string back = " y = Transpose <perm = [0, 2, 1]> (r)";
  const auto [nodes, left] = GENERATE_COPY(table<std::string, int>({
      {"r = Relu(a)" + back, 0},
      {"s = Sigmoid(a) p = Mul(a, s) q = Add(p, c) r = Clip(q, low)" + back, 0},
      {"r = Mul(a, row)" + back, 0},
      {"r = Concat <axis = -2> (a, b)" + back, 0},
      {"s = ReduceMax <axes = [1]> (a) r = Sub(b, s)" + back, 0},
      {"s = Abs(a) y = ReduceSum <keepdims = 0> (s, one)", 0},
      {"y = ReduceMean <axes = [-1], keepdims = 0> (a)", 0},
      {"y = Add(a, b)", 1},
      {"r = Relu(a) y = Transpose <perm = [2, 1, 0]> (r)", 1},
      {"y = ReduceMax <axes = [0], keepdims = 0> (a)", 1},
      // Something else needs the other order.
      {"r = Relu(a) t = Transpose <perm = [0, 2, 1]> (r) y = MatMul(t, r)", 2},
      {"r = Softmax(a)" + back, 2},
      // A runtime would no longer recognise the normalization.
      {"s = ReduceMean <axes = [-1]> (a) r = Sub(a, s)" + back, 2},
  }));
  CAPTURE(nodes);
  const Model model = Transposing(17, nodes);
  const Mended mended = Repair(model);
  CHECK(mended.Count("Transpose") == left);
  CheckSameOutputs(model, mended.model, kFasterSizes);
}

TEST_CASE("random regions between Transposes compute the same, with no more of them",
          "[simplify][property]") {
  const unsigned seed = GENERATE(range(0U, 120U));
  std::mt19937 random(seed);
  auto perm = [&] {
    Ints axes = {0, 1, 2};
    std::ranges::shuffle(axes, random);
    return fmt::format("Transpose <perm = [{}]>", fmt::join(axes, ", "));
  };
  const std::string first = perm();
  std::string nodes =
      fmt::format("v0 = {} (x) v1 = {} (z) ", first, random() % 4 == 0 ? perm() : first);
  int count = 2;
  for (; count < 6; ++count) {
    const std::string last = fmt::format("v{}", count - 1);
    const std::string any = fmt::format("v{}", random() % count);
    const std::vector<std::string> choices = {
        fmt::format("Sin({})", last),
        fmt::format("Sub({}, {})", any, last),
        fmt::format("Mul({}, row)", last),
        fmt::format("Add(column, {})", last),
        fmt::format("ReduceMax <axes = [{}]> ({})", random() % 3, last),
        fmt::format("Max({}, {}, plane)", last, any)};
    nodes += fmt::format("v{} = {} ", count, choices[random() % choices.size()]);
  }
  const std::vector<std::string> ends = {
      perm() + " (v5)", "Concat <axis = 1> (v5, v5)",
      fmt::format("ReduceMin <axes = [{}], keepdims = 0> (v5)", random() % 3)};
  const Model model =
      Parse(17, fmt::format("g (float[3, 3, 3] x, float[3, 3, 3] z, float[3] row, float[3, 1, 1] "
                            "column) => (float[] y) "
                            "<float[3, 3] plane = {{{}}}> {{ {} y = {} }}",
                            RandomList(9, -8, 8, 0.25), nodes, ends[random() % ends.size()]));
  CAPTURE(seed, nodes);
  const Mended mended = Repair(model);
  CHECK(mended.Count("Transpose") <=
        Repair(model, {.skip = {"cancel-transposes"}}).Count("Transpose"));
  CheckSameOutputs(model, mended.model, {{}});
}

TEST_CASE("NMS stops at the boxes that the model reads", "[simplify]") {
  const auto [reads, limit] = GENERATE(table<std::string, int64_t>({
      {"y = Slice(kept, zero, four, zero)", 4},
      {"i = Gather <axis = 1> (kept, two) y = Slice(i, two, four, zero)", 4},
      {"y = Slice(kept, zero, many, zero)", 30},
      {"y = Slice(kept, zero, back, zero)", 30},
      {"y = Slice(kept, zero, two, one)", 30},
      {"a = Slice(kept, zero, four, zero) s = Size(kept) y = Add(a, s)", 30},
  }));
  CAPTURE(reads);
  const Model model =
      Parse(17, fmt::format("g (float[n, m, 4] boxes, float[n, 2, m] scores) => (int64[?, ?] y) "
                            "<int64[1] zero = {{0}}, "
                            "int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] four = {{4}}, "
                            "int64[1] most = {{30}}, "
                            "int64[1] many = {{40}}, int64[1] back = {{-1}}, float[1] iou = "
                            "{{0.5}}, float[1] least = {{0}}> "
                            "{{ kept = NonMaxSuppression(boxes, scores, most, iou, least) {} }}",
                            reads));
  const Mended mended = Repair(model);
  CHECK(FirstOf(mended.model, "NonMaxSuppression").input(2).ints() == Ints{limit});
  CheckSameOutputs(model, mended.model,
                   {{{"n", 1}, {"m", 50}}, {{"n", 2}, {"m", 3}}, {{"n", 2}, {"m", 1}}});
}

TEST_CASE("activations are declared without names for a target that would share buffers by them",
          "[simplify]") {
  const Model model =
      Parse(17, "g (float[n, m, 3] x) => (float[n, m, 3] y) { a = Sin(x) y = Cos(a) }");
  using Declared = std::vector<DeclaredType::Size>;
  const Mended plain = Repair(model);
  CHECK(Named(plain.model, "a").declared_type().shape == Declared{{}, {}, 3});
  CHECK(plain.model.graph().output_type(0).shape == Declared{"n", "m", 3});
  CHECK(Named(Repair(model, For("tensorrt")).model, "a").declared_type().shape ==
        Declared{"n", "m", 3});
}

}  // namespace
}  // namespace onnxmend::testing
