#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kFuseSizes = {
    {{"n", 2}, {"m", 5}}, {{"n", 1}, {"m", 1}}, {{"n", 3}, {"m", 8}}};

std::string FusedOpTypes(const Model& model) {
  std::vector<std::string_view> op_types;
  for (Node node : model.graph().AllNodes()) op_types.push_back(node.op_type());
  return fmt::to_string(fmt::join(op_types, " "));
}

// `nodes` lead from x to y, both [n, m, 8].
Model Layer(int opset, std::string_view nodes) {
  return Parse(
      opset,
      fmt::format("g (float[n, m, 8] x) => (float[n, m, 8] y) <float[8] g = {{{}}}, float[1, 1, 8] "
                  "b = {{{}}}, "
                  "float one = {{1}}, float two = {{2}}, float three = {{3}}, float half = "
                  "{{0.5}}, float back = {{-0.5}}, "
                  "float eps = {{0.001}}, float root2 = {{1.4142135}}, float rough = {{1.414}}, "
                  "float inverse = {{0.70710678}}, float slope = {{0.7978845608}}, float bend = "
                  "{{0.044715}}, "
                  "float quick = {{1.702}}> {{ {} }}",
                  RandomList(8, 1, 9, 0.25), RandomList(8, -5, 5, 0.5, 2), nodes));
}

const std::string kCentered = "mean = ReduceMean <axes = [-1]> (x) u = Sub(x, mean) ";
const std::string kRadicand = "s = Pow(u, two) v = ReduceMean <axes = [2]> (s) e = Add(v, eps) ";
const std::string kDivided = kRadicand + "r = Sqrt(e) z = Div(u, r) ";

TEST_CASE("spelt-out normalizations and activations become one operator", "[fuse]") {
  const auto [nodes, fused] = GENERATE(table<std::string, std::string>({
      {kCentered + kDivided + "k = Mul(z, g) y = Add(k, b)", "LayerNormalization"},
      {kCentered + kDivided + "y = Add(b, z)", "LayerNormalization"},
      {kCentered + kRadicand + "f = Pow(e, back) y = Mul(f, u)", "LayerNormalization"},
      {kCentered + "s = Mul(u, u) v = ReduceMean <axes = [-1]> (s) e = Add(eps, v) r = Sqrt(e) "
                   "i = Reciprocal(r) f = Mul(i, g) p = Mul(x, f) q = Mul(mean, f) o = Sub(b, q) y "
                   "= Add(p, o)",
       "LayerNormalization"},
      {"u = Identity(x) " + kRadicand + "r = Sqrt(e) i = Div(one, r) z = Mul(u, i) y = Mul(g, z)",
       "RMSNormalization"},
      {"u = Identity(x) " + kDivided + "k = Mul(z, g) y = Add(k, b)", "RMSNormalization Add"},
      // The scale comes after the bias, or is not one for each entry.
      {kCentered + kDivided + "k = Add(z, b) y = Mul(k, g)", "LayerNormalization Mul"},
      {kCentered + kDivided + "y = Mul(z, x)", "LayerNormalization Mul"},
      // The mean is over another axis than the variance.
      {"mean = ReduceMean <axes = [1]> (x) u = Sub(x, mean) " + kDivided + "y = Mul(z, g)",
       "ReduceMean Sub RMSNormalization"},
      {"d = Div(x, root2) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)", "Gelu"},
      {"d = Mul(inverse, x) e = Erf(d) a = Add(one, e) p = Div(x, two) y = Mul(p, a)", "Gelu"},
      {"d = Div(x, root2) e = Erf(d) a = Add(e, one) p = Mul(half, a) y = Mul(x, p)", "Gelu"},
      {"c = Pow(x, three) k = Mul(c, bend) s = Add(x, k) d = Mul(s, slope) e = Tanh(d) a = Add(e, "
       "one) "
       "p = Mul(x, half) y = Mul(p, a)",
       "FastGelu"},
      {"l = Mul(x, bend) k = Mul(l, x) s = Add(one, k) c = Mul(x, slope) d = Mul(c, s) e = Tanh(d) "
       "a = Add(e, one) p = Mul(x, half) y = Mul(p, a)",
       "FastGelu"},
      {"s = Sigmoid(x) y = Mul(s, x)", "QuickGelu"},
      {"k = Mul(quick, x) s = Sigmoid(k) y = Mul(x, s)", "QuickGelu"},
  }));
  const int opset = GENERATE(11, 17);
  CAPTURE(nodes, opset);
  const Model model = Layer(opset, nodes);
  const Mended mended = Repair(model, For("onnxruntime-1.32", {.fuse = true}));
  CHECK(FusedOpTypes(mended.model) == fused);
  CheckSameOutputs(model, mended.model, kFuseSizes, {}, 1e-4);
  CheckSameOutputs(model, Repair(model, {.fuse = true}).model, kFuseSizes, {}, 1e-4);
  CHECK(FusedOpTypes(Repair(model).model) != fused);
}

TEST_CASE("what only resembles a normalization or an activation stays", "[fuse]") {
  const std::string nodes = GENERATE(
      "s = Pow(x, two) v = ReduceMean <axes = [1]> (s) e = Add(v, eps) r = Sqrt(e) y = Div(x, r)",
      "s = Pow(x, two) v = ReduceMean <axes = [2]> (s) r = Sqrt(v) e = Add(r, eps) y = Div(x, e)",
      "s = Pow(x, two) v = ReduceMean <axes = [2]> (s) e = Add(v, g) r = Sqrt(e) y = Div(x, r)",
      "s = Pow(x, two) v = ReduceMean <axes = [2]> (s) e = Add(v, eps) r = Sqrt(e) o = Sin(x) y = "
      "Div(o, r)",
      "s = Pow(x, two) v = ReduceMean <axes = [2]> (s) e = Add(v, back) r = Sqrt(e) y = Div(x, r)",
      // Its axes may be empty, which the kernel refuses.
      "s = Pow(x, two) v = ReduceMean <axes = [1, 2]> (s) e = Add(v, eps) r = Sqrt(e) y = Div(x, "
      "r)",
      "d = Div(x, rough) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)",
      "d = Div(x, root2) e = Erf(d) a = Add(e, one) o = Sin(x) p = Mul(o, a) y = Mul(p, half)",
      "d = Div(root2, x) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)",
      "k = Mul(g, x) s = Sigmoid(k) y = Mul(x, s)");
  CAPTURE(nodes);
  const Model model = Layer(17, nodes);
  CHECK(FusedOpTypes(Repair(model, {.fuse = true}).model) == FusedOpTypes(model));
}

TEST_CASE("a fusion takes the form that the target and the opset allow", "[fuse]") {
  const std::string gelu =
      "d = Div(x, root2) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)";
  const Model model = Layer(17, gelu);
  CHECK(FirstOf(Repair(model, {.fuse = true}).model, "Gelu").domain() == "com.microsoft");
  CHECK(FirstOf(Repair(Layer(20, gelu), {.fuse = true}).model, "Gelu").domain().empty());

  const Mended raised = Repair(model, For("openvino", {.fuse = true}));
  CHECK(raised.model.opset() == 20);
  CHECK(FirstOf(raised.model, "Gelu").domain().empty());
  CheckSameOutputs(model, raised.model, kFuseSizes);

  for (const Options& options :
       {For("openvino", {.opset = 17, .fuse = true}), For("tensorrt-8.6", {.fuse = true})}) {
    const Mended left = Repair(model, options);
    CHECK(left.Count("Erf") == 1);
    CHECK(left.model.opset() == 17);
  }
  Model copy = model.Clone();
  REQUIRE(Mend(copy, {.avoid = {"com.microsoft::Gelu"}, .fuse = true}).ok());
  CHECK(FirstOf(copy, "Gelu").domain().empty());
  CHECK_FALSE(Mend(copy, {.skip = {"fuse"}, .fuse = true}).ok());
}

TEST_CASE("a kernel whose variance cancels gets centered values", "[fuse]") {
  const Model model = Layer(17, kCentered + kDivided + "y = Mul(z, g)");
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(FusedOpTypes(mended.model) == "ReduceMean Sub LayerNormalization");
  const Feeds feeds = {{"x", Floats({1, 1, 8}, {9001, 9002, 9000, 9003, 9001, 9004, 9000, 9005})}};
  CheckOutputs(mended.model, feeds, Run(model, feeds));

  // The runtime would fuse this one itself.
  const Model usual = Layer(17, kCentered + kDivided + "k = Mul(z, g) y = Add(k, g)");
  CHECK(FusedOpTypes(Repair(usual, {.fuse = true}).model) == "LayerNormalization");
}

TEST_CASE("the opset does not rise to where another node has no kernel", "[fuse]") {
  const Model model = Layer(17, "u = RandomUniformLike(x) " + kDivided + "y = Mul(z, g)");
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.model.opset() == 17);
  CHECK(FusedOpTypes(mended.model) == FusedOpTypes(model));
}

TEST_CASE("float16 fuses the normalizations, and nothing else", "[fuse]") {
  const Model model =
      Layer(13, kCentered + kDivided + "k = Mul(z, g) s2 = Sigmoid(k) y = Mul(k, s2)");
  const Mended mended = Repair(model, {.precision = Precision::kFloat16});
  CHECK(FusedOpTypes(mended.model) == "Cast ReduceMean Sub LayerNormalization Sigmoid Mul Cast");
  // The squares of these would overflow.
  const Feeds feeds = {{"x", Floats({1, 1, 8}, {900, -700, 300, 0, 512, -1000, 64, 250})}};
  CheckOutputs(mended.model, feeds, Run(model, feeds), 1e-2);
}

// `angles` make c and s, which broadcast to the [n, 2, m, 8] or [n, m, 2, 8] of x.
Model Rotation(std::string_view shape, std::string_view angles, std::string_view halves) {
  return Parse(
      17,
      fmt::format("g (float[{0}] x, float[m, 4] f, float[m, 4] other, float[n, m, 4] each) => "
                  "(float[{0}] y) "
                  "<int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] "
                  "mid = {{4}}, "
                  "int64[1] end = {{99}}, int64[1] last = {{-1}}> {{ {1} c = Cos(a) s = Sin(a) {2} "
                  "minus = Neg(x2) r = Concat <axis = -1> (minus, x1) p = Mul(x, c) q = Mul(s, r) "
                  "y = Add(p, q) }}",
                  shape, angles, halves));
}

TEST_CASE("a rotary embedding is fused only if both halves turn by one angle", "[fuse]") {
  const std::string slices = "x1 = Slice(x, zero, mid, last) x2 = Slice(x, mid, end, last)";
  const auto [shape, angles, halves, count] =
      GENERATE_COPY(table<std::string, std::string, std::string, int>({
          {"n, 2, m, 8", "a = Concat <axis = 1> (f, f)", slices, 1},
          {"n, 2, m, 8", "j = Concat <axis = 2> (each, each) a = Unsqueeze(j, one)",
           "x1, x2 = Split <axis = 3> (x)", 1},
          {"n, m, 2, 8", "j = Concat <axis = 2> (each, each) a = Unsqueeze(j, two)", slices, 1},
          {"n, 2, m, 8", "a = Concat <axis = 1> (f, other)", slices, 0},
          {"n, 2, m, 8", "a = Concat <axis = 1> (f, f)", "x2, x1 = Split <axis = 3> (x)", 0},
      }));
  CAPTURE(shape, angles, halves);
  const Model model = Rotation(shape, angles, halves);
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count("RotaryEmbedding") == count);
  CHECK(mended.Count("Neg") == 1 - count);
  CheckSameOutputs(model, mended.model, kFuseSizes);
}

}  // namespace
}  // namespace onnxmend::testing
