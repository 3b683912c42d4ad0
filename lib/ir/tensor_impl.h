#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/ir/buffer.h"
#include "onnxmend/tensor.h"

namespace onnxmend {

struct TensorImpl {
  DType dtype = DType::kUnknown;
  Ints shape;
  int64_t size = 0;
  // Laid out as raw_data, and not aligned.
  std::string_view bytes;
  std::shared_ptr<const Buffer> owner;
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
