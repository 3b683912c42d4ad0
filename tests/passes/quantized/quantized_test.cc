#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

constexpr const char* kMicrosoft = R"("com.microsoft": 1)";
const std::vector<Sizes> kSizes = {{{"n", 1}}, {{"n", 3}}};

// Powers of two as scales leave no rounding to differ.
Model Layer(std::string_view type, int zero, std::string_view nodes,
            std::string_view result = "n, 2, 3") {
  // Larger weights saturate in ONNX Runtime's integer kernels.
  const int middle = type == "uint8" ? 128 : 0;
  return Parse(13,
               fmt::format(R"(g (float[n, 2, 4] x) => (float[{5}] y)
      <float s = {{0.015625}}, float t = {{0.0625}}, {0} z = {{{1}}}, {0}[2, 2, 2] w = {{{2}}}, {0}[4, 3] m = {{{3}}},
       float[2] ws = {{0.0078125, 0.00390625}}, {0}[2] wz = {{{1}, {1}}}, int32[2] c = {{300, -500}}, int32[3] c3 = {{1, 900, -500}},
       float[2] cs = {{0.0001220703125, 0.00006103515625}}, float ms = {{0.0078125}}, int64[2] flat = {{-1, 4}}> {{
      q = QuantizeLinear(x, s, z)  {4}  y = DequantizeLinear(r, t, z) }})",
                           type, zero, RandomList(8, middle - 60, middle + 60),
                           RandomList(12, middle - 60, middle + 60), nodes, result),
               kMicrosoft);
}

constexpr const char* kConv = R"(p = MaxPool <kernel_shape = [1]> (q)  d = DequantizeLinear(p, s, z)
    k = DequantizeLinear <axis = 0> (w, ws, wz)  bias = DequantizeLinear <axis = 0> (c, cs)
    o = Conv(d, k, bias)  r = QuantizeLinear(o, t, z))";

TEST_CASE("QDQ keeps its integer speed where its zero points allow", "[quantized]") {
  const auto [type, zero, is_symmetric] = GENERATE(table<const char*, int, bool>(
      {{"int8", 0, true}, {"uint8", 128, true}, {"uint8", 0, false}, {"int8", -7, false}}));
  const std::string target = GENERATE("tensorrt-8.6", "tensorrt-rtx");
  INFO(type << " " << zero << " " << target);
  const Model model = Layer(type, zero, kConv);
  const Mended mended = Repair(model, For(target));
  const Node conv = FirstOf(mended.model, "Conv");
  CHECK(conv.input(0).producer().Is("DequantizeLinear") == is_symmetric);
  CHECK(!conv.input(1).is_literal());
  CHECK((mended.report.ToText().find("without integer speed") == std::string::npos) ==
        is_symmetric);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("operators on quantized values give the same steps in other forms", "[quantized]") {
  const auto [nodes, result] = GENERATE(table<const char*, const char*>({
      {"r = QLinearConv(q, s, z, w, ms, z, t, z, c)", "n, 2, 3"},
      {"r = QLinearMatMul(q, s, z, m, ms, z, t, z)", "n, 2, 3"},
      {"r = com.microsoft.QLinearAdd(q, s, z, q, t, z, t, z)", "n, 2, 4"},
      {"r = com.microsoft.QLinearMul(q, s, z, q, s, z, t, z)", "n, 2, 4"},
      {"r = com.microsoft.QLinearSigmoid(q, s, z, t, z)", "n, 2, 4"},
      {"r = com.microsoft.QLinearLeakyRelu <alpha = 0.3> (q, s, z, t, z)", "n, 2, 4"},
      {"r = com.microsoft.QLinearConcat <axis = 2> (t, z, q, s, z, q, t, z)", "n, 2, 8"},
      {"r = com.microsoft.QLinearGlobalAveragePool <channels_last = 1> (q, s, z, t, z)", "n, 1, 4"},
      {"r = com.microsoft.QLinearAveragePool <kernel_shape = [3]> (q, s, z, t, z)", "n, 2, 2"},
      {"r = com.microsoft.QLinearSoftmax <axis = -1, opset = 13> (q, s, z, t, z)", "n, 2, 4"},
      {"f = Reshape(q, flat)  r = com.microsoft.QGemm <alpha = 0.5> (f, s, z, m, ms, z, c3, t, z)",
       "?, 3"},
  }));
  const int zero = GENERATE(128, 100);
  INFO(nodes << " " << zero);
  const Model model = Layer("uint8", zero, nodes, result);
  const Mended mended = Repair(model, For("tensorrt"));
  // The kernels round halves in their own ways, so a result may be one step off.
  for (const Sizes& sizes : kSizes) {
    const Feeds feeds = RandomFeeds(model, sizes);
    const std::vector<double> expected = Run(model, feeds)[0].floats();
    const std::vector<double> actual = Run(mended.model, feeds)[0].floats();
    REQUIRE(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) CHECK(std::abs(actual[i] - expected[i]) <= 0.0625);
  }
}

Model Dynamic(std::string_view nodes, std::string_view result = "n, 3, 12") {
  return Parse(13,
               fmt::format(R"(g (float[n, 3, 4] x) => (float[{}] y)
      <int8[4, 12] w = {{{}}}, float[12] ws = {{{}}}, int8[12] wz = {{{}}}, float[12] bias = {{{}}}> {{
      q, s, z = DynamicQuantizeLinear(x)  {} }})",
                           result, RandomList(48, -60, 60), RandomList(12, 1, 9, 0.002),
                           RandomList(12, -3, 3), RandomList(12, -9, 9, 0.1), nodes),
               kMicrosoft);
}

constexpr const char* kScaledProduct =
    "i = MatMulInteger(q, w, z, wz)  f = Cast <to = 1> (i)  k = Mul(s, ws)  y = Mul(f, k)";

TEST_CASE("dynamic quantization is computed in float, from quantized weights", "[quantized]") {
  const auto [nodes, result] = GENERATE(table<const char*, const char*>({
      {kScaledProduct, "n, 3, 12"},
      {"y = com.microsoft.DynamicQuantizeMatMul(x, w, ws, wz, bias)", "n, 3, 12"},
      {"y = com.microsoft.MatMulIntegerToFloat(q, w, s, ws, z, wz, bias)", "n, 3, 12"},
      {"y = com.microsoft.QAttention <num_heads = 2, unidirectional = 1> (q, w, bias, s, ws, , z, "
       "wz)",
       "n, 3, 4"},
  }));
  INFO(nodes);
  const Model model = Dynamic(nodes, result);
  const Mended mended = Repair(model, For("tensorrt-8.6"));
  CHECK(FirstOf(mended.model, "DequantizeLinear").input(0).is_literal());
  CHECK(mended.Count("Mod") == 0);
  CheckSameOutputs(model, mended.model, kSizes, {}, 1e-4);
}

TEST_CASE("dequantizing leaves the float model", "[quantized]") {
  const Model dynamic = Dynamic(kScaledProduct);
  const Mended product = Repair(dynamic, {.dequantize = true});
  CHECK(product.model.graph().nodes().size() == 1);
  CheckSameOutputs(dynamic, product.model, kSizes, {}, 0.03);

  const Model layer = Layer("uint8", 0, kConv);
  const Mended conv = Repair(layer, {.dequantize = true});
  CHECK(conv.Count("DequantizeLinear") + conv.Count("QuantizeLinear") + conv.Count("Round") == 0);
  CHECK(FirstOf(conv.model, "Conv").input(1).is_literal());
  // With a zero point of 0, the range is all that is left of a Relu.
  CheckSameOutputs(layer, conv.model, kSizes, {}, 0.06);
}

TEST_CASE("a quantized LSTM needs --dequantize", "[quantized]") {
  const Model model = Parse(17,
                            fmt::format(R"(g (float[3, n, 4] x) => (float[3, 1, n, 2] y)
      <int8[1, 4, 8] w = {{{}}}, int8[1, 2, 8] r = {{{}}}, float[1] s = {{0.01}}, int8[1] z = {{0}}> {{
      y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 2> (x, w, r, , , , , , s, z, s, z) }})",
                                        RandomList(32, -60, 60), RandomList(16, -60, 60)),
                            kMicrosoft);
  CHECK(MendCopy(model, For("tensorrt")).Declined("give --dequantize"));
  CheckSameOutputs(model, Repair(model, For("tensorrt", {.dequantize = true})).model, kSizes, {},
                   0.02);
}

TEST_CASE("MatMulNBits keeps its weights packed", "[quantized]") {
  const int columns = GENERATE(32, 40);
  const int bits = GENERATE(4, 8);
  const std::string zeros = GENERATE("", "zeros");
  const std::string target = GENERATE("tensorrt-8.6", "tensorrt");
  INFO(columns << " columns of " << bits << " bits " << zeros << " " << target);
  const int blocks = (columns + 15) / 16;
  const int zero_bytes = 5 * ((blocks * bits + 7) / 8);
  const Model model =
      Parse(17,
            fmt::format(R"(g (float[n, {0}] x) => (float[n, 5] y)
      <uint8[5, {1}, {2}] w = {{{3}}}, float[{4}] s = {{{5}}}, uint8[{6}] zeros = {{{7}}}, float[5] bias = {{1, 2, 3, 4, 5}}> {{
      y = com.microsoft.MatMulNBits <K = {0}, N = 5, bits = {8}, block_size = 16> (x, w, s, {9}, , bias) }})",
                        columns, blocks, 2 * bits, RandomList(int64_t{10} * blocks * bits, 0, 255),
                        5 * blocks, RandomList(int64_t{5} * blocks, -9, 9, 0.002), zero_bytes,
                        RandomList(zero_bytes, 0, 255), bits, zeros),
            kMicrosoft);
  const Mended mended = Repair(model, For(target));
  auto is_blocked = [](Node node) { return node.GetInt("block_size", 0) == 16; };
  CHECK(std::ranges::any_of(mended.model.graph().nodes(), is_blocked) ==
        (bits == 4 && target == "tensorrt"));
  const Feeds feeds = RandomFeeds(model, {{"n", 3}});
  CheckClose(Run(mended.model, feeds)[0], Run(model, feeds)[0], 1e-4);
  CheckSameOutputs(model, Repair(model, {.dequantize = true}).model, kSizes, {}, 1e-4);
  CHECK(Repair(model).Count("MatMulNBits") == 1);
}

TEST_CASE("GroupQueryAttention is spelt out for prompts and for steps", "[quantized]") {
  const std::string settings =
      GENERATE("scale = 0.2", "do_rotary = 1", "do_rotary = 1, rotary_interleaved = 1",
               "softcap = 1.5", "local_window_size = 2", "smooth_softmax = 1");
  INFO(settings);
  const Model model = Parse(17,
                            fmt::format(R"(
      g (float[b, t, 64] q, float[b, t, 32] k, float[b, t, 32] v, float[b, 2, p, 16] past_k, float[b, 2, p, 16] past_v, int32[b] last, int32 total)
      => (float[b, t, 64] y, float[b, 2, ?, 16] keys, float[b, 2, ?, 16] values) <float[9, 8] c = {{{}}}, float[9, 8] s = {{{}}}> {{
      y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {}> (q, k, v, past_k, past_v, last, total{}) }})",
                                        RandomList(72, -9, 9, 0.1), RandomList(72, -9, 9, 0.1, 2),
                                        settings, settings.starts_with("do") ? ", c, s" : ""),
                            kMicrosoft);
  const Mended mended = Repair(model, For("tensorrt-8.6"));
  CHECK(mended.Count("GroupQueryAttention") == 0);
  // The last two have a shorter sequence in the batch, and a cache with room to spare.
  for (const auto& [tokens, past, last, total] : std::vector<std::tuple<int, int, Ints, int>>{
           {4, 0, {3, 3}, 4}, {3, 2, {4}, 5}, {1, 4, {4, 2}, 5}, {1, 7, {3, 3}, 4}}) {
    INFO(tokens << " tokens after " << past);
    CheckSameOutputs(model, mended.model, {{{"b", std::ssize(last)}, {"t", tokens}, {"p", past}}},
                     {{"last", Tensor::FromInts(DType::kInt32, {std::ssize(last)}, last)},
                      {"total", Tensor::FromInts(DType::kInt32, {}, {total})}},
                     1e-4);
  }
  CHECK_THAT(Verify(model, mended.model, LoadOnnxRuntime().value())->ToText(),
             Catch::Matchers::ContainsSubstring("length of a cache"));
}

TEST_CASE("GroupQueryAttention takes a bias, also with room in its cache", "[quantized]") {
  const Model model = Parse(17, R"(
      g (float[b, t, 32] q, float[b, t, 16] k, float[b, t, 16] v, float[b, 1, p, 16] past_k, float[b, 1, p, 16] past_v,
         int32[b] last, int32 total, float[b, 2, t, all] bias) => (float[b, t, 32] y, float[b, 1, ?, 16] keys, float[b, 1, ?, 16] values) {
      y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (q, k, v, past_k, past_v, last, total, , , , bias) })",
                            kMicrosoft);
  const Mended mended = Repair(model, For("tensorrt"));
  for (const auto& [tokens, past, last, total] :
       std::vector<std::tuple<int, int, Ints, int>>{{4, 0, {3, 3}, 4}, {1, 8, {4}, 5}}) {
    CheckSameOutputs(model, mended.model,
                     {{{"b", std::ssize(last)}, {"t", tokens}, {"p", past}, {"all", total}}},
                     {{"last", Tensor::FromInts(DType::kInt32, {std::ssize(last)}, last)},
                      {"total", Tensor::FromInts(DType::kInt32, {}, {total})}},
                     1e-4);
  }
}

TEST_CASE("a packed table is gathered from, unless its zero points are ambiguous", "[quantized]") {
  auto model = [](int64_t blocks) {
    return Parse(17,
                 fmt::format(R"(g (int64[3] ids) => (float[3, ?] y)
      <uint8[4, {}] w = {{{}}}, float[4, {}] s = {{{}}}, uint8[4, {}] zeros = {{{}}}> {{
      y = com.microsoft.GatherBlockQuantized <block_size = 16> (w, ids, s, zeros) }})",
                             8 * blocks, RandomList(32 * blocks, 0, 255), blocks,
                             RandomList(4 * blocks, 1, 9, 0.1), (blocks + 1) / 2,
                             RandomList(4 * ((blocks + 1) / 2), 0, 255)),
                 kMicrosoft);
  };
  for (const int blocks : {2, 4}) {
    CheckSameOutputs(model(blocks), Repair(model(blocks), For("tensorrt")).model, {{}},
                     {{"ids", Tensor::FromInts(DType::kInt64, {3}, {3, 0, 1})}});
  }
  CHECK(MendCopy(model(3), For("tensorrt")).Declined("end inside a byte"));
}

}  // namespace
}  // namespace onnxmend::testing
