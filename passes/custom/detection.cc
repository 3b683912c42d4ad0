#include "passes/custom/detection.h"

#include <algorithm>

namespace onnxmend::custom {

Value SuppressNonMaxima(Builder& b, Value boxes, Value scores, const Operand& threshold) {
  Require(RankOf(boxes) == 2 && RankOf(scores) == 1, "it takes boxes [n, 4] and scores [n]");
  Require(boxes.dtype() != DType::kFloat64 || b.options().Assumes("float32"),
          "NonMaxSuppression takes only float; --assume float32 narrows the boxes");
  const Value selected = b.Op(
      "NonMaxSuppression", {b.Unsqueeze(b.Cast(boxes, DType::kFloat32), {0}),
                            b.Unsqueeze(b.Cast(scores, DType::kFloat32), {0, 1}), Ints{INT32_MAX},
                            b.Reshape(b.Cast(threshold, DType::kFloat32), {1})});
  return b.Gather(selected, 2, 1);
}

Value AlignRois(Builder& b, Value features, Value rois, const RoiPooling& pooling) {
  Require(RankOf(rois) == 2 && !Proven(!Equal(DimsOf(rois)[1], 5)), "its rois are not [n, 5]");
  return b.Op(
      "RoiAlign",
      {features, b.CastLike(b.Slice(rois, 1, 1, 5), features),
       b.Cast(b.Gather(rois, 0, 1), DType::kInt64)},
      {{"coordinate_transformation_mode", pooling.aligned ? "half_pixel" : "output_half_pixel"},
       {"output_height", pooling.height},
       {"output_width", pooling.width},
       {"sampling_ratio", std::max<int64_t>(pooling.sampling_ratio, 0)},
       {"spatial_scale", pooling.spatial_scale}});
}

}  // namespace onnxmend::custom
