// Rewriting weights without holding them in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "onnxmend/tensor.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// The size of Tensor::bytes(), which this does not compute.
int64_t ByteSize(const Tensor& tensor);

// A tensor whose bytes are `transform` of the source's. Unless a pass reads it first, it is
// computed while the model is saved, and forgotten at once.
Tensor Derive(const Tensor& source, DType dtype, Ints shape,
              std::function<std::string(std::string_view)> transform);

}  // namespace onnxmend
#pragma GCC visibility pop
