// Shifting the boxes by half a cell is not enough, as RoiAlign-10 widens a box to one cell. But a
// box that is exactly one cell wide is sampled at its centre, so each sample can be a box of its
// own. With adaptive sampling each bin is one: as it is if it spans a cell or more, and else as its
// one sample.
#include "passes/roi_align/without_modes.h"

#include <algorithm>
#include <utility>

#include "onnxmend/roi_align_notes.h"

namespace onnxmend {
namespace {

// Keeps a bin whose size is a whole number of cells from gaining a sample by rounding.
constexpr double kMargin = 0x1p-20;

// Where the pieces of each box start and end along one axis, both [boxes, pieces].
std::pair<Value, Value> Cut(Builder& b, Value from, Value to, int64_t pieces, bool adaptive) {
  const Value size = (to - from) / pieces;
  const Value start = from + size * b.CastLike(b.Arange(pieces), size);
  const Value point = start + size / 2 - 0.5;
  if (!adaptive) return {point, point};
  const Value is_wide = size > 1;
  const Value samples = b.Op("Ceil", {size});
  const Value margin = (b.Op("Abs", {start}) + samples) * kMargin;
  const Value end = start + b.Max(b.Min(size, samples - margin), samples - 1 + margin);
  return {b.Where(is_wide, start, point), b.Where(is_wide, end, point)};
}

}  // namespace

Outcome AlignWithoutModes(Node node, Builder& b) {
  Require(BitWidth(TypeOf(node.input(1))) >= 32,
          "half precision is too coarse for aligned boxes below opset 16");
  const int64_t ratio = node.GetInt("sampling_ratio", 0);
  const int64_t samples = std::max<int64_t>(ratio, 1);
  const int64_t height = node.GetInt("output_height", 1);
  const int64_t width = node.GetInt("output_width", 1);
  Require(std::min(height, width) >= 1 && std::max({height, width, samples}) <= INT32_MAX,
          "its output size or its sampling ratio is out of range");
  const std::string mode = node.GetString("mode", "avg");

  const Value boxes = node.input(1) * node.GetFloat("spatial_scale", 1) - 0.5;
  auto side = [&](int64_t i) { return b.Slice(boxes, 1, i, i + 1); };
  const auto [left, right] = Cut(b, side(0), side(2), width * samples, ratio <= 0);
  const auto [top, bottom] = Cut(b, side(1), side(3), height * samples, ratio <= 0);
  const Value count = b.SizeOf(boxes, 0);
  auto spread = [&](Value x, const Ints& new_axes) {
    return b.Expand(b.Unsqueeze(x, new_axes), {count, height * samples, width * samples, 1});
  };
  const Value pieces = b.Concat(
      {spread(left, {1, 3}), spread(top, {2, 3}), spread(right, {1, 3}), spread(bottom, {2, 3})},
      3);
  const Value values = b.OpAt(10, 1, "RoiAlign",
                              {node.input(0), b.Reshape(pieces, {-1, 4}),
                               b.Reshape(spread(node.input(2), {1, 2, 3}), {-1})},
                              {{"mode", mode}, {"sampling_ratio", ratio <= 0 ? 0 : 1}})
                           .front();
  if (values.producer().Is("RoiAlign")) values.producer().SetDocString(std::string(kPartOfAligned));

  const Value grid =
      b.Op("Reshape",
           {values, b.Vector({-1, height, samples, width, samples, b.SizeOf(node.input(0), 1)})});
  const Value pooled =
      b.Transpose(b.Reduce(mode == "max" ? "ReduceMax" : "ReduceMean", grid, {2, 4}), {0, 3, 1, 2});
  if (ratio > 0) return pooled;
  // A box without extent gets no adaptive sample at all.
  return b.Where(b.Unsqueeze((side(2) > side(0)) & (side(3) > side(1)), {2, 3}), pooled, 0);
}

}  // namespace onnxmend
