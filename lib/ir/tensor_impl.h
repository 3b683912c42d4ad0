#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/os/buffer.h"
#include "onnxmend/tensor.h"

namespace onnxmend {

// The bytes of a tensor, as a recipe.
struct Derivation {
  using Transform = std::function<std::string(const std::vector<std::string_view>&)>;

  Derivation(std::vector<Tensor> sources, Transform transform, size_t size)
      : sources(std::move(sources)), transform(std::move(transform)), size(size) {}

  std::string Compute() const;
  std::string_view Cached();

  std::vector<Tensor> sources;
  Transform transform;
  size_t size;
  std::once_flag once;
  std::string cache;
};

struct TensorImpl {
  DType dtype = DType::kUnknown;
  Ints shape;
  int64_t size = 0;
  // Laid out as raw_data, and not aligned.
  std::string_view bytes;
  std::shared_ptr<const Buffer> owner;
  // If set, it stands for the two above.
  std::shared_ptr<Derivation> derivation;
  std::vector<std::string> strings;

  // The fields of the TensorProto that it was read from, to be written back as they are: all but
  // the name and where external data lies.
  std::vector<std::string_view> encoded;
  std::shared_ptr<const Buffer> encoded_owner;
  bool external = false;
};

// Nothing if a size is negative or the product overflows.
std::optional<int64_t> CountElements(const Ints& shape);

}  // namespace onnxmend
