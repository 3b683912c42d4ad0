// maskrcnn-benchmark has no symbolic functions, so people name its kernels by hand.
#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

// As on the CPU: sides count as x2 - x1 + 1, an IoU equal to the threshold suppresses, and the
// indices come in ascending order.
Outcome BareNms(Builder& b, const Arguments& args) {
  const Value kept =
      SuppressNonMaxima(b, args["dets"], args["scores"], JustBelow(args.Float("threshold")), true);
  // Marking the survivors sorts them without a TopK, whose size TensorRT limits.
  const Value marks =
      b.Op("ScatterElements", {b.Full({b.ShapeOf(args["scores"])}, 0, DType::kFloat32), kept,
                               b.Full({b.ShapeOf(kept)}, 1, DType::kFloat32)});
  return b.Gather(b.Op("NonZero", {marks}), 0, 0);
}

Outcome AnyonesNms(Builder& b, const Arguments& args) {
  if (b.options().Assumes("maskrcnn-benchmark")) return BareNms(b, args);
  Require(b.options().Assumes("torchvision"), DeclineKind::kAdvised,
          "a bare nms could be anyone's; say whose with --assume maskrcnn-benchmark or --assume "
          "torchvision");
  return SuppressNonMaxima(b, args["dets"], args["scores"], args["threshold"]);
}

Outcome BareRoiAlign(Builder& b, const Arguments& args) {
  return AlignRois(b, args["input"], SplitRois(b, args["rois"]),
                   {args.Float("spatial_scale"), args.Int("pooled_height"),
                    args.Int("pooled_width"), args.Int("sampling_ratio"), false});
}

}  // namespace

void AddMaskRcnnBenchmark(Lowerings& lowerings) {
  const std::string nms = "nms(Tensor dets, Tensor scores, float threshold)";
  lowerings.Add("maskrcnn_benchmark::" + nms, BareNms, "a constant threshold above 0");
  lowerings.Add("::" + nms, AnyonesNms,
                "needs --assume maskrcnn-benchmark or --assume torchvision");
  // The settings may be written as floats.
  for (const std::string name :
       {"maskrcnn_benchmark::roi_align_forward", "::roi_align_forward", "::roi_align_foward"}) {
    lowerings.Add(name +
                      "(Tensor input, Tensor rois, float spatial_scale, Scalar pooled_height, "
                      "Scalar pooled_width, Scalar sampling_ratio)",
                  BareRoiAlign);
  }
}

}  // namespace onnxmend::custom
