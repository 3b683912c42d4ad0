// Every gather and scatter, seen as reading or writing rows of a matrix.
#pragma once

#include <string>

#include "onnxmend/builder.h"

namespace onnxmend::shape_tensors {

struct Rows {
  // [R, ...]: the data with its indexed axes merged.
  Value data;
  // [K], never negative.
  Value positions;
  // [K, ...], for a scatter.
  Value updates;
};

// For GatherND without batch axes, GatherElements, and the three scatters.
Rows AsRows(Node node, Builder& b);

// Combines `into` [N, ...] with every row k of `updates` for which `matches` [N, K] holds, by
// "add", "mul", "min" or "max".
Value CombineMatches(Builder& b, const std::string& reduction, Value into, Value matches,
                     Value updates);
Value Combine(Builder& b, const std::string& reduction, Value a, Value c);

}  // namespace onnxmend::shape_tensors
