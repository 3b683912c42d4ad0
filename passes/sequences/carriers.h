// Sequences and Optionals that leave an If or go round a Loop.
#pragma once

#include "onnxmend/conversion.h"

namespace onnxmend::sequences {

// The conversion itself: a sequence of a fixed length is its items, and an Optional its content.
bool IsContainer(Value value);
Values Unpack(Builder& b, Value value, Value like);
Value Pack(Builder& b, const Values& tensors, Value like);

Outcome IfOfTensors(Node node, ConversionBuilder& b);
Outcome LoopOfTensors(Node loop, ConversionBuilder& b);
Outcome UnrolledLoop(Node loop, Builder& b);

// For an Optional that one branch of an If leaves empty.
Outcome HasElementOfIf(Node node, Builder& b);
Outcome GetElementOfIf(Node node, Builder& b);

// bags.cc: for a ConcatFromSequence of what a Loop has appended.
Outcome JoinOfTrips(Node join, Builder& b);

}  // namespace onnxmend::sequences
