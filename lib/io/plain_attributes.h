#pragma once

#include <string_view>

#include "lib/ir/storage.h"

namespace onnxmend {

// The payload of an AttributeProto that holds neither a tensor nor a graph, from its field
// `wanted`.
Attribute::Data DecodePlainData(std::string_view message, int wanted);

}  // namespace onnxmend
