#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Sizes Image(int64_t n, int64_t h, int64_t w) { return {{"n", n}, {"h", h}, {"w", w}}; }
std::vector<Sizes> Images() { return {Image(2, 5, 7), Image(1, 1, 3)}; }

Options AtOpset(int opset) { return {.opset = opset}; }

// Repairs the model, after which it must be rid of the operator.
Model Without(std::string_view op_type, const Model& model,
              const Options& options = For("tensorrt-8.6")) {
  FirstOf(model, op_type);
  Mended mended = Repair(model, options);
  CHECK(mended.Count(op_type) == 0);
  return std::move(mended.model);
}

struct Case {
  const char* op_type;
  int opset;
  const char* graph;
  bool takes_empty = false;
};

constexpr auto kCases = std::to_array<Case>({
    {"AffineGrid", 20,
     R"(g (float[n, 2, 3] t, float[n, 1, 4, w] x) => (float[n, 4, w, 2] y, float[n, 4, w, 2] z) {
      s = Shape(x)  y = AffineGrid(t, s)  z = AffineGrid <align_corners = 1> (t, s) })"},
    {"AffineGrid", 20, R"(g (float[n, 3, 4] t, float[n, 1, 2, 4, w] x) => (float[n, 2, 4, w, 3] y) {
      s = Shape(x)  y = AffineGrid(t, s) })"},
    {"Attention", 23,
     R"(g (float[n, 4, h, 3] q, float[n, 2, w, 3] k, float[n, 2, w, 2] v, float[h, w] m) => (float[n, 4, h, 2] y) {
      y = Attention(q, k, v, m) })"},
    {"Attention", 23, R"(g (float[n, w, 6] q, float[n, w, 6] k) => (float[n, w, 6] y) {
      y = Attention <is_causal = 1, q_num_heads = 2, kv_num_heads = 2> (q, k, k) })"},
    {"CenterCropPad", 18, R"(g (float[n, h, w] x) => (float[n, 4, 4] y) <int64[2] s = {4, 4}> {
      y = CenterCropPad <axes = [1, -1]> (x, s) })"},
    {"Compress", 11, R"(g (float[n, h, w] x, bool[w] c) => (float[n, h, ?] y, float[?] z) {
      y = Compress <axis = -1> (x, c)  z = Compress(x, c) })"},
    {"Det", 11, "g (float[n, 1, 1] x) => (float[n] y) { y = Det(x) }"},
    {"Det", 11, "g (float[n, h, 3, 3] x) => (float[n, h] y) { y = Det(x) }", true},
    {"Det", 11, "g (float[n, 5, 5] x) => (float[n] y) { y = Det(x) }"},
    {"Det", 11, R"(g (float[w, 4] a, float[4, w] c) => (float y) {
      p = MatMul(a, c)  x = Sin(p)  y = Det(x) })"},
    {"DFT", 17,
     R"(g (float[n, w, h, 2] x) => (float[n, w, h, 2] y, float[n, w, 4, 2] z) <int64 l = {4}> {
      y = DFT(x)  z = DFT <axis = 2, inverse = 1> (x, l) })"},
    {"DFT", 20, "g (float[n, h, w, 1] x) => (float[n, h, ?, 2] y) { y = DFT <onesided = 1> (x) }"},
    {"DynamicQuantizeLinear", 11,
     "g (float[n, w] x) => (uint8[n, w] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) "
     "}"},
    {"EyeLike", 17, "g (float[h, w] x) => (int32[h, w] y) { y = EyeLike <k = -1, dtype = 6> (x) }"},
    {"Gelu", 20, R"(g (float[n, w] x) => (float[n, w] y) { y = Gelu <approximate = "tanh"> (x) })",
     true},
    {"GroupNormalization", 21,
     R"(g (float[n, 6, h, w] x, float[6] s, float[6] c) => (float[n, 6, h, w] y) {
      y = GroupNormalization <num_groups = 2, epsilon = 0.1> (x, s, c) })"},
    {"Hardmax", 11, "g (float[n, h, w] x) => (float[n, h, w] y) { r = Round(x)  y = Hardmax(r) }"},
    {"Hardmax", 13,
     "g (float[n, h, w] x) => (float[n, h, w] y) { r = Round(x)  y = Hardmax <axis = 1> (r) }"},
    {"LayerNormalization", 17,
     R"(g (float[n, h, w] x, float[h, w] s) => (float[n, h, w] y, float[n, 1, 1] m, float[n, 1, 1] r) {
      y, m, r = LayerNormalization <axis = 1> (x, s) })"},
    {"MelWeightMatrix", 17, R"(g (float[n, 33] x) => (float[n, 12] y)
      <int64 bands = {12}, int64 length = {64}, int64 rate = {16000}, float low = {20}, float high = {7600}> {
      m = MelWeightMatrix(bands, length, rate, low, high)  y = MatMul(x, m) })"},
    {"Pad", 19,
     R"(g (float[n, h, w] x) => (float[n, ?, ?] y) <int64[4] p = {2, 1, 0, 1}, int64[2] a = {-1, 1}> {
      y = Pad <mode = "wrap"> (x, p, , a) })"},
    {"RMSNormalization", 23,
     "g (float[n, h, w] x, float[w] s) => (float[n, h, w] y) { y = RMSNormalization(x, s) }"},
    {"RotaryEmbedding", 23,
     R"(g (float[n, 2, w, 4] x, float[9, 2] c, float[9, 2] s, int64[n, w] p) => (float[n, 2, w, 4] y) {
      y = RotaryEmbedding <interleaved = 1> (x, c, s, p) })"},
    {"STFT", 17,
     R"(g (float[n, w, 1] a, float[n, 6, 1] c) => (float[n, ?, 4, 2] y) <int64 step = {2}, int64 l = {6}> {
      x = Concat <axis = 1> (a, c)  v = HannWindow(l)  y = STFT(x, step, v) })"},
    {"Unique", 11, R"(g (int64[n, h, w] x) => (int64[?] y, int64[?] i, int64[?] j, int64[?] c) {
      y, i, j, c = Unique(x) })",
     true},
    {"Unique", 11, R"(g (float[h, w] a) => (float[?] y, int64[?] i, int64[?] j, int64[?] c) {
      x = Round(a)  y, i, j, c = Unique <sorted = 0> (x) })"},
    {"Unique", 11, R"(g (int64[n, w] x) => (int64[n, ?] y, int64[?] i, int64[w] j, int64[?] c) {
      y, i, j, c = Unique <axis = -1> (x) })"},
});

TEST_CASE("a decomposition computes what ONNX Runtime's kernel does", "[decompose]") {
  const Case c = GENERATE(from_range(kCases));
  INFO(c.graph);
  const Model model = Parse(c.opset, c.graph);
  std::vector<Sizes> sizes = Images();
  if (c.takes_empty) sizes.push_back(Image(0, 2, 2));
  CheckSameOutputs(model, Without(c.op_type, model), sizes);
}

TEST_CASE("GridSample is decomposed in every mode", "[decompose]") {
  const std::string mode = GENERATE("nearest", "linear", "cubic");
  const std::string attributes =
      fmt::format(R"(<mode = "{}", padding_mode = "{}", align_corners = {}>)", mode,
                  GENERATE("zeros", "border", "reflection"), GENERATE(0, 1));
  INFO(attributes);
  const std::vector<Sizes> sizes = {Image(2, 5, 7), Image(1, 2, 3), Image(0, 2, 2)};
  const Model images = Parse(20,
                             "g (float[n, 2, h, w] x, float[n, w, 3, 2] g) => "
                             "(float[n, 2, w, 3] y) { y = GridSample " +
                                 attributes + " (x, g) }");
  CheckSameOutputs(images, Without("GridSample", images, AtOpset(11)), sizes);
  if (mode == "cubic") return;
  const Model volumes = Parse(20,
                              "g (float[n, 2, 3, h, w] x, float[n, h, 2, 3, 3] g) => "
                              "(float[n, 2, h, 2, 3] y) { y = GridSample " +
                                  attributes + " (x, g) }");
  CheckSameOutputs(volumes, Without("GridSample", volumes, For("tensorrt")), sizes);
}

TEST_CASE("GridSample stays where the target reads it rightly", "[decompose]") {
  auto sample = [](std::string_view mode) {
    return Parse(
        20, fmt::format(R"(g (float[n, 2, h, w] x, float[n, 3, 3, 2] g) => (float[n, 2, 3, 3] y) {{
      y = GridSample <mode = "{}"> (x, g) }})",
                        mode));
  };
  const Mended linear = Repair(sample("linear"), For("tensorrt"));
  CHECK(FirstOf(linear.model, "GridSample").attributes().empty());
  CHECK(Repair(sample("cubic"), For("tensorrt")).Count("GridSample") == 0);
  CHECK(Repair(sample("cubic"), For("tensorrt-8.6")).Count("GridSample") == 1);
  CHECK(Repair(sample("cubic")).report.changes.empty());
}

TEST_CASE("what ONNX Runtime has no kernel of 64 bits for is decomposed", "[decompose]") {
  const Model model = Parse(17, "g (double[n, 4, 4] x) => (double[n] y) { y = Det(x) }");
  // A permutation with one exchange, and a singular matrix whose first pivot is zero.
  const Tensor x = Tensor::FromFloats(DType::kFloat64, {2, 4, 4},
                                      {0, 2, 0, 0, 1 + 1e-10, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 1,
                                       0, 1, 2, 3, 0,         4, 5, 6, 0, 7, 8, 9, 0, 1, 1, 1});
  CheckOutputs(Without("Det", model, {}), {{"x", x}},
               {Tensor::FromFloats(DType::kFloat64, {2}, {-6 - 6e-10, 0})}, 1e-14);
}

// ((7 i) mod period) * step + first
Tensor Ramp(const Ints& shape, int period, double step, double first) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = 7 * i % period * step + first;
  return Floats(shape, values);
}

TEST_CASE("DeformConv gives torchvision's values", "[decompose]") {
  const Model model = Parse(19, R"(
    g (float[n, 4, h, w] x, float[2, 2, 2, 2] k, float[n, 16, p, q] o, float[n, 8, p, q] m)
        => (float[n, 2, p, q] y) <float[2] bias = {1, -1}> {
      y = DeformConv <group = 2, offset_group = 2, strides = [2, 1], pads = [1, 0, 1, 0],
                      dilations = [2, 1]> (x, k, o, bias, m)
    })");
  const Options options = GENERATE(For("tensorrt-8.6"), For("onnxruntime-1.22"), AtOpset(11));
  CheckOutputs(Without("DeformConv", model, options),
               {{"x", Ramp({1, 4, 3, 3}, 11, 0.5, -2)},
                {"k", Ramp({2, 2, 2, 2}, 5, 0.5, -1)},
                {"o", Ramp({1, 16, 2, 2}, 13, 0.3, -1.7)},
                {"m", Ramp({1, 8, 2, 2}, 4, 0.25, 0.25)}},
               {Floats({1, 2, 2, 2},
                       {1.00875, 0.5175, 0.79937, 2.30625, -1.09375, 0.0925, -1.78, -1.38625})});
  CHECK(Repair(model, For("tensorrt")).Count("DeformConv") == 1);
}

TEST_CASE("DeformConv without offsets is a Conv, on one axis too", "[decompose]") {
  auto convolve = [](std::string_view call) {
    return Parse(19, fmt::format(R"(g (float[n, 2, w] x, float[3, 2, 2] k) => (float[n, 3, w] y) {{
      s = Shape(x)  o = ConstantOfShape(s)  y = {} }})",
                                 call));
  };
  CheckSameOutputs(
      convolve("Conv <pads = [1, 0]> (x, k)"),
      Without("DeformConv", convolve("DeformConv <pads = [1, 0]> (x, k, o)"), For("tensorrt")),
      Images());
}

TEST_CASE("Col2Im sums overlapping blocks at any size, and keeps NaN in its place", "[decompose]") {
  const Model model = Parse(18, R"(
    g (float[n, 12, l] x, float[h, w] like) => (float[n, 2, h, w] y) <int64[2] block = {2, 3}> {
      size = Shape(like)
      y = Col2Im <strides = [3, 2], dilations = [2, 1], pads = [1, 0, 0, 2]> (x, size, block)
    })");
  const Model mended = Without("Col2Im", model);
  CheckSameOutputs(
      model, mended,
      {{{"n", 2}, {"h", 6}, {"w", 7}, {"l", 8}}, {{"n", 1}, {"h", 2}, {"w", 2}, {"l", 1}}});
  std::vector<double> entries(12, 1);
  entries[3] = std::nan("");
  CheckSameOutputs(model, mended, {{{"h", 2}, {"w", 2}}}, {{"x", Floats({1, 12, 1}, entries)}});
}

TEST_CASE("MaxRoiPool handles boxes that are tiny, reversed, outside or absent", "[decompose]") {
  const Model model =
      Parse(11, R"(g (float[2, 3, h, w] x, float[r, 5] boxes) => (float[r, 3, 2, 3] y) {
    y = MaxRoiPool <pooled_shape = [2, 3], spatial_scale = 0.5> (x, boxes) })");
  const Model mended = Without("MaxRoiPool", model);
  const Tensor boxes = Floats(
      {5, 5}, {0, 1, 1, 9, 5, 1, -7, -3, 40, 30, 1, 4, 4, 4, 4, 0, 8, 6, 2, 1, 1, 50, 50, 60, 60});
  CheckSameOutputs(model, mended, Images(), {{"boxes", boxes}});
  CheckSameOutputs(model, mended, Images(), {{"boxes", Floats({0, 5}, {})}});
}

TEST_CASE("MaxUnpool counts its indices through the shape that it is given", "[decompose]") {
  const Model model = Parse(11, R"(
    g (float[1, 2, 1, 2] x, int64[1, 2, 1, 2] i, float[1, 2, h, w] like)
        => (float[1, 2, h, w] y, float[1, 2, 2, 4] z) {
      s = Shape(like)
      y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (x, i, s)
      z = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (x, i)
    })");
  CheckSameOutputs(model, Without("MaxUnpool", model), {{{"h", 2}, {"w", 4}}, {{"h", 3}, {"w", 5}}},
                   {{"i", Int64s({1, 2, 1, 2}, {5, 2, 8, 15})}});
}

// Extremes of every width, which wrap around to the type at hand.
Tensor Extremes(DType dtype, const Ints& shape) {
  return Tensor::FromInts(dtype, shape,
                          {0, -1, 1, 127, -128, 32767, -32768, INT32_MAX, INT32_MIN, INT64_MAX,
                           INT64_MIN, 0x5a3c96e1f00d1234});
}

TEST_CASE("bitwise operators are exact on every pair of extremes", "[decompose]") {
  const DType dtype = GENERATE(DType::kInt8, DType::kUint16, DType::kInt32, DType::kUint32,
                               DType::kInt64, DType::kUint64);
  const Model model = Parse(18, fmt::format(R"(
    g ({0}[n, 1] x, {0}[n] y) => ({0}[n, n] a, {0}[n, n] o, {0}[n, n] e, {0}[n] i, {0}[n] m, {0}[n, 2] v)
        <{0} mask = {{109}}, {0}[2] masks = {{1, 72}}> {{
      a = BitwiseAnd(x, y)  o = BitwiseOr(x, y)  e = BitwiseXor(x, y)  i = BitwiseNot(y)
      others = BitwiseNot(mask)  m = BitwiseAnd(others, y)  v = BitwiseXor(x, masks)
    }})",
                                            Name(dtype)));
  CheckSameOutputs(model, Without("BitwiseAnd", model, AtOpset(17)), {{}},
                   {{"x", Extremes(dtype, {12, 1})}, {"y", Extremes(dtype, {12})}});
}

TEST_CASE("a low mask costs one Mod", "[decompose]") {
  const Model mended = Without("BitwiseAnd", Parse(18, R"(
    g (int64[n] x) => (int64[n] y) <int64 mask = {255}> { y = BitwiseAnd(x, mask) })"));
  REQUIRE(mended.graph().nodes().size() == 1);
  CheckOutputs(mended, {{"x", Int64s({2}, {-1, 258})}}, {Int64s({2}, {255, 2})});
}

TEST_CASE("BitShift drops the bits that leave the type", "[decompose]") {
  const DType dtype = GENERATE(DType::kUint8, DType::kUint32, DType::kUint64);
  const Model model =
      Parse(14, fmt::format(R"(g ({0}[n, 1] x, {0}[k] y) => ({0}[n, k] l, {0}[n, k] r) {{
    l = BitShift <direction = "LEFT"> (x, y)  r = BitShift <direction = "RIGHT"> (x, y) }})",
                            Name(dtype)));
  const Mended mended = MendCopy(model, For("tensorrt"));
  CHECK_THAT(mended.model, HasNoOperator("BitShift"));
  // TensorRT has no wider unsigned types, and the interface keeps them.
  CHECK(mended.report.blockers() == std::ssize(mended.Findings("unsupported-type")));
  CheckSameOutputs(model, mended.model, {{}},
                   {{"x", Extremes(dtype, {12, 1})},
                    {"y", Tensor::FromInts(dtype, {3}, {0, 3, BitWidth(dtype) - 1})}});
}

TEST_CASE("integer products stay exact beyond what float holds", "[decompose]") {
  const Model model = Parse(13, R"(
    g (uint8[n, 601] a, uint8[601, 2] k, uint8[n, 2, h, w] x, uint8[3, 2, 1, 2] f)
        => (int32[n, 2] y, int32[n, 3, ?, ?] z) <uint8 zero = {200}> {
      y = MatMulInteger(a, k)
      z = ConvInteger <pads = [0, 1, 1, 0]> (x, f, zero)
    })");
  CheckSameOutputs(model, Without("MatMulInteger", model, For("tensorrt")), {Image(2, 5, 7)},
                   {{"a", Tensor::FromInts(DType::kUint8, {2, 601}, {255})},
                    {"k", Tensor::FromInts(DType::kUint8, {601, 2}, {253})}});
}

TEST_CASE("operators of the newest opsets give the values of their definitions", "[decompose]") {
  const Tensor x = Floats({1, 5}, {2, -3, 0.5, 0, 7});
  const Model products =
      Parse(26, R"(g (float[n, w] x) => (float[n, w] y, float[n, w] z) <int64 axis = {1}> {
    y = CumProd(x, axis)  z = CumProd <exclusive = 1, reverse = 1> (x, axis) })");
  CheckOutputs(Without("CumProd", products), {{"x", x}},
               {Floats({1, 5}, {2, -6, -3, 0, 0}), Floats({1, 5}, {0, 0, 0, 7, 1})});
  const Model cache =
      Parse(24, R"(g (float[n, w] x, float[n, k] u, int64[n] at) => (float[n, w] y) {
    y = TensorScatter <axis = 1, mode = "circular"> (x, u, at) })");
  CheckOutputs(Without("TensorScatter", cache),
               {{"x", x}, {"u", Floats({1, 2}, {10, 20})}, {"at", Int64s({1}, {4})}},
               {Floats({1, 5}, {20, -3, 0.5, 0, 10})});
  // numpy.fft.irfft([6, -2 + 2j, -2])
  const Model inverse = Parse(20, R"(g (float[n, 3, 2] x) => (float[n, 4, 1] y) {
    y = DFT <inverse = 1, onesided = 1> (x) })");
  CheckOutputs(Without("DFT", inverse), {{"x", Floats({1, 3, 2}, {6, 0, -2, 2, -2, 0})}},
               {Floats({1, 4, 1}, {0, 1, 2, 3})});
}

TEST_CASE("a normalization keeps its digits when the mean is large", "[decompose]") {
  const Model model = Parse(17, R"(g (float[n, 2] x) => (float[n, 2] y) <float[2] s = {1, 1}> {
    y = LayerNormalization <epsilon = 0.0> (x, s) })");
  CheckOutputs(Without("LayerNormalization", model, AtOpset(13)),
               {{"x", Floats({1, 2}, {99999, 100001})}}, {Floats({1, 2}, {-1, 1})});
}

TEST_CASE("random draws keep their distribution", "[decompose]") {
  const Model model =
      Parse(17, R"(g (float[4000] p, float[1, 3] logits) => (float[4000] y, int32[1, 4000] z) {
    y = Bernoulli <seed = 1.0> (p)  z = Multinomial <sample_size = 4000, seed = 2.0> (logits) })");
  const double never = -std::numeric_limits<double>::infinity();
  const std::vector<Tensor> draws =
      Run(Without("Multinomial", model),
          {{"p", Floats({4000}, {0.2})}, {"logits", Floats({1, 3}, {0, std::log(3), never})}});
  // Within six standard deviations.
  CHECK(std::abs(std::ranges::count(draws[0].ints(), 1) - 800) < 152);
  CHECK(std::abs(std::ranges::count(draws[1].ints(), 1) - 3000) < 165);
  CHECK(std::ranges::count(draws[1].ints(), 2) == 0);
}

TEST_CASE("what cannot be decomposed stays, with the reason", "[decompose]") {
  const auto [reason, graph] = GENERATE(table<const char*, const char*>({
      {"lengths from 1 to 8192",
       "g (float[1, 10000, 1] x) => (float[1, 10000, 2] y) { y = DFT(x) }"},
      {"real or complex", "g (float[1, 4, c] x) => (float[1, 4, 2] y) { y = DFT(x) }"},
      {"hold its sums",
       "g (uint8[2, k] a, uint8[k, 2] c) => (int32[2, 2] y) { y = MatMulInteger(a, c) }"},
      {"strings have no order", "g (string[n] x) => (string[?] y) { y = Unique(x) }"},
      {"direction 'UP'",
       R"(g (uint32[n] x) => (uint32[n] y) { y = BitShift <direction = "UP"> (x, x) })"},
      {"pooled_shape hold 0", R"(g (float[1, 1, 4, 4] x, float[r, 5] c) => (float[r, 1, ?, ?] y) {
        y = MaxRoiPool <pooled_shape = [0, 2]> (x, c) })"},
  }));
  CHECK(MendCopy(Parse(17, graph), For("tensorrt")).Declined(reason));
}

}  // namespace
}  // namespace onnxmend::testing
