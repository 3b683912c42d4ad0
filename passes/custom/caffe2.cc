// The Caffe2 operators of detectron2's export that move and pool features.
#include <numbers>

#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"

namespace onnxmend::custom {
namespace {

Outcome Unchanged(Builder& /*unused*/, const Arguments& args) { return args["input"]; }

Outcome BatchPermutation(Builder& b, const Arguments& args) {
  return b.Gather(args["input"], args["indices"], 0);
}

// Applies an operator on NCHW images to the node's features, whatever their order.
Value InOrder(Builder& b, const Arguments& args, const std::function<Value(Value)>& apply) {
  const std::string order = args.String("order");
  Require(order == "NCHW" || order == "NHWC", "its order '{}' is neither NCHW nor NHWC", order);
  const Value x = args["features"];
  RequireSizes(x, {-1, -1, -1, -1}, "features of rank 4");
  return order == "NCHW" ? apply(x) : b.MoveAxis(apply(b.MoveAxis(x, 3, 1)), 1, 3);
}

Outcome ResizeNearest(Builder& b, const Arguments& args) {
  const std::vector<double> scales = {1, 1, args.Float("height_scale"), args.Float("width_scale")};
  Require(scales[2] > 0 && scales[3] > 0, "its scales are not positive");
  return InOrder(b, args, [&](Value x) {
    return b.Op("Resize",
                {x, Value(), b.Constant(Tensor::FromFloats(DType::kFloat32, {4}, scales))},
                {{"coordinate_transformation_mode", "asymmetric"},
                 {"mode", "nearest"},
                 {"nearest_mode", "floor"}});
  });
}

RoiPooling Caffe2Pooling(const Arguments& args) {
  return {args.Float("spatial_scale"), args.Int("pooled_h"), args.Int("pooled_w"),
          args.Int("sampling_ratio"), args.Bool("aligned")};
}

Outcome Caffe2RoiAlign(Builder& b, const Arguments& args) {
  return InOrder(b, args, [&](Value x) {
    return AlignRois(b, x, SplitOptionalImages(b, args["rois"], 4), Caffe2Pooling(args));
  });
}

Outcome Caffe2RoiAlignRotated(Builder& b, const Arguments& args) {
  return InOrder(b, args, [&](Value x) {
    return AlignRotatedRois(b, x, SplitOptionalImages(b, args["rois"], 5), std::numbers::pi / 180,
                            Caffe2Pooling(args));
  });
}

}  // namespace

void AddCaffe2(Lowerings& lowerings) {
  lowerings.Add("_caffe2::AliasWithName(Tensor input, str name, bool is_backward=False)",
                Unchanged);
  lowerings.Add("_caffe2::CopyCPUToGPU(Tensor input)", Unchanged);
  lowerings.Add("_caffe2::CopyGPUToCPU(Tensor input)", Unchanged);
  lowerings.Add("_caffe2::BatchPermutation(Tensor input, Tensor indices)", BatchPermutation);
  lowerings.Add(
      "_caffe2::ResizeNearest(Tensor features, str order, float width_scale, float height_scale)",
      ResizeNearest);
  const std::string pooling =
      "(Tensor features, Tensor rois, str order, float spatial_scale, int pooled_h, int pooled_w, "
      "int sampling_ratio, bool aligned=False)";
  lowerings.Add("_caffe2::RoIAlign" + pooling, Caffe2RoiAlign);
  lowerings.Add("_caffe2::RoIAlignRotated" + pooling, Caffe2RoiAlignRotated,
                "not in half precision");
}

}  // namespace onnxmend::custom
