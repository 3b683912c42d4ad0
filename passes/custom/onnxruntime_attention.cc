// The attention operators that ONNX Runtime's transformer optimizer writes.
#include <cmath>
#include <limits>

#include "passes/custom/boxes.h"
#include "passes/custom/families.h"

namespace onnxmend::custom {
namespace {

// [batch, length, heads * channels] to [batch, heads, length, channels]
Value SplitHeads(Builder& b, Value x, int64_t heads) {
  Require(heads > 0, "it has {} heads", heads);
  RequireSizes(x, {-1, -1, -1}, "sequences [batch, length, channels]");
  return b.Transpose(b.Op("Reshape", {x, b.Vector({0, 0, heads, b.SizeOf(x, 2) / heads})}),
                     {0, 2, 1, 3});
}

Value JoinHeads(Builder& b, Value x) {
  const Value channels = b.SizeOf(x, 1) * b.SizeOf(x, 3);
  return b.Op("Reshape", {b.Transpose(x, {0, 2, 1, 3}), b.Vector({0, 0, channels})});
}

// Which of the keys the mask lets through, in a shape that broadcasts to the logits.
Value Admitted(Builder& b, Value mask, Value key) {
  if (RankOf(mask) == 2) return b.Unsqueeze(mask > 0, {1, 2});
  if (RankOf(mask) == 3) return b.Unsqueeze(mask > 0, {1});
  // A vector holds where each sequence ends, and perhaps after that where each starts.
  const Dim batch = DimsOf(key).at(0);
  const bool has_starts = DimsOf(mask) == Shape{batch * 2};
  Require(
      has_starts || DimsOf(mask) == Shape{batch},
      "its mask is not known to be [batch], [2 * batch], [batch, keys] or [batch, queries, keys]");
  const Value bounds = b.Unsqueeze(b.Cast(mask, DType::kInt64), {1, 2, 3});
  const Value place = b.Arange(b.SizeOf(key, 2));
  if (!has_starts) return place < bounds;
  const Value middle = b.SizeOf(key, 0);
  return (place < b.Slice(bounds, 0, 0, middle)) &
         (place >= b.Slice(bounds, 0, middle, middle * 2));
}

// All three are split into heads. The first `past` keys come before the first query.
Value Attend(Builder& b, const Arguments& args, Value query, Value key, Value value,
             const Operand& past) {
  Value logits = b.Op("MatMul", {query, b.Transpose(key, {0, 1, 3, 2})});
  const double scale = args.Float("scale");
  logits =
      scale != 0 ? logits * scale : logits / b.Op("Sqrt", {b.CastLike(b.SizeOf(query, 3), logits)});
  if (args.node().op_type() != "QAttention" && args.Has("attention_bias"))
    logits = logits + args["attention_bias"];
  if (args.Has("mask")) {
    logits = logits + b.Where(Admitted(b, args["mask"], key), 0,
                              b.CastLike(args.Float("mask_filter_value"), logits));
  }
  if (args.Bool("unidirectional")) {
    const bool has_own_keys = args.node().op_type() == "MultiHeadAttention";
    const Value rows = b.Unsqueeze(b.Arange(b.SizeOf(query, 2)), {1});
    Value hidden = b.Arange(b.SizeOf(key, 2)) > rows + b.Cast(past, DType::kInt64);
    // The kernel never masks the last query, which shows where there are more keys than queries.
    if (has_own_keys) hidden = hidden & (rows < b.SizeOf(query, 2) - 1);
    logits = b.Where(hidden, -std::numeric_limits<double>::infinity(), logits);
  }
  return JoinHeads(b, b.Op("MatMul", {b.Op("Softmax", {logits}, {{"axis", 3}}), value}));
}

// `packed` holds the queries, keys and values, which are `sizes` wide or else all alike.
Values AttendToSelf(Builder& b, const Arguments& args, Value packed, Ints sizes) {
  Require(!args.Bool("do_rotary"), "it has a rotary embedding built in");
  Require(!args.Bool("past_present_share_buffer"), "it writes its cache in place");
  if (sizes.empty()) sizes.assign(3, FixedSize(packed, -1, "the number of channels") / 3);
  Require(sizes.size() == 3, "its qkv_hidden_sizes are not three");
  Values parts = b.MultiOp(3, "Split", {packed, sizes}, {{"axis", 2}});
  for (Value& part : parts) part = SplitHeads(b, part, args.Int("num_heads"));

  Operand past = 0;
  if (args.Has("past")) {
    RequireSizes(args["past"], {2, -1, -1, -1, -1}, "a past [2, batch, heads, length, channels]");
    past = b.SizeOf(args["past"], 3);
    for (const int i : {1, 2}) parts[i] = b.Concat({b.Gather(args["past"], i - 1, 0), parts[i]}, 2);
  }
  Values results = {Attend(b, args, parts[0], parts[1], parts[2], past)};
  if (args.node().output(1).use_count() > 0)
    results.push_back(b.Concat({b.Unsqueeze(parts[1], {0}), b.Unsqueeze(parts[2], {0})}, 0));
  return results;
}

Outcome Attention(Builder& b, const Arguments& args) {
  const Value product = b.Op("MatMul", {args["input"], args["weights"]});
  return AttendToSelf(b, args, args.Has("bias") ? product + args["bias"] : product,
                      args.IntList("qkv_hidden_sizes"));
}

Outcome QAttention(Builder& b, const Arguments& args) {
  return AttendToSelf(b, args, ScaledProduct(b, args, args["x"], args["x_scale"], args["x_zero"]),
                      {});
}

Outcome MultiHeadAttention(Builder& b, const Arguments& args) {
  Require(args.Has("value") && RankOf(args["query"]) == 3, "its keys or values are packed");
  Values parts = {args["query"], args["key"], args["value"]};
  Value start = b.Cast(0, DType::kInt64);
  for (Value& part : parts) {
    // Keys and values that come split have had their bias.
    if (RankOf(part) == 4) continue;
    const Value end = start + b.SizeOf(part, -1);
    if (args.Has("bias")) part = part + b.Slice(args["bias"], 0, start, end);
    part = SplitHeads(b, part, args.Int("num_heads"));
    start = end;
  }
  Operand past = 0;
  if (args.Has("past_key")) {
    past = b.SizeOf(args["past_key"], 2);
    parts[1] = b.Concat({args["past_key"], parts[1]}, 2);
    parts[2] = b.Concat({args["past_value"], parts[2]}, 2);
  }
  return Values{Attend(b, args, parts[0], parts[1], parts[2], past), parts[1], parts[2]};
}

// Turns pairs of channels: neighbours, or those that lie half of the turned channels apart.
Value Rotate(Builder& b, Value x, Value cos, Value sin, int64_t pairs, bool interleaved) {
  const Value first = interleaved ? b.Slice(x, 3, 0, 2 * pairs, 2) : b.Slice(x, 3, 0, pairs);
  const Value second =
      interleaved ? b.Slice(x, 3, 1, 2 * pairs, 2) : b.Slice(x, 3, pairs, 2 * pairs);
  const int64_t axis = interleaved ? 4 : 3;
  const Value stacked = b.Concat({b.Unsqueeze(first * cos - second * sin, {axis}),
                                  b.Unsqueeze(second * cos + first * sin, {axis})},
                                 axis);
  const Value turned = b.Op("Reshape", {stacked, Ints{0, 0, 0, 2 * pairs}});
  if (DimsOf(x).at(3) == 2 * pairs) return turned;
  return b.Concat({turned, b.Slice(x, 3, 2 * pairs, b.SizeOf(x, 3))}, 3);
}

Outcome RotaryEmbedding(Builder& b, const Arguments& args) {
  Require(!args.Bool("is_packed_batching") && args.Float("scale") == 1,
          "its batch is packed or its angles are scaled");
  RequireSizes(args["cos_cache"], {-1, -1}, "a cache [positions, pairs]");
  const int64_t pairs = FixedSize(args["cos_cache"], 1, "the width of its cache");
  const int64_t turned = args.Int("rotary_embedding_dim");
  Require(pairs > 0 && pairs < INT32_MAX && (turned == 0 || turned == 2 * pairs),
          "its cache does not have one column for each pair of turned channels");
  Value x = args["input"];
  const bool is_joined = RankOf(x) == 3;
  if (is_joined) {
    x = SplitHeads(b, x,
                   turned > 0 ? args.Int("num_heads")
                              : FixedSize(x, 2, "the number of channels") / (2 * pairs));
  }
  RequireSizes(x, {-1, -1, -1, turned > 0 ? -1 : 2 * pairs}, "heads as wide as its cache");

  // A single number is the first position.
  Value positions = args["position_ids"];
  if (RankOf(positions) < 2) positions = b.Unsqueeze(b.Arange(b.SizeOf(x, 2)) + positions, {0});
  auto look_up = [&](const char* cache) {
    return b.Unsqueeze(b.Gather(args[cache], positions, 0), {1});
  };
  x = Rotate(b, x, look_up("cos_cache"), look_up("sin_cache"), pairs, args.Bool("interleaved"));
  return is_joined ? JoinHeads(b, x) : x;
}

// The new tokens of each sequence start where its own past ends, which may be before the cache
// does.
class GroupQueryAttention {
 public:
  GroupQueryAttention(Builder& b, const Arguments& args)
      : b_(b), args_(args), heads_(args.Int("num_heads")), groups_(args.Int("kv_num_heads")) {
    Require(groups_ > 0 && heads_ >= groups_ && heads_ % groups_ == 0,
            "its heads do not fall into equal groups");
    Require(args.Int("qk_output") == 0, "it returns its scores");
    tokens_ = b.SizeOf(args["query"], 1);
    const Value total = b.Reshape(b.Cast(args["total_length"], DType::kInt64), {});
    length_ = args.Has("past_key") ? b.Max(total, b.SizeOf(args["past_key"], 2)) : total;
    const Value ends = b.Reshape(b.Cast(args["last_positions"], DType::kInt64), {-1, 1}) + 1;
    // A first prompt starts at 0, and may be padded at its end.
    starts_ = (ends - tokens_) * b.Cast(~b.Equal(tokens_, total), DType::kInt64);
    places_ = starts_ + b.Arange(tokens_);
  }

  Values Run() const {
    Values parts = {args_["query"], args_["key"], args_["value"]};
    if (!parts[1]) {
      const int64_t width =
          FixedSize(parts[0], 2, "the number of channels") / (heads_ + 2 * groups_);
      parts =
          b_.MultiOp(3, "Split", {parts[0], Ints{heads_ * width, groups_ * width, groups_ * width}},
                     {{"axis", 2}});
    }
    const Value query = Rotated(SplitHeads(b_, parts[0], heads_));
    const Value keys = Cached(args_["past_key"], Rotated(SplitHeads(b_, parts[1], groups_)));
    const Value values = Cached(args_["past_value"], SplitHeads(b_, parts[2], groups_));
    // The heads of a group share their keys, so they can be stacked as more queries.
    auto product = [&](Value x, Value y) {
      const Value batch = b_.SizeOf(x, 0);
      const Value stacked =
          b_.Reshape(x, {batch, groups_, tokens_ * (heads_ / groups_), b_.SizeOf(x, 3)});
      return b_.Reshape(b_.Op("MatMul", {stacked, y}), {batch, heads_, tokens_, b_.SizeOf(y, 3)});
    };
    const Value logits = product(query, b_.Transpose(keys, {0, 1, 3, 2}));
    const double scale = args_.Float("scale");
    const Value weights = Weights(
        logits * (scale != 0 ? scale : 1 / std::sqrt(FixedSize(query, 3, "the width of a head"))));
    return {JoinHeads(b_, product(weights, values)), keys, values};
  }

 private:
  Value Rotated(Value x) const {
    if (!args_.Bool("do_rotary")) return x;
    const Value positions = args_.Has("position_ids") ? args_["position_ids"] : places_;
    auto look_up = [&](const char* cache) {
      return b_.Unsqueeze(b_.Gather(args_[cache], positions, 0), {1});
    };
    return Rotate(b_, x, look_up("cos_cache"), look_up("sin_cache"),
                  FixedSize(args_["cos_cache"], 1, "the width of its cache"),
                  args_.Bool("rotary_interleaved"));
  }

  // The past, the new tokens, and zeros up to the cache's length.
  Value Cached(Value past, Value added) const {
    const Value all = past ? b_.Concat({past, added}, 2) : added;
    const Value rows = b_.SizeOf(all, 2);
    const Value place = b_.Arange(length_);
    const Value source = b_.Where(place < starts_, place, place - starts_ + (rows - tokens_));
    const Value planes = b_.Reshape(b_.Arange(b_.SizeOf(all, 0) * groups_), {-1, groups_, 1});
    const Value picked = b_.Gather(b_.Reshape(all, {-1, b_.SizeOf(all, 3)}),
                                   b_.Unsqueeze(b_.Min(source, rows - 1), {1}) + planes * rows, 0);
    return b_.Where(b_.Unsqueeze(source < rows, {1, 3}), picked, 0);
  }

  Value Weights(Value logits) const {
    if (const double cap = args_.Float("softcap"); cap > 0)
      logits = b_.Op("Tanh", {logits / cap}) * cap;
    const Value key = b_.Arange(length_);
    // The bias ends with the tokens, and a cache may have room beyond them.
    if (const Value bias = args_["attention_bias"])
      logits = logits + b_.Gather(bias, b_.Min(key, b_.SizeOf(bias, 3) - 1), 3);
    const Value query = b_.Unsqueeze(places_, {1, 3});
    Value hidden = key > query;
    if (const int64_t window = args_.Int("local_window_size"); window >= 0)
      hidden = hidden | (key <= query - window);
    logits = b_.Where(hidden, -std::numeric_limits<double>::infinity(), logits);
    if (!args_.Has("head_sink") && args_.Int("smooth_softmax") != 1)
      return b_.Op("Softmax", {logits}, {{"axis", 3}});
    // One more key takes a share of the weight, and has no value.
    const Value sink =
        args_.Has("head_sink") ? b_.Unsqueeze(args_["head_sink"], {1, 2}) : b_.CastLike(0, logits);
    const Value all = b_.Concat({logits, b_.Expand(sink, {b_.ShapeOf(logits, 0, 3), 1})}, 3);
    return b_.Slice(b_.Op("Softmax", {all}, {{"axis", 3}}), 3, 0, -1);
  }

  Builder& b_;
  const Arguments& args_;
  int64_t heads_;
  int64_t groups_;
  // Scalars: how many tokens are new, and how long the new cache is.
  Value tokens_;
  Value length_;
  // [batch, 1]
  Value starts_;
  // [batch, tokens]
  Value places_;
};

}  // namespace

void AddOnnxRuntimeAttention(Lowerings& lowerings) {
  const std::string settings =
      "int num_heads, float mask_filter_value=-10000.0, float scale=0.0, bool unidirectional=False";
  lowerings.Add(
      "com.microsoft::Attention(Tensor input, Tensor weights, Tensor? bias=None, "
      "Tensor? mask=None, Tensor? past=None, Tensor? attention_bias=None, " +
          settings +
          ", int[]? qkv_hidden_sizes=None, bool do_rotary=False, int rotary_embedding_dim=0, "
          "bool past_present_share_buffer=False)",
      Attention, "no rotary embedding, shared cache or mask of rank 4");
  lowerings.Add(
      "com.microsoft::MultiHeadAttention(Tensor query, Tensor? key=None, Tensor? value=None, "
      "Tensor? bias=None, Tensor? mask=None, Tensor? attention_bias=None, Tensor? past_key=None, "
      "Tensor? past_value=None, " +
          settings + ")",
      MultiHeadAttention, "no packed keys or shared cache");
  lowerings.Add(
      "com.microsoft::QAttention(Tensor x, Tensor w, Tensor bias, Tensor x_scale, Tensor w_scale, "
      "Tensor? mask=None, Tensor? x_zero=None, Tensor? w_zero=None, Tensor? past=None, " +
          settings + ", bool do_rotary=False, bool past_present_share_buffer=False)",
      QAttention, "as Attention");
  lowerings.Add(
      "com.microsoft::GroupQueryAttention(Tensor query, Tensor? key, Tensor? value, "
      "Tensor? past_key, Tensor? past_value, Tensor last_positions, Tensor total_length, "
      "Tensor? cos_cache=None, Tensor? sin_cache=None, Tensor? position_ids=None, "
      "Tensor? attention_bias=None, Tensor? head_sink=None, int num_heads, int kv_num_heads, "
      "float scale=0.0, float softcap=0.0, int local_window_size=-1, bool do_rotary=False, "
      "bool rotary_interleaved=False, int smooth_softmax=0, int qk_output=0)",
      [](Builder& b, const Arguments& args) { return GroupQueryAttention(b, args).Run(); },
      "no quantized cache, and no scores as an output");
  lowerings.Add(
      "com.microsoft::RotaryEmbedding(Tensor input, Tensor position_ids, Tensor cos_cache, "
      "Tensor sin_cache, bool interleaved=False, bool is_packed_batching=False, int num_heads=0, "
      "int rotary_embedding_dim=0, float scale=1.0)",
      RotaryEmbedding, "no packed batch, and a scale of 1");
}

}  // namespace onnxmend::custom
