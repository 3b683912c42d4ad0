#include "onnxmend/weights.h"

#include <algorithm>
#include <stdexcept>

#include <absl/hash/hash.h>

#include "lib/ir/tensor_impl.h"
#include "onnxmend/weights.h"

namespace onnxmend {

std::string Derivation::Compute() const {
  const TensorImpl& from = source.impl();
  std::string result =
      from.derivation ? transform(from.derivation->Compute()) : transform(from.bytes);
  if (from.owner) from.owner->NoteRead(from.bytes);
  if (result.size() != size) throw std::logic_error("a derived tensor does not fit its shape");
  return result;
}

std::string_view Derivation::Cached() {
  std::call_once(once, [this] { cache = Compute(); });
  return cache;
}

int64_t ByteSize(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return static_cast<int64_t>(impl.derivation ? impl.derivation->size : impl.bytes.size());
}

Tensor Derive(const Tensor& source, DType dtype, Ints shape,
              std::function<std::string(std::string_view)> transform) {
  const int64_t count = CountElements(shape).value_or(0);
  const int64_t size = (count * BitWidth(dtype) + 7) / 8;
  if (size < kSmallestDerived) {
    return Tensor::FromBytes(dtype, std::move(shape), transform(source.bytes()));
  }
  auto impl = std::make_shared<TensorImpl>();
  impl->dtype = dtype;
  impl->shape = std::move(shape);
  impl->size = count;
  impl->external = source.impl().external;
  impl->derivation = std::make_shared<Derivation>(source, std::move(transform), size);
  return Tensor(std::move(impl));
}

int64_t StoredSize(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  if (impl.encoded.empty() || impl.external) return ByteSize(tensor);
  int64_t size = 0;
  for (const std::string_view field : impl.encoded) size += std::ssize(field);
  // A short list is counted in full, so that its encoding does not decide what is folded.
  return ByteSize(tensor) < kSmallestDerived ? ByteSize(tensor) : std::min(size, ByteSize(tensor));
}

int TimesDerived(const Tensor& tensor) {
  const Derivation* derivation = tensor.impl().derivation.get();
  return derivation ? 1 + TimesDerived(derivation->source) : 0;
}

uint64_t Fingerprint(const Tensor& tensor) {
  constexpr size_t kSampled = 256;
  const TensorImpl& impl = tensor.impl();
  const std::string_view sample = impl.bytes.substr(0, kSampled);
  if (impl.owner) impl.owner->NoteRead(sample);
  return absl::HashOf(impl.dtype, impl.shape, impl.derivation.get(), impl.strings, sample);
}

}  // namespace onnxmend
