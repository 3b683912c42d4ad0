#include "passes/custom/deformable.h"

#include <algorithm>

#include "passes/custom/boxes.h"

namespace onnxmend::custom {
namespace {

constexpr int kOpsetOfDeformConv = 19;
constexpr int64_t kMostFeatureLevels = 64;

bool IsPair(const Ints& numbers, int64_t least) {
  return numbers.size() == 2 && std::ranges::min(numbers) >= least;
}

}  // namespace

Value ConvolveDeformed(Builder& b, Value x, Value weight, Value offset, Value mask, Value bias,
                       const Deformation& deformation) {
  const auto& [strides, padding, dilations, groups, offset_groups] = deformation;
  Require(IsPair(strides, 1) && IsPair(padding, 0) && IsPair(dilations, 1) && groups > 0 &&
              offset_groups > 0,
          "its strides, padding, dilations or groups are out of range");
  Require(RankOf(x) == 4 && RankOf(weight) == 4 && RankOf(offset) == 4,
          "it takes an image, weights and offsets of rank 4");
  auto like_x = [&](Value value) { return value ? b.CastLike(value, x) : value; };
  return b
      .OpAt(kOpsetOfDeformConv, 1, "DeformConv",
            {x, like_x(weight), like_x(offset), like_x(bias), like_x(mask)},
            {{"dilations", dilations},
             {"group", groups},
             {"offset_group", offset_groups},
             {"pads", Ints{padding[0], padding[1], padding[0], padding[1]}},
             {"strides", strides}})
      .front();
}

Outcome MultiScaleDeformableAttention(Builder& b, const Arguments& args) {
  const Value value = args["value"];
  const Value places = args["sampling_locations"];
  RequireSizes(value, {-1, -1, -1, -1}, "values [images, keys, heads, channels]");
  RequireSizes(places, {-1, -1, -1, -1, -1, 2},
               "places [images, queries, heads, levels, points, 2]");
  RequireSizes(args["attention_weights"], {-1, -1, -1, -1, -1},
               "weights [images, queries, heads, levels, points]");
  const int64_t levels = FixedSize(places, 3, "the number of levels");
  Require(levels > 0 && levels <= kMostFeatureLevels, "it has {} levels", levels);
  const Value images = b.SizeOf(value, 0);
  const Value maps = images * b.SizeOf(value, 2);
  const Value queries = b.SizeOf(places, 1);
  const Value points = b.SizeOf(places, 4);

  // Each head of each image is a map of its own.
  const Value keys = b.Transpose(value, {0, 2, 3, 1});
  const Value grids = b.Transpose(places * 2 - 1, {3, 0, 2, 1, 4, 5});
  const Value weights = b.Transpose(args["attention_weights"], {3, 0, 2, 1, 4});
  Value sum;
  for (int64_t level = 0; level < levels; ++level) {
    const Value sizes = b.Gather(args["spatial_shapes"], level, 0);
    const Value start = b.Gather(args["level_start_index"], level, 0);
    const Value end = start + Column(b, sizes, 0) * Column(b, sizes, 1);
    const Value samples = b.Op(
        "GridSample", {b.Reshape(b.Slice(keys, 3, start, end), {maps, b.SizeOf(value, 3), sizes}),
                       b.Reshape(b.Gather(grids, level, 0), {maps, queries, points, 2})});
    const Value share = b.Reshape(b.Gather(weights, level, 0), {maps, 1, queries, points});
    const Value part = b.Reduce("ReduceSum", samples * share, {3});
    sum = sum ? sum + part : part;
  }
  const Value channels = b.SizeOf(value, 2) * b.SizeOf(value, 3);
  return b.Transpose(b.Reshape(sum, {images, channels, queries}), {0, 2, 1});
}

}  // namespace onnxmend::custom
