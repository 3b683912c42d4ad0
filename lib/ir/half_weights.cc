// Passes over whole weights at the speed of memory: four floats at a time, with no branch.
#include <bit>
#include <cstring>

#include "lib/ir/tensor_impl.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace {

using Words = int32_t __attribute__((vector_size(16)));
using Reals = float __attribute__((vector_size(16)));
using Halves = uint16_t __attribute__((vector_size(8)));

constexpr int32_t kMagnitudeBits = 0x7FFFFFFF;
constexpr int32_t kInfinityBits = 0x7F800000;

Words Choose(Words mask, Words if_set, Words if_clear) {
  return (mask & if_set) | (~mask & if_clear);
}

// Each rounds to the nearest, and ties to even.
Words ToFloat16(Words bits) {
  const Words size = bits & kMagnitudeBits;
  // Adding a half leaves the bits of a subnormal result at the low end, rounded.
  const Words subnormal = std::bit_cast<Words>(std::bit_cast<Reals>(size) + 0.5F) - 0x3F000000;
  const Words normal = (size - 0x38000000 + 0xFFF + ((size >> 13) & 1)) >> 13;
  const Words beyond = ((size > kInfinityBits) & 0x200) | 0x7C00;
  return ((bits >> 16) & 0x8000) |
         Choose(size >= 0x47800000, beyond, Choose(size < 0x38800000, subnormal, normal));
}

Words ToBFloat16(Words bits) {
  const Words rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return Choose((bits & kMagnitudeBits) > kInfinityBits, bits | 0x400000, rounded) >> 16;
}

// Calls `visit` with each four floats and the position of the first. The last ones are padded.
template <typename Visit>
void ForEachFour(std::string_view bytes, Visit visit) {
  Words bits;
  size_t done = 0;
  for (; done + sizeof(bits) <= bytes.size(); done += sizeof(bits)) {
    std::memcpy(&bits, &bytes[done], sizeof(bits));
    visit(bits, done / sizeof(float));
  }
  if (done == bytes.size()) return;
  bits = Words{};
  std::memcpy(&bits, &bytes[done], bytes.size() - done);
  visit(bits, done / sizeof(float));
}

template <Words (*kRound)(Words)>
std::string Narrowed(std::string_view bytes) {
  std::string result(bytes.size() / 2 + sizeof(Halves), '\0');
  char* const start = result.data();
  ForEachFour(bytes, [start](Words bits, size_t position) {
    const Halves halves = __builtin_convertvector(kRound(bits), Halves);
    std::memcpy(start + 2 * position, &halves, sizeof(halves));
  });
  result.resize(bytes.size() / 2);
  return result;
}

double PeakOfFloats(std::string_view bytes) {
  Words peaks{};
  ForEachFour(bytes, [&](Words bits, size_t /*position*/) {
    const Words size = bits & kMagnitudeBits;
    const Words finite = size & (size < kInfinityBits);
    peaks = Choose(finite > peaks, finite, peaks);
  });
  return std::bit_cast<float>(std::max({peaks[0], peaks[1], peaks[2], peaks[3]}));
}

}  // namespace

Tensor DeriveCast(const Tensor& source, DType dtype) {
  if (source.dtype() == DType::kFloat32 && dtype == DType::kFloat16)
    return Derive(source, dtype, source.shape(), Narrowed<ToFloat16>);
  if (source.dtype() == DType::kFloat32 && dtype == DType::kBFloat16)
    return Derive(source, dtype, source.shape(), Narrowed<ToBFloat16>);
  return Derive(source, dtype, source.shape(),
                [from = source.dtype(), count = source.size(), dtype](std::string_view bytes) {
                  const Tensor read = Tensor::FromBytes(from, {count}, std::string(bytes));
                  return std::string(read.Cast(dtype).bytes());
                });
}

double PeakOf(const Tensor& tensor) {
  if (tensor.dtype() != DType::kFloat32) return PeakOf(DeriveCast(tensor, DType::kFloat32));
  const TensorImpl& impl = tensor.impl();
  if (impl.derivation) return PeakOfFloats(impl.derivation->Compute());
  constexpr size_t kPiece = size_t{1} << 22;
  double peak = 0;
  for (size_t done = 0; done < impl.bytes.size(); done += kPiece) {
    const std::string_view piece = impl.bytes.substr(done, kPiece);
    peak = std::max(peak, PeakOfFloats(piece));
    if (impl.owner) impl.owner->NoteRead(piece);
  }
  return peak;
}

}  // namespace onnxmend
