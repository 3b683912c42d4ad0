#pragma once

#include "onnxmend/builder.h"

namespace onnxmend::aten {

// torch.matmul, also of empty tensors.
Value MatMul(Builder& b, Value x, Value y);

}  // namespace onnxmend::aten
