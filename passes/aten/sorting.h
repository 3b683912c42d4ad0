// PyTorch's order: NaN is the largest number, and equal elements keep their places.
#pragma once

#include "onnxmend/builder.h"

namespace onnxmend::aten {

struct Sorted {
  Value values;
  Value places;
};

Sorted Sort(Builder& b, Value x, int64_t axis, bool descending = false);

}  // namespace onnxmend::aten
