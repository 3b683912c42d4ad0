#pragma once

#include "passes/aten/reduction.h"

namespace onnxmend::aten {

// torch.linalg.vector_norm
Value Norm(Builder& b, Value self, double order, const Reduction& over);

}  // namespace onnxmend::aten
