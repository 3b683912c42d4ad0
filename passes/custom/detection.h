// What the detection libraries have in common.
#pragma once

#include "onnxmend/builder.h"

namespace onnxmend::custom {

// The indices of the boxes [n, 4] that survive, by falling score. A box is suppressed by a better
// one with which its IoU exceeds the threshold.
Value SuppressNonMaxima(Builder& b, Value boxes, Value scores, const Operand& threshold);

struct RoiPooling {
  double spatial_scale = 1;
  int64_t height = 1;
  int64_t width = 1;
  // Zero or less means one sample to a cell.
  int64_t sampling_ratio = 0;
  bool aligned = false;
};

// Averages over rois [n, 5], each row being (image, x1, y1, x2, y2).
Value AlignRois(Builder& b, Value features, Value rois, const RoiPooling& pooling);

}  // namespace onnxmend::custom
