// TensorProto.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lib/io/external_data.h"
#include "lib/io/wire.h"
#include "onnxmend/tensor.h"

namespace onnxmend {

// An initializer's name belongs to its value, and an attribute's to the tensor.
enum class TensorName : uint8_t { kDrop, kKeep };

Tensor DecodeTensor(std::string_view message, TensorName name,
                    const std::shared_ptr<const Buffer>& owner, ExternalFiles& files);

// The content of a model's one external data file.
struct ExternalSink {
  std::string file;
  // Whether it takes all large tensors, or only those that were external.
  bool takes_all = false;
  Message content;
};

// Without a sink, data that was external is written inside the message.
Message EncodeTensor(const Tensor& tensor, std::string_view name, ExternalSink* sink);

}  // namespace onnxmend
