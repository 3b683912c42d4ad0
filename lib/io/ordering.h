// The orders that a file must admit: of its nodes, and of its functions' calls.
#pragma once

#include "lib/ir/storage.h"

namespace onnxmend {

// Moves each node behind what it reads, and notes the old order. Throws FormatError on a cycle.
void SortTopologically(GraphImpl& graph);

// Throws FormatError if functions recurse, nest too deep or expand to too many nodes.
void CheckCalls(const ModelImpl& model);

}  // namespace onnxmend
