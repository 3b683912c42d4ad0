#pragma once

#include <cstdint>

#include "onnxmend/ir.h"
#include "onnxmend/target.h"

namespace onnxmend {

// The version of the file format to state. It follows the opset, if that is no longer `old_opset`,
// and is one that the target reads, unless the model uses something newer.
int64_t ChooseIrVersion(const Model& model, int old_opset, const Target& target);

}  // namespace onnxmend
