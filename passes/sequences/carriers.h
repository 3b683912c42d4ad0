// Sequences and Optionals that leave an If or go round a Loop.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend::sequences {

Outcome IfOfTensors(Node node, Builder& b);
Outcome LoopOfTensors(Node loop, Builder& b);

// For an Optional that one branch of an If leaves empty.
Outcome HasElementOfIf(Node node, Builder& b);
Outcome GetElementOfIf(Node node, Builder& b);

}  // namespace onnxmend::sequences
