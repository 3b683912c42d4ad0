// Reading an image between its pixels, over any number of spatial axes.
#include <algorithm>

#include "passes/decompose/decompositions.h"
#include "passes/legalize/windows.h"

namespace onnxmend::decompose {
namespace {

// A sample takes up to 4^axes Gathers.
constexpr int64_t kMostSpatialAxes = 4;

// Gathers whole pixels as rows of a matrix, so that no index is repeated for each channel.
class GridSampler {
 public:
  GridSampler(Builder& b, Node node)
      : b_(b),
        x_(node.input(0)),
        axes_(RankOf(x_) - 2),
        mode_(node.GetString("mode", "linear")),
        padding_(node.GetString("padding_mode", "zeros")),
        aligned_(node.GetInt("align_corners", 0) != 0) {
    if (mode_.starts_with("bi")) mode_.erase(0, 2);
    Require(mode_ == "nearest" || mode_ == "linear" || mode_ == "cubic",
            "its mode '{}' is not known", mode_);
    Require(padding_ == "zeros" || padding_ == "border" || padding_ == "reflection",
            "its padding mode '{}' is not known", padding_);
    Require(axes_ >= 1 && axes_ <= kMostSpatialAxes, "it has {} spatial axes", axes_);
  }

  Value Sample(Value grid) {
    Require(RankOf(grid) == axes_ + 2, "its grid and its image differ in rank");
    const DType real = PromoteTypes(WorkingFloat(x_), WorkingFloat(grid));
    Value image = mode_ == "nearest" ? x_ : b_.Cast(x_, real);
    if (padding_ == "zeros") {
      // Taps outside land on this frame. A weight of 0 instead would make NaN of an infinite pixel.
      Ints pads(2 * (axes_ + 2), 1);
      pads[0] = pads[1] = pads[axes_ + 2] = pads[axes_ + 3] = 0;
      image = b_.Op("Pad", {image, pads});
    }
    for (int64_t axis = 0; axis < axes_; ++axis) {
      const Value size = b_.Cast(b_.SizeOf(x_, axis + 2), real);
      // The grid lists the innermost axis first.
      const Value unit = b_.Cast(b_.Gather(grid, axes_ - 1 - axis, -1), real) + 1;
      taps_.push_back(Taps(aligned_ ? unit / 2 * (size - 1) : (unit * size - 1) / 2, size));
      extents_.push_back(b_.SizeOf(image, axis + 2));
    }
    const Value pixels = b_.MoveAxis(image, 1, -1);
    rows_ = b_.Op("Flatten", {pixels}, {{"axis", axes_ + 1}});
    const Value images = b_.Unsqueeze(b_.Arange(b_.SizeOf(x_, 0)), Iota(1, axes_ + 1));
    return b_.CastLike(b_.MoveAxis(Interpolate(0, images), -1, 1), x_);
  }

 private:
  struct Tap {
    Value index;
    // Null for 1.
    Value weight;
  };

  std::vector<Tap> Taps(Value position, Value size) const {
    if (mode_ == "nearest") return {{Index(b_.Op("Round", {position}), size), {}}};
    const Value before = b_.Op("Floor", {position});
    const Value t = b_.Unsqueeze(position - before, {axes_ + 1});
    if (mode_ == "linear") return {{Index(before, size), 1 - t}, {Index(before + 1, size), t}};
    // Keys' kernel, at distances up to 1 and from 1 to 2.
    constexpr double kA = -0.75;
    auto inner = [&](Value d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
    auto outer = [&](Value d) { return ((d * kA - 5 * kA) * d + 8 * kA) * d - 4 * kA; };
    return {{Index(before - 1, size), outer(t + 1)},
            {Index(before, size), inner(t)},
            {Index(before + 1, size), inner(1 - t)},
            {Index(before + 2, size), outer(2 - t)}};
  }

  // Where the padding sends a whole position.
  Value Index(Value position, Value size) const {
    Value last = size - 1;
    if (padding_ == "zeros") {
      position = position + 1;
      last = size + 1;
    } else if (padding_ == "reflection") {
      const Value period = aligned_ ? b_.Max(last * 2, 1) : size * 2;
      position = position - b_.Op("Floor", {position / period}) * period;
      position = b_.Min(position, (aligned_ ? period : period - 1) - position);
    }
    // Unlike Max, the Where also keeps NaN within the image.
    return b_.Cast(b_.Min(b_.Where(position > 0, position, 0), last), DType::kInt64);
  }

  // `row` counts through the axes before `axis`.
  Value Interpolate(int64_t axis, Value row) const {
    if (axis == axes_) return b_.Gather(rows_, row, 0);
    const Value first = row * extents_[axis];
    Value sum;
    for (const Tap& tap : taps_[axis]) {
      Value term = Interpolate(axis + 1, first + tap.index);
      if (tap.weight) term = term * tap.weight;
      sum = sum ? sum + term : term;
    }
    return sum;
  }

  Builder& b_;
  Value x_;
  int64_t axes_;
  std::string mode_;
  std::string padding_;
  bool aligned_;
  Value rows_;
  Values extents_;
  std::vector<std::vector<Tap>> taps_;
};

Outcome GridSample(Node node, Builder& b) { return GridSampler(b, node).Sample(node.input(1)); }

// The standard's definition holds Ifs whose branches differ in rank.
Outcome AffineGrid(Node node, Builder& b) {
  const Value sizes = node.input(1);
  const Value theta = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  Require(RankOf(theta) == 3, "its matrices have rank {}", RankOf(theta));
  const std::optional<int64_t> length = DimsOf(sizes).at(0).constant();
  const int64_t axes = length ? *length - 2 : DimsOf(theta).at(1).constant().value_or(0);
  Require(axes == 2 || axes == 3, "it is not known to have 2 or 3 spatial axes");

  auto column = [&](int64_t i) { return b.Unsqueeze(b.Gather(theta, i, 2), Iota(1, axes + 1)); };
  Value grid = column(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Value size = b.Gather(sizes, axis + 2, 0);
    const Value span = node.GetInt("align_corners", 0) != 0 ? b.Max(size - 1, 1) : size;
    const Value steps =
        b.CastLike(b.Arange(size) * 2 - (size - 1), theta) / b.CastLike(span, theta);
    grid = grid + b.Unsqueeze(steps, Iota(1, axes + 1 - axis)) * column(axes - 1 - axis);
  }
  return b.CastLike(grid, node.input(0));
}

// The grid of a GridSample that reads each tap of each window: [N * groups, taps * O1, O2, ...,
// axes].
Value DeformedGrid(Builder& b, Node node, Value images, Value taps) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  const int64_t axes = RankOf(x) - 2;
  const Ints strides = WindowList(node, "strides", axes, 1);
  const Ints dilations = WindowList(node, "dilations", axes, 1);
  const Ints pads = WindowList(node, "pads", 2 * axes, 0);
  const Value offsets = b.Reshape(b.Cast(node.input(2), WorkingFloat(x)),
                                  {images, taps, axes, b.ShapeOf(node.input(2), 2)});
  Operands coordinates;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Value shifts = b.Gather(offsets, axis, 2);
    const Value within = b.Op("Mod", {b.Arange(taps) / SizeOfAxes(b, weights, axis + 3, axes + 2),
                                      b.SizeOf(weights, axis + 2)});
    const Value regular = b.Unsqueeze(within * dilations[axis], Iota(1, axes + 1)) +
                          (PositionsAlong(b, shifts, axis + 2) * strides[axis] - pads[axis]);
    const Value size = b.SizeOf(x, axis + 2);
    const Value centred = shifts * 2 + b.CastLike(regular * 2 + 1 - size, shifts);
    coordinates.emplace_back(b.Unsqueeze(centred / b.CastLike(size, shifts), {axes + 2}));
  }
  return b.Reshape(b.Concat(coordinates, axes + 2),
                   {images, taps * b.SizeOf(offsets, 3), b.ShapeOf(offsets, 4), axes});
}

// Samples the taps into channels, which leaves a convolution of size 1.
Outcome DeformConv(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  const int64_t rank = RankOf(x);
  const int64_t groups = node.GetInt("offset_group", 1);
  Require(rank >= 3 && RankOf(weights) == rank && RankOf(node.input(2)) == rank,
          "its image, weights and offsets differ in rank");
  Require(groups >= 1, "it has {} offset groups", groups);
  const Value images = b.SizeOf(x, 0) * groups;
  const Value taps = SizeOfAxes(b, weights, 2, rank);
  const Value grid = DeformedGrid(b, node, images, taps);
  const Value grouped =
      b.Reshape(b.CastLike(x, grid), {images, b.SizeOf(x, 1) / groups, b.ShapeOf(x, 2)});
  Value samples = b.CastLike(b.OpAt(rank == 4 ? 16 : 20, 1, "GridSample", {grouped, grid})[0], x);
  if (const Value mask = node.input(4))
    samples = samples * b.Reshape(mask, {images, 1, b.ShapeOf(grid, 1, rank - 1)});

  const Value columns =
      b.Reshape(samples, {b.SizeOf(x, 0), b.SizeOf(x, 1) * taps, b.ShapeOf(node.input(2), 2)});
  const Ints point(rank - 2, 1);
  const Value kernel =
      b.Reshape(weights, {b.SizeOf(weights, 0), b.SizeOf(weights, 1) * taps, point});
  return b.Op("Conv", {columns, kernel, node.input(3)},
              {{"group", node.GetInt("group", 1)}, {"kernel_shape", point}});
}

}  // namespace

void AddSampling(Decompositions& table) {
  table["AffineGrid"] = {AffineGrid};
  table["DeformConv"] = {DeformConv, {rules::kPartlySupported}};
  table["GridSample"] = {GridSample, {rules::kGridSampleRank}};
}

}  // namespace onnxmend::decompose
