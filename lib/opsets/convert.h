#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// Older opsets broadcast by attribute, and no runtime in use needs them.
constexpr int kOldestOpset = 7;

// The opset that the model must not end above: the one asked for, or the target's newest.
inline int HighestOpset(const Options& options) {
  return options.opset.value_or(options.target.max_opset());
}

// Brings every standard node to one opset, and makes the model import it: `wanted`, or the nearest
// one that all nodes have a form in. Returns whether any node was rewritten, or found to bar the
// way.
absl::StatusOr<bool> ConvertToOpset(PassContext& context, int wanted);

// True if this node kept the last conversion from an opset that the options or the target demand.
// Its reason for declining says why.
bool BarsConversion(Node node);

}  // namespace onnxmend
