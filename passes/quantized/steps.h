// Quantized integers as whole floats, for a target that cannot compute on them as they are.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend::quantized {

// A scale or zero point as a scalar if there is only one, and else as it is.
Value Simplest(Builder& b, Value parameter);
// A scale or a zero point of a Q or DQ node in float, shaped to broadcast against its first input.
Value Spread(Node node, Builder& b, Value parameter);

// Whether the node only moves or picks the quantized values that it reads.
bool MovesSteps(Node node);
// Copies the nodes of that kind that lead to `x`, onto what `source` makes of their inputs.
Value ThroughMoves(Builder& b, Value x, const std::function<Value(Value)>& source);

// The int8 constant that is 128 less than a uint8 one.
Value Signed(Builder& b, Value constant);

// x - zero in float, where `zero` is null or a float that broadcasts. It looks through the nodes
// that quantize, so that no integer is left between. Weights stay quantized, unless under
// --dequantize.
Value Centred(Builder& b, Value x, Value zero);
// What a QuantizeLinear gives, less `zero`.
Value StepsOf(Node quantize, Builder& b, Value zero = {});

// The three results of a DynamicQuantizeLinear, all in float.
Values DynamicSteps(Builder& b, Value x);

// products.cc
Outcome IntegerProduct(Node node, Builder& b);
// For a Cast of such a product to float, and for a Mul of that by its scales.
Outcome ProductInFloat(Node cast, Builder& b);
Outcome UnquantizedProduct(Node mul, Builder& b);
Outcome QLinearProduct(Node node, Builder& b);

}  // namespace onnxmend::quantized
