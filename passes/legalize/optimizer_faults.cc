// The same results, in forms that a faulty optimizer does not recognise.
#include "onnxmend/match.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// The fusion wants a fill whose bytes are all zero. Where there is no -0, Concat pads.
Outcome PadUnrecognisably(Node pad, Builder& b) {
  Value x = pad.input(0);
  if (IsFloat(TypeOf(x)) && pad.opset() >= 11) {
    pad.SetInput(2, b.CastLike(-0.0, x));
    return Updated();
  }
  const Ints amounts = pad.GetIntsOrInput("pads", 1).value();
  const int64_t rank = std::ssize(amounts) / 2;
  for (int64_t axis = 2; axis < rank; ++axis) {
    auto zeros = [&](int64_t count) {
      return b.Full({b.ShapeOf(x, 0, axis), count, b.ShapeOf(x, axis + 1)}, 0, TypeOf(x));
    };
    if (amounts[axis] > 0) x = b.Concat({zeros(amounts[axis]), x}, axis);
    if (amounts[axis + rank] > 0) x = b.Concat({x, zeros(amounts[axis + rank])}, axis);
  }
  return x;
}

// With a Mul for the Pow nothing is fused. The squares are summed in float, as the fused kernel
// would have done.
Outcome NormalizeInFloat(Node div, Builder& b) {
  Value x;
  Value mean;
  Value epsilon;
  const m::Matcher squares = m::Op("ReduceMean", m::Op("Pow", m::Capture(x), m::Number(2)));
  if (!Match(div.input(1),
             m::Op("Sqrt", m::Op("Add", m::Capture(mean, squares), m::Capture(epsilon)))))
    return NoMatch();
  auto wide = [&](Value value) { return b.Cast(value, DType::kFloat32); };
  Values inputs = mean.producer().inputs();
  inputs[0] = wide(x) * wide(x);
  const Value deviation = b.Op("Sqrt", {b.Recompute(mean.producer(), inputs)[0] + wide(epsilon)});
  return b.CastLike(wide(div.input(0)) / deviation, div.output());
}

Outcome AbsorbRelu(Node clip, Builder& b) {
  clip.SetInput(1, b.Max(clip.input(1), 0));
  clip.SetInput(0, clip.input(0).producer().input(0));
  return Updated();
}

Outcome ReciprocalByComparing(Node div, Builder& b) {
  const Value x = div.input(1);
  return x * b.CastLike(b.Equal(b.Op("Abs", {x}), div.input(0)), x);
}

Outcome EmptyBySlicing(Node expand, Builder& b) {
  const Ints sizes = expand.input(1).ints().value();
  Value x = expand.input(0);
  for (int64_t axis = -std::ssize(sizes); axis < 0; ++axis) {
    if (sizes.end()[axis] == 0) x = b.Slice(x, axis, 0, 0);
  }
  return b.Expand(x, {sizes});
}

Outcome BiasAsVector(Node add, Builder& b) {
  const int side = add.input(0).constant() ? 0 : 1;
  const Tensor& bias = *add.input(side).constant();
  const Value sum = add.input(1 - side) + b.Constant(bias.Reshaped({bias.size()}));
  return b.Unsqueeze(sum, Iota(0, std::ssize(bias.shape()) - RankOf(sum)));
}

// a * (c * gate) as (a * c) * gate, which is how PyTorch writes it.
Outcome GateLast(Node mul, Builder& /*unused*/) {
  Value first;
  Value second;
  Value gate;
  const m::Matcher sum = m::Capture(gate, m::Op("Add", m::Number(1), m::Op("Tanh")));
  if (!Match(mul, m::Op("Mul", m::Capture(first), m::Op("Mul", m::Capture(second), sum))))
    return NoMatch();
  return first * second * gate;
}

Outcome TimesReciprocal(Node div, Builder& /*unused*/) { return div.input(0) * (1 / div.input(1)); }

Outcome MinusOpposite(Node add, Builder& /*unused*/) {
  const int side = add.input(0).constant() ? 0 : 1;
  return add.input(1 - side) - (-add.input(side));
}

Outcome TimesColumn(Node matmul, Builder& b) {
  const Value product = b.Op("MatMul", {matmul.input(0), b.Unsqueeze(matmul.input(1), {1})});
  return b.Squeeze(product, {RankOf(product) - 1});
}

}  // namespace
}  // namespace legalize

Pass AvoidOptimizerFaults() {
  using namespace legalize;  // NOLINT(google-build-using-namespace)
  using namespace rules;     // NOLINT(google-build-using-namespace)
  return RepairPass(
      "avoid-optimizer-faults", "Rewrites patterns that the target's own optimizer gets wrong.",
      {{{kFusedPadding}, {"Pad"}, "Pad kept apart from its pool", PadUnrecognisably},
       {{kFusedHalfNormalization, kFusedNormalizationCast},
        {"Div"},
        "float16 normalization computed in float",
        NormalizeInFloat},
       {{kFusedBias}, {"Add"}, "bias made a vector", BiasAsVector},
       {{kFusedTanhGelu}, {"Mul"}, "Gelu's factors regrouped", GateLast},
       {{kFusedCelu}, {"Div"}, "Div made a Mul", TimesReciprocal},
       {{kFusedSoftplus}, {"Add"}, "Add made a Sub", MinusOpposite},
       {{kFusedReluClip}, {"Clip"}, "Relu joined with its Clip", AbsorbRelu},
       {{kFusedReciprocal}, {"Div"}, "integer reciprocal made a comparison", ReciprocalByComparing},
       {{kDroppedExpand}, {"Expand"}, "Expand to nothing made a Slice", EmptyBySlicing},
       {{kFusedTranspose}, {"MatMul"}, "vector multiplied as a column", TimesColumn}});
}

}  // namespace onnxmend
