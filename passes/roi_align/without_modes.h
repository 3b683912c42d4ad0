#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// An aligned RoiAlign from one that is not, for models that must stay below opset 16.
Outcome AlignWithoutModes(Node node, Builder& b);

}  // namespace onnxmend
