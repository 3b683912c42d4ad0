#pragma once

#include "onnxmend/analysis.h"
#include "onnxmend/hypothesis.h"

namespace onnxmend::control_flow {

// True only if the node is proven to run on every input with these facts. That inference finds no
// fault is not enough: it takes sizes that a node needs to be equal for equal.
bool IsSureToRun(Node node, const Hypothesis& facts);

}  // namespace onnxmend::control_flow
