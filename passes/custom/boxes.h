// Boxes, held along a tensor's last axis.
#pragma once

#include <string_view>

#include "onnxmend/builder.h"

namespace onnxmend::custom {

// Declines unless `x` has these sizes, of which -1 is any. `what` is "boxes [n, 4]" or the like.
void RequireSizes(Value x, const Ints& sizes, std::string_view what);
// Declines unless the size is a known number.
int64_t FixedSize(Value x, int64_t axis, std::string_view what);

// One place of the last axis, which is dropped.
Value Column(Builder& b, Value x, int64_t index);

// The two halves of (x1, y1, x2, y2), or of any other box of four numbers.
struct Corners {
  Value low;
  Value high;
};

Corners Split(Builder& b, Value boxes);
Value Join(Builder& b, const Corners& corners);
// Swaps the ends of each side that runs backwards.
Corners Sorted(Builder& b, const Corners& corners);
Corners Around(Value centre, Value size);
// Older libraries count both ends of a side, which is then x2 - x1 + 1 long.
Corners CountingBothEnds(const Corners& corners, bool both_ends);
Value Area(Builder& b, const Corners& corners);

}  // namespace onnxmend::custom
