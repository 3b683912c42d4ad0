// Operators that the target has, but not in the form that the model uses.
#include <algorithm>
#include <cmath>

#include "passes/legalize/remedies.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// The data grows until it has room for every index, and is cut back afterwards.
Outcome ScatterIntoPadded(Node node, Builder& b) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int64_t axis = AxisOf(data, node.GetInt("axis", 0));
  const int64_t size = DimsOf(data).at(axis).constant().value();
  const int64_t excess = DimsOf(indices).at(axis).constant().value() - size;
  Require(excess > 0, "its indices reach beyond its data on another axis than its own");
  const Value padding =
      b.Full({b.ShapeOf(data, 0, axis), excess, b.ShapeOf(data, axis + 1)}, 0, TypeOf(data));
  const Value written =
      b.Recompute(node, {b.Concat({data, padding}, axis),
                         b.Where(indices < 0, indices + size, indices), node.input(2)})[0];
  return b.Slice(written, axis, 0, size);
}

Outcome ResizeInnerAxes(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(!node.FindAttribute("axes") &&
              node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize",
          "it names axes or a region");
  const int factors = node.opset() < 11 ? 1 : node.input(3) ? 3 : 2;
  auto is_kept = [&](int64_t axis) {
    if (factors == 3) return DimsOf(x).at(axis) == DimsOf(node.output()).at(axis);
    return node.input(factors).constant().value().floats().at(axis) == 1;
  };
  Ints perm = Iota(0, RankOf(x));
  const int64_t scaled = perm.end() - std::stable_partition(perm.begin(), perm.end(), is_kept);
  Require(scaled <= (node.GetString("mode", "") == "cubic" ? 2 : 3),
          "it interpolates along {} axes", scaled);
  Values inputs = node.inputs();
  inputs[0] = b.Transpose(x, perm);
  inputs[factors] = b.Gather(inputs[factors], perm, 0);
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return b.Transpose(b.Recompute(node, inputs)[0], inverse);
}

Outcome PowerWithoutIntegers(Node node, Builder& b) {
  Value base = node.input(0);
  const Value exponent = node.input(1);
  if (IsFloat(TypeOf(base))) {
    const DType dtype = PromoteTypes(base.dtype(), DType::kFloat32);
    return b.CastLike(b.Op("Pow", {b.Cast(base, dtype), b.Cast(exponent, dtype)}), base);
  }
  const double n = exponent.number().value_or(-1);
  Require(n >= 0 && n <= 64 && n == std::trunc(n) && RankOf(exponent) <= RankOf(base),
          "only a small constant exponent can be multiplied out, and floats would round");
  if (n == 0) return b.Full({b.ShapeOf(base)}, 1, base.dtype());
  Value product;
  for (auto bits = static_cast<unsigned>(n); bits != 0; bits >>= 1, base = base * base) {
    if ((bits & 1) != 0) product = product ? product * base : base;
  }
  return product;
}

Outcome InFloat(Node node, Builder& b) { return b.ComputeIn(node, {{"T", DType::kFloat32}}); }

// The statistics are taken in float at least.
Outcome NormalizeByBatch(Node node, Builder& b) {
  if (node.GetInt("training_mode", 0) == 0 && !node.output(1)) return NoMatch();
  Require(node.opset() >= 14, "its training outputs are not defined before opset 14");
  const Value x = b.Cast(node.input(0), PromoteTypes(TypeOf(node.input(0)), DType::kFloat32));
  Ints axes = Iota(2, RankOf(x));
  axes.insert(axes.begin(), 0);
  const Value mean = b.Reduce("ReduceMean", x, axes, true);
  const Value centred = x - mean;
  const Value variance = b.Reduce("ReduceMean", centred * centred, axes, true);
  auto per_channel = [&](int i) {
    return b.Unsqueeze(b.CastLike(node.input(i), x), Iota(1, RankOf(x) - 1));
  };
  auto running = [&](int i, Value now) {
    const float momentum = node.GetFloat("momentum", 0.9F);
    return node.input(i) * momentum +
           b.CastLike(b.Reshape(now, {-1}), node.input(i)) * (1 - momentum);
  };
  const Value deviation = b.Op("Sqrt", {variance + node.GetFloat("epsilon", 1e-5F)});
  return Values{b.CastLike(centred / deviation * per_channel(1) + per_channel(2), node.input(0)),
                running(3, mean), running(4, variance)};
}

Outcome SpellOutAttention(Node node, Builder& b) {
  const bool is_unbounded =
      node.GetInt("left_window_size", -1) < 0 && node.GetInt("right_window_size", -1) < 0;
  if (!is_unbounded ||
      (!node.FindAttribute("left_window_size") && !node.FindAttribute("right_window_size")))
    return b.InlineDefinition(node);
  for (const char* name : {"left_window_size", "right_window_size"}) node.RemoveAttribute(name);
  return Updated();
}

// A CumSum of one term changes nothing, but no runtime computes it among the sizes.
Outcome ShieldInputs(Node node, Builder& b) {
  Require(!node.Is("Resize") && !node.Is("Upsample"), DeclineKind::kAdvised,
          "its scales are an input of the model; fix them with --input-value");
  Builder::Replacements replacements;
  for (Value x : node.inputs()) {
    if (x.is_input() && IsFloat(x.dtype()) && x.rank() <= 1)
      replacements.emplace_back(x, b.Squeeze(b.Op("CumSum", {b.Unsqueeze(x, {0}), 0}), {0}));
  }
  return b.Clone(node, replacements).outputs();
}

}  // namespace
}  // namespace legalize

Pass MeetRestrictions() {
  using namespace legalize;  // NOLINT(google-build-using-namespace)
  using namespace rules;     // NOLINT(google-build-using-namespace)
  return RepairPass(
      "meet-restrictions", "Rewrites operators that the target has only in narrower forms.",
      {{{kScatterExtent},
        {"Scatter", "ScatterElements"},
        "scatter's data padded",
        ScatterIntoPadded},
       {{kResizeOuterAxes}, {"Resize", "Upsample"}, "Resize's axes moved last", ResizeInnerAxes},
       {{kResizeAntialias, kResizeAspect, kResizeCoordinates, kResizeExcludeOutside, kOperatorForm,
         kOperatorType, kUnsupportedOperator, kResizeOuterAxes, kResizeAfterRecurrence,
         kUnconvertibleNode},
        {"Resize"},
        "Resize written as weighted sums",
        ResizeByWeights},
       {{kAttentionSoftcap, kAttentionPaddedKeys, kAttentionWindow, kAttentionShortMask},
        {"Attention"},
        "Attention spelt out",
        SpellOutAttention},
       {{kAttentionHiddenRow},
        {"Attention"},
        "Attention's hidden rows set to zero",
        ZeroHiddenRows},
       {{kSharedAngles}, {"RotaryEmbedding"}, "RotaryEmbedding's angles expanded", ExpandAngles},
       {{kFloatSizeInput},
        {},
        "float input kept from being taken for a list of sizes",
        ShieldInputs},
       {{kEinsumEquation}, {"Einsum"}, "Einsum simplified", SimplifyEinsum},
       {{kHalfSoftmax}, {"Softmax"}, "Softmax computed in float", InFloat},
       {{kIntegerPower, kOperatorType, kUnconvertibleNode},
        {"Pow"},
        "Pow freed of integers",
        PowerWithoutIntegers},
       {{kRecurrentActivations}, {"GRU", "LSTM", "RNN"}, "recurrent layer split", SplitDirections},
       {{kTrainingMode, kOperatorForm, kUnconvertibleNode},
        {"BatchNormalization"},
        "batch statistics written out",
        NormalizeByBatch}});
}

}  // namespace onnxmend
