// Computes a node with fewer axes, by merging those that its operator treats alike.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend::fewer_axes {

// With at most `limit` axes, or three for an operator that works along one. Declines an operator
// for which no way is known.
Outcome Compute(Node node, Builder& b, int64_t limit);

// The shape of a view's result, which it works out without reading that result.
Value ShapeOfView(Node view, Builder& b);

// With ones in front, up to `rank`.
Values SizesOf(Builder& b, Value x, int64_t rank = 0);
Value ProductOf(Builder& b, const Values& sizes, const Ints& axes);

}  // namespace onnxmend::fewer_axes
