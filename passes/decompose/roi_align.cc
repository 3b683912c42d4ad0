// RoiAlign without the operator. It is separable: a sample's weights are those of its row times
// those of its column.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// Adaptive samples lie more than half a cell apart, so fewer than this touch one pixel.
constexpr int64_t kSamplesNearPixel = 6;
constexpr int64_t kMostBins = 1 << 12;

// One side of all boxes, in cells.
struct Side {
  Value size;
  int64_t bins;
  // Both [boxes, 1].
  Value start;
  Value bin_size;
};

class RoiSampler {
 public:
  RoiSampler(Node node, Builder& b)
      : node_(node),
        b_(b),
        x_(b.Cast(node.input(0), WorkingFloat(node.input(0)))),
        images_(b.Cast(node.input(2), DType::kInt64)),
        ratio_(node.GetInt("sampling_ratio", 0)) {
    Require(RankOf(x_) == 4 && RankOf(node.input(1)) == 2 && RankOf(images_) == 1,
            "it needs images, a list of boxes and their indices");
  }

  Value Run() {
    const Side down = SideOf(1, 2, "output_height");
    const Side across = SideOf(0, 3, "output_width");
    const bool takes_max = node_.GetString("mode", "avg") == "max";
    Require(ratio_ > 0 || !takes_max,
            "a maximum over adaptive samples has no closed form; give it a sampling_ratio");
    return b_.CastLike(ratio_ > 0 ? ByGathers(down, across, takes_max) : ByMatrices(down, across),
                       node_.input(0));
  }

 private:
  Value Real(const Operand& x) { return b_.CastLike(x, x_); }

  Side SideOf(int64_t column, int64_t axis, std::string_view bins_name) {
    const bool is_aligned = node_.opset() >= 16 && node_.GetString("coordinate_transformation_mode",
                                                                   "half_pixel") == "half_pixel";
    const int64_t bins = node_.GetInt(bins_name, 1);
    Require(bins >= 1 && bins <= kMostBins && ratio_ <= kMostBins,
            "its output size or its sampling ratio is out of range");
    auto edge = [&](int64_t i) {
      return Real(b_.Slice(node_.input(1), 1, i, i + 1)) * node_.GetFloat("spatial_scale", 1) -
             (is_aligned ? 0.5 : 0);
    };
    const Value start = edge(column);
    const Value length = edge(column + 2) - start;
    return {b_.SizeOf(x_, axis), bins, start, (is_aligned ? length : b_.Max(length, 1)) / bins};
  }

  // The place of the k-th of `count` samples in each bin: [boxes, bins, ...], with the axes of k.
  Value Places(const Side& side, Value k, Value count, const Ints& more_axes) {
    const Value bin_starts = side.start + Real(b_.Arange(side.bins)) * side.bin_size;
    return b_.Unsqueeze(bin_starts, more_axes) +
           (k + 0.5) * b_.Unsqueeze(side.bin_size, more_axes) / count;
  }

  // A sample more than one cell outside counts as 0. NaN is outside too, and so makes no wild
  // index.
  std::pair<Value, Value> Clamped(const Side& side, Value places) {
    const Value is_inside = (places >= -1) & (places <= Real(side.size));
    return {is_inside, b_.Min(b_.Where(is_inside & (places > 0), places, 0), Real(side.size - 1))};
  }

  struct Neighbour {
    // Both [boxes, bins, samples].
    Value index;
    Value weight;
  };

  std::array<Neighbour, 2> Neighbours(const Side& side) {
    const auto [is_inside, places] =
        Clamped(side, Places(side, Real(b_.Arange(ratio_)), Real(ratio_), {2}));
    const Value below = b_.Op("Floor", {places});
    const Value index = b_.Cast(below, DType::kInt64);
    return {{{index, b_.Where(is_inside, 1 - (places - below), 0)},
             {b_.Min(index + 1, side.size - 1), places - below}}};
  }

  // Whole pixels are rows of a matrix, so that no index is repeated for each channel.
  Value ByGathers(const Side& down, const Side& across, bool takes_max) {
    const Value pixels = b_.Op("Flatten", {b_.MoveAxis(x_, 1, -1)}, {{"axis", 3}});
    const Value boxes = b_.SizeOf(images_, 0);
    const Value top = b_.Unsqueeze(images_ * down.size, {1, 2});
    auto for_each_bin = [&](Value grid) {
      return b_.Reshape(grid, {boxes, down.bins * across.bins, ratio_ * ratio_});
    };
    const std::array<Neighbour, 2> columns = Neighbours(across);
    Values indices;
    Values weights;
    for (const Neighbour& row : Neighbours(down)) {
      for (const Neighbour& column : columns) {
        const Value first = b_.Unsqueeze((top + row.index) * across.size, {2, 4});
        indices.emplace_back(for_each_bin(first + b_.Unsqueeze(column.index, {1, 3})));
        weights.emplace_back(
            for_each_bin(b_.Unsqueeze(row.weight, {2, 4}) * b_.Unsqueeze(column.weight, {1, 3})));
      }
    }
    // One corner at a time takes a quarter of the memory.
    Value pooled;
    for (size_t i = 0; i < indices.size(); ++i) {
      const Value values = b_.Gather(pixels, indices[i], 0);
      const Value shares = weights[i];
      const Value part =
          takes_max ? b_.Reduce("ReduceMax", values * b_.Unsqueeze(shares, {3}), {2}, true)
                    : b_.Op("MatMul", {b_.Unsqueeze(shares / (ratio_ * ratio_), {2}), values});
      pooled = !pooled ? part : takes_max ? b_.Max(pooled, part) : pooled + part;
    }
    return b_.Transpose(b_.Reshape(pooled, {boxes, down.bins, across.bins, b_.SizeOf(x_, 1)}),
                        {0, 3, 1, 2});
  }

  // [boxes, bins, pixels]: the mean, over a bin's samples, of each pixel's share in them.
  Value Shares(const Side& side) {
    const Value count = b_.Unsqueeze(b_.Op("Ceil", {side.bin_size}), {2, 3});
    const Value divisor = b_.Max(count, 1);
    const Value pixels = b_.Unsqueeze(Real(b_.Arange(side.size)), {1});
    const Value gap = b_.Where(count > 1, b_.Unsqueeze(side.bin_size, {2, 3}) / divisor, 1);
    const Value first =
        b_.Op("Floor", {(pixels - 1 - Places(side, Real(0), divisor, {2, 3})) / gap});
    const Value k = b_.Min(b_.Max(first, 0), divisor - 1) + Real(b_.Arange(kSamplesNearPixel));
    const auto [is_inside, places] = Clamped(side, Places(side, k, divisor, {2, 3}));
    const Value share = b_.Max(1 - b_.Op("Abs", {places - pixels}), 0) / divisor;
    return b_.Reduce("ReduceSum", b_.Where(is_inside & (k < count), share, 0), {3});
  }

  // The images lie one below the other, and a box has no share in the rows of the others.
  Value ByMatrices(const Side& down, const Side& across) {
    const Value count = b_.SizeOf(x_, 0);
    const Value channels = b_.SizeOf(x_, 1);
    const Value boxes = b_.SizeOf(images_, 0);
    Value rows = Shares(down);
    if (count.number() != 1.0) {
      const Value is_own =
          b_.Equal(b_.Unsqueeze(images_, {1, 2, 3}), b_.Unsqueeze(b_.Arange(count), {1}));
      rows = b_.Where(is_own, b_.Unsqueeze(rows, {2}), 0);
    }
    const Value tall = b_.Op("Flatten", {b_.MoveAxis(x_, 1, -1)}, {{"axis", 2}});
    const Value strips =
        b_.Op("MatMul", {b_.Reshape(rows, {boxes * down.bins, count * down.size}), tall});
    const Value pooled =
        b_.Op("MatMul", {b_.Unsqueeze(Shares(across), {1}),
                         b_.Reshape(strips, {boxes, down.bins, across.size, channels})});
    return b_.Transpose(pooled, {0, 3, 1, 2});
  }

  Node node_;
  Builder& b_;
  Value x_;
  Value images_;
  int64_t ratio_;
};

Outcome RoiAlign(Node node, Builder& b) { return RoiSampler(node, b).Run(); }

}  // namespace

void AddRoiAlign(Decompositions& table) { table["RoiAlign"] = {RoiAlign}; }

}  // namespace onnxmend::decompose
