// The NMS and RoiAlign plugins that come with TensorRT.
#include <cmath>

#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

// The count [images, 1], the boxes, the scores and the classes.
Values Results(Builder& b, const Slots& slots, Value boxes, Value scores, Value classes,
               int64_t no_class) {
  return {b.Reduce("ReduceSum", b.Cast(slots.is_filled, DType::kInt32), {1}, true),
          InSlots(b, slots, boxes, 0), InSlots(b, slots, scores, 0),
          InSlots(b, slots, classes, no_class)};
}

// As corners [images, 1 or classes, n, 4].
Value DecodeBoxes(Builder& b, const Arguments& args) {
  const int64_t coding = args.Int("box_coding");
  Require(coding == 0 || coding == 1, "its box_coding is neither 0 nor 1");
  Value boxes = args["boxes"];
  if (RankOf(boxes) == 3) boxes = b.Unsqueeze(boxes, {2});
  RequireSizes(boxes, {-1, -1, -1, 4}, "boxes [images, n, 4] or [images, n, classes, 4]");
  boxes = b.Transpose(boxes, {0, 2, 1, 3});
  const Corners given = Split(b, boxes);
  if (!args.Has("anchors")) return coding == 0 ? boxes : Join(b, Around(given.low, given.high));

  RequireSizes(args["anchors"], {-1, -1, 4}, "anchors [1 or images, n, 4]");
  const Corners anchors = Split(b, b.Unsqueeze(args["anchors"], {1}));
  if (coding == 0) return Join(b, Sorted(b, given)) + Join(b, Sorted(b, anchors));
  const auto [centre, size] = anchors;
  return Join(b, Around(given.low * size + centre, b.Op("Exp", {given.high}) * size));
}

// A score or an IoU that equals its threshold counts as above it.
Outcome EfficientNms(Builder& b, const Arguments& args) {
  Value scores = args["scores"];
  if (RankOf(scores) == 4) scores = b.Squeeze(scores, {3});
  RequireSizes(scores, {-1, -1, -1}, "scores [images, n, classes]");
  scores = b.Transpose(scores, {0, 2, 1});
  const Value boxes = DecodeBoxes(b, args);
  const int64_t kept = args.Int("max_output_boxes");
  Require(kept > 0, "its max_output_boxes is not positive");

  // Logits are ranked as they are, since their sigmoids may tie.
  const bool has_logits = args.Bool("score_activation");
  double least = args.Float("score_threshold");
  Require(!has_logits || least < 1, "no sigmoid reaches its score_threshold");
  if (has_logits) least = least > 0 ? std::log(least / (1 - least)) : kLowestScore;
  const Detections found = SuppressByClass(b, boxes, scores,
                                           {.iou_above = JustBelow(args.Float("iou_threshold")),
                                            .score_above = JustBelow(least),
                                            .survivors = kept,
                                            .background = args.Int("background_class"),
                                            .across_classes = args.Bool("class_agnostic")});
  const Value picked = Pick(b, scores, found);
  return Results(b, FillSlots(b, scores, found, kept), Pick(b, boxes, found),
                 has_logits ? b.Op("Sigmoid", {picked}) : picked,
                 b.Cast(found.label, DType::kInt32), 0);
}

Values PluginBatchedNms(Builder& b, const Arguments& args) {
  const int64_t classes = args.Int("numClasses");
  RequireSizes(args["boxes"], {-1, -1, args.Bool("shareLocation") ? 1 : classes, 4},
               "boxes [images, n, 4] for all classes or for each, as shareLocation says");
  Value scores = args["scores"];
  if (RankOf(scores) == 4) scores = b.Squeeze(scores, {3});
  RequireSizes(scores, {-1, -1, classes}, "scores [images, n, numClasses]");
  const int64_t kept = args.Int("keepTopK");
  Require(kept > 0 && kept <= args.Int("topK"), "its keepTopK is not between 1 and topK");
  const bool in_pixels = !args.Bool("isNormalized");
  Require(!in_pixels || args.Bool("caffeSemantics"),
          "with neither isNormalized nor caffeSemantics, its overlap is no IoU");

  const Value boxes = b.Transpose(args["boxes"], {0, 2, 1, 3});
  scores = b.Transpose(scores, {0, 2, 1});
  const Detections found = SuppressByClass(
      b, in_pixels ? Join(b, CountingBothEnds(Sorted(b, Split(b, boxes)), true)) : boxes, scores,
      {.iou_above = args.Float("iouThreshold"),
       .score_above = args.Float("scoreThreshold"),
       .candidates = args.Int("topK"),
       .survivors = kept,
       .background = args.Int("backgroundLabelId")});
  Value corners = Pick(b, boxes, found);
  if (args.Bool("clipBoxes")) corners = b.Max(b.Min(corners, 1), 0);
  return Results(b, FillSlots(b, scores, found, kept), corners, Pick(b, scores, found),
                 b.CastLike(found.label, boxes), -1);
}

// The older plugin gives its counts as a vector.
Outcome StaticBatchedNms(Builder& b, const Arguments& args) {
  Values results = PluginBatchedNms(b, args);
  results[0] = b.Squeeze(results[0], {1});
  return results;
}

Outcome PluginRoiAlign(Builder& b, const Arguments& args) {
  const bool aligned = args.Bool("coordinate_transformation_mode");
  return b.Op("RoiAlign", {args["X"], args["rois"], b.Cast(args["batch_indices"], DType::kInt64)},
              {{"coordinate_transformation_mode", aligned ? "half_pixel" : "output_half_pixel"},
               {"mode", args.Bool("mode") ? "avg" : "max"},
               {"output_height", args.Int("output_height")},
               {"output_width", args.Int("output_width")},
               {"sampling_ratio", args.Int("sampling_ratio")},
               {"spatial_scale", args.Float("spatial_scale")}});
}

// Pools rois [images, n, 4] from four levels, to [images, n, channels, size, size].
Outcome PyramidRoiAlign(Builder& b, const Arguments& args) {
  const int64_t transform = args.Int("roi_coords_transform");
  Require(!args.Bool("legacy") && (transform == 1 || transform == 2),
          "it samples the corners of its bins and not their centres");
  const Value rois = args["rois"];
  RequireSizes(rois, {-1, -1, 4}, "rois [images, n, 4]");
  const Ints image = args.IntList("image_size");
  Require(image.size() == 2 && image[0] > 0 && image[1] > 0, "its image_size is not two sizes");
  const Value pixels = b.CastLike(Ints{image[1], image[0]}, rois);

  // From here on the image is 1 wide and 1 high.
  Value boxes = b.Reshape(rois, {-1, 4});
  if (args.Bool("roi_coords_swap")) boxes = b.Gather(boxes, Ints{1, 0, 3, 2}, 1);
  if (args.Bool("roi_coords_absolute")) boxes = boxes / Join(b, {pixels, pixels});
  const Corners corners = Sorted(b, Split(b, b.Max(b.Min(boxes, 1), 0)));
  const Value area = Area(b, CountingBothEnds({corners.low * pixels, corners.high * pixels},
                                              args.Bool("roi_coords_plusone")));
  const double canonical = std::pow(args.Float("fpn_scale"), 2);
  const Values features = {args["p2"], args["p3"], args["p4"], args["p5"]};
  const Value images = b.Reshape(
      b.Expand(b.Unsqueeze(b.Arange(b.SizeOf(rois, 0)), {1}), {b.ShapeOf(rois, 0, 2)}), {-1});
  const int64_t size = args.Int("pooled_size");
  auto pool = [&](size_t level, Value own) {
    const Value cells = b.CastLike(b.Gather(b.ShapeOf(features[level]), Ints{3, 2, 3, 2}, 0), own);
    const auto [low, high] = Split(b, own * cells + (transform == 1 ? 0.5 : 0.0));
    // The plugin takes one sample of a box without extent, and RoiAlign none.
    const Value end = b.Max(high, low + (low + 1) * 0x1p-21);
    return AlignRois(b, features[level], {images, Join(b, {low, end})},
                     {1, size, size, args.Int("sampling_ratio"), true});
  };
  const Value pooled = PoolByLevel(
      b, Join(b, corners), {area > canonical / 4, area > canonical, area > canonical * 4}, pool);
  return b.Reshape(pooled, {b.ShapeOf(rois, 0, 2), b.ShapeOf(pooled, 1)});
}

}  // namespace

void AddTensorRTPlugins(Lowerings& lowerings) {
  // TensorRT finds a plugin by its name alone. PyTorch's exporter needs some domain, and
  // GraphSurgeon writes none.
  auto add = [&](std::string_view signature, const Lower& lower, const std::string& limits = "") {
    for (const std::string_view domain : {"TRT", "trt", ""}) {
      const std::string text = fmt::format(
          "{}::{}, str plugin_version='1', str plugin_namespace='')", domain, signature);
      lowerings.Add(
          text,
          [lower](Builder& b, const Arguments& args) {
            Require(args.String("plugin_version") == "1" && args.String("plugin_namespace").empty(),
                    "only version 1 of TensorRT's own plugin is known");
            return lower(b, args);
          },
          limits);
    }
  };
  add("EfficientNMS_TRT(Tensor boxes, Tensor scores, Tensor? anchors=None, float score_threshold, "
      "float iou_threshold, int max_output_boxes, int background_class=-1, "
      "bool score_activation=False, int box_coding=0, bool class_agnostic=False",
      EfficientNms);
  const std::string batched =
      "(Tensor boxes, Tensor scores, bool shareLocation, int backgroundLabelId, int numClasses, "
      "int topK, int keepTopK, float scoreThreshold, float iouThreshold, bool isNormalized, "
      "bool clipBoxes=True, int scoreBits=16, bool caffeSemantics=True";
  add("BatchedNMS_TRT" + batched, StaticBatchedNms, "isNormalized or caffeSemantics");
  add("BatchedNMSDynamic_TRT" + batched, PluginBatchedNms, "isNormalized or caffeSemantics");
  add("ROIAlign_TRT(Tensor X, Tensor rois, Tensor batch_indices, "
      "bool coordinate_transformation_mode=True, bool mode=True, int output_height=1, "
      "int output_width=1, int sampling_ratio=0, float spatial_scale=1.0",
      PluginRoiAlign);
  add("PyramidROIAlign_TRT(Tensor rois, Tensor p2, Tensor p3, Tensor p4, Tensor p5, "
      "float fpn_scale=224, int pooled_size=7, int[] image_size=[1024, 1024], "
      "bool roi_coords_absolute=True, bool roi_coords_swap=False, bool roi_coords_plusone=False, "
      "int roi_coords_transform=2, int sampling_ratio=0, bool legacy=False",
      PyramidRoiAlign, "roi_coords_transform 1 or 2, and not legacy");
}

}  // namespace onnxmend::custom
