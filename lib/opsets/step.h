// Moves one node by one version of its operator.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// True if the node means the same at this opset as at its own, or is not of ONNX's own domain.
bool IsAt(Node node, int opset);

// A pattern that, applied again and again, takes the node to `goal`.
Outcome StepTowards(Node node, Builder& b, int goal);

// The same, for a node with a type that only a later version admits: it takes it to that version.
Outcome StepTowardsItsTypes(Node node, Builder& b);

}  // namespace onnxmend
