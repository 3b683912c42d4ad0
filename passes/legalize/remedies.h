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

// recurrence.cc
Outcome PutTimeFirst(Node node, Builder& b);
Outcome SplitDirections(Node node, Builder& b);
Outcome CountTrips(Node loop, Builder& b);

}  // namespace onnxmend::legalize
