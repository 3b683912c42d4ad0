// RoIAlign and its relatives. Each gives [n, channels, height, width].
#pragma once

#include <functional>

#include "passes/custom/boxes.h"

namespace onnxmend::custom {

struct RoiPooling {
  double spatial_scale = 1;
  int64_t height = 1;
  int64_t width = 1;
  // Samples along each side of a bin. Zero or less means one sample to a cell.
  int64_t sampling_ratio = 0;
  bool aligned = false;
  // The largest of the interpolated samples, in place of their mean.
  bool takes_max = false;
};

// Declines sizes that no model has.
void RequireSane(const RoiPooling& pooling);

struct Rois {
  Value images;
  Value boxes;
};

// From rows of an image's number and a box of `box_size` numbers.
Rois SplitRois(Builder& b, Value rows, int64_t box_size = 4);
// The same, but rows of just a box are those of the first image.
Rois SplitOptionalImages(Builder& b, Value rows, int64_t box_size = 4);

// Over boxes (x1, y1, x2, y2).
Value AlignRois(Builder& b, Value features, const Rois& rois, const RoiPooling& pooling);
// Over boxes (x, y, width, height, angle). `radians` is the anticlockwise turn of an angle of 1.
Value AlignRotatedRois(Builder& b, Value features, const Rois& rois, double radians,
                       const RoiPooling& pooling);

// Pools each box [n, 4] from one level of a pyramid. `reaches[i]` marks the boxes that belong above
// level i. All shapes stay fixed: each level is given every box, with the others' boxes emptied.
Value PoolByLevel(Builder& b, Value boxes, const Values& reaches,
                  const std::function<Value(size_t level, Value boxes)>& pool);

// The FPN paper's floor(log2(sqrt(area) / scale + 1e-6)) >= octave.
Value ReachesOctave(Builder& b, Value area, double scale, int64_t octave);

}  // namespace onnxmend::custom
