// What opsets 28 and 29 changed in operators that existed before.
#include <algorithm>
#include <numbers>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

DType UnsignedTwin(DType dtype) {
  if (BitWidth(dtype) <= 16) return BitWidth(dtype) == 8 ? DType::kUint8 : DType::kUint16;
  return BitWidth(dtype) == 32 ? DType::kUint32 : DType::kUint64;
}

// Before opset 28 it takes no sign, and a count of the width or more is not defined.
Outcome BitShiftDown(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const int bits = BitWidth(dtype);
  const std::optional<Ints> counts = node.input(1).ints();
  const bool is_in_range =
      counts && std::ranges::all_of(*counts, [=](int64_t n) { return n >= 0 && n < bits; });
  if (IsUnsigned(dtype) && is_in_range) return NoMatch();

  // A negative number shifts right as its complement does.
  Value x = node.input(0);
  const bool extends_sign = !IsUnsigned(dtype) && node.GetString("direction", "") == "RIGHT";
  const Value negative = extends_sign ? b.CastLike(x < 0, x) : Value();
  auto complement = [&](Value y) { return negative ? y * (1 - negative * 2) - negative : y; };
  // The older operator has no kernel for 16 bits.
  const DType twin = bits == 16 ? DType::kUint32 : UnsignedTwin(dtype);
  const Value count = b.Cast(node.input(1), bits < 32 ? DType::kInt32 : DType::kInt64);
  const Value counts_fully = is_in_range ? Value() : (count > -1) & (count < bits);
  x = b.Op("BitShift",
           {b.Cast(complement(x), twin),
            b.Cast(counts_fully ? b.Where(counts_fully, count, 0) : count, twin)},
           node.attributes());
  x = b.Cast(x, dtype);
  return complement(counts_fully ? x * b.Cast(counts_fully, dtype) : x);
}

Outcome CeluDown(Node node, Builder& b) {
  const Value x = node.input(0);
  if (TypeOf(x) == DType::kFloat32) return NoMatch();
  if (TypeOf(x) != DType::kFloat64) return InFloat(node, b);
  const float alpha = node.GetFloat("alpha", 1);
  return b.Max(x, 0) + b.Min((b.Op("Exp", {x / alpha}) - 1) * alpha, 0);
}

// The pass insert-casts spells it out, as it does where an exporter wrote it too early.
Outcome ModDown(Node node, Builder& /*unused*/) {
  Require(!IsFloat(TypeOf(node.input(0))) || node.GetInt("fmod", 0) != 0,
          "before opset 28 it needs fmod=1 on floats");
  return NoMatch();
}

Outcome OneHotDown28(Node node, Builder& b) {
  const Value values = node.input(2);
  if (values.dtype() != DType::kBFloat16) return NoMatch();
  const Values inputs = {node.input(0), node.input(1), b.Cast(values, DType::kFloat32)};
  return b.CastLike(b.Recompute(node, inputs)[0], values);
}

// The older order has the place within the block as the slower index among the channels.
Outcome SpaceToDepthDown(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "DCR");
  if (mode == "DCR") return NoMatch();
  Require(mode == "CRD", "its mode '{}' is not known", mode);
  const int64_t block = node.GetInt("blocksize", 1);
  const Value moved = b.Op("SpaceToDepth", {node.input(0)}, {{"blocksize", block}});
  const Value channels =
      b.Reshape(b.Arange(b.SizeOf(moved, 1)), {block * block, b.SizeOf(node.input(0), 1)});
  return b.Gather(moved, b.Reshape(b.Transpose(channels, {1, 0}), {-1}), 1);
}

// From opset 29 on, its first operand may have any rank.
Outcome GemmDown29(Node node, Builder& b) {
  if (node.GetFloat("beta", 1) == 0) node.SetInputs({node.input(0), node.input(1)});
  Value x = node.input(0);
  if (RankOf(x) == 2) return NoMatch();
  if (node.GetInt("transA", 0) != 0 && RankOf(x) > 1) x = b.MoveAxis(x, -1, -2);
  const Value sizes = b.Vector({b.ShapeOf(x, 0, RankOf(x) - 1),
                                b.SizeOf(node.input(1), node.GetInt("transB", 0) != 0 ? 0 : 1)});
  auto rows = [&](Value y) { return b.Op("Flatten", {y}, {{"axis", RankOf(y) - 1}}); };
  Value bias = node.input(2);
  if (bias && RankOf(bias) > 1) bias = rows(b.Expand(bias, {sizes}));
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "transA"; });
  return b.Reshape(b.Op("Gemm", {rows(x), node.input(1), bias}, attributes), {sizes});
}

Outcome WithLongIndices(Node node, Builder& b) {
  if (TypeOf(node.input(1)) == DType::kInt64) return NoMatch();
  node.SetInput(1, b.Cast(node.input(1), DType::kInt64));
  return Updated();
}

// The data counts as one more update. Integers are divided first, so that no sum overflows.
Outcome ScatterMean(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  Require(IsFloat(dtype) || IsInteger(dtype), "{} has no mean", Name(dtype));
  const DType narrowest = IsFloat(dtype) ? DType::kFloat32 : DType::kInt32;
  const DType wide = BitWidth(dtype) < 32 ? narrowest : dtype;
  const Value data = b.Cast(node.input(0), wide);
  const Value updates = b.Cast(node.input(2), wide);
  const Value indices = b.Cast(node.input(1), DType::kInt64);
  const Attributes along =
      node.Is("ScatterND") ? Attributes() : Attributes{{"axis", node.GetInt("axis", 0)}};
  auto sum = [&](Value into, Value terms) {
    Attributes attributes = along;
    attributes.emplace_back("reduction", "add");
    return b.Op(node.op_type(), {into, indices, terms}, attributes);
  };
  auto ones = [&](Value like) { return b.Full({b.ShapeOf(like)}, 1, wide); };
  const Value count = sum(ones(data), ones(updates));
  if (IsFloat(dtype)) return b.Cast(sum(data, updates) / count, dtype);

  // An empty tuple of indices addresses all the data.
  const bool is_total = node.Is("ScatterND") && DimsOf(indices).at(RankOf(indices) - 1) == 0;
  const Value own = is_total ? count
                             : b.Op(node.Is("ScatterND") ? "GatherND" : "GatherElements",
                                    {count, indices}, along);
  const Value rests = sum(data - data / count * count, updates - updates / own * own);
  const Value floored = (rests - b.Op("Mod", {rests, count})) / count;
  return b.Cast(sum(data / count, updates / own) + floored, dtype);
}

Outcome ScatterDown29(Node node, Builder& b) {
  if (node.GetString("reduction", "") == "mean") return ScatterMean(node, b);
  return node.Is("ScatterND") ? WithLongIndices(node, b) : NoMatch();
}

constexpr float kOldHammingAlpha = 25.0F / 46;
constexpr float kOldHammingBeta = 21.0F / 46;

Outcome HammingWindowUp(Node node, Builder& /*unused*/) {
  node.SetAttribute({"alpha", kOldHammingAlpha});
  node.SetAttribute({"beta", kOldHammingBeta});
  return Updated();
}

Outcome HammingWindowDown(Node node, Builder& b) {
  const float alpha = node.GetFloat("alpha", 0.54F);
  const float beta = node.GetFloat("beta", 0.46F);
  if (alpha == kOldHammingAlpha && beta == kOldHammingBeta) {
    for (const char* name : {"alpha", "beta"}) node.RemoveAttribute(name);
    return Updated();
  }
  const Value size = b.Reshape(node.input(0), {});
  const Value period = b.Cast(node.GetInt("periodic", 1) != 0 ? size : size - 1, DType::kFloat32);
  const Value angles = b.Cast(b.Arange(size), DType::kFloat32) * (2 * std::numbers::pi / period);
  return b.CastLike(alpha - b.Op("Cos", {angles}) * beta, node.output());
}

// The older version has a fixed epsilon, and takes the variance as a difference of squares.
Outcome MeanVarianceNormalizationDown(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), PromoteTypes(TypeOf(node.input(0)), DType::kFloat32));
  const Ints axes = node.GetInts("axes", {0, 2, 3});
  const Value centred = x - b.Reduce("ReduceMean", x, axes, true);
  const Value deviation = b.Op("Sqrt", {b.Reduce("ReduceMean", centred * centred, axes, true)});
  return b.CastLike(centred / (deviation + node.GetFloat("epsilon", 1e-9F)), node.input(0));
}

// A sum over the taps, since Conv takes no empty input.
Outcome CausalConvDown(Node node, Builder& b) {
  const int64_t dilation = node.GetInt("dilation", 1);
  if (dilation == 1) return NoMatch();
  const Value x = node.input(0);
  const std::optional<int64_t> taps = DimsOf(node.input(1)).at(AxisOf(node.input(1), 2)).constant();
  Require(taps >= 1 && dilation >= 1 && dilation <= INT32_MAX,
          "its kernel has no fixed, positive size");
  const Value past = node.input(3)
                         ? node.input(3)
                         : b.Full({b.ShapeOf(x, 0, 2), (*taps - 1) * dilation}, 0, TypeOf(x));
  const Value all = b.Concat({past, x}, 2);
  const DType wide = PromoteTypes(TypeOf(x), DType::kFloat32);
  const Value length = b.SizeOf(x, 2);
  Value y = node.input(2) ? b.Unsqueeze(b.Cast(node.input(2), wide), {1}) : Value();
  for (int64_t tap = 0; tap < *taps; ++tap) {
    const Value term = b.Slice(b.Cast(all, wide), 2, tap * dilation, length + tap * dilation) *
                       b.Gather(b.Cast(node.input(1), wide), tap, 2);
    y = y ? y + term : term;
  }
  if (node.GetString("activation", "none") != "none") y = y * b.Op("Sigmoid", {y});
  return Values{b.CastLike(y, x), b.Slice(all, 2, length, INT64_MAX)};
}

// Opset 29 added heads that only the values have, and the state after each token.
Outcome LinearAttentionDown(Node node, Builder& b) {
  const int64_t stated = node.GetInt("v_num_heads", 0);
  if (stated == 0 && node.num_outputs() < 3) return NoMatch();
  const int64_t of_keys = node.GetInt("kv_num_heads", 0);
  const int64_t of_queries = node.GetInt("q_num_heads", 0);
  const int64_t heads = stated == 0 ? of_keys : stated;
  Require(of_keys > 0 && of_queries > 0 && heads > 0 && heads % of_keys == 0 &&
              of_queries % of_keys == 0,
          "its numbers of heads do not fit together");
  // As [batch, tokens, heads, width].
  auto split = [&](int input, int64_t count) {
    const Value x = b.Cast(node.input(input), DType::kFloat32);
    return b.Reshape(x, {b.ShapeOf(x, 0, 2), count, b.SizeOf(x, 2) / count});
  };
  auto repeat = [&](Value x, int64_t axis, int64_t from, int64_t to) {
    return from == to ? x : b.Gather(x, b.Arange(to) / (to / from), axis);
  };
  const int64_t of_results = std::max(heads, of_queries);
  const Value queries = repeat(split(0, of_queries), 2, of_queries, of_results);
  const Value keys = repeat(split(1, of_keys), 2, of_keys, heads);
  const Value values = split(2, heads);
  const Value decays = node.input(4) ? b.Op("Exp", {split(4, heads)}) : Value();
  const Value rates = node.input(5) ? b.Cast(node.input(5), DType::kFloat32) : Value();
  const Value state_sizes = b.Vector({heads, b.SizeOf(keys, 3), b.SizeOf(values, 3)});
  const Value initial = node.input(3)
                            ? b.Cast(node.input(3), DType::kFloat32)
                            : b.Full({b.SizeOf(keys, 0), state_sizes}, 0, DType::kFloat32);
  auto step = [&](Value token, const Values& carried) -> Values {
    auto at = [&](Value x, const Ints& axes) { return b.Unsqueeze(b.Gather(x, token, 1), axes); };
    Value state = decays ? carried[0] * at(decays, {3}) : carried[0];
    Value update = at(values, {2});
    if (rates) update = (update - b.Op("MatMul", {at(keys, {2}), state})) * at(rates, {2, 3});
    state = state + at(keys, {3}) * update;
    return {state, b.Op("MatMul", {at(queries, {2}), repeat(state, 1, heads, of_results)}), state};
  };
  const Values results = b.Loop(b.SizeOf(keys, 1), {initial}, step);
  // After no trip, runtimes know only some sizes of what a Loop stacks.
  auto by_batch = [&](Value stacked, const Operand& sizes) {
    return b.MoveAxis(b.Reshape(stacked, {b.SizeOf(keys, 1), b.SizeOf(keys, 0), sizes}), 0, 1);
  };
  const Value read = by_batch(results[1], b.SizeOf(values, 3) * of_results);
  const float scale = node.GetFloat("scale", 0);
  const Value y =
      scale != 0 ? read * scale : read / b.Op("Sqrt", {b.CastLike(b.SizeOf(keys, 3), read)});
  const Value like = node.input(node.input(3) ? 3 : 0);
  return Values{b.CastLike(y, node.input(0)), b.CastLike(results[0], like),
                b.CastLike(by_batch(results[2], state_sizes), like)};
}

Outcome RefusePackedWeights(Node node, Builder& /*unused*/) {
  Decline(
      "older opsets cannot hold weights in the format '{}'; export them as floats, or with "
      "DequantizeLinear",
      node.GetString("format", ""));
}

}  // namespace

void AddRecentAdapters(Adapters& adapters) {
  adapters.Add({"HammingWindow"}, 29, HammingWindowUp, HammingWindowDown);
  adapters.down.Add({"BitShift"}, 28, BitShiftDown);
  adapters.down.Add({"CausalConvWithState"}, 29, CausalConvDown);
  adapters.down.Add({"Celu"}, 28, CeluDown);
  adapters.down.Add({"DequantizePacked"}, 29, RefusePackedWeights);
  adapters.down.Add({"GatherND"}, 29, WithLongIndices);
  adapters.down.Add({"Gemm"}, 29, GemmDown29);
  adapters.down.Add({"LinearAttention"}, 29, LinearAttentionDown);
  adapters.down.Add({"MeanVarianceNormalization"}, 29, MeanVarianceNormalizationDown);
  adapters.down.Add({"Mod"}, 28, ModDown);
  adapters.down.Add({"OneHot"}, 28, OneHotDown28);
  adapters.down.Add({"ScatterElements", "ScatterND"}, 29, ScatterDown29);
  adapters.down.Add({"SpaceToDepth"}, 28, SpaceToDepthDown);
}

}  // namespace onnxmend
