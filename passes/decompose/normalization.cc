// The standard's definitions take the variance as E[x^2] - E[x]^2, which loses every digit when the
// mean is large. These centre first, as the runtimes' kernels do.
#include "onnxmend/operators.h"
#include "passes/decompose/decompositions.h"
#include "passes/legalize/windows.h"

namespace onnxmend::decompose {
namespace {

struct Standardized {
  Value value;
  Value mean;
  Value deviation;
};

// Over the axes from `first` on. Runtimes take `stash_type` as the least precision.
Standardized Standardize(Builder& b, Node node, Value x, int64_t first, bool centre) {
  const Ints axes = Iota(AxisOf(x, first), RankOf(x));
  const bool asks_double = ToDType(node.GetInt("stash_type", 1)) == DType::kFloat64;
  Value wide = b.Cast(x, asks_double ? DType::kFloat64 : WorkingFloat(x));
  Value mean;
  if (centre) {
    mean = b.Reduce("ReduceMean", wide, axes, true);
    wide = wide - mean;
  }
  const Value variance = b.Reduce("ReduceMean", wide * wide, axes, true);
  const Value deviation = b.Op("Sqrt", {variance + node.GetFloat("epsilon", 1e-5F)});
  return {wide / deviation, mean, deviation};
}

Outcome LayerNormalization(Node node, Builder& b) {
  const Value x = node.input(0);
  const auto [value, mean, deviation] = Standardize(b, node, x, node.GetInt("axis", -1), true);
  const Value scaled = b.CastLike(value, x) * node.input(1);
  const DType stash = ToDType(node.GetInt("stash_type", 1));
  return Values{node.input(2) ? scaled + node.input(2) : scaled, b.Cast(mean, stash),
                b.Cast(b.Op("Reciprocal", {deviation}), stash)};
}

Outcome RmsNormalization(Node node, Builder& b) {
  const Value scale = node.input(1);
  const Value value = Standardize(b, node, node.input(0), node.GetInt("axis", -1), false).value;
  return b.CastLike(b.CastLike(value, node.input(0)), scale) * scale;
}

// Before opset 21, scale and bias have an entry for each group, not for each channel.
bool ScalesGroups(Node node) { return node.schema()->since_version < 21; }

Outcome GroupNormalization(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t groups = node.GetInt("num_groups", 0);
  Require(groups >= 1 && RankOf(x) >= 2, "it needs channels and at least one group");
  const Value members = b.SizeOf(x, 1) / groups * SizeOfAxes(b, x, 2, RankOf(x));
  const Value grouped = b.Reshape(x, {b.SizeOf(x, 0), groups, members});
  Value y = b.CastLike(Standardize(b, node, grouped, 2, true).value, x);
  if (!ScalesGroups(node)) y = b.Reshape(y, {b.ShapeOf(x)});
  const Ints inner = Iota(1, RankOf(y) - 1);
  y = y * b.Unsqueeze(node.input(1), inner) + b.Unsqueeze(node.input(2), inner);
  return b.Reshape(y, {b.ShapeOf(x)});
}

Value PerChannel(Builder& b, Value parameter, Value x) {
  return b.Unsqueeze(b.CastLike(parameter, x), Iota(1, RankOf(x) - 1));
}

Outcome InstanceNormalization(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value y = b.CastLike(Standardize(b, node, x, 2, true).value, x);
  return y * PerChannel(b, node.input(1), x) + PerChannel(b, node.input(2), x);
}

Outcome BatchNormalization(Node node, Builder& b) {
  if (node.GetInt("training_mode", 0) != 0 || node.output(1) || node.GetInt("spatial", 1) == 0)
    return NoMatch();
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  auto of = [&](int i) { return PerChannel(b, node.input(i), x); };
  const Value gain = of(1) / b.Op("Sqrt", {of(4) + node.GetFloat("epsilon", 1e-5F)});
  return b.CastLike((x - of(3)) * gain + of(2), node.input(0));
}

Outcome MeanVarianceNormalization(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  const Ints axes = node.GetInts("axes", {0, 2, 3});
  const Value centred = x - b.Reduce("ReduceMean", x, axes, true);
  const Value deviation = b.Op("Sqrt", {b.Reduce("ReduceMean", centred * centred, axes, true)});
  return b.CastLike(centred / (deviation + node.GetFloat("epsilon", 1e-9F)), node.input(0));
}

Outcome Lrn(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  const int64_t size = node.GetInt("size", 0);
  Require(size >= 1 && size <= INT16_MAX, "its size is {}", size);
  const Window window = {{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
  const Value squares = b.MoveAxis(x * x, 1, -1);
  const Value sums = b.MoveAxis(SumOfTaps(b, squares, TapsOf(b, squares, window)), -1, 1);
  const Value base =
      sums * (node.GetFloat("alpha", 1e-4F) / static_cast<double>(size)) + node.GetFloat("bias", 1);
  return b.CastLike(x / b.Op("Pow", {base, b.CastLike(node.GetFloat("beta", 0.75F), x)}),
                    node.input(0));
}

}  // namespace

void AddNormalization(Decompositions& table) {
  table["BatchNormalization"] = {BatchNormalization};
  table["InstanceNormalization"] = {InstanceNormalization};
  table["LRN"] = {Lrn};
  table["MeanVarianceNormalization"] = {MeanVarianceNormalization};
  table["GroupNormalization"] = {GroupNormalization};
  table["LayerNormalization"] = {LayerNormalization, {rules::kNormalizationOutputs}};
  table["RMSNormalization"] = {RmsNormalization};
}

}  // namespace onnxmend::decompose
