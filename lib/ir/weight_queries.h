// What can be told of a weight without reading it.
#pragma once

#include <cstdint>

#include "onnxmend/tensor.h"

namespace onnxmend {

// Tensors that compare equal have the same fingerprint, unless one is derived. It reads only a few
// bytes of a large tensor.
uint64_t Fingerprint(const Tensor& tensor);

// What its elements take in the file: less than ByteSize where they are stored as varints.
int64_t StoredSize(const Tensor& tensor);

// How many Derives lie between it and bytes that exist.
int TimesDerived(const Tensor& tensor);

// Below this size, a tensor costs less than the recipe for it.
constexpr int64_t kSmallestDerived = 4096;
// Source and result are both in memory while one is written.
constexpr int64_t kLargestDerived = int64_t{64} << 20;

}  // namespace onnxmend
