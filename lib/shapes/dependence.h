// Which values depend on the data of the model's inputs, and not only on their shapes. Expressions
// say so by themselves; this tells it for the symbols that stand for what has none.
#pragma once

#include "lib/ir/storage.h"

namespace onnxmend {

// Marks the node's outputs. Its inputs, and the outputs of its subgraphs, must be up to date.
void TraceDependence(NodeImpl& node);

}  // namespace onnxmend
