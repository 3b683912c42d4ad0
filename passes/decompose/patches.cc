// Moving between an image and patches of it.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// How the blocks of a Col2Im lie along one axis of the image.
struct Tiling {
  Value size;
  Value taps;
  Value blocks;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
};

// [size, most blocks that overlap]: for each pixel, the entries of a [taps, blocks] matrix that
// fall on it. The rest point one past the matrix.
Value Contributors(Builder& b, const Tiling& t) {
  const Value overlap = (t.taps - 1) * t.dilation / t.stride + 1;
  const Value pixel = b.Unsqueeze(b.Arange(t.size) + t.pad, {1});
  const Value block = pixel / t.stride - b.Arange(overlap);
  const Value distance = pixel - block * t.stride;
  const Value tap = distance / t.dilation;
  Value exists = (block > -1) & (block < t.blocks) & (tap < t.taps);
  if (t.dilation != 1) exists = exists & b.Equal(tap * t.dilation, distance);
  return b.Where(exists, tap * t.blocks + block, t.taps * t.blocks);
}

// Each pixel gathers what falls on it, one axis after another. A scatter would need a reduction,
// and a transposed convolution would spread NaN over whole blocks.
Outcome Col2Im(Node node, Builder& b) {
  const int64_t axes = DimsOf(node.input(1)).at(0).constant().value_or(0);
  Require(axes >= 1 && axes <= 32, "the number of its spatial axes is not known");
  const Ints strides = WindowList(node, "strides", axes, 1);
  const Ints dilations = WindowList(node, "dilations", axes, 1);
  const Ints pads = WindowList(node, "pads", 2 * axes, 0);

  std::vector<Tiling> tilings;
  Value taps = b.Cast(1, DType::kInt64);
  for (int64_t i = 0; i < axes; ++i) {
    const Value size = b.Gather(node.input(1), i, 0);
    const Value length = b.Gather(node.input(2), i, 0);
    const Value room = size + (pads[i] + pads[i + axes] - 1) - (length - 1) * dilations[i];
    tilings.push_back({size, length, room / strides[i] + 1, strides[i], dilations[i], pads[i]});
    taps = taps * length;
  }

  Value x = node.input(0);
  const Value batch = b.SizeOf(x, 0);
  const Value channels = b.SizeOf(x, 1) / taps;
  for (int64_t i = 0; i < axes; ++i) {
    const Tiling& tiling = tilings[i];
    // The blocks of the axes to come, and then the pixels of those that are done.
    Value rest = b.Cast(1, DType::kInt64);
    Value later_taps = rest;
    for (int64_t j = 0; j < axes; ++j) {
      if (j != i) rest = rest * (j < i ? tilings[j].size : tilings[j].blocks);
      if (j > i) later_taps = later_taps * tilings[j].taps;
    }
    x = b.Reshape(x, {batch * channels, tiling.taps, later_taps, tiling.blocks, rest});
    x = b.Op("Flatten", {b.Transpose(x, {0, 2, 4, 1, 3})}, {{"axis", 3}});
    x = b.Gather(b.Op("Pad", {x, Ints{0, 0, 0, 1}}), Contributors(b, tiling), 1);
    x = b.Reduce("ReduceSum", x, {2});
  }
  return b.Reshape(x, {batch, channels, node.input(1)});
}

// ONNX's Round sends halves to the even neighbour.
Value RoundAwayFromZero(Builder& b, Value x) {
  const Value whole = b.Cast(x, DType::kInt64);
  return whole + b.Cast((x - b.CastLike(whole, x)) * 2, DType::kInt64);
}

// The bins of each box along one axis, as [boxes, bins].
struct Bins {
  Bins(Builder& b, Value from, Value to, int64_t count, Value size) {
    const Value step = b.Cast(b.Max(to - from + 1, 1), DType::kFloat32) / count;
    const Value index = b.Cast(b.Arange(count), DType::kFloat32);
    auto edge = [&](std::string_view rounding, Value i) {
      return b.Min(b.Max(b.Cast(b.Op(rounding, {i * step}), DType::kInt64) + from, 0), size);
    };
    const Value start = edge("Floor", index);
    const Value end = edge("Ceil", index + 1);
    is_filled = start < end;
    first = b.Min(start, size - 1);
    last = b.Max(end - 1, 0);
    // The 1 serves when there are no boxes.
    longest = b.Reduce("ReduceMax", b.Vector({1, b.Reshape(end - start, {-1})}), {});
  }

  Value is_filled;
  Value first;
  Value last;
  Value longest;
};

// All bins step through their pixels together, the smaller ones repeating their last. A mask over
// the image would take boxes * bins * the image's memory.
Outcome MaxRoiPool(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(RankOf(x) == 4 && RankOf(node.input(1)) == 2, "it needs images and a list of boxes");
  const Ints pooled = WindowList(node, "pooled_shape", 2, 1);
  const Value rois = b.Cast(node.input(1), WorkingFloat(x));
  const Value corners =
      RoundAwayFromZero(b, b.Slice(rois, 1, 1, 5) * node.GetFloat("spatial_scale", 1));
  auto corner = [&](int64_t i) { return b.Gather(corners, Ints{i}, 1); };
  const Value height = b.SizeOf(x, 2);
  const Value width = b.SizeOf(x, 3);
  const Bins down(b, corner(1), corner(3), pooled[0], height);
  const Bins across(b, corner(0), corner(2), pooled[1], width);

  const Value pixels = b.Op("Flatten", {b.MoveAxis(x, 1, -1)}, {{"axis", 3}});
  const Value top = b.Cast(b.Gather(rois, Ints{0}, 1), DType::kInt64) * height;
  auto read = [&](Value row, Value column) {
    return b.Gather(pixels, b.Unsqueeze((top + row) * width, {2}) + b.Unsqueeze(column, {1}), 0);
  };
  auto step = [&](Value counter, const Values& largest) -> Values {
    const Value i = counter / across.longest;
    const Value j = counter - i * across.longest;
    return {b.Max(largest[0],
                  read(b.Min(down.first + i, down.last), b.Min(across.first + j, across.last)))};
  };
  const Value largest =
      b.Loop(down.longest * across.longest, {read(down.first, across.first)}, step)[0];
  const Value is_filled =
      b.Unsqueeze(down.is_filled, {1, 3}) & b.Unsqueeze(across.is_filled, {1, 2});
  return b.Where(is_filled, b.MoveAxis(largest, -1, 1), 0);
}

// The indices count through `output_shape`, as MaxPool wrote them and ONNX Runtime reads them.
Outcome MaxUnpool(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t axes = RankOf(x) - 2;
  Require(axes >= 1, "it has no spatial axes");
  const Ints kernel = WindowList(node, "kernel_shape", axes, 1);
  const Ints strides = WindowList(node, "strides", axes, 1);
  const Ints pads = WindowList(node, "pads", 2 * axes, 0);
  Operands sizes;
  Value count = b.Cast(1, DType::kInt64);
  for (int64_t i = -2; i < axes; ++i) {
    Value size = node.input(2) ? b.Gather(node.input(2), i + 2, 0) : b.SizeOf(x, i + 2);
    if (!node.input(2) && i >= 0)
      size = (size - 1) * strides[i] + (kernel[i] - pads[i] - pads[i + axes]);
    sizes.emplace_back(size);
    count = count * size;
  }
  const Value places = b.Unsqueeze(b.Reshape(node.input(1), {-1}), {1});
  return b.Reshape(b.Op("ScatterND", {b.Full({count}, 0, TypeOf(x)), places, b.Reshape(x, {-1})}),
                   sizes);
}

}  // namespace

void AddPatches(Decompositions& table) {
  table["Col2Im"] = {Col2Im, {rules::kCol2imRank}};
  table["MaxRoiPool"] = {MaxRoiPool};
  table["MaxUnpool"] = {MaxUnpool};
}

}  // namespace onnxmend::decompose
