#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// Brings every standard node to one opset, and makes the model import it: `wanted`, or the lowest
// above it that all nodes have a form in. Returns whether any node had to be rewritten.
absl::StatusOr<bool> ConvertToOpset(PassContext& context, int wanted);

}  // namespace onnxmend
