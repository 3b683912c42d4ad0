// torchvision's operators, as they fall through an exporter that has no mapping for them.
#include "passes/custom/deformable.h"
#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

RoiPooling PoolingOf(const Arguments& args, int64_t sampling_ratio = 0, bool aligned = false) {
  const RoiPooling pooling = {args.Float("spatial_scale"), args.Int("pooled_height"),
                              args.Int("pooled_width"), sampling_ratio, aligned};
  RequireSane(pooling);
  RequireSizes(args["input"], {-1, -1, -1, -1}, "features [images, channels, height, width]");
  return pooling;
}

Outcome Nms(Builder& b, const Arguments& args) {
  return SuppressNonMaxima(b, args["dets"], args["scores"], args["iou_threshold"]);
}

Outcome RoiAlign(Builder& b, const Arguments& args) {
  return AlignRois(b, args["input"], SplitRois(b, args["rois"]),
                   PoolingOf(args, args.Int("sampling_ratio"), args.Bool("aligned")));
}

Outcome RoiPool(Builder& b, const Arguments& args) {
  const RoiPooling pooling = PoolingOf(args);
  RequireSizes(args["rois"], {-1, 5}, "rois [n, 5]");
  return b.Op("MaxRoiPool", {args["input"], b.CastLike(args["rois"], args["input"])},
              {{"pooled_shape", Ints{pooling.height, pooling.width}},
               {"spatial_scale", pooling.spatial_scale}});
}

// Bin k of output channel c reads input channel c * bins + k.
Outcome PositionSensitiveRoiAlign(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const RoiPooling pooling = PoolingOf(args, args.Int("sampling_ratio"), true);
  const int64_t bins = pooling.height * pooling.width;
  const Value channels = b.SizeOf(x, 1) / bins;
  const Value every_bin = AlignRois(b, x, SplitRois(b, args["rois"]), pooling);
  const Value diagonal =
      b.Slice(b.Reshape(every_bin, {-1, channels, bins * bins}), 2, 0, bins * bins, bins + 1);
  return b.Reshape(diagonal, {-1, channels, pooling.height, pooling.width});
}

// The first cell of each bin along one side and the cell after its last, both [n, bins].
Corners CutIntoBins(Builder& b, Value start, Value end, int64_t bins, Value cells) {
  start = b.Unsqueeze(start, {1});
  const Value step = b.Max(b.Unsqueeze(end, {1}) - start, 1) / bins;
  const Value bin = b.CastLike(b.Arange(bins), start);
  auto inside = [&](Value cell) {
    return b.Min(b.Max(start + cell, 0), b.CastLike(cells - 1, start));
  };
  return {inside(b.Op("Floor", {bin * step})), inside(b.Op("Ceil", {(bin + 1) * step}))};
}

// Adaptive sampling of a box that ends between cells is the plain mean of those cells.
Outcome PositionSensitiveRoiPool(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const auto [scale, height, width, ratio, aligned, takes_max] = PoolingOf(args);
  Require(BitWidth(TypeOf(x)) >= 32, "half precision is too coarse to place its bins");
  const Rois rois = SplitRois(b, args["rois"]);
  const Value scaled = b.CastLike(rois.boxes, x) * scale;
  const Value boxes = b.Op("Sign", {scaled}) * b.Op("Floor", {b.Op("Abs", {scaled}) + 0.5});
  const Corners across =
      CutIntoBins(b, Column(b, boxes, 0), Column(b, boxes, 2), width, b.SizeOf(x, 3));
  const Corners down =
      CutIntoBins(b, Column(b, boxes, 1), Column(b, boxes, 3), height, b.SizeOf(x, 2));
  const Operands grid = {1, height, width};
  auto spread = [&](Value edge, int64_t axis) {
    return b.Reshape(b.Expand(b.Unsqueeze(edge, {axis}), grid), {-1, 1});
  };
  const Corners cells = {b.Concat({spread(across.low, 1), spread(down.low, 2)}, 1),
                         b.Concat({spread(across.high, 1), spread(down.high, 2)}, 1)};

  // The channels that one bin reads become an image of their own.
  const int64_t bins = height * width;
  const Value channels = b.SizeOf(x, 1) / bins;
  const Value by_bin = b.Reshape(x, {b.SizeOf(x, 0), channels, bins, b.ShapeOf(x, 2)});
  const Value maps = b.Reshape(b.Transpose(by_bin, {0, 2, 1, 3, 4}),
                               {b.SizeOf(x, 0) * bins, channels, b.ShapeOf(x, 2)});
  const Value images = b.Reshape(b.Unsqueeze(rois.images * bins, {1}) + b.Arange(bins), {-1});
  const Value means = AlignRois(b, maps, {images, Join(b, cells) - 0.5}, {});
  const Value pooled = b.Where(b.Unsqueeze(Area(b, cells) > 0, {1, 2, 3}), means, 0);
  return b.Transpose(b.Reshape(pooled, {-1, height, width, channels}), {0, 3, 1, 2});
}

Value Convolve(Builder& b, const Arguments& args, Value mask) {
  auto pair = [&](const std::string& name) {
    return Ints{args.Int(name + "_h"), args.Int(name + "_w")};
  };
  return ConvolveDeformed(b, args["input"], args["weight"], args["offset"], mask, args["bias"],
                          {pair("stride"), pair("pad"), pair("dilation"), args.Int("groups"),
                           args.Int("offset_groups")});
}

Outcome DeformConv(Builder& b, const Arguments& args) { return Convolve(b, args, {}); }

Outcome MaskedDeformConv(Builder& b, const Arguments& args) {
  return Convolve(b, args, args.Bool("use_mask") ? args["mask"] : Value());
}

}  // namespace

void AddTorchvision(Lowerings& lowerings) {
  const std::string pooling =
      "(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width";
  const std::string first_output = "only the first output";
  const std::string convolution =
      "Tensor? bias, int stride_h, int stride_w, int pad_h, int pad_w, int dilation_h, "
      "int dilation_w, int groups, int offset_groups";
  // The ATen fallback drops the namespace of torchvision's operators.
  for (const std::string_view domain : {"torchvision", "aten"}) {
    auto add = [&](const std::string& signature, const Lower& lower, const std::string& limits) {
      lowerings.Add(fmt::format("{}::{}", domain, signature), lower, limits);
    };
    add("nms(Tensor dets, Tensor scores, float iou_threshold)", Nms, "");
    add("roi_align" + pooling + ", int sampling_ratio, bool aligned=False)", RoiAlign, "");
    add("roi_pool" + pooling + ")", RoiPool, first_output);
    add("ps_roi_align" + pooling + ", int sampling_ratio)", PositionSensitiveRoiAlign,
        first_output);
    add("ps_roi_pool" + pooling + ")", PositionSensitiveRoiPool, first_output);
    add("deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, " + convolution +
            ", bool use_mask)",
        MaskedDeformConv, "");
    add("deform_conv2d(Tensor input, Tensor weight, Tensor offset, " + convolution + ")",
        DeformConv, "");
  }
  // maskrcnn-benchmark's RoIPool is the same kernel.
  lowerings.Add("maskrcnn_benchmark::roi_pool_forward" + pooling + ")", RoiPool, first_output);
}

}  // namespace onnxmend::custom
