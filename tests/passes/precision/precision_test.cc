#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnxmend/weights.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

const Options kHalf = {.precision = Precision::kFloat16};

Model Layers(std::string_view nodes, std::string_view constants = "float one = {1}") {
  return Parse(17,
               fmt::format(R"(g (float[n, 8] x) => (float[n, 8] y) <float[8, 8] w = {{{}}}, {}> {{
      a = MatMul(x, w)  {}  y = MatMul(b, w) }})",
                           RandomList(64, -9, 9, 0.05), constants, nodes));
}

DType TypeAt(const Mended& mended, std::string_view op_type) {
  return FirstOf(mended.model, op_type).output().dtype();
}

TEST_CASE("float16 has one Cast at each end, and keeps names and shared weights", "[precision]") {
  const Model model = Layers("b = Relu(a)");
  const Mended mended = Repair(model, kHalf);
  CHECK(mended.Count("Cast") == 2);
  CHECK(Named(mended.model, "a").dtype() == DType::kFloat16);
  CHECK(Named(mended.model, "y").dtype() == DType::kFloat32);
  REQUIRE(mended.model.graph().initializers().size() == 1);
  CHECK(mended.report.assumptions.size() == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 1}}, {{"n", 5}}, {{"n", 0}}}, {}, 4e-3);

  const Mended whole = Repair(model, {.precision = Precision::kFloat16, .convert_io = true});
  CHECK(whole.Count("Cast") == 0);
  CHECK(Named(whole.model, "x").dtype() == DType::kFloat16);
  const Mended back = Repair(whole.model, {.precision = Precision::kFloat32, .convert_io = true});
  CHECK(back.Count("Cast") == 0);
  CheckSameOutputs(model, back.model, {{{"n", 3}}}, {}, 2e-3);
}

TEST_CASE("what 16 bits cannot hold stays in float32, and the report says why", "[precision]") {
  const auto [rule, op_type, nodes,
              constants] = GENERATE(table<const char*, const char*, const char*, const char*>({
      {"float32-range", "Tanh", "h = Mul(a, c)  i = Neg(h)  b = Tanh(i)", "float c = {1e6}"},
      {"float32-range", "Softmax", "k = Less(a, z)  m = Where(k, c, a)  b = Softmax(m)",
       "float z = {0}, float c = {-3e38}"},
      {"float32-range", "Div", "s = Abs(a)  t = Add(s, c)  b = Div(a, t)", "float c = {1e-12}"},
      {"float32-sum", "Div",
       "s = Mul(a, a)  m = ReduceMean <axes = [1]> (s)  r = Sqrt(m)  b = Div(a, r)",
       "float c = {1}"},
      {"float32-exact", "Mul", "h = Mul(a, c)  f = Floor(h)  b = Sub(f, c)", "float c = {3000}"},
      {"float32-exact", "Sqrt", "s = Size(a)  f = Cast <to = 1> (s)  r = Sqrt(f)  b = Div(a, r)",
       "float c = {1}"},
      {"float32-exact", "Div", "s = Size(a)  f = CastLike(s, a)  g = Sqrt(f)  b = Div(a, g)",
       "float c = {1}"},
      {"float32-exact", "Sub", "s = Sigmoid(a)  p = Min(s, c)  q = Sub(o, p)  b = Log(q)",
       "float c = {0.9999}, float o = {1}"},
      {"float32-exact", "Einsum",
       R"(t = ReduceMax <axes = [1], keepdims = 0> (x)  p = Einsum <equation = "i,j->ij"> (t, c)
          s = Sin(p)  b = Mul(a, s))",
       "float[8] c = {1, 2, 4, 8, 16, 32, 64, 128}"},
      {"float32-exact", "Abs", "p = Abs(a)  k = Less(p, c)  f = Cast <to = 1> (k)  b = Mul(a, f)",
       "float[8] c = {2019.5, 2, 4, 8, 16, 32, 64, 128}"},
      {"float32-range", "BatchNormalization",
       "h = Tanh(a)  b = BatchNormalization <epsilon = 1e-9> (h, c, c, c, v)",
       "float[8] c = {1, 1, 1, 1, 1, 1, 1, 1}, float[8] v = {1e-8, 1, 1, 1, 1, 1, 1, 1}"},
  }));
  INFO(nodes);
  const Mended mended = Repair(Layers(nodes, constants), kHalf);
  CHECK(TypeAt(mended, op_type) == DType::kFloat32);
  CHECK(std::ranges::count(mended.Findings(rule), op_type, &Finding::op_type) == 1);
  for (Node node : FindNodes(mended.model, "MatMul"))
    CHECK(node.output().dtype() == DType::kFloat16);
}

TEST_CASE("a bound that is never reached does not keep a node wide", "[precision]") {
  const Mended mended =
      Repair(Layers("b = Clip(a, low, high)", "float low = {-3e38}, float high = {6}"), kHalf);
  CHECK(TypeAt(mended, "Clip") == DType::kFloat16);
}

TEST_CASE("nodes stay wide by name, by measure and for the target", "[precision]") {
  const Model model = Layers("s = Sigmoid(a)  b = Softmax(s)");
  Options options = kHalf;
  options.keep_float32 = {GENERATE("Sigmoid", "Sig*", "s")};
  CHECK(TypeAt(Repair(model, options), "Sigmoid") == DType::kFloat32);
  options.keep_float32 = {"Sigmod"};
  CHECK_THAT(Check(model, options).status().ToString(), ContainsSubstring("nearest: 'Sigmoid'"));

  options = kHalf;
  options.measure_peaks =
      MeasurePeaks(LoadOnnxRuntime().value(), {{"", {{"x", Floats({1, 8}, {1e5})}}}});
  Model measured = model.Clone();
  CHECK_THAT(Mend(measured, options).value().ToText(), ContainsSubstring("reached"));
  CHECK(Named(measured, "a").dtype() == DType::kFloat32);
  CHECK(Named(measured, "b").dtype() == DType::kFloat16);

  options = kHalf;
  options.target =
      Target::FromProfile(
          "format 1\nruntime mine\nextends onnxruntime\noperator Sigmoid refused if type=float16\n")
          .value();
  CHECK(Repair(model, options).Findings("float32-target").size() == 1);
}

TEST_CASE("16-bit values cross the edges of If and Loop as they are", "[precision]") {
  const Model model = Layers(R"(
      l = Loop(trips, yes, a) <body = t (int64 i, bool c, float[n, 8] s) => (bool d, float[n, 8] u) {
        d = Identity(c)  p = MatMul(s, w)  u = Tanh(p) }>
      top = ReduceMax <keepdims = 0> (x)  is = Greater(top, zero)
      b = If(is) <then_branch = t () => (float[n, 8] p) { p = Sigmoid(l) }, else_branch = e () => (float[n, 8] q) { q = Neg(l) }>)",
                             "int64 trips = {3}, bool yes = {1}, float zero = {0}");
  const Mended mended = Repair(model, kHalf);
  CHECK(mended.Count("Cast") == 2);
  CHECK(TypeAt(mended, "Tanh") == DType::kFloat16);
  CheckSameOutputs(model, mended.model, {{{"n", 1}}, {{"n", 4}}}, {}, 4e-3);
}

TEST_CASE("bfloat16 raises the opset to where layers take it", "[precision]") {
  const Model model = Parse(
      13,
      "g (float[n, 1, 4] x) => (float[n, 1, 3] y) <float[1, 1, 2] w = {1, 2}> { y = Conv(x, w) }");
  const Mended mended = Repair(model, For("tensorrt", {.precision = Precision::kBFloat16}));
  CHECK(mended.model.opset() == 22);
  CHECK(TypeAt(mended, "Conv") == DType::kBFloat16);
  CHECK(Repair(model, {.precision = Precision::kBFloat16}).Findings("float32-target").size() == 1);
}

TEST_CASE("weights are rounded as ONNX Runtime rounds them", "[precision][property]") {
  std::vector<double> numbers = {0, -0.0, INFINITY, -INFINITY, 65504, 65519.9, 65520};
  for (int exponent = -30; exponent < 20; ++exponent) {
    for (int step = 0; step < 8200; step += 41)
      numbers.push_back(std::ldexp(1 + step / 8192.0, exponent) * (step % 2 == 0 ? 1 : -1));
  }
  const Tensor weights = Floats({std::ssize(numbers)}, numbers);
  const DType dtype = GENERATE(DType::kFloat16, DType::kBFloat16);
  const Model cast =
      Parse(17, fmt::format("g (float[n] x) => ({}[n] y) {{ y = Cast <to = {}> (x) }}", Name(dtype),
                            static_cast<int>(dtype)));
  CHECK((DeriveCast(weights, dtype) == Run(cast, {{"x", weights}})[0]));
  CHECK(std::isnan(DeriveCast(Floats({1}, {NAN}), dtype).FloatAt(0)));
  CHECK(PeakOf(Floats({5}, {1, NAN, -INFINITY, 2, -7})) == 7);
}

}  // namespace
}  // namespace onnxmend::testing
