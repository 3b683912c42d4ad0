// The standard defines most of these too, but only from opset 18 on, and with CastLike.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

Outcome Activation(Node node, Builder& b) {
  const Value x = node.input(0);
  auto alpha = [&](float usual) { return node.GetFloat("alpha", usual); };
  auto clipped = [&](Value y) { return b.Op("Clip", {y, 0, 1}); };
  auto negative_part = [&](Value y) { return b.Op("Exp", {b.Min(y, 0)}) - 1; };
  if (node.Is("Relu")) return b.Max(x, 0);
  Require(IsFloat(TypeOf(x)), "the standard does not say how integers are rounded");
  if (node.Is("LeakyRelu")) return b.Where(x < 0, x * alpha(0.01F), x);
  if (node.Is("ThresholdedRelu")) return b.Where(x > alpha(1), x, 0);
  if (node.Is("Elu")) return b.Max(x, 0) + negative_part(x) * alpha(1);
  if (node.Is("Celu")) return b.Max(x, 0) + b.Min((b.Op("Exp", {x / alpha(1)}) - 1) * alpha(1), 0);
  if (node.Is("Selu"))
    return (b.Max(x, 0) + negative_part(x) * alpha(1.67326319F)) *
           node.GetFloat("gamma", 1.05070102F);
  if (node.Is("HardSigmoid")) return clipped(x * alpha(0.2F) + node.GetFloat("beta", 0.5F));
  if (node.Is("HardSwish")) return x * b.Op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}});
  if (node.Is("Softsign")) return x / (b.Op("Abs", {x}) + 1);
  if (node.Is("Sigmoid")) return 1 / (b.Op("Exp", {-x}) + 1);
  const float bias = node.GetFloat("bias", 0);
  const float limit = node.GetFloat("lambd", 0.5F);
  return b.Where(x < -limit, x + bias, b.Where(x > limit, x - bias, 0));
}

// Near 0, 2 * sigmoid(2 x) - 1 keeps few digits, so the series takes over there.
Outcome Tanh(Node node, Builder& b) {
  Require(TypeOf(node.input(0)) != DType::kFloat64, "its formula has only the digits of a float");
  const Value x = b.Cast(node.input(0), DType::kFloat32);
  const Value square = x * x;
  const Value series = x * (((square * (-17.0 / 315) + 2.0 / 15) * square - 1.0 / 3) * square + 1);
  return b.CastLike(b.Where(square < 0.04, series, b.Op("Sigmoid", {x * 2}) * 2 - 1),
                    node.input(0));
}

Outcome Softmax(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  const int64_t first = AxisOf(x, node.GetInt("axis", node.opset() < 13 ? 1 : -1));
  const Ints axes = Iota(first, node.opset() < 13 ? RankOf(x) : first + 1);
  const Value shifted = x - b.Reduce("ReduceMax", x, axes, true);
  const Value powers = b.Op("Exp", {shifted});
  const Value total = b.Reduce("ReduceSum", powers, axes, true);
  return b.CastLike(node.Is("Softmax") ? powers / total : shifted - b.Op("Log", {total}),
                    node.input(0));
}

}  // namespace

void AddActivations(Decompositions& table) {
  for (const char* name : {"Celu", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu",
                           "Shrink", "Sigmoid", "Softsign", "ThresholdedRelu"})
    table[name] = {Activation};
  table["LogSoftmax"] = table["Softmax"] = {Softmax};
  table["Tanh"] = {Tanh};
}

}  // namespace onnxmend::decompose
