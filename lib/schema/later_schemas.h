// Signatures of operators that lowerings write, for a libonnx that is too old to know them. Such a
// build spells them out afterwards, as it does for an old target.
#pragma once

#include <string>

#include <onnx/defs/schema.h>

namespace onnxmend {

// Null unless it is one of those, and this opset has it.
const onnx::OpSchema* FindLaterSchema(const std::string& op_type, int opset);

}  // namespace onnxmend
