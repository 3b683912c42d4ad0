// The operators of com.microsoft, against ONNX Runtime's own kernels.
#include <catch2/generators/catch_generators.hpp>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/ops/signature.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model WithContributed(std::string_view inputs, std::string_view nodes) {
  return Parse(
      17, fmt::format("g ({}) => (y) <float s = {{0.5}}, uint8 z = {{1}}> {{ {} }}", inputs, nodes),
      R"("com.microsoft": 1)");
}

TEST_CASE("types and shapes flow through com.microsoft's operators", "[ops]") {
  // clang-format off
  const auto [inputs, node] = GENERATE(table<std::string, std::string>({
      {"float[b, 3] x", "Gelu(x)"},
      {"float[b, 3] x, float[3] v", "BiasGelu(x, v)"},
      {"float[b, n, 4] x, float[4] v", "SkipLayerNormalization(x, x, v)"},
      {"int32[b, n] i, float[5, 4] w, float[4] v", "EmbedLayerNormalization(i, , w, w, , v, v)"},
      {"float[b, 1, 3, n] x, float[2, 5, 3] w", "FusedMatMul <transA = 1, transB = 1> (x, w)"},
      {"float[b, 3] x, float[3] w", "FusedMatMul(x, w)"},
      {"float[b, 3] x, float[5, 3] w", R"(FusedGemm <transB = 1, activation = "Relu"> (x, w))"},
      {"float[b, 2, 7] x, float[4, 2, 3] w", R"(FusedConv <strides = [2], activation = "Relu"> (x, w))"},
      {"float[b, n, 16] x, uint8[3, 1, 8] w, float[3] v", "MatMulNBits <K = 16, N = 3, bits = 4, block_size = 16> (x, w, v)"},
      {"float[b, 3] x, uint8[3, 5] w", "DynamicQuantizeMatMul(x, w, s)"},
      {"uint8[b, 3] x, uint8[3, 5] w", "MatMulIntegerToFloat(x, w, s, s)"},
      {"uint8[b, 3] x, uint8[3, 5] w", "QGemm(x, s, z, w, s, z)"},
      {"uint8[b, 3] x, uint8[3, 5] w", "QGemm(x, s, z, w, s, z, , s, z)"},
      {"uint8[b, 1] x, uint8[n] w", "QLinearAdd(x, s, z, w, s, z, s, z)"},
      {"uint8[b, 2] x, uint8[b, n] w", "QLinearConcat <axis = 1> (s, z, x, s, z, w, s, z)"},
      {"uint8[b, 2, n, 3] x", "QLinearGlobalAveragePool(x, s, z, s, z)"},
      {"uint8[b, 2] x", "QLinearSigmoid(x, s, z, s, z)"},
      {"float[b, n, 4] x, float[4, 18] w, float[18] v", "Attention <num_heads = 2> (x, w, v)"},
      {"float[b, n, 4] x, float[4, 10] w, float[10] v", "Attention <num_heads = 2, qkv_hidden_sizes = [4, 4, 2]> (x, w, v)"},
      {"float[b, n, 4] x, float[b, 3, 4] k, float[b, 3, 6] v", "MultiHeadAttention <num_heads = 2> (x, k, v)"},
      {"float[b, 1, 32] x, int32[b] none, int32 one", "GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (x, , , , , none, one)"},
      {"float[b, n, 8] x, int64[b, n] i, float[5, 2] c", "RotaryEmbedding(x, i, c, c)"}}));
  // clang-format on
  INFO(node);
  const std::string others = node.starts_with("Group")   ? ", p, q"
                             : node.starts_with("Embed") ? ", p"
                                                         : "";
  const Model model =
      WithContributed(inputs, fmt::format("r{} = com.microsoft.{}  y = Identity(r)", others, node));
  const Mended mended = Repair(model);
  for (const Sizes& sizes : {Sizes{{"b", 1}, {"n", 1}}, Sizes{{"b", 2}, {"n", 5}}}) {
    Feeds given;
    if (node.starts_with("Group"))
      given = {{"none", Tensor::FromInts(DType::kInt32, {sizes.at("b")}, {0})},
               {"one", Tensor::FromInts(DType::kInt32, {}, {1})}};
    const Feeds feeds = RandomFeeds(model, sizes, given);
    const Tensor y = Run(mended.model, feeds).at(0);
    const Model pinned = model.Clone();
    for (Value input : pinned.graph().inputs()) {
      const Ints& shape = feeds.at(std::string(input.name())).shape();
      input.Declare({ValueKind::kTensor, false, input.dtype(), {{shape.begin(), shape.end()}}});
    }
    CHECK(Named(pinned.Clone(), "r").static_shape() == y.shape());
    CHECK(Named(model, "r").dtype() == y.dtype());
  }
}

TEST_CASE("a com.microsoft node is found malformed where the runtime refuses it", "[ops]") {
  const auto [node, rule] =
      GENERATE(table<std::string, std::string>({{"Gelu(x, x, x)", "malformed-node"},
                                                {"Gelu <fast = 1> (x)", "malformed-node"},
                                                {"Attention(x, x)", "malformed-node"},
                                                {"Gelu(z)", "wrong-type"}}));
  const Model model = WithContributed("float[2] x", "y = com.microsoft." + node);
  CHECK_FALSE(TryRun(model, RandomFeeds(model, {})));
  CHECK(std::ranges::count(Check(model).value().findings, rule, &Finding::rule) == 1);
}

TEST_CASE("com.microsoft's operators are those of the target's release", "[ops]") {
  const Model model = WithContributed(
      "float[1, 2, 4] x",
      "y = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, x, x)");
  CHECK(Repair(model, For("onnxruntime-1.26")).Count("MultiHeadAttention") == 1);
  const Mended old = Repair(model, For("onnxruntime-1.16"));
  CHECK(old.Count("MultiHeadAttention") == 0);
  CheckSameOutputs(model, old.model, {{}});
}

TEST_CASE("every listed signature parses", "[ops]") {
  const std::string text = ReadFile(SourcePath("lib/ops/signatures/contributed.txt"));
  const std::vector<std::string_view> lines = Pieces(text, "\n");
  REQUIRE(lines.size() > 100);
  for (const std::string_view line : lines) {
    INFO(line);
    CHECK((line.starts_with('#') || ParseSchema(line).domain == kContributedDomain));
  }
}

}  // namespace
}  // namespace onnxmend::testing
