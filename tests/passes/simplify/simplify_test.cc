#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kSizes = {
    {{"n", 2}, {"m", 5}}, {{"n", 1}, {"m", 1}}, {{"n", 3}, {"m", 4}}};

std::string OpTypes(const Model& model) {
  std::vector<std::string_view> op_types;
  for (Node node : model.graph().AllNodes()) op_types.push_back(node.op_type());
  return fmt::to_string(fmt::join(op_types, " "));
}

// "float[2, 3] name = {...}", with seeded positive elements.
std::string Weight(std::string_view name, const Ints& shape) {
  std::mt19937 random(name.front());
  std::vector<double> elements(Product(Shape(shape.begin(), shape.end())).constant().value());
  for (double& element : elements) element = static_cast<double>(random() % 256 + 1) / 256;
  return fmt::format("float[{}] {} = {{{}}}", fmt::join(shape, ", "), name,
                     fmt::join(elements, ", "));
}

TEST_CASE("chains and size arithmetic come down to their simplest form", "[simplify]") {
  const auto [nodes, left] = GENERATE(table<std::string, std::string>({
      {"a = Transpose <perm = [1, 2, 0]> (x) r = Transpose <perm = [0, 2, 1]> (a)", "Transpose"},
      {"a = Transpose <perm = [1, 2, 0]> (x) r = Transpose <perm = [2, 0, 1]> (a)", ""},
      {"a = Cast <to = 11> (x) r = Cast <to = 1> (a)", ""},
      {"a = Cast <to = 6> (x) r = Cast <to = 1> (a)", "Cast Cast"},
      {"a = Slice(x, one, end, zero) r = Slice(a, zero, two, last)", "Slice"},
      {"a = Slice(x, one, end, two) r = Slice(a, one, end, last)", "Slice Slice"},
      {"a = Concat <axis = 2> (x, x) r = Concat <axis = -1> (x, a)", "Concat"},
      {"a = Concat <axis = 2> (x, x) r = Concat <axis = 0> (a, a)", "Concat Concat"},
      {"a = Gather <axis = 2> (x, three) r = Unsqueeze(a, last)", "Gather"},
      {"a = Unsqueeze(x, zero) r = Unsqueeze(a, last)", "Unsqueeze"},
      {"a = Unsqueeze(x, one) r = Squeeze(a, one)", ""},
      {"a = Unsqueeze(x, zero) r = Transpose <perm = [1, 2, 0, 3]> (a)", "Unsqueeze"},
      {"a = Unsqueeze(x, zero) b = Exp(a) c = Transpose <perm = [1, 0, 2, 3]> (b) "
       "r = Squeeze(c, one)",
       "Unsqueeze Exp Squeeze"},
      // Free sizes may be 1, but need not be.
      {"a = Unsqueeze(x, zero) r = Transpose <perm = [2, 1, 0, 3]> (a)", "Unsqueeze Transpose"},
      {"a = Neg(x) b = Neg(a) c = Relu(b) d = Relu(c) e = Mul(unit, d) r = Dropout(e)", "Relu"},
      {"r = Div(unit, x)", "Div"},
      {"s = Shape(x) a = Expand(half, s) r = Sub(a, x)", "Sub"},
      {"s = Shape(x) a = Expand(half, s) r = Sub(a, unit)", "Shape Expand Sub"},
      {"s = Shape(x) nm = Slice(s, zero, two) t = Concat <axis = 0> (nm, two, two) r = Reshape(x, "
       "t)",
       "Reshape"},
      {"s = Shape(x) a = Gather(s, zero) b = Gather(s, one) c = Mul(a, b) d = Gather(s, two) "
       "t = Concat <axis = 0> (c, d) r = Reshape(x, t)",
       "Reshape"},
      // With -1 beside n, an empty batch would fail.
      {"s = Shape(x) a = Gather(s, zero) b = Gather(s, one) c = Mul(b, two) "
       "t = Concat <axis = 0> (a, c, two) r = Reshape(x, t)",
       "Shape Gather Gather Mul Concat Reshape"},
      {"s = Shape(x) u = Unsqueeze(x, zero) t = Concat <axis = 0> (two, s) r = Expand(u, t)",
       "Unsqueeze Expand"},
      {"e = Exp(x) s = Shape(x) t = Shape(e) a = ConstantOfShape(s) b = ConstantOfShape(t) "
       "r = Concat <axis = 0> (a, b)",
       "Shape ConstantOfShape Concat"},
  }));
  INFO(nodes);
  const Model model =
      Parse(17, R"(g (float[n, m, 4] x) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1},
      int64[1] two = {2}, int64 three = {3}, int64[1] last = {-1}, int64[1] end = {99}, float unit = {1},
      float half = {0.5}> {)" +
                    nodes + " y = Sin(r) }");
  const Mended mended = Repair(model);

  CHECK(OpTypes(mended.model) == (left.empty() ? "Sin" : left + " Sin"));
  CheckSameOutputs(model, mended.model, kSizes);
  CheckSameOutputs(model, mended.model, {{{"n", 0}, {"m", 3}}});
}

TEST_CASE("random chains of layout operators keep their result", "[simplify][property]") {
  const unsigned seed = GENERATE(1U, 2U, 3U);
  std::mt19937 random(seed);
  int compared = 0;
  for (int trial = 0; trial < 25; ++trial) {
    std::string nodes;
    int64_t rank = 3;
    for (int i = 0; i < 6; ++i) {
      const int64_t axis = static_cast<int64_t>(random() % rank);
      Ints perm = Iota(0, rank);
      std::shuffle(perm.begin(), perm.end(), random);
      const std::vector<std::pair<std::string, int64_t>> steps = {
          {fmt::format("Transpose <perm = [{}]> (v{})", fmt::join(perm, ", "), i), rank},
          {fmt::format("Unsqueeze(v{0}, a{0})", i), rank + 1},
          {fmt::format("Flatten <axis = {}> (v{})", axis, i), 2},
          {fmt::format("Reshape(v{}, pairs)", i), 2},
          {fmt::format("Slice(v{0}, zero, two, a{0})", i), rank},
          {fmt::format("Concat <axis = {0}> (v{1}, v{1})", axis, i), rank}};
      const auto& [step, new_rank] = steps[random() % steps.size()];
      nodes +=
          fmt::format("a{} = Constant <value_ints = [{}]> () v{} = {}\n", i, axis, i + 1, step);
      rank = new_rank;
    }
    INFO(nodes);
    const Model model = Parse(17, R"(g (float[n, m, 2] v0) => (float[] y) <int64[2] pairs = {-1, 2},
        int64[1] zero = {0}, int64[1] two = {2}> {)" +
                                      nodes + "y = Sin(v6) }");
    const Mended mended = MendCopy(model);
    for (const Sizes& sizes : kSizes) {
      const Feeds feeds = RandomFeeds(model, sizes);
      const auto expected = TryRun(model, feeds);
      if (!expected) continue;
      CheckOutputs(mended.model, feeds, *expected);
      ++compared;
    }
  }
  // A chain may be invalid at a size, as when it reshapes an odd count to pairs.
  CHECK(compared >= 20 * std::ssize(kSizes));
}

TEST_CASE("a convolution takes in what surrounds it, where that is exact", "[simplify]") {
  const auto [nodes, left] = GENERATE(table<std::string, std::string>({
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w) r = BatchNormalization(c, a, b, b, a)", "Conv"},
      {"c = ConvTranspose(x, w, b) r = BatchNormalization <epsilon = 0.5> (c, b, a, a, b)",
       "ConvTranspose"},
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w, a) d = Mul(k, c) e = Sub(d, k) r = Div(e, half)",
       "Conv"},
      {"p = Pad(x, around) r = Conv <pads = [1, 0, 0, 1]> (p, w)", "Conv"},
      {"p = Pad(x, around, half) r = Conv(p, w)", "Pad Conv"},
      {R"(p = Pad <mode = "edge"> (x, around) r = Conv(p, w))", "Pad Conv"},
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w, a) r = Sub(k, c)", "Conv Sub"},
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w) d = Mul(c, k) r = Add(c, d)", "Conv Mul Add"},
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w) d = Conv <pads = [1, 1, 1, 1]> (c, w) r = Mul(d, k)",
       "Conv Conv Mul"},
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w, a) d = Add(c, half) r = Add(d, a)", "Conv Add Add"},
      // As many numbers as channels, but along the width.
      {"c = Conv <pads = [1, 1, 1, 1]> (x, w) r = Mul(c, a)", "Conv Mul"},
      {"f = Reshape(x, rows) p = MatMul(f, q) r = Add(a, p)", "Reshape Gemm"},
      {"f = Reshape(x, rows) t = Transpose(q) r = Gemm <transB = 1> (f, t, a)", "Reshape Gemm"},
      {"p = MatMul(x, q) r = Add(p, a)", "MatMul Add"},
  }));
  INFO(nodes);
  const Model model = Parse(
      17, fmt::format(
              R"(g (float[n, 12, m, 12] x) => (float[] y) <{}, {}, {}, {}, {}, float half = {{0.5}},
      int64[8] around = {{0, 0, 1, 2, 0, 0, 2, 0}}, int64[2] rows = {{-1, 12}}> {{ {} y = Neg(r) }})",
              Weight("w", {12, 12, 3, 3}), Weight("a", {12}), Weight("b", {12}),
              Weight("k", {12, 1, 1}), Weight("q", {12, 12}), nodes));
  const Mended mended = Repair(model);

  CHECK(OpTypes(mended.model) == left + " Neg");
  // Sums of a hundred products, scaled by up to sixteen, are rounded in another order.
  CheckSameOutputs(model, mended.model, kSizes, {}, 1e-4);
}

TEST_CASE("repeated scaling does not overflow a weight", "[simplify]") {
  const int64_t channels = GENERATE(1, 32);
  std::string nodes = "c0 = Conv(x, w)";
  for (int i = 0; i < 9; ++i) nodes += fmt::format(" c{} = Mul(c{}, k)", i + 1, i);
  const Model model = Parse(
      17, fmt::format("g (float[1, {}, 1, 1] x) => (float[] c9) <{}, float k = {{1e5}}> {{ {} }}",
                      channels, Weight("w", {channels, channels, 1, 1}), nodes));
  Model mended = model.Clone();
  REQUIRE(Mend(mended).ok());
  // The runtime's optimizer would fuse the rest, and overflow.
  const Feeds zeros = {{"x", Floats({1, channels, 1, 1}, std::vector<double>(channels))}};
  CheckClose(Run(mended, zeros)[0], Run(model, zeros)[0]);
}

TEST_CASE("no fold or fusion makes the file larger", "[simplify]") {
  const std::string nodes =
      GENERATE("v = Unsqueeze(w, axes) c = Conv(x, v) r = Mul(c, half) z = MatMul(r, w)",
               "v = Unsqueeze(small, axes) r = Gather(v, i) z = Cast <to = 1> (r)",
               "c = ConstantOfShape <value = float[1] {3}> (sizes) z = Add(x, c)",
               "c = Cast <to = 1> (narrow) z = Add(x, c)");
  INFO(nodes);
  auto ones = [](size_t count) { return fmt::to_string(fmt::join(Ints(count, 1), ", ")); };
  const Model model = Parse(17, fmt::format(R"(g (float[n, 64, m, 64] x, int64[n] i) => (float[] z)
      <{}, int64[64, 64] small = {{{}}}, float16[4, 64] narrow = {{{}}}, float half = {{0.5}},
       int64[2] axes = {{2, 3}}, int64[2] sizes = {{4, 64}}> {{ {} }})",
                                            Weight("w", {64, 64}), ones(4096), ones(256), nodes));
  auto size = [&](const Options& options) {
    return ToBytes(MendCopy(model, options).model).value().size();
  };
  CHECK(size({}) <= size({.skip = {"fold-constants", "fold-weights", "fuse-layers"}}));
}

TEST_CASE("no integer is taken to be above the second smallest", "[simplify]") {
  const Model model = Parse(17, R"(g (int64[1] a) => (bool[1] y)
      <int64[1] k = {-9223372036854775807}> { y = Less(a, k) })");
  CheckSameOutputs(model, Repair(model).model, {{}}, {{"a", Int64s({1}, {INT64_MIN})}});
}

TEST_CASE("equal weights are kept once", "[simplify]") {
  const Model model =
      Parse(17, fmt::format(R"(g (float[n, 99] x) => (float[] y) <{}, {}, {}> {{
      p = Add(x, a1) q = Mul(p, a2) y = Sub(q, b) }})",
                            Weight("a1", {99}), Weight("a2", {99}), Weight("b", {99})));
  const Mended mended = Repair(model);

  CHECK(mended.model.graph().initializers().size() == 2);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a folded output shares the weight that it equals", "[simplify]") {
  const Model model = Parse(17, R"(g (float[2, 3] x) => (float[3, 2] y, int64[2] s)
      <int64[2] k = {3, 2}> { y = Reshape(x, k) s = Shape(y) })");
  const Mended mended = Repair(model);

  CHECK(mended.model.graph().initializers().size() == 1);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a weight too large for the evaluator is transposed as it is saved", "[simplify]") {
  const Model model = Parse(
      17,
      fmt::format("g (float[n, 1, 1] x) => (float[] y) <{}> {{ t = Transpose(w) y = Add(x, t) }}",
                  Weight("w", {600, 500})));
  const Mended mended = Repair(model);

  CHECK(OpTypes(mended.model) == "Add");
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a fold that grows is paid for by folds that shrink", "[simplify]") {
  auto mend = [](int64_t spare) {
    const Model model = Parse(17, fmt::format(R"(g (float[n, 1, 1] x) => (float[] y) <{}, {}, {}> {{
        mask = Sub(rows, columns) sum = ReduceSum(spare) p = Add(x, mask) y = Mul(p, sum) }})",
                                              Weight("rows", {40, 1}), Weight("columns", {40}),
                                              Weight("spare", {spare})));
    Mended mended = Repair(model);
    CheckSameOutputs(model, mended.model, kSizes);
    return mended;
  };
  CHECK(mend(2000).Count("Sub") == 0);
  CHECK(mend(1000).Count("Sub") == 1);
}

}  // namespace
}  // namespace onnxmend::testing
