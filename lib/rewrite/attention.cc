#include "lib/rewrite/attention.h"

#include <cmath>

namespace onnxmend {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// As [batch, heads, length, width].
Value ByHeads(Builder& b, Node node, int input) {
  const Value x = node.input(input);
  if (RankOf(x) == 4) return x;
  const int64_t heads = node.GetInt(input == kQuery ? "q_num_heads" : "kv_num_heads", 0);
  Require(RankOf(x) == 3 && heads > 0,
          "its operands need four axes, or three and a number of heads");
  return b.Transpose(b.Reshape(x, {b.ShapeOf(x, 0, 2), heads, b.SizeOf(x, 2) / heads}),
                     {0, 2, 1, 3});
}

Value WithPast(Builder& b, Value past, Value x) { return past ? b.Concat({past, x}, 2) : x; }

// Each head of x serves several neighbouring heads of the query.
Value ForEachQueryHead(Builder& b, Value x, Value query) {
  if (DimsOf(x).at(1) == DimsOf(query).at(1)) return x;
  const Value heads = b.SizeOf(query, 1);
  return b.Gather(x, b.Arange(heads) * b.SizeOf(x, 1) / b.Max(heads, 1), 1);
}

// The mask as numbers to add. From opset 24 on, keys beyond its end are hidden.
Value MaskAsBias(Builder& b, Node node, Value key) {
  const Value hidden = b.CastLike(-INFINITY, key);
  const Value mask = node.input(kMask);
  const Value bias =
      TypeOf(mask) == DType::kBool ? b.Where(mask, 0, hidden) : b.CastLike(mask, key);
  if (node.opset() < 24 || RankOf(bias) == 0 || DimsOf(bias).back() == DimsOf(key).at(2))
    return bias;
  const int64_t last = RankOf(bias) - 1;
  const Value missing = b.Max(b.SizeOf(key, 2) - b.SizeOf(bias, last), 0);
  return b.Concat({bias, b.Full({b.ShapeOf(bias, 0, last), missing}, hidden, TypeOf(key))}, last);
}

// Which keys each query may see by its place alone. Null for all.
Value VisibleKeys(Builder& b, Node node, Value query, Value key) {
  const Value keys = b.Arange(b.SizeOf(key, 2));
  const Value counts =
      node.input(kKeyCounts) ? b.Unsqueeze(node.input(kKeyCounts), {1, 2, 3}) : Value();
  // Where each query stands among the keys.
  Value places = b.Unsqueeze(b.Arange(b.SizeOf(query, 2)), {1});
  if (node.input(kPastKey)) {
    places = places + b.SizeOf(node.input(kPastKey), 2);
  } else if (counts) {
    places = places + (counts - b.SizeOf(query, 2));
  }
  Value visible = counts ? keys < counts : Value();
  auto limit = [&](Value more) { visible = visible ? visible & more : more; };
  if (node.GetInt("is_causal", 0) != 0) limit(keys <= places);
  if (const int64_t left = node.GetInt("left_window_size", -1); left >= 0)
    limit(places - keys <= left);
  if (const int64_t right = node.GetInt("right_window_size", -1); right >= 0)
    limit(keys - places <= right);
  return visible;
}

}  // namespace

Values DefineAttention(Node node, Builder& b) {
  const Value query = ByHeads(b, node, kQuery);
  const Value key = WithPast(b, node.input(kPastKey), ByHeads(b, node, kKey));
  const Value value = WithPast(b, node.input(kPastValue), ByHeads(b, node, kValue));
  // Both sides take half of the scale, which keeps half precision from overflowing.
  const Value scale = node.FindAttribute("scale")
                          ? b.Cast(node.GetFloat("scale", 1), DType::kFloat32)
                          : 1 / b.Op("Sqrt", {b.Cast(b.SizeOf(query, 3), DType::kFloat32)});
  const Value root = b.Op("Sqrt", {b.Op("Abs", {scale})});
  const Value signed_root = node.GetFloat("scale", 1) < 0 ? -root : root;
  const Value keys = ForEachQueryHead(b, key * b.CastLike(root, key), query);
  const Value product =
      b.Op("MatMul", {query * b.CastLike(signed_root, query), b.Transpose(keys, {0, 1, 3, 2})});
  const float cap = node.GetFloat("softcap", 0);
  const Value capped = cap > 0 ? b.Op("Tanh", {product / cap}) * cap : product;

  Value bias = node.input(kMask) ? MaskAsBias(b, node, key) : Value();
  if (const Value visible = VisibleKeys(b, node, query, key))
    bias = b.Where(visible, bias ? bias : b.CastLike(0, key), -INFINITY);
  const Value scores = bias ? capped + bias : capped;
  const DType precision = ToDType(node.GetInt("softmax_precision", 0));
  Value weights = precision == DType::kUnknown ? scores : b.Cast(scores, precision);
  weights = b.CastLike(b.Op("Softmax", {weights}, {{"axis", 3}}), query);
  // A query that sees no key gives zeros. By causality alone, each sees the first.
  if (node.input(kMask) || node.input(kKeyCounts) || node.GetInt("left_window_size", -1) >= 0) {
    const Value best = RankOf(bias) == 0 ? bias : b.Reduce("ReduceMax", bias, {-1}, true);
    weights = b.Where(b.Equal(best, -INFINITY), 0, weights);
  }

  Value y = b.Op("MatMul", {b.CastLike(weights, value), ForEachQueryHead(b, value, query)});
  if (RankOf(node.input(kQuery)) == 3) {
    y = b.Reshape(b.Transpose(y, {0, 2, 1, 3}),
                  {b.ShapeOf(node.input(kQuery), 0, 2), b.SizeOf(y, 1) * b.SizeOf(y, 3)});
  }
  const int64_t stage = node.GetInt("qk_matmul_output_mode", 0);
  Require(stage >= 0 && stage <= 3, "its qk_matmul_output_mode is {}", stage);
  return {b.CastLike(y, query), key, value, Values{product, capped, scores, weights}[stage]};
}

}  // namespace onnxmend
