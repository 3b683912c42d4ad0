// Quantization and the narrow floats, whose attributes matter only for some types and shapes.
#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

// Without its axis, a scale for each channel would pass the older schema and mean nothing there.
Outcome PerTensorOnly(Node node, Builder& b) {
  Require(Product(DimsOf(node.input(1))) == 1, "before opset 13 it has one scale for all channels");
  Values inputs = node.inputs();
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i]) inputs[i] = b.Reshape(inputs[i], {});
  }
  node.SetInputs(inputs);
  node.RemoveAttribute("axis");
  return NoMatch();
}

// It concerns only float8, which the older schema refuses by itself.
Outcome DropSaturate(Node node, Builder& /*unused*/) {
  const DType dtype = node.output().dtype();
  if (IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool) node.RemoveAttribute("saturate");
  return NoMatch();
}

Outcome CastAcross24(Node node, Builder& /*unused*/) {
  const DType dtype = node.output().dtype();
  const bool lacks_infinity = dtype == DType::kFloat8E4M3FNUZ || dtype == DType::kFloat8E5M2FNUZ;
  Require(!lacks_infinity || node.GetInt("saturate", 1) == 0,
          "it saturates an infinity from opset 24 on, and makes it NaN before");
  if (dtype != DType::kUnknown && dtype != DType::kFloat8E8M0) node.RemoveAttribute("round_mode");
  return NoMatch();
}

// Before opset 21, only the zero point can state the result's type.
Outcome QuantizeDown21(Node node, Builder& b) {
  if (node.GetInt("output_dtype", 0) == 0) return NoMatch();
  const DType dtype = TypeOf(node.output());
  if (!node.input(2)) {
    Require(IsInteger(dtype), "at opset 20 its result cannot be {}", Name(dtype));
    node.SetInput(2, b.Full({b.ShapeOf(node.input(1))}, 0, dtype));
  }
  node.RemoveAttribute("output_dtype");
  return NoMatch();
}

// Both attributes default to the scale's type.
Outcome DropScaleType(Node node, Builder& /*unused*/) {
  const char* name = node.Is("QuantizeLinear") ? "precision" : "output_dtype";
  if (ToDType(node.GetInt(name, 0)) == TypeOf(node.input(1))) node.RemoveAttribute(name);
  return NoMatch();
}

}  // namespace

void AddQuantizationAdapters(Adapters& adapters) {
  adapters.Add({"Cast", "CastLike"}, 24, CastAcross24, CastAcross24);
  adapters.down.Add({"Cast", "CastLike", "QuantizeLinear"}, 19, DropSaturate);
  adapters.down.Add({"DequantizeLinear", "QuantizeLinear"}, 13, PerTensorOnly);
  adapters.down.Add({"DequantizeLinear", "QuantizeLinear"}, 23, DropScaleType);
  adapters.down.Add({"QuantizeLinear"}, 21, QuantizeDown21);
}

}  // namespace onnxmend
