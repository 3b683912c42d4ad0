// The values of small tensors: constant where they can be evaluated, and expressions otherwise.
#pragma once

#include "lib/shapes/site.h"

namespace onnxmend {

// Larger tensors carry no symbolic elements.
constexpr int64_t kMaxElements = 128;
// Inference evaluates no larger constants; the folding pass decides about those.
constexpr int64_t kMaxEvaluated = 256;

// Runs after the node's rule has set its shapes.
void InferElements(Site& site);

// Derives the constant from the elements, or the elements from the constant.
void ReconcileElements(Facts& facts);

// The whole numbers that a type holds without a gap.
Interval ExactRange(DType dtype);

}  // namespace onnxmend
