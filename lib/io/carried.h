// Parts of a file that the IR carries as bytes: functions, sparse tensors, training graphs.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lib/io/external_data.h"
#include "lib/io/wire.h"

namespace onnxmend {

enum class MessageKind : uint8_t {
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor,
};

// A field of a `parent` message, with the data of its external tensors brought inside, or nothing
// if it has none. Carried as they are, they would point into a file that the result does not have.
std::optional<std::string> WithDataInside(const Field& field, MessageKind parent,
                                          const std::shared_ptr<const Buffer>& owner,
                                          ExternalFiles& files);

}  // namespace onnxmend
