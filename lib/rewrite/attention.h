#pragma once

#include "onnxmend/builder.h"

namespace onnxmend {

// Attention of any opset in plain operators. ONNX has corrected its own definition in place, so
// that of the linked library may be wrong.
Values DefineAttention(Node node, Builder& b);

}  // namespace onnxmend
