// The oracle's release has each of these faults, so the original must go wrong in it.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kSomeSizes = {{{"n", 1}, {"w", 5}}, {{"n", 3}, {"w", 8}}};

bool SurvivesOptimizer(const Model& model, double tolerance) {
  const Feeds feeds = RandomFeeds(model, kSomeSizes[1]);
  const Tensor expected = Run(model, feeds)[0];
  const auto actual = TryRun(model, feeds, Optimizer::kOn);
  return actual && actual->front().shape() == expected.shape() &&
         std::ranges::equal(actual->front().floats(), expected.floats(),
                            [=](double a, double b) { return std::abs(a - b) <= tolerance; });
}

void CheckIsAvoided(const Model& model, std::string_view rule, double tolerance = 1e-5) {
  INFO(Show(model).value());
  CHECK_FALSE(SurvivesOptimizer(model, tolerance));
  const Report found = Check(model, For("onnxruntime-1.24")).value();
  INFO(found.ToText());
  CHECK(std::ranges::count(found.findings, rule, &Finding::rule) > 0);
  CheckSameOutputs(model, Repair(model, For("onnxruntime-1.24")).model, kSomeSizes, {}, tolerance);
}

Model PadAndPool(int opset, std::string_view before, std::string_view pad, std::string_view pool) {
  return Parse(opset, fmt::format(R"(
    g (float[n, 2, w] x) => (float[?, ?, ?] y) <int64[6] p = {{0, 0, 1, 0, 0, 1}}, int64[6] wide = {{0, 0, 3, 0, 0, 3}}> {{
      a = {} (x)  b = {}  y = {} (b) }})",
                                  before, pad, pool));
}

TEST_CASE("a Pad is kept out of a pool that would misread it", "[optimizer]") {
  const auto [opset, pad, pool] = GENERATE(table<int, const char*, const char*>({
      {17, "Pad (a, p)", "MaxPool <kernel_shape = [2], strides = [2]>"},
      {10, "Pad <pads = [0, 0, 1, 0, 0, 1]> (a)", "MaxPool <kernel_shape = [2]>"},
      {17, "Pad (a, p)", "AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1>"},
      {13, "Pad (a, wide)", "AveragePool <kernel_shape = [3]>"},
  }));
  CheckIsAvoided(PadAndPool(opset, "Neg", pad, pool), "fused-padding");
}

TEST_CASE("a Pad stays as it is where the fusion is right, or the release is", "[optimizer]") {
  const auto [before, pool, target] = GENERATE(table<const char*, const char*, const char*>({
      {"Relu", "MaxPool <kernel_shape = [2]>", "onnxruntime"},
      {"Neg", "AveragePool <kernel_shape = [2]>", "onnxruntime"},
      {"Neg", "MaxPool <kernel_shape = [2]>", "onnxruntime-1.32"},
  }));
  const Model model = PadAndPool(17, before, "Pad (a, p)", pool);
  CHECK_THAT(model, HasNoBlockers(target));
  CHECK(FirstOf(Repair(model, For(target)).model, "Pad").num_inputs() == 2);
}

TEST_CASE("float16 normalizations get past the optimizer", "[optimizer]") {
  const auto [opset, centres, rule] = GENERATE(table<int, bool, const char*>({
      {14, true, "fused-half-normalization"},
      {17, false, "fused-half-normalization"},
      {17, true, "fused-normalization-cast"},
  }));
  std::string nodes;
  for (int i = 0; i < 2; ++i) {
    nodes += fmt::format(R"(m{0} = ReduceMean <axes = [-1]> (x{0})  c{0} = {2}
      s{0} = Pow (c{0}, two)  v{0} = ReduceMean <axes = [-1]> (s{0})  e{0} = Add (v{0}, tiny)  d{0} = Sqrt (e{0})
      u{0} = Div (c{0}, d{0})  k{0} = Mul (u{0}, gain{0})  b{0} = Add (k{0}, shift{0})  n{0} = Abs (b{0})  x{1} = Add (n{0}, b{0})
      )",
                         i, i + 1,
                         fmt::format(fmt::runtime(centres ? "Sub (x{0}, m{0})" : "Neg (x{0})"), i));
  }
  const Model model = Parse(opset, fmt::format(R"(
    g (float[n, w, 4] x) => (float[n, w, 4] y) <float16 two = {{16384}}, float16 tiny = {{168}}, 
        float16[4] gain0 = {{15360, 14336, 15360, 15872}}, float16[4] shift0 = {{14336, 0, 0, 15360}},
        float16[4] gain1 = {{14336, 15360, 15872, 15360}}, float16[4] shift1 = {{0, 14336, 15360, 0}}> {{
      x0 = Cast <to = 10> (x)  {}  y = Cast <to = 1> (x2) }})",
                                               nodes));
  CheckIsAvoided(model, rule, 1e-2);
}

TEST_CASE("smaller faults of the optimizer are avoided", "[optimizer]") {
  const auto [rule, nodes] = GENERATE(table<const char*, const char*>({
      {"fused-relu-clip",
       "d = Cast <to = 11> (x)  r = Relu (d)  c = Clip (r, low, high)  y = Cast <to = 1> (c)"},
      {"fused-reciprocal",
       "i = Cast <to = 7> (x)  a = Abs (i)  b = Add (a, one)  r = Div (one, b)  m = Mul (r, b)  y "
       "= Cast <to = 1> (m)"},
      {"fused-transpose",
       "t = Transpose <perm = [0, 2, 1]> (x)  v = MatMul (t, vector)  y = Unsqueeze (v, axis)"},
      {"dropped-expand", "r = ReduceSum (x, axis)  e = Expand (r, none)  y = Neg (e)"},
  }));
  CheckIsAvoided(Parse(17, fmt::format(R"(
    g (float[n, 3, w] x) => (float[?, ?, ?] y) <double low = {{-1}}, double high = {{1}}, int64 one = {{1}},
        float[3] vector = {{1, 2, 3}}, int64[1] axis = {{1}}, int64[2] none = {{0, 1}}> {{ {} }})",
                                       nodes)),
                 rule);
}

}  // namespace
}  // namespace onnxmend::testing
