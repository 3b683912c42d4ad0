// Operators that compute on quantized integers. legalize-quantization has had its turn at them.
#include "passes/decompose/decompositions.h"
#include "passes/quantized/steps.h"

namespace onnxmend::decompose {
namespace {

Outcome DynamicQuantizeLinear(Node node, Builder& b) {
  const Values steps = quantized::DynamicSteps(b, node.input(0));
  return Values{b.Cast(steps[0], DType::kUint8), steps[1], b.Cast(steps[2], DType::kUint8)};
}

Outcome DequantizeLinear(Node node, Builder& b) {
  Value x = b.Cast(node.input(0), DType::kFloat32);
  if (node.input(2)) x = x - quantized::Spread(node, b, node.input(2));
  return b.CastLike(x * quantized::Spread(node, b, node.input(1)), node.output());
}

Outcome QuantizeLinear(Node node, Builder& b) {
  return b.CastLike(quantized::StepsOf(node, b), node.output());
}

}  // namespace

void AddQuantized(Decompositions& table) {
  table["ConvInteger"] = table["MatMulInteger"] = {quantized::IntegerProduct};
  table["DequantizeLinear"] = {DequantizeLinear, {}, /*is_for_old_opsets=*/false};
  table["QuantizeLinear"] = {QuantizeLinear, {rules::kZeroPoint, rules::kInnerUint8}, false};
  table["DynamicQuantizeLinear"] = {DynamicQuantizeLinear};
  table["QLinearConv"] = table["QLinearMatMul"] = {quantized::QLinearProduct};
}

}  // namespace onnxmend::decompose
