#include "onnxmend/weights.h"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include <absl/hash/hash.h>

#include "lib/ir/tensor_impl.h"

namespace onnxmend {

std::string Derivation::Compute() const {
  std::deque<std::string> computed;
  std::vector<std::string_view> inputs;
  for (const Tensor& source : sources) {
    const TensorImpl& from = source.impl();
    inputs.push_back(from.derivation
                         ? std::string_view(computed.emplace_back(from.derivation->Compute()))
                         : from.bytes);
  }
  std::string result = transform(inputs);
  for (const Tensor& source : sources) {
    if (source.impl().owner) source.impl().owner->NoteRead(source.impl().bytes);
  }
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
  return DeriveFromAll(
      {source}, dtype, std::move(shape),
      [transform = std::move(transform)](const auto& all) { return transform(all[0]); });
}

Tensor DeriveFromAll(std::vector<Tensor> sources, DType dtype, Ints shape,
                     Derivation::Transform transform) {
  const int64_t count = CountElements(shape).value_or(0);
  const int64_t size = (count * BitWidth(dtype) + 7) / 8;
  if (size < kSmallestDerived) {
    std::vector<std::string_view> inputs;
    for (const Tensor& source : sources) inputs.push_back(source.bytes());
    return Tensor::FromBytes(dtype, std::move(shape), transform(inputs));
  }
  auto impl = std::make_shared<TensorImpl>();
  impl->dtype = dtype;
  impl->shape = std::move(shape);
  impl->size = count;
  impl->external = std::ranges::any_of(sources, [](const Tensor& t) { return t.impl().external; });
  impl->derivation = std::make_shared<Derivation>(std::move(sources), std::move(transform), size);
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
  if (!derivation) return 0;
  int most = 0;
  for (const Tensor& source : derivation->sources) most = std::max(most, TimesDerived(source));
  return 1 + most;
}

uint64_t Fingerprint(const Tensor& tensor) {
  constexpr size_t kSampled = 256;
  const TensorImpl& impl = tensor.impl();
  const std::string_view sample = impl.bytes.substr(0, kSampled);
  if (impl.owner) impl.owner->NoteRead(sample);
  return absl::HashOf(impl.dtype, impl.shape, impl.derivation.get(), impl.strings, sample);
}

}  // namespace onnxmend
