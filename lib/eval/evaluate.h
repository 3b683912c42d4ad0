// The constant evaluator.
#pragma once

#include <optional>
#include <vector>

#include "lib/eval/movement.h"

namespace onnxmend {

// Up to opset 6, an operand could be aligned with any axis. The evaluator leaves such nodes alone.
bool BroadcastsByAxis(Node node);

// One output of a well-formed node, whose type and shapes inference has worked out. Nothing if an
// input that matters is not constant, the operator is not covered, or its result is not defined.
std::optional<Tensor> Evaluate(Node node, InputFacts inputs, const std::vector<Ints>& shapes,
                               int output, DType dtype);

// The operators that compute, as opposed to those that move elements.
std::optional<Tensor> EvaluateArithmetic(Node node, const std::vector<const Tensor*>& inputs,
                                         const Ints& shape, DType dtype);

}  // namespace onnxmend
