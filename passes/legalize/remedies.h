// The longer repairs, which the tables of several passes name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/pass.h"

namespace onnxmend::legalize {

// attention.cc
Outcome ZeroHiddenRows(Node node, Builder& b);
Outcome ExpandAngles(Node node, Builder& b);

// einsum.cc
Outcome SimplifyEinsum(Node node, Builder& b);
Outcome EinsumByMatMul(Node node, Builder& b);

// resize.cc
Outcome ResizeByWeights(Node node, Builder& b);
// A part of a Resize's result, from a tensor that holds its input in a corner.
struct ResizePart {
  Value data;
  // For each axis: the input's size, and the positions that are wanted. The latter are null exactly
  // where the axis is left as it is.
  Values sizes;
  Values positions;
};
Value ResizePartly(Node node, Builder& b, const ResizePart& part);

// recurrence.cc
Outcome PutTimeFirst(Node node, Builder& b);
Outcome SplitDirections(Node node, Builder& b);
Outcome CountTrips(Node loop, Builder& b);

}  // namespace onnxmend::legalize
