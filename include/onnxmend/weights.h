// Rewriting weights without holding them in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "onnxmend/tensor.h"

namespace onnxmend {

// The size of Tensor::bytes(), which this does not compute.
int64_t ByteSize(const Tensor& tensor);

// A tensor whose bytes are `transform` of the source's. Unless a pass reads it first, it is
// computed while the model is saved, and forgotten at once.
Tensor Derive(const Tensor& source, DType dtype, Ints shape,
              std::function<std::string(std::string_view)> transform);

// Tensors that compare equal have the same fingerprint, unless one is derived. It reads only a few
// bytes of a large tensor.
uint64_t Fingerprint(const Tensor& tensor);

}  // namespace onnxmend
