#include "passes/custom/suppression.h"

#include <algorithm>
#include <cmath>

namespace onnxmend::custom {
namespace {

Value AsFloat(Builder& b, Value x) {
  Require(x.dtype() != DType::kFloat64 || b.options().Assumes("float32"), DeclineKind::kAdvised,
          "NonMaxSuppression takes only float; --assume float32 narrows the boxes and scores");
  return b.Cast(x, DType::kFloat32);
}

Value OneFloat(Builder& b, const Operand& x) { return b.Reshape(b.Cast(x, DType::kFloat32), {1}); }

// Takes boxes [groups, n, 4] that the classes of scores [groups, classes, n] share.
Detections SuppressShared(Builder& b, Value boxes, Value scores, const Suppression& settings) {
  Require(settings.iou_above >= 0,
          "at its IoU threshold, boxes that do not touch suppress each other");
  const int64_t most = settings.survivors > 0 ? settings.survivors : INT32_MAX;
  const Value rows =
      b.Op("NonMaxSuppression",
           {boxes, scores, Ints{most}, OneFloat(b, std::min(settings.iou_above, 1.0)),
            OneFloat(b, std::max<double>(settings.score_above, kLowestScore))});
  return {Column(b, rows, 0), Column(b, rows, 1), Column(b, rows, 2)};
}

// Every pair of a class and a box competes as a box of its own.
Detections SuppressAcrossClasses(Builder& b, Value boxes, Value scores,
                                 const Suppression& settings) {
  const Value images = b.SizeOf(scores, 0);
  const Value count = b.SizeOf(scores, 2);
  const Value pairs = b.SizeOf(scores, 1) * count;
  const Detections found =
      SuppressShared(b, b.Reshape(b.Expand(boxes, {b.ShapeOf(scores), 4}), {images, pairs, 4}),
                     b.Reshape(scores, {images, 1, pairs}), settings);
  const Value label = found.box / count;
  return {found.image, label, found.box - label * count};
}

// Each class of each image is a group with boxes of its own.
Detections SuppressSeparately(Builder& b, Value boxes, Value scores, const Suppression& settings,
                              bool takes_the_best) {
  const Value images = b.SizeOf(scores, 0);
  const Value classes = b.SizeOf(scores, 1);
  Ranked best = {scores, {}};
  if (takes_the_best) {
    best = Best(b, scores, settings.candidates);
    boxes = Pick(
        b, boxes,
        {b.Unsqueeze(b.Arange(images), {1, 2}), b.Unsqueeze(b.Arange(classes), {1}), best.indices});
  }
  const Value count = b.SizeOf(best.scores, 2);
  const Detections found =
      SuppressShared(b, b.Reshape(boxes, {images * classes, count, 4}),
                     b.Reshape(best.scores, {images * classes, 1, count}), settings);
  const Value image = found.image / classes;
  Detections detections = {image, found.image - image * classes, found.box};
  if (takes_the_best) detections.box = Pick(b, best.indices, detections);
  return detections;
}

}  // namespace

float JustBelow(double threshold) {
  return std::nextafter(static_cast<float>(threshold), kLowestScore);
}

Value WithoutBackwardSides(Builder& b, const Corners& corners) {
  return Join(b, {corners.low, b.Max(corners.low, corners.high)});
}

Value SuppressNonMaxima(Builder& b, Value boxes, Value scores, const Operand& threshold,
                        bool both_ends) {
  RequireSizes(boxes, {-1, 4}, "boxes [n, 4]");
  RequireSizes(scores, {-1}, "scores [n]");
  const Value iou = OneFloat(b, threshold);
  Require(iou.number().value_or(0) >= 0,
          "at its IoU threshold, boxes that do not touch suppress each other");
  const Corners corners = CountingBothEnds(Split(b, AsFloat(b, boxes)), both_ends);
  const Value rows = b.Op("NonMaxSuppression", {b.Unsqueeze(WithoutBackwardSides(b, corners), {0}),
                                                b.Unsqueeze(AsFloat(b, scores), {0, 1}),
                                                Ints{INT32_MAX}, b.Min(iou, 1)});
  return Column(b, rows, 2);
}

Ranked Best(Builder& b, Value scores, int64_t limit) {
  const Value size = b.SizeOf(scores, -1);
  const Value count = limit > 0 ? b.Min(size, limit) : size;
  const Values best =
      b.MultiOp(2, "TopK", {scores, b.Vector({count})}, {{"axis", AxisOf(scores, -1)}});
  return {best[0], best[1]};
}

Detections SuppressByClass(Builder& b, Value boxes, Value scores, const Suppression& settings) {
  const bool is_shared = DimsOf(boxes).at(1) == 1;
  Require(is_shared || DimsOf(boxes).at(1) == DimsOf(scores).at(1), DeclineKind::kAdvised,
          "it is not known whether the classes share their boxes; --input-shape may settle it");
  boxes = AsFloat(b, boxes);
  scores = AsFloat(b, scores);
  if (settings.background >= 0) {
    const Value is_background = b.Equal(b.Arange(b.SizeOf(scores, 1)), settings.background);
    scores = b.Where(b.Unsqueeze(is_background, {1}), kLowestScore, scores);
  }
  if (settings.across_classes) return SuppressAcrossClasses(b, boxes, scores, settings);
  const bool takes_the_best =
      settings.candidates > 0 && !Proven(AtLeast(settings.candidates, DimsOf(scores).at(2)));
  if (takes_the_best || !is_shared)
    return SuppressSeparately(b, boxes, scores, settings, takes_the_best);
  return SuppressShared(b, b.Squeeze(boxes, {1}), scores, settings);
}

Value Pick(Builder& b, Value table, const Detections& detections) {
  const Value group = DimsOf(table).at(1) == 1
                          ? detections.image
                          : detections.image * b.SizeOf(table, 1) + detections.label;
  const Value rows = RankOf(table) == 3 ? b.Reshape(table, {-1}) : b.Reshape(table, {-1, 4});
  return b.Gather(rows, group * b.SizeOf(table, 2) + detections.box, 0);
}

Slots FillSlots(Builder& b, Value scores, const Detections& detections, const Operand& slots) {
  const Value images = b.SizeOf(scores, 0);
  const Value is_own = b.Equal(b.Unsqueeze(b.Arange(images), {1}), detections.image);
  const Value own = b.Where(is_own, AsFloat(b, Pick(b, scores, detections)), kLowestScore);
  // The filler lets TopK take a fixed number, however few survive.
  const Value filler = b.Full({images, slots}, kLowestScore, DType::kFloat32);
  const Values best =
      b.MultiOp(2, "TopK", {b.Concat({own, filler}, 1), b.Vector({slots})}, {{"axis", 1}});
  const Value is_filled = best[0] > kLowestScore;
  return {b.Where(is_filled, best[1], b.SizeOf(detections.image, 0)), is_filled};
}

Value InSlots(Builder& b, const Slots& slots, Value rows, int64_t padding) {
  const Value last = b.Full({1, b.ShapeOf(rows, 1)}, padding, TypeOf(rows));
  return b.Gather(b.Concat({rows, last}, 0), slots.detection, 0);
}

}  // namespace onnxmend::custom
