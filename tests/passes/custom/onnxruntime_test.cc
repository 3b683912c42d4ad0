#include <algorithm>

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// `@` stands for the domain.
Model ParseContributed(int opset, std::string graph) {
  for (size_t at = graph.find('@'); at != std::string::npos; at = graph.find('@'))
    graph.replace(at, 1, "com.microsoft.");
  return Parse(opset, "g " + graph, R"("com.microsoft": 1)");
}

const std::vector<Sizes> kSizes = {{{"b", 1}, {"s", 1}, {"t", 2}}, {{"b", 3}, {"s", 4}, {"t", 5}}};

const std::vector<std::string> kGraphs = {
    R"((float[b, s, 4] x, float[4] v) => (float[b, s, 4] p, float[b, s, 4] q, float[b, s, 4] r, float[b, s, 4] u) {
      p = @Gelu (x)  q = @BiasGelu (x, v)  r = @FastGelu (x, v)  u = @QuickGelu <alpha = 1.3> (x) })",
    R"((float[b, 3, s] x, float[b, t, 3] w) => (float[b, s, t] y) {
      y = @FusedMatMul <alpha = 0.3, transA = 1, transB = 1> (x, w) })",
    R"((float[3, b, 2, s] x, float[3, b, 2, t] w) => (float[b, 2, s, t] y) {
      y = @FusedMatMul <transA = 1, transBatchA = 1, transBatchB = 1> (x, w) })",
    R"((float[s, 3] x, float[t, 3] w, float[t] c) => (float[s, t] y) {
      y = @FusedGemm <transB = 1, beta = 0.5, activation = "LeakyRelu", activation_alpha = 0.2> (x, w, c) })",
    R"((float[b, 2, s, 4] x, float[2, 1, 1, 3] w, float[2] c, float[b, 2, s, 2] z) => (float[b, 2, s, 2] y) {
      y = @FusedConv <group = 2, pads = [0, 1, 0, 1], strides = [1, 2], activation = "Clip",
                      activation_params = [-1.0, 2.0]> (x, w, c, z) })",
    R"((float[b, s, 4] x, float[b, s, 4] k, float[4] g, float[4] v) => (float[b, s, 4] y, float[b, s, 4] sum) {
      y, mean, deviation, sum = @SkipLayerNormalization <epsilon = 0.01> (x, k, g, , v) })",
    R"((float[b, s, 4] x, float[b, s, 4] k, float[4] g) => (float[b, s, 4] y) {
      y = @SkipSimplifiedLayerNormalization <epsilon = 0.01> (x, k, g) })",
    R"((float[b, 2, 4] x, float[2, 4] g) => (float[b, 2, 4] y, float[b, 2, 4] z) {
      y = SimplifiedLayerNormalization <axis = 1> (x, g)  z = LayerNormalization <axis = 1> (x, g, g) })",
    R"((int32[b, s] ids, int32[b, s] segments, float[3, 4] words, float[5, 4] places, float[3, 4] parts,
        float[4] g, int32[b, s] mask) => (float[b, s, 4] y, int32[b] lengths) {
      y, lengths = @EmbedLayerNormalization <epsilon = 0.01> (ids, segments, words, places, parts, g, g, mask) })",
    R"((float[b, 1, s, t] x, float[b, 2, 3, 2] grid) => (float[b, 1, 2, 3] y) <int64 k = {1}> {
      u = @Trilu <upper = 0> (x, k)  y = @GridSample <padding_mode = "border"> (u, grid) })",
    R"((float[3, s] x, int32[b, 1] at) => (float[b, s] y) <float step = {0.1}, uint8 zero = {9}> {
      u = @GatherND (x, at)  q = @QuantizeLinear (u, step, zero)  y = @DequantizeLinear (q, step, zero) })",
    R"((float[b, s, 4] x, float[4, 14] w, float[14] c, int32[b, s] mask) => (float[b, s, 6] y) {
      y = @Attention <num_heads = 2, qkv_hidden_sizes = [4, 4, 6], mask_filter_value = -5.0> (x, w, c, mask) })",
    R"((float[b, s, 4] x, float[4, 12] w, float[12] c, int32[b] ends, float[b, 2, s, s] extra) => (float[b, s, 4] y) {
      y = @Attention <num_heads = 2, scale = 0.3, mask_filter_value = -5.0> (x, w, c, ends, , extra) })",
    R"((float[2, 3, 4] x, float[4, 12] w, float[12] c) => (float[2, 3, 4] y) <int32[4] bounds = {3, 2, 1, 0}> {
      y = @Attention <num_heads = 1> (x, w, c, bounds) })",
    R"((float[b, s, 4] x, float[4, 12] w, float[12] c, float[2, b, 2, t, 2] past) => (float[b, s, 4] y, float[2, b, 2, ?, 2] present) {
      y, present = @Attention <num_heads = 2, unidirectional = 1> (x, w, c, , past) })",
    R"((float[b, s, 4] x, float[4, 12] w, float[12] c, int32[b, s, s] mask) => (float[b, s, 4] y) {
      y = @Attention <num_heads = 2, unidirectional = 1, mask_filter_value = -5.0> (x, w, c, mask) })",
    R"((float[b, s, 4] q, float[b, t, 4] k, float[b, t, 6] v, float[14] c, int32[b, t] mask) => (float[b, s, 6] y) {
      y = @MultiHeadAttention <num_heads = 2, mask_filter_value = -5.0> (q, k, v, c, mask) })",
    R"((float[b, s, 4] q, float[b, 2, t, 2] k, float[b, 2, t, 2] v, float[12] c) => (float[b, s, 4] y) {
      y = @MultiHeadAttention <num_heads = 2> (q, k, v, c) })",
    R"((float[b, s, 4] q, float[b, s, 4] k, float[b, 2, t, 2] pk, float[b, 2, t, 2] pv) => (float[b, s, 4] y, float[b, 2, ?, 2] nk, float[b, 2, ?, 2] nv) {
      y, nk, nv = @MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, k, k, , , , pk, pv) })",
    R"((float[b, s, 8] x, int64[b, s] at, float[9, 2] cos, float[9, 2] sin) => (float[b, s, 8] y) {
      y = @RotaryEmbedding (x, at, cos, sin) })",
    R"((float[b, 2, s, 6] x, int64[1] at, float[9, 2] cos, float[9, 2] sin) => (float[b, 2, s, 6] y) {
      y = @RotaryEmbedding <interleaved = 1, rotary_embedding_dim = 4, num_heads = 2> (x, at, cos, sin) })",
};

bool IsContributed(Node node) { return node.domain() == "com.microsoft"; }

TEST_CASE("ONNX Runtime's operators stay for it, and are lowered to the same for others",
          "[custom]") {
  for (const std::string& graph : kGraphs) {
    INFO(graph);
    const Model model = ParseContributed(13, graph);
    // TensorRT refuses a zero point other than 0.
    const bool quantizes = graph.find("@QuantizeLinear") != std::string::npos;
    const Mended lowered = Repair(model, For(quantizes ? "openvino-2025.4" : "tensorrt-8.6"));
    CHECK(std::ranges::none_of(lowered.model.graph().nodes(), IsContributed));
    CheckSameOutputs(model, lowered.model, kSizes);
    CHECK(std::ranges::count_if(Repair(model).model.graph().nodes(), IsContributed) ==
          std::ranges::count_if(model.graph().nodes(), IsContributed));
  }
}

TEST_CASE("those that only its GPU providers run are lowered for it too", "[custom]") {
  const auto [interface, fused, plain] = GENERATE(table<std::string, std::string, std::string>({
      {"(float[b, s, t, 4] x, float[4] g, float[4] c) => (float[b, s, t, 4] y)",
       "y = @GroupNorm <groups = 2, activation = 1, epsilon = 0.01> (x, g, c)",
       R"(first = Transpose <perm = [0, 3, 1, 2]> (x)
          n = GroupNormalization <num_groups = 2, epsilon = 0.01> (first, g, c)
          last = Transpose <perm = [0, 2, 3, 1]> (n)  gate = Sigmoid (last)  y = Mul (last, gate))"},
      {"(float[b, s, 4] x, float[4] c, float[2] d, float[b, s, 2] k) => (float[b, s, 2] y)",
       "u = @BiasSplitGelu (x, c)  y = @BiasAdd (u, d, k)",
       R"(sum = Add (x, c)  l, r = Split <axis = 2, num_outputs = 2> (sum)  gate = Gelu (r)
          u = Mul (l, gate)  y = Sum (u, d, k))"},
      {"(float[b, s, t, 3] x, float[2, 1, 2, 3] w) => (float[b, s, t, 2] y)",
       "y = @NhwcConv <pads = [0, 1, 0, 0]> (x, w)",
       R"(u = Transpose <perm = [0, 3, 1, 2]> (x)  v = Transpose <perm = [0, 3, 1, 2]> (w)
          c = Conv <pads = [0, 1, 0, 0]> (u, v)  y = Transpose <perm = [0, 2, 3, 1]> (c))"},
  }));
  CheckSameOutputs(ParseContributed(21, interface + "{" + plain + "}"),
                   Repair(ParseContributed(14, interface + "{" + fused + "}")).model, kSizes);
}

TEST_CASE("the experimental operators that it still runs are lowered to the same", "[custom]") {
  const std::string node = GENERATE(
      "Affine <alpha = 2.0, beta = 0.5> (x)", "Scale <scale = 3.0> (x)",
      "ScaledTanh <alpha = 2.0, beta = 0.5> (x)",
      "ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)",
      "ImageScaler <scale = 0.5, bias = [1.0, -2.0]> (x)", "Crop <border = [1, 0, 0, 2]> (x)",
      "Crop <border = [1, 0, 0, 0], scale = [2, 1]> (x)", "DynamicSlice (x, from, to, axes)");
  CAPTURE(node);
  const Model model = Parse(9, R"(g (float[b, 2, 4, t] x) => (float[?, ?, ?, ?] y)
      <int64[1] from = {1}, int64[1] to = {-1}, int64[1] axes = {2}> { y = )" +
                                   node + "}");
  const Mended mended = Repair(model, For("tensorrt"));
  CHECK(std::ranges::all_of(mended.model.graph().nodes(),
                            [](Node lowered) { return lowered.schema() != nullptr; }));
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("a setting that is not lowered keeps the node", "[custom]") {
  const auto [node, reason] = GENERATE(table<std::string, std::string>({
      {"y = @Attention <num_heads = 2, do_rotary = 1> (x, w)", "rotary"},
      {"y = @Attention <num_heads = 0> (x, w)", "0 heads"},
      {"y = @Attention <num_heads = 2> (x, w, , lengths)", "its mask is not known to be"},
      {R"(y = @FusedGemm <activation = "Wiggle", transA = 1> (w, w))", "activation Wiggle"},
      {"z, y = @SkipLayerNormalization (x, x, g)", "its output 1 is used"},
  }));
  CAPTURE(node);
  const Model model = ParseContributed(
      13, "(float[b, s, 4] x, float[4, 12] w, float[4] g, int32[n] lengths) => (float y) {" + node +
              "}");
  CHECK(MendCopy(model, For("tensorrt")).Declined(reason));
}

}  // namespace
}  // namespace onnxmend::testing
