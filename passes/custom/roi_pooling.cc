#include "passes/custom/roi_pooling.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace onnxmend::custom {
namespace {

constexpr int64_t kMostSamples = 4096;

Value Average(Builder& b, Value features, const Rois& rois, const RoiPooling& pooling) {
  return b.Op(
      "RoiAlign", {features, b.CastLike(rois.boxes, features), rois.images},
      {{"coordinate_transformation_mode", pooling.aligned ? "half_pixel" : "output_half_pixel"},
       {"output_height", pooling.height},
       {"output_width", pooling.width},
       {"sampling_ratio", std::max<int64_t>(pooling.sampling_ratio, 0)},
       {"spatial_scale", pooling.spatial_scale}});
}

// The samples along one side of each box. Boxes that take fewer than others repeat their last.
struct Side {
  Value samples;
  // [n, bins, samples], from the box's centre.
  Value offsets;
  // [n, 1, samples], each one's share of the mean.
  Value weights;
};

Side SampleSide(Builder& b, Value length, int64_t bins, int64_t ratio) {
  length = b.Unsqueeze(length, {1, 2});
  Value wanted = b.CastLike(Ints{ratio}, length);
  Value samples = b.Cast(ratio, DType::kInt64);
  if (ratio > 0) {
    wanted = b.Unsqueeze(wanted, {1, 2});
  } else {
    wanted = b.Op("Ceil", {length / bins});
    const Value at_least_one = b.Concat({b.Reshape(wanted, {-1}), Ints{1}}, 0);
    samples = b.Cast(b.Reduce("ReduceMax", at_least_one, {}), DType::kInt64);
  }
  const Value taken = b.Max(wanted, 1);
  const Value sample = b.CastLike(b.Arange(samples), length);
  const Value bin = b.Unsqueeze(b.CastLike(b.Arange(bins), length), {1});
  const Value place = bin + (b.Min(sample, taken - 1) + 0.5) / taken;
  return {samples, length * (place / bins - 0.5), b.CastLike(sample < wanted, length) / taken};
}

// RoiAlign samples a box of one cell at its centre, so each sample becomes such a box.
// `angle` may be null.
Value PoolSamples(Builder& b, Value features, Value images, Value centre, Value size, Value angle,
                  const RoiPooling& pooling) {
  centre = centre * pooling.spatial_scale - (pooling.aligned ? 0.5 : 0.0);
  size = size * pooling.spatial_scale;
  if (!pooling.aligned) size = b.Max(size, 1);
  const Side across = SampleSide(b, Column(b, size, 0), pooling.width, pooling.sampling_ratio);
  const Side down = SampleSide(b, Column(b, size, 1), pooling.height, pooling.sampling_ratio);

  // The axes are box, row of bins, column of bins, row of samples, column of samples, and one more.
  auto per_box = [&](Value x) { return b.Unsqueeze(x, {1, 2, 3, 4, 5}); };
  auto per_column = [&](Value x) { return b.Unsqueeze(x, {1, 3, 5}); };
  auto per_row = [&](Value x) { return b.Unsqueeze(x, {2, 4, 5}); };
  const Value grid = b.Vector({pooling.height, pooling.width, down.samples, across.samples});
  auto spread = [&](Value x) { return b.Reshape(b.Expand(x, {1, grid, 1}), {-1, 1}); };

  Value x = per_column(across.offsets);
  Value y = per_row(down.offsets);
  if (angle) {
    const Value cos = per_box(b.Op("Cos", {angle}));
    const Value sin = per_box(b.Op("Sin", {angle}));
    std::tie(x, y) = std::pair(x * cos + y * sin, y * cos - x * sin);
  }
  const Value points = b.Concat(
      {spread(x + per_box(Column(b, centre, 0))), spread(y + per_box(Column(b, centre, 1)))}, 1);
  const Rois cells = {b.Squeeze(spread(per_box(images)), {1}),
                      Join(b, {points - 0.5, points + 0.5})};
  const Value values = b.Op("Reshape", {Average(b, features, cells, {.sampling_ratio = 1}),
                                        b.Vector({-1, grid, b.SizeOf(features, 1)})});
  const Value pooled =
      pooling.takes_max
          ? b.Reduce("ReduceMax", values, {3, 4})
          : b.Reduce("ReduceSum", values * (per_row(down.weights) * per_column(across.weights)),
                     {3, 4});
  return b.Transpose(pooled, {0, 3, 1, 2});
}

void RequirePrecision(Value features) {
  Require(BitWidth(TypeOf(features)) >= 32, "half precision is too coarse to place its samples");
}

// RoiAlign's own max mode weights the corners and does not interpolate.
Value Maximum(Builder& b, Value features, const Rois& rois, const RoiPooling& pooling) {
  if (const int64_t ratio = pooling.sampling_ratio; ratio > 0) {
    const Value samples = Average(
        b, features, rois,
        {pooling.spatial_scale, pooling.height * ratio, pooling.width * ratio, 1, pooling.aligned});
    return b.Op("MaxPool", {samples},
                {{"kernel_shape", Ints{ratio, ratio}}, {"strides", Ints{ratio, ratio}}});
  }
  RequirePrecision(features);
  const auto [low, high] = Split(b, b.CastLike(rois.boxes, features));
  // A box that is widened to one cell keeps its start.
  const Value size = pooling.aligned ? high - low : b.Max(high - low, 1 / pooling.spatial_scale);
  return PoolSamples(b, features, rois.images, low + size * 0.5, size, {}, pooling);
}

}  // namespace

void RequireSane(const RoiPooling& pooling) {
  Require(std::min(pooling.height, pooling.width) > 0 &&
              std::max({pooling.height, pooling.width, pooling.sampling_ratio}) <= kMostSamples,
          "it cannot pool to {} x {} with a sampling ratio of {}", pooling.height, pooling.width,
          pooling.sampling_ratio);
  Require(pooling.spatial_scale > 0, "its spatial scale is not positive");
}

Rois SplitRois(Builder& b, Value rows, int64_t box_size) {
  RequireSizes(rows, {-1, box_size + 1}, fmt::format("rois [n, {}]", box_size + 1));
  return {b.Cast(Column(b, rows, 0), DType::kInt64), b.Slice(rows, 1, 1, box_size + 1)};
}

Rois SplitOptionalImages(Builder& b, Value rows, int64_t box_size) {
  if (RankOf(rows) != 2 || FixedSize(rows, 1, "the length of a roi") != box_size)
    return SplitRois(b, rows, box_size);
  return {b.Full({b.SizeOf(rows, 0)}, 0, DType::kInt64), rows};
}

Value AlignRois(Builder& b, Value features, const Rois& rois, const RoiPooling& pooling) {
  RequireSane(pooling);
  return pooling.takes_max ? Maximum(b, features, rois, pooling)
                           : Average(b, features, rois, pooling);
}

Value AlignRotatedRois(Builder& b, Value features, const Rois& rois, double radians,
                       const RoiPooling& pooling) {
  RequireSane(pooling);
  RequirePrecision(features);
  const Value boxes = b.CastLike(rois.boxes, features);
  const auto [centre, size] = Split(b, boxes);
  return PoolSamples(b, features, rois.images, centre, size, Column(b, boxes, 4) * radians,
                     pooling);
}

Value PoolByLevel(Builder& b, Value boxes, const Values& reaches,
                  const std::function<Value(size_t, Value)>& pool) {
  Value pooled;
  for (size_t level = 0; level <= reaches.size(); ++level) {
    Value own = boxes;
    if (level > 0) own = b.Where(b.Unsqueeze(reaches[level - 1], {1}), own, 0);
    if (level < reaches.size()) own = b.Where(b.Unsqueeze(reaches[level], {1}), 0, own);
    const Value here = pool(level, own);
    pooled = level == 0 ? here : b.Where(b.Unsqueeze(reaches[level - 1], {1, 2, 3}), here, pooled);
  }
  return pooled;
}

Value ReachesOctave(Builder& b, Value area, double scale, int64_t octave) {
  Require(scale > 0, "the scale that chooses a level is not positive");
  return b.Op("Sqrt", {area}) / scale + 1e-6 >= std::exp2(static_cast<double>(octave));
}

}  // namespace onnxmend::custom
