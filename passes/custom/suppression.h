// Non-maximum suppression, and the ways in which libraries hand out what survives it.
#pragma once

#include <limits>

#include "passes/custom/boxes.h"

namespace onnxmend::custom {

constexpr float kLowestScore = std::numeric_limits<float>::lowest();

// NonMaxSuppression compares with `>`. This threshold makes that a `>=`.
float JustBelow(double threshold);

// NonMaxSuppression sorts a box's corners, while most libraries let a box that runs backwards
// overlap nothing. This flattens such a box.
Value WithoutBackwardSides(Builder& b, const Corners& corners);

// The indices of the boxes [n, 4] that survive, by falling score. A box is suppressed by a better
// one with which its IoU exceeds the threshold.
Value SuppressNonMaxima(Builder& b, Value boxes, Value scores, const Operand& threshold,
                        bool both_ends = false);

struct Ranked {
  Value scores;
  Value indices;
};

// Along the last axis, by falling score, and at most `limit` if that is positive.
Ranked Best(Builder& b, Value scores, int64_t limit);

struct Suppression {
  double iou_above = 0;
  double score_above = kLowestScore;
  // If positive: how many of each class enter, and how many come out.
  int64_t candidates = 0;
  int64_t survivors = 0;
  // A class to ignore.
  int64_t background = -1;
  // Whether a box also suppresses those of other classes.
  bool across_classes = false;
};

// Vectors with one element to a survivor.
struct Detections {
  Value image;
  Value label;
  Value box;
};

// Takes boxes [images, 1 or classes, n, 4] and scores [images, classes, n].
Detections SuppressByClass(Builder& b, Value boxes, Value scores, const Suppression& settings);
// The survivors' rows of a tensor that is laid out as one of those two.
Value Pick(Builder& b, Value table, const Detections& detections);

// Each image's best detections by falling score, in a fixed number of slots.
struct Slots {
  // [images, slots]: the number of a detection, or one past the last for an empty slot.
  Value detection;
  Value is_filled;
};

Slots FillSlots(Builder& b, Value scores, const Detections& detections, const Operand& slots);
// Lays out one row for each detection as [images, slots, ...].
Value InSlots(Builder& b, const Slots& slots, Value rows, int64_t padding);

}  // namespace onnxmend::custom
