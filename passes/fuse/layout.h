// Exporters split a projection into heads in many ways. All come down to strides.
#pragma once

#include <optional>
#include <vector>

#include "onnxmend/ir.h"

namespace onnxmend::fuse {

// Where a tensor's elements lie among those of `source`, in row-major order.
struct Layout {
  struct Run {
    Dim size;
    Dim stride;
  };

  // The stride of an axis, unless it is made of several runs. That of an axis of one is 0.
  std::optional<Dim> StrideOf(int axis) const;

  Value source;
  Dim offset;
  // An axis is made of runs, the slowest first.
  std::vector<std::vector<Run>> axes;
  // What each element is multiplied by.
  double scale = 1;
  // The values from the source to the tensor, both included.
  std::vector<Value> path;
};

// Looks back through views, Transposes, picks of parts and scalings. The rank must be known.
Layout LayoutOf(Value value);

// If the value is another times a number, gives that one and multiplies `scale`. Otherwise null.
Value Unscaled(Value value, double& scale);

}  // namespace onnxmend::fuse
