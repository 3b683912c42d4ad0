// Operators that read an image at computed places.
#pragma once

#include "passes/foreign/lowerings.h"

namespace onnxmend::custom {

struct Deformation {
  // Each as (down, across).
  Ints strides;
  Ints padding;
  Ints dilations;
  int64_t groups = 1;
  int64_t offset_groups = 1;
};

// `mask` and `bias` may be null.
Value ConvolveDeformed(Builder& b, Value x, Value weight, Value offset, Value mask, Value bias,
                       const Deformation& deformation);

// Deformable DETR's attention, with the parameters' names that mmcv gives them.
Outcome MultiScaleDeformableAttention(Builder& b, const Arguments& args);

}  // namespace onnxmend::custom
