// The Caffe2 operators of detectron2's export that propose, decode and choose boxes.
#include <cmath>

#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

constexpr int64_t kMostLevels = 64;

bool BothEnds(const Arguments& args) { return args.Bool("legacy_plus_one"); }

// Moves and scales boxes by deltas (dx, dy, dw, dh), and clips them to an image (width, height).
Value Decode(Builder& b, Value boxes, Value deltas, Value image, bool both_ends) {
  const auto [low, high] = CountingBothEnds(Split(b, boxes), both_ends);
  const auto [shift, growth] = Split(b, deltas);
  const Value size = high - low;
  const Corners moved = Around(shift * size + (low + size * 0.5),
                               b.Op("Exp", {b.Min(growth, std::log(1000.0 / 16))}) * size);
  const Value last = both_ends ? image - 1 : image;
  auto clip = [&](Value corner) { return b.Max(b.Min(corner, last), 0); };
  return Join(b, {clip(moved.low), clip(both_ends ? moved.high - 1 : moved.high)});
}

// The IoU of two boxes without area is 0 / 0, which suppresses. So they all become one far box.
Value ForSuppression(Builder& b, Value boxes, bool both_ends) {
  constexpr int64_t kFar = -(int64_t{1} << 22);
  const Corners corners = CountingBothEnds(Split(b, boxes), both_ends);
  return b.Where(b.Unsqueeze(b.Equal(Area(b, corners), 0), {RankOf(boxes) - 1}),
                 b.CastLike(Ints{kFar, kFar, kFar + 1, kFar + 1}, boxes),
                 WithoutBackwardSides(b, corners));
}

// The anchors at these places of [anchors, height, width].
Value AnchorsAt(Builder& b, const Arguments& args, Value places) {
  const Value width = b.SizeOf(args["scores"], 3);
  const Value height = b.SizeOf(args["scores"], 2);
  const Value line = places / width;
  const Value anchor = line / height;
  const Value cell = b.Concat(
      {b.Unsqueeze(places - line * width, {3}), b.Unsqueeze(line - anchor * height, {3})}, 3);
  const Value shift = b.CastLike(cell, args["anchors"]) * (1 / args.Float("spatial_scale"));
  return b.Gather(args["anchors"], anchor, 0) + Join(b, {shift, shift});
}

Outcome GenerateProposals(Builder& b, const Arguments& args) {
  RequireSizes(args["scores"], {-1, -1, -1, -1}, "scores [images, anchors, height, width]");
  RequireSizes(args["im_info"], {-1, 3}, "im_info [images, 3]");
  Require(FixedSize(args["anchors"], 1, "the length of an anchor") == 4, "its boxes are rotated");
  Require(args.Float("spatial_scale") > 0, "its spatial scale is not positive");
  const Value images = b.SizeOf(args["scores"], 0);
  const Value anchors = b.SizeOf(args["scores"], 1);
  const Value cells = b.SizeOf(args["scores"], 2) * b.SizeOf(args["scores"], 3);

  // All that follows is laid out as [images, 1, candidates, ...], with the 1 for a class.
  const Ranked best =
      Best(b, b.Reshape(args["scores"], {images, 1, anchors * cells}), args.Int("pre_nms_topN"));
  const Value all_deltas =
      b.Reshape(b.MoveAxis(b.Reshape(args["bbox_deltas"], {images, anchors, 4, cells}), 2, 3),
                {images, 1, anchors * cells, 4});
  const Value deltas =
      Pick(b, all_deltas, {b.Unsqueeze(b.Arange(images), {1, 2}), {}, best.indices});
  const Value info = b.Unsqueeze(args["im_info"], {1, 2});
  const Value image = b.Gather(info, Ints{1, 0}, 3);
  const Value boxes =
      Decode(b, AnchorsAt(b, args, best.indices), deltas, b.Op("Floor", {image}), BothEnds(args));

  const auto [low, high] = CountingBothEnds(Split(b, boxes), BothEnds(args));
  const Value fits = (high - low >= b.Slice(info, 3, 2, 3) * args.Float("min_size")) &
                     (low + (high - low) * 0.5 < image);
  const Value scores = b.Where(Column(b, fits, 0) & Column(b, fits, 1), best.scores, kLowestScore);
  const Detections found = SuppressByClass(
      b, ForSuppression(b, boxes, BothEnds(args)), scores,
      {.iou_above = args.Float("nms_thresh"), .survivors = args.Int("post_nms_topN")});
  return Values{
      b.Concat({b.Unsqueeze(b.CastLike(found.image, boxes), {1}), Pick(b, boxes, found)}, 1),
      Pick(b, scores, found)};
}

// `level` is "rpn" or "roi".
int64_t CountLevels(const Arguments& args, const std::string& level) {
  const int64_t lowest = args.Int(level + "_min_level");
  const int64_t highest = args.Int(level + "_max_level");
  Require(lowest >= 0 && lowest <= highest && highest < kMostLevels, "its levels run from {} to {}",
          lowest, highest);
  return highest - lowest + 1;
}

Value Collect(Builder& b, const Arguments& args) {
  const Values inputs = args.Tensors("input_list");
  const int64_t levels = CountLevels(args, "rpn");
  Require(std::ssize(inputs) == 2 * levels, "it has {} inputs for {} levels", inputs.size(),
          levels);
  Operands rois;
  Operands scores;
  for (int64_t level = 0; level < levels; ++level) {
    RequireSizes(inputs[level], {-1, 5}, "rois [n, 5]");
    rois.emplace_back(inputs[level]);
    scores.emplace_back(b.Reshape(inputs[levels + level], {-1}));
  }
  return b.Gather(b.Concat(rois, 0),
                  Best(b, b.Concat(scores, 0), args.Int("rpn_post_nms_topN")).indices, 0);
}

// The rois of each level, and then the place of each roi among those.
Values Distribute(Builder& b, const Arguments& args, Value rows) {
  const Rois rois = SplitOptionalImages(b, rows);
  if (rois.boxes == rows)
    rows = b.Concat({b.Unsqueeze(b.CastLike(rois.images, rows), {1}), rows}, 1);
  const Value area = Area(b, CountingBothEnds(Split(b, rois.boxes), BothEnds(args)));
  const int64_t levels = CountLevels(args, "roi");
  const int64_t canonical = args.Int("roi_canonical_level");
  Require(canonical >= 0 && canonical < kMostLevels, "its canonical level is {}", canonical);
  const Value count = b.SizeOf(rows, 0);
  Value level_of = b.Full({count}, 0, DType::kInt64);
  for (int64_t level = 1; level < levels; ++level) {
    const int64_t octave = args.Int("roi_min_level") + level - canonical;
    level_of =
        b.Where(ReachesOctave(b, area, args.Float("roi_canonical_scale"), octave), level, level_of);
  }

  // A roi comes after those of lower levels, and after the earlier ones of its own.
  const Value is_at = b.Equal(b.Unsqueeze(b.Arange(levels), {1}), level_of);
  const Value marks = b.Cast(is_at, DType::kInt32);
  const Value earlier = b.Op("CumSum", {b.Reshape(marks, {-1}), 0}, {{"exclusive", 1}});
  Values results;
  for (int64_t level = 0; level < levels; ++level) {
    const Value own = b.Op("NonZero", {b.Gather(is_at, level, 0)});
    results.push_back(b.Gather(rows, b.Squeeze(own, {0}), 0));
  }
  results.push_back(b.Gather(earlier, level_of * count + b.Arange(count), 0));
  Require(args.node().num_outputs() > levels, "it has too few outputs for {} levels", levels);
  return results;
}

Outcome DistributeFpnProposals(Builder& b, const Arguments& args) {
  return Distribute(b, args, args["rois"]);
}

Outcome CollectAndDistribute(Builder& b, const Arguments& args) {
  const Value rois = Collect(b, args);
  Values results = Distribute(b, args, rois);
  results.insert(results.begin(), rois);
  return results;
}

// Caffe2 takes the rows to be grouped by image, with this many to each.
Value ImageOfEachRow(Builder& b, Value counts, Value rows) {
  if (DimsOf(counts) == Shape{1}) return b.Full({rows}, 0, DType::kInt64);
  const Value ends = b.Op("CumSum", {b.Cast(counts, DType::kInt64), 0});
  return b.Reduce("ReduceSum", b.Cast(b.Unsqueeze(b.Arange(rows), {1}) >= ends, DType::kInt64),
                  {1});
}

Outcome BBoxTransform(Builder& b, const Arguments& args) {
  Require(!args.Bool("rotated"), "its boxes are rotated");
  const Value deltas = args["deltas"];
  RequireSizes(deltas, {-1, -1}, "deltas [n, 4 * classes]");
  RequireSizes(args["im_info"], {-1, 3}, "im_info [images, 3]");
  const std::vector<double> weights = args.FloatList("weights");
  Require(weights.size() == 4, "it has {} weights, not 4", weights.size());
  const Rois rois = SplitOptionalImages(b, args["rois"]);
  const Value rows = b.SizeOf(deltas, 0);
  const Value images = b.Arange(b.SizeOf(args["im_info"], 0));
  const Value counts =
      DimsOf(images) == Shape{1}
          ? b.CastLike(b.Vector({rows}), deltas)
          : b.Reduce("ReduceSum",
                     b.CastLike(b.Equal(b.Unsqueeze(images, {1}), rois.images), deltas), {1});

  const Value info =
      b.Unsqueeze(b.Gather(args["im_info"], ImageOfEachRow(b, counts, rows), 0), {1});
  const Value scale = b.Slice(info, 2, 2, 3);
  const Value by_class = b.Reshape(deltas, {-1, b.SizeOf(deltas, 1) / 4, 4});
  Value boxes =
      Decode(b, b.Unsqueeze(rois.boxes, {1}) / scale,
             by_class / b.Constant(Tensor::FromFloats(TypeOf(deltas), {4}, weights)),
             b.Op("Floor", {b.Gather(info, Ints{1, 0}, 2) / scale + 0.5}), BothEnds(args));
  if (args.Bool("apply_scale")) boxes = boxes * scale;
  return Values{b.Reshape(boxes, {b.ShapeOf(deltas)}), counts};
}

// Reorders each image's slots by class, and within a class keeps their order.
Slots SortedByClass(Builder& b, const Slots& slots, Value labels) {
  const Value count = b.SizeOf(labels, 1);
  const Value key = labels * count + b.Arange(count);
  const Value order = b.MultiOp(2, "TopK", {-key, b.Vector({count})}, {{"axis", 1}})[1];
  return {b.Op("GatherElements", {slots.detection, order}, {{"axis", 1}}), slots.is_filled};
}

Outcome BoxWithNmsLimit(Builder& b, const Arguments& args) {
  Require(!args.Bool("rotated"), "its boxes are rotated");
  Require(!args.Bool("soft_nms_enabled"), "it uses soft NMS");
  RequireSizes(args["scores"], {-1, -1}, "scores [n, classes]");
  RequireSizes(args["batch_splits"], {-1}, "batch_splits [images]");
  const int64_t classes = FixedSize(args["scores"], 1, "the number of classes") - 1;
  Require(classes > 0 && classes < INT32_MAX, "it has {} classes beside the background", classes);

  // The background's scores come first if it has boxes, and otherwise last.
  const int64_t first = args.Bool("input_boxes_include_bg_cls") ? 1 : 0;
  const int64_t box_count = args.Bool("cls_agnostic_bbox_reg") ? 1 : first + classes;
  RequireSizes(args["boxes"], {-1, 4 * box_count}, fmt::format("boxes [n, {}]", 4 * box_count));
  const Value rows = b.SizeOf(args["scores"], 0);
  const Value images = b.SizeOf(args["batch_splits"], 0);
  Value boxes = b.MoveAxis(b.Reshape(args["boxes"], {-1, box_count, 4}), 0, 1);
  if (box_count > 1) boxes = b.Slice(boxes, 0, first, box_count);
  boxes = b.Expand(boxes, {images, 1, 1, 1});
  const Value is_own =
      b.Equal(b.Unsqueeze(b.Arange(images), {1, 2}), ImageOfEachRow(b, args["batch_splits"], rows));
  const Value scores =
      b.Where(is_own, b.Transpose(b.Slice(args["scores"], 1, first, first + classes), {1, 0}),
              kLowestScore);

  const int64_t limit = args.Int("detections_per_im");
  const Detections found = SuppressByClass(b, ForSuppression(b, boxes, BothEnds(args)), scores,
                                           {.iou_above = args.Float("nms"),
                                            .score_above = args.Float("score_thresh"),
                                            .survivors = limit});
  const Slots best =
      FillSlots(b, scores, found, limit > 0 ? Operand(limit) : b.SizeOf(found.image, 0) + 1);
  const Value labels = InSlots(b, best, found.label, classes);
  const Slots slots = SortedByClass(b, best, labels);
  const Value filled = b.Squeeze(b.Op("NonZero", {b.Reshape(slots.is_filled, {-1})}), {0});
  const Value order = b.Gather(b.Reshape(slots.detection, {-1}), filled, 0);
  const Detections kept = {b.Gather(found.image, order, 0), b.Gather(found.label, order, 0),
                           b.Gather(found.box, order, 0)};

  const Value starts =
      b.Op("CumSum", {b.Cast(args["batch_splits"], DType::kInt64), 0}, {{"exclusive", 1}});
  const Value is_of_class = b.Equal(b.Unsqueeze(labels + 1, {2}), b.Arange(classes + 1));
  return Values{
      Pick(b, scores, kept),
      Pick(b, boxes, kept),
      b.CastLike(kept.label + (args.Bool("output_classes_include_bg_cls") ? 1 : 0), scores),
      b.Reduce("ReduceSum", b.CastLike(slots.is_filled, scores), {1}),
      b.Cast(kept.box - b.Gather(starts, kept.image, 0), DType::kInt32),
      b.Reduce("ReduceSum", b.Cast(is_of_class, DType::kInt32), {1})};
}

}  // namespace

void AddCaffe2Detection(Lowerings& lowerings) {
  const std::string upright = "no rotated boxes";
  const std::string angles =
      "bool angle_bound_on=True, int angle_bound_lo=-90, int angle_bound_hi=90, "
      "float clip_angle_thresh=1.0, ";
  const std::string roi_levels =
      "float roi_canonical_scale, int roi_canonical_level, int roi_max_level, int roi_min_level, ";
  const std::string rpn_levels = "int rpn_max_level, int rpn_min_level, int rpn_post_nms_topN";
  const std::string legacy = "bool legacy_plus_one=True)";
  lowerings.Add(
      "_caffe2::GenerateProposals(Tensor scores, Tensor bbox_deltas, Tensor im_info, "
      "Tensor anchors, float spatial_scale, int pre_nms_topN, int post_nms_topN, float nms_thresh, "
      "float min_size, " +
          angles + legacy,
      GenerateProposals, upright);
  lowerings.Add("_caffe2::CollectRpnProposals(Tensor[] input_list, " + rpn_levels + ")", Collect);
  lowerings.Add("_caffe2::DistributeFpnProposals(Tensor rois, " + roi_levels + legacy,
                DistributeFpnProposals);
  lowerings.Add("_caffe2::CollectAndDistributeFpnRpnProposals(Tensor[] input_list, " + roi_levels +
                    rpn_levels + ", " + legacy,
                CollectAndDistribute);
  lowerings.Add(
      "_caffe2::BBoxTransform(Tensor rois, Tensor deltas, Tensor im_info, float[] weights, "
      "bool apply_scale, bool rotated=False, " +
          angles + legacy,
      BBoxTransform, upright);
  lowerings.Add(
      "_caffe2::BoxWithNMSLimit(Tensor scores, Tensor boxes, Tensor batch_splits, "
      "float score_thresh, float nms, int detections_per_im, bool soft_nms_enabled, "
      "str soft_nms_method, float soft_nms_sigma, float soft_nms_min_score_thres, "
      "bool rotated=False, bool cls_agnostic_bbox_reg=False, bool input_boxes_include_bg_cls=True, "
      "bool output_classes_include_bg_cls=True, " +
          legacy,
      BoxWithNmsLimit, upright + " or soft NMS");
}

}  // namespace onnxmend::custom
