#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// Older opsets broadcast by attribute, and no runtime in use needs them.
constexpr int kOldestOpset = 7;

// Brings every standard node to one opset, and makes the model import it: `wanted`, or the nearest
// one that all nodes have a form in. Returns whether any node was rewritten, or found to bar the
// way.
absl::StatusOr<bool> ConvertToOpset(PassContext& context, int wanted);

}  // namespace onnxmend
