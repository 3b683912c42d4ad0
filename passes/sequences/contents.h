// What a sequence holds, as tensors. The patterns bring each sequence to one of two forms that can
// be read without it: a SequenceConstruct, or a SplitToSequence if its length varies.
#pragma once

#include <optional>

#include "onnxmend/builder.h"

namespace onnxmend::sequences {

// Longer lists are handled as one tensor or not at all.
inline constexpr int64_t kMostItems = 4096;

// The sequence behind the Identity nodes that subgraphs need for their outputs.
Value Uncopied(Value sequence);

// Declines, naming where the sequence comes from.
[[noreturn]] void DeclineUnknown(Value sequence);

std::optional<int64_t> FixedLength(Value sequence);
// Whether its items are proven to have one shape.
bool HasAlikeItems(Value sequence);
// Whether this SequenceInsert or SequenceErase works at a place that is known.
bool EditsAtFixedPlace(Node node);

Value LengthOf(Builder& b, Value sequence);
// The item of a SplitToSequence at a position that is not negative.
Value PieceOf(Builder& b, Node split, Value position);

// Nothing if their number varies, or they cannot be traced.
std::optional<Values> ItemsOf(Builder& b, Value sequence);
Value FromItems(Builder& b, const Values& items, DType dtype);

// The items along a new first axis. The caller knows that they have one shape.
Value StackOf(Builder& b, Value sequence);
Value FromStack(Builder& b, Value stack);

Value Stack(Builder& b, const Values& items, int64_t axis);
// Joins `axis` and the one after it.
Value MergeAxes(Builder& b, Value x, int64_t axis);

}  // namespace onnxmend::sequences
