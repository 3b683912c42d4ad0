// The operators that MMDeploy adds to mmcv's, most of them for its TensorRT plugins.
#include <algorithm>
#include <cmath>

#include "passes/custom/deformable.h"
#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

// x[i, indices[i, k]], where i stands for all but the last axis of the indices.
Outcome GatherTopk(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const Value indices = b.Cast(args["indices"], DType::kInt64);
  const int64_t axis = AxisOf(indices, -1);
  Require(axis < RankOf(x), "its indices have more axes than its input");
  if (axis == 0) return b.Gather(x, indices, 0);
  const Value size = b.SizeOf(x, axis);
  Value groups = b.SizeOf(x, 0);
  for (int64_t i = 1; i < axis; ++i) groups = groups * b.SizeOf(x, i);
  const Value starts = b.Reshape(b.Arange(groups) * size, {b.ShapeOf(x, 0, axis), 1});
  return b.Gather(b.Reshape(x, {groups * size, b.ShapeOf(x, axis + 1)}), starts + indices, 0);
}

Outcome MultiLevelRoiAlign(Builder& b, const Arguments& args) {
  const Values features = args.Tensors("features");
  const std::vector<double> strides = args.FloatList("featmap_strides");
  Require(!features.empty() && strides.size() >= features.size(), "it has {} levels and {} strides",
          features.size(), strides.size());
  const Rois rois = SplitRois(b, args["rois"]);
  Corners corners = Split(b, rois.boxes);
  const Value area = Area(b, corners);
  Values reaches;
  for (int64_t level = 1; level < std::ssize(features); ++level)
    reaches.push_back(ReachesOctave(b, area, args.Float("finest_scale"), level));
  if (const double factor = args.Float("roi_scale_factor"); factor > 0 && factor != 1) {
    corners =
        Around((corners.low + corners.high) * 0.5, (corners.high - corners.low + 1) * factor - 1);
  }
  return PoolByLevel(b, WithoutBackwardSides(b, corners), reaches, [&](size_t level, Value boxes) {
    Require(strides[level] > 0, "its strides are not all positive");
    return AlignRois(b, features[level], {rois.images, boxes},
                     {1 / strides[level], args.Int("output_height"), args.Int("output_width"),
                      args.Int("sampling_ratio"), args.Bool("aligned"), !args.Bool("pool_mode")});
  });
}

// Unlike TensorRT's plugin, from which it descends, it never counts both ends of a side.
Outcome BatchedNms(Builder& b, const Arguments& args) {
  RequireSizes(args["boxes"], {-1, -1, -1, 4}, "boxes [images, n, 1 or classes, 4]");
  RequireSizes(args["scores"], {-1, -1, args.Int("num_classes")},
               "scores [images, n, num_classes]");
  const int64_t kept = args.Int("keep_topk");
  Require(kept > 0 && args.Int("topk") != 0, "its keep_topk is not positive, or its topk is 0");
  const Value boxes = b.Transpose(args["boxes"], {0, 2, 1, 3});
  const Value scores = b.Transpose(args["scores"], {0, 2, 1});
  const Detections found = SuppressByClass(b, WithoutBackwardSides(b, Split(b, boxes)), scores,
                                           {.iou_above = args.Float("iou_threshold"),
                                            .score_above = args.Float("score_threshold"),
                                            .candidates = args.Int("topk"),
                                            .survivors = kept,
                                            .background = args.Int("background_label_id")});
  Value corners = Pick(b, boxes, found);
  if (args.Bool("clip_boxes")) corners = b.Max(b.Min(corners, 1), 0);
  const Value rows = b.Concat({corners, b.Unsqueeze(Pick(b, scores, found), {1})}, 1);
  const Value index =
      DimsOf(boxes).at(1) == 1 ? found.box : found.label * b.SizeOf(boxes, 2) + found.box;
  const Slots slots = FillSlots(b, scores, found, kept);
  return Values{InSlots(b, slots, rows, 0), InSlots(b, slots, found.label, -1),
                InSlots(b, slots, index, -1)};
}

// The anchors at every cell. Only the lengths of `rows` and `columns` count.
Outcome GridPriors(Builder& b, const Arguments& args) {
  const Value anchors = args["base_anchors"];
  RequireSizes(anchors, {-1, 4}, "anchors [n, 4]");
  auto shifts = [&](std::string_view cells, const Ints& step) {
    const Value cell = b.Unsqueeze(b.Arange(b.SizeOf(args[cells], 0)), {1, 2});
    return b.CastLike(cell * b.Cast(step, DType::kInt64), anchors);
  };
  const int64_t down = args.Int("stride_h");
  const int64_t across = args.Int("stride_w");
  return b.Reshape(anchors + shifts("columns", {across, 0, across, 0}) +
                       b.Unsqueeze(shifts("rows", {0, down, 0, down}), {1}),
                   {-1, 4});
}

Outcome BicubicInterpolate(Builder& b, const Arguments& args) {
  std::vector<double> scales = args.FloatList("scale_factor");
  Require(scales.size() == 2 &&
              std::ranges::all_of(scales, [](double s) { return s >= 1 && s == std::floor(s); }),
          "its scale factors are not two whole numbers");
  RequireSizes(args["input"], {-1, -1, -1, -1}, "features [images, channels, height, width]");
  scales.insert(scales.begin(), 2, 1.0);
  const std::string corners = args.Bool("align_corners") ? "align_corners" : "half_pixel";
  return b.Op(
      "Resize",
      {args["input"], Value(), b.Constant(Tensor::FromFloats(DType::kFloat32, {4}, scales))},
      {{"coordinate_transformation_mode", corners}, {"mode", "cubic"}});
}

Outcome ScaledDotProductAttention(Builder& b, const Arguments& args) {
  const Value query = args["query"];
  RequireSizes(query, {-1, -1, -1}, "queries [batch, length, channels]");
  const Value scaled = query / b.Op("Sqrt", {b.CastLike(b.SizeOf(query, 2), query)});
  Value logits = b.Op("MatMul", {scaled, b.Transpose(args["key"], {0, 2, 1})});
  if (args.Has("mask")) logits = logits + args["mask"];
  const Value weights = b.Op("Softmax", {logits}, {{"axis", 2}});
  return Values{b.Op("MatMul", {weights, args["value"]}), weights};
}

}  // namespace

void AddMmdeploy(Lowerings& lowerings) {
  lowerings.Add(
      "mmdeploy::TRTBicubicInterpolate(Tensor input, float[] scale_factor, bool align_corners)",
      BicubicInterpolate, "whole scale factors");
  lowerings.Add("mmdeploy::GatherTopk(Tensor input, Tensor indices)", GatherTopk);
  lowerings.Add(
      "mmdeploy::MMCVMultiLevelRoiAlign(Tensor rois, Tensor[] features, int output_height, "
      "int output_width, float[] featmap_strides, int sampling_ratio, float roi_scale_factor, "
      "float finest_scale, bool aligned, bool pool_mode=True)",
      MultiLevelRoiAlign);
  lowerings.Add(
      "mmdeploy::TRTBatchedNMS(Tensor boxes, Tensor scores, int num_classes, "
      "int background_label_id, float iou_threshold, float score_threshold, int topk, "
      "int keep_topk, bool is_normalized, bool clip_boxes, bool return_index=False)",
      BatchedNms, "keep_topk above 0");
  lowerings.Add(
      "mmdeploy::GridPriorsTRT(Tensor base_anchors, Tensor rows, Tensor columns, int stride_h, "
      "int stride_w)",
      GridPriors);
  lowerings.Add(
      "mmdeploy::MMCVMultiScaleDeformableAttention(Tensor value, Tensor spatial_shapes, "
      "Tensor level_start_index, Tensor sampling_locations, Tensor attention_weights, "
      "int im2col_step=64)",
      MultiScaleDeformableAttention, "a fixed number of levels");
  lowerings.Add(
      "mmdeploy::ScaledDotProductAttentionTRT(Tensor query, Tensor key, Tensor value, "
      "Tensor? mask=None)",
      ScaledDotProductAttention);
}

}  // namespace onnxmend::custom
