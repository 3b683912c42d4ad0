// Rewriting weights without holding them in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/tensor.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// The size of Tensor::bytes(), which this does not compute.
int64_t ByteSize(const Tensor& tensor);

// A tensor whose bytes are `transform` of the source's. Unless a pass reads it first, it is
// computed while the model is saved, and forgotten at once.
Tensor Derive(const Tensor& source, DType dtype, Ints shape,
              std::function<std::string(std::string_view)> transform);
// The same from several sources, which are all in memory while it is computed.
Tensor DeriveFromAll(std::vector<Tensor> sources, DType dtype, Ints shape,
                     std::function<std::string(const std::vector<std::string_view>&)> transform);

// A derived tensor in another type. It is fast between float and the 16-bit floats.
Tensor DeriveCast(const Tensor& source, DType dtype);

// The largest finite magnitude in a float tensor, or 0.
double PeakOf(const Tensor& tensor);

// Below this size, a tensor costs less than the recipe for it.
inline constexpr int64_t kSmallestDerived = 4096;
// Source and result are both in memory while one is written.
inline constexpr int64_t kLargestDerived = int64_t{64} << 20;

// How many Derives lie between it and bytes that exist.
int TimesDerived(const Tensor& tensor);

// Tensors that compare equal have the same fingerprint, unless one is derived. It reads only a few
// bytes of a large tensor.
uint64_t Fingerprint(const Tensor& tensor);

// What its elements take in the file: less than ByteSize where they are stored as varints.
int64_t StoredSize(const Tensor& tensor);

}  // namespace onnxmend
#pragma GCC visibility pop
