// Attention, and the fused operators that nn.MultiheadAttention and nn.TransformerEncoderLayer
// turn into in inference. The standard's Attention would raise the opset to 23, and runtimes fuse
// the formula themselves.
#include <cmath>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"

namespace onnxmend::aten {
namespace {

Value SwapLastTwo(Builder& b, Value x) { return b.MoveAxis(x, -1, -2); }

// `scale` may be null. It is applied first, which keeps half precision from overflowing.
Value Scores(Builder& b, Value query, Value key, Value scale) {
  if (!scale) {
    const Value width = b.CastLike(b.SizeOf(query, -1), Widen(b, query));
    scale = b.Op("Reciprocal", {b.Op("Sqrt", {width})});
  }
  return b.Op("MatMul", {query * b.CastLike(scale, query), SwapLastTwo(b, key)});
}

Value SoftmaxOfScores(Builder& b, Value scores) {
  return b.Op("Softmax", {scores}, {{"axis", -1}});
}

// Grouped-query attention: each head of x serves several neighbouring heads of the query.
Value RepeatHeads(Builder& b, Value x, Value query) {
  if (DimsOf(x).at(AxisOf(x, -3)) == DimsOf(query).at(AxisOf(query, -3))) return x;
  const Value heads = b.SizeOf(query, -3);
  return b.Gather(x, b.Arange(heads) * b.SizeOf(x, -3) / b.Max(heads, 1), AxisOf(x, -3));
}

struct Attended {
  Value output;
  Value scores;
  Value weights;
};

Attended Attend(Builder& b, const Arguments& args, bool repeats_heads) {
  const Value query = args["query"];
  Value key = args["key"];
  Value value = args["value"];
  if (repeats_heads) {
    key = RepeatHeads(b, key, query);
    value = RepeatHeads(b, value, query);
  }
  Value scores = Scores(b, query, key, args["scale"]);
  if (args.Bool("is_causal")) {
    const Value rows = b.Unsqueeze(b.Arange(b.SizeOf(query, -2)), {1});
    scores = b.Where(rows < b.Arange(b.SizeOf(key, -2)), -INFINITY, scores);
  }
  const Value mask = args["attn_mask"];
  if (mask) {
    scores = TypeOf(mask) == DType::kBool ? b.Where(mask, scores, -INFINITY)
                                          : scores + b.CastLike(mask, scores);
  }
  Value weights = SoftmaxOfScores(b, scores);
  // A query that may see no key gives zeros. Before torch 2.5 it gave NaN, which nothing can use.
  if (mask)
    weights = b.Where(b.Equal(b.Reduce("ReduceMax", scores, {-1}, true), -INFINITY), 0, weights);
  weights = Drop(b, weights, args.Float("dropout_p"));
  return {b.Op("MatMul", {weights, value}), scores, weights};
}

Outcome FlashAttention(Builder& b, const Arguments& args) {
  const Attended attended = Attend(b, args, true);
  const Value scores = Widen(b, attended.scores);
  const Value largest = b.Reduce("ReduceMax", scores, {-1});
  const Value sums =
      b.Reduce("ReduceSum", b.Op("Exp", {scores - b.Unsqueeze(largest, {-1})}), {-1});
  return Values{attended.output,
                b.Where(b.Equal(largest, -INFINITY), 0, largest + b.Op("Log", {sums}))};
}

// What is true in the mask is hidden. Returns the output and the weights of each head.
Values MultiHead(Builder& b, const Arguments& args, const Values& inputs) {
  const int64_t width = args.Int("embed_dim");
  const int64_t heads = args.Int("num_heads");
  Require(heads > 0 && width > 0 && width <= INT32_MAX && width % heads == 0,
          "{} heads do not divide a width of {}", heads, width);
  Values split;
  for (Value x : inputs) {
    Require(RankOf(x) == 3, "an input has rank {}, not 3", RankOf(x));
    const int64_t start = std::ssize(split) * width;
    const Value projected = Project(b, x, b.Slice(args["qkv_weight"], 0, start, start + width),
                                    b.Slice(args["qkv_bias"], 0, start, start + width));
    split.push_back(
        b.MoveAxis(b.Reshape(projected, {b.ShapeOf(x, 0, 2), heads, width / heads}), 2, 1));
  }
  Value scores = Scores(b, split[0], split[1], {});
  if (Value mask = args["mask"]) {
    // Of two axes, it is [queries, keys] if its type is 0, and otherwise [batch, keys].
    const bool per_query = args.Has("mask_type") && args.Int("mask_type") == 0;
    if (RankOf(mask) == 2 && !per_query) mask = b.Unsqueeze(mask, {1, 2});
    Require(RankOf(mask) == 2 || RankOf(mask) == 4, "its mask has rank {}", RankOf(mask));
    scores = b.Where(mask, -INFINITY, scores);
  }
  const Value weights = SoftmaxOfScores(b, scores);
  const Value joined = b.Reshape(b.MoveAxis(b.Op("MatMul", {weights, split[2]}), 1, 2),
                                 {b.ShapeOf(inputs[0], 0, 2), width});
  return {Project(b, joined, args["proj_weight"], args["proj_bias"]), weights};
}

Outcome MultiHeadAttention(Builder& b, const Arguments& args) {
  Values results = MultiHead(b, args, {args["query"], args["key"], args["value"]});
  if (!args.Bool("need_weights")) return results[0];
  if (args.Bool("average_attn_weights")) results[1] = b.Reduce("ReduceMean", results[1], {1});
  return results;
}

Outcome EncoderLayer(Builder& b, const Arguments& args) {
  auto norm = [&](Value x, const std::string& number) {
    return LayerNorm(b, x, 1, args["norm_weight_" + number], args["norm_bias_" + number],
                     args.Float("eps"));
  };
  auto attend = [&](Value x) { return MultiHead(b, args, {x, x, x}).front(); };
  auto feed_forward = [&](Value x) {
    x = Project(b, x, args["ffn_weight_1"], args["ffn_bias_1"]);
    x = args.Bool("use_gelu") ? x * (b.Op("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5
                              : b.Op("Relu", {x});
    return Project(b, x, args["ffn_weight_2"], args["ffn_bias_2"]);
  };
  Value x = args["src"];
  if (args.Bool("norm_first")) {
    x = x + attend(norm(x, "1"));
    return x + feed_forward(norm(x, "2"));
  }
  x = norm(x + attend(x), "1");
  return norm(x + feed_forward(x), "2");
}

}  // namespace

void AddAttention(Lowerings& lowerings) {
  const std::string inputs = "Tensor query, Tensor key, Tensor value";
  const std::string head =
      inputs + ", Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False";
  lowerings.Add(
      "scaled_dot_product_attention(" + head + ", float? scale=None, bool enable_gqa=False)",
      [](Builder& b, const Arguments& args) {
        return Attend(b, args, args.Bool("enable_gqa")).output;
      });
  // The name and signature of torch 1.13.
  lowerings.Add("_scaled_dot_product_attention(" + inputs +
                    ", Tensor? attn_mask=None, float dropout_p=0.0, Any need_attn_weights=False, "
                    "bool is_causal=False, float? scale=None)",
                [](Builder& b, const Arguments& args) {
                  const Attended attended = Attend(b, args, false);
                  return Values{attended.output, attended.weights};
                });
  lowerings.Add(
      "_scaled_dot_product_attention_math(" + head +
          ", Tensor? dropout_mask=None, float? scale=None, bool enable_gqa=False)",
      [](Builder& b, const Arguments& args) {
        Require(!args.Has("dropout_mask"), "it has a dropout mask");
        const Attended attended = Attend(b, args, args.Bool("enable_gqa"));
        return Values{attended.output, attended.weights};
      },
      "no dropout mask");
  lowerings.Add("_scaled_dot_product_flash_attention_for_cpu(" + inputs +
                    ", float dropout_p=0.0, bool is_causal=False, Tensor? attn_mask=None, "
                    "float? scale=None)",
                FlashAttention);

  const std::string projections =
      "int embed_dim, int num_heads, Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, "
      "Tensor proj_bias";
  lowerings.Add("_native_multi_head_attention(" + inputs + ", " + projections +
                    ", Tensor? mask=None, bool need_weights=True, bool average_attn_weights=True, "
                    "int? mask_type=None)",
                MultiHeadAttention);
  lowerings.Add("_transformer_encoder_layer_fwd(Tensor src, " + projections +
                    ", bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, "
                    "Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, "
                    "Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, "
                    "Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None)",
                EncoderLayer);
}

}  // namespace onnxmend::aten
