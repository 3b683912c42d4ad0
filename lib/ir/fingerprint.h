#pragma once

#include <cstdint>

#include "onnxmend/tensor.h"

namespace onnxmend {

// Tensors that compare equal have the same fingerprint, unless one is derived. It reads only a few
// bytes of a large tensor.
uint64_t Fingerprint(const Tensor& tensor);

}  // namespace onnxmend
