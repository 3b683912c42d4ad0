#include "passes/custom/detection.h"
#include "passes/custom/families.h"

namespace onnxmend::custom {
namespace {

Outcome Nms(Builder& b, const Arguments& args) {
  return SuppressNonMaxima(b, args["dets"], args["scores"], args["iou_threshold"]);
}

Outcome RoiAlign(Builder& b, const Arguments& args) {
  return AlignRois(b, args["input"], args["rois"],
                   {args.Float("spatial_scale"), args.Int("pooled_height"),
                    args.Int("pooled_width"), args.Int("sampling_ratio"), args.Bool("aligned")});
}

}  // namespace

void AddTorchvision(Lowerings& lowerings) {
  // The ATen fallback drops the namespace of torchvision's operators.
  for (const std::string domain : {"torchvision::", "aten::"}) {
    lowerings.Add(domain + "nms(Tensor dets, Tensor scores, float iou_threshold)", Nms);
    lowerings.Add(
        domain +
            "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
            "int pooled_width, int sampling_ratio, bool aligned=False)",
        RoiAlign);
  }
}

}  // namespace onnxmend::custom
