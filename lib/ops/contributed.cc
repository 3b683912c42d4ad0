// The operators of com.microsoft. signatures/contributed.txt has each one's signature by release,
// which gives its types. Those that real files hold also get their shapes here.
#include <mutex>

#include "lib/ops/catalog.h"
#include "lib/ops/signature.h"
#include "onnxmend/decline.h"

namespace onnxmend {
namespace {

Shape ShapeOfRank(const ShapeInference& s, int input, size_t rank) {
  Require(s.shape(input).size() == rank, "its input {} does not have {} axes", input, rank);
  return s.shape(input);
}

void LikeFirstInput(ShapeInference& s) { s.SetShape(s.shape(0)); }

auto Like(std::string_view op_type, std::vector<int> inputs) {
  return [op_type, inputs = std::move(inputs)](ShapeInference& s) {
    Require(s.node().GetInt("channels_last", 0) == 0, "its channels come last");
    s.InferLike(op_type, inputs);
  };
}

void SkipNormalization(ShapeInference& s) {
  for (const int output : {0, 3}) s.SetShape(s.shape(0), output);
}

void Embedding(ShapeInference& s) {
  const Shape ids = ShapeOfRank(s, 0, 2);
  s.SetShape({ids[0]}, 1);
  for (const int output : {0, 2}) s.SetShape({ids[0], ids[1], ShapeOfRank(s, 2, 2)[1]}, output);
}

void TransposedProduct(ShapeInference& s) {
  const Node node = s.node();
  Require(node.GetInt("transBatchA", 0) == 0 && node.GetInt("transBatchB", 0) == 0,
          "it moves its batch axes");
  const bool turns_left = node.GetInt("transA", 0) != 0;
  const bool turns_right = node.GetInt("transB", 0) != 0;
  if (!turns_left && !turns_right) return s.InferLike("MatMul", {0, 1});
  const Shape& left = s.shape(0);
  const Shape& right = s.shape(1);
  Require(left.size() >= 2 && right.size() >= 2, "it transposes a vector");
  Shape result(std::max(left.size(), right.size()), -1);
  for (int64_t back = 3; back <= std::ssize(result); ++back) {
    const Dim a = back <= std::ssize(left) ? left.end()[-back] : 1;
    const Dim b = back <= std::ssize(right) ? right.end()[-back] : 1;
    if (a == b || a == 1 || b == 1) result.end()[-back] = a == 1 ? b : a;
  }
  result.end()[-2] = left.end()[turns_left ? -1 : -2];
  result.back() = right.end()[turns_right ? -2 : -1];
  s.SetShape(result);
}

void PackedProduct(ShapeInference& s) {
  Shape result = s.shape(0);
  Require(!result.empty() && s.node().GetInt("transB", 1) != 0, "its weights are not [N, K]");
  result.back() = s.node().GetInt("N", -1);
  s.SetShape(result);
}

void QuantizedGemm(ShapeInference& s) {
  s.InferLike("Gemm", {0, 3});
  s.SetType(s.Has(8) ? s.input(8).dtype : DType::kFloat32);
}

void QuantizedConcat(ShapeInference& s) {
  std::vector<int> parts;
  for (int i = 2; i < s.node().num_inputs(); i += 3) parts.push_back(i);
  s.InferLike("Concat", parts);
}

void AttentionWithWeights(ShapeInference& s) {
  const Shape x = ShapeOfRank(s, 0, 3);
  const Ints widths = s.node().GetInts("qkv_hidden_sizes");
  s.SetShape({x[0], x[1], widths.size() == 3 ? widths[2] : FloorDiv(ShapeOfRank(s, 1, 2)[1], 3)});
}

void MultiHeadAttention(ShapeInference& s) {
  const Shape query = ShapeOfRank(s, 0, 3);
  s.SetShape({query[0], query[1], -1});
  const Shape& values = s.shape(2);
  // With four axes, the heads are apart.
  s.SetShape(
      {query[0], query[1], values.size() == 4 ? values[1] * values[3] : ShapeOfRank(s, 2, 3)[2]});
}

void GroupQueryAttention(ShapeInference& s) {
  Shape result = ShapeOfRank(s, 0, 3);
  const int64_t heads = s.node().GetInt("num_heads", 0);
  const int64_t shared = s.node().GetInt("kv_num_heads", 0);
  Require(shared >= 1 && shared <= heads && heads <= INT32_MAX, "its heads make no sense");
  // Without a key, the query holds all three.
  if (!s.Has(1)) result[2] = FloorDiv(result[2], heads + 2 * shared) * heads;
  s.SetShape(result);
}

const OpDef* ContributedDefinitionOf(std::string_view op_type) {
  static const auto* const definitions = [] {
    auto* all = new std::map<std::string_view, OpDef>{{"", {}}};
    auto add = [&](std::initializer_list<std::string_view> op_types, const auto& infer) {
      for (const std::string_view name : op_types) (*all)[name].infer = infer;
    };
    for (const char* name : {"Gelu", "QuickGelu"}) (*all)[name].traits = {OpTrait::kElementwise};
    for (const char* name : {"BiasDropout", "BitmaskBiasDropout", "BitmaskDropout", "Sampling"})
      (*all)[name].traits = {OpTrait::kRandom};
    add({"BiasAdd", "BiasGelu", "DequantizeLinear", "FastGelu", "GroupNorm", "Inverse",
         "QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax", "QuantizeLinear",
         "RotaryEmbedding", "Trilu"},
        LikeFirstInput);
    add({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}, SkipNormalization);
    add({"EmbedLayerNormalization", "QEmbedLayerNormalization"}, Embedding);
    add({"FusedMatMul", "TransposeMatMul"}, TransposedProduct);
    add({"MatMulBnb4", "MatMulNBits"}, PackedProduct);
    add({"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}, Like("MatMul", {0, 1}));
    add({"FusedGemm"}, Like("Gemm", {0, 1}));
    add({"QGemm"}, QuantizedGemm);
    add({"FusedConv"}, Like("Conv", {0, 1}));
    add({"QLinearConv"}, Like("Conv", {0, 3}));
    add({"QLinearAdd", "QLinearMul"}, Like("Add", {0, 3}));
    add({"QLinearWhere"}, Like("Where", {0, 1, 4}));
    add({"QLinearAveragePool"}, Like("AveragePool", {0}));
    add({"QLinearGlobalAveragePool"}, Like("GlobalAveragePool", {0}));
    add({"QLinearConcat"}, QuantizedConcat);
    add({"Attention", "QAttention"}, AttentionWithWeights);
    add({"MultiHeadAttention"}, MultiHeadAttention);
    add({"GroupQueryAttention"}, GroupQueryAttention);
    return all;
  }();
  const auto found = definitions->find(op_type);
  return found == definitions->end() ? &definitions->at("") : &found->second;
}

}  // namespace

const Schema* FindContributedSchema(std::string_view op_type, int release) {
  const std::string_view text = FindListedSignature(kContributedDomain, op_type, release).text;
  if (text.empty()) return nullptr;
  static std::mutex mutex;
  static auto* const schemas = new std::map<const char*, Schema>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = schemas->try_emplace(text.data());
  Schema& schema = entry->second;
  if (is_new) {
    schema = ParseSchema(text);
    schema.newest = &schema;
    schema.definition = ContributedDefinitionOf(op_type);
  }
  return &schema;
}

}  // namespace onnxmend
