#pragma once

#include "lib/io/tensor_codec.h"
#include "lib/io/wire.h"
#include "lib/ir/storage.h"

namespace onnxmend {

// The messages refer to the model's bytes, so it must outlive them.
Message EncodeModel(const ModelImpl& model, ExternalSink* sink);
Message EncodeNode(const NodeImpl& node);

}  // namespace onnxmend
