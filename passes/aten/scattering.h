// What the families that read and write by index share.
#pragma once

#include <string_view>

#include "passes/foreign/lowerings.h"

namespace onnxmend::aten {

// Slices by the arguments `start`, `end` and `step`.
Value SliceAsStated(Builder& b, Value x, int64_t axis, const Arguments& args);

// Where to write, and what. `index` and `source` have one shape, as ScatterElements wants them.
struct Updates {
  // For one index to each slice of `source` along the axis.
  static Updates OfSlices(Builder& b, int64_t axis, Value index, Value source);

  int64_t axis;
  Value index;
  Value source;
};

// torch.scatter_reduce: `reduce` is "sum", "prod", "mean", "amax" or "amin".
Value ScatterReduce(Builder& b, Value x, const Updates& updates, std::string_view reduce,
                    bool include_self = true);

}  // namespace onnxmend::aten
