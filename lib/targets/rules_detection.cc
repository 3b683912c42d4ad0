// RoiAlign and NonMaxSuppression.
#include "lib/targets/roi_align_note.h"
#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

Detail ImplicitRatio(Node node, const Survey& /*unused*/) {
  return DetailIf(!node.FindAttribute("sampling_ratio"),
                  "an absent sampling_ratio is read as 1, not as adaptive");
}

Detail NegativeRatio(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("sampling_ratio", 0) < 0, "its sampling_ratio is negative");
}

Detail MaxMode(Node node, const Survey& /*unused*/) {
  return DetailIf(
      node.GetString("mode", "avg") == "max",
      "the standard takes the largest weighted corner, while OpenVINO and mmcv interpolate first");
}

Detail LostAlignment(Node node, const Survey& survey) {
  if (survey.options.roi_align != RoiAlignMode::kAsStated ||
      survey.model.producer_name() != "pytorch" ||
      node.FindAttribute("coordinate_transformation_mode") || node.doc_string() == kPartOfAligned ||
      node.doc_string() == kMeantUnaligned) {
    return std::nullopt;
  }
  if (node.opset() < 16)
    return "it runs unaligned; if the model had aligned=True, pass --roi-align aligned";
  const Node shift = node.input(1).producer();
  if (shift.Is("Sub") && shift.input(1).constant())
    return "its boxes may be shifted twice; --roi-align aligned settles it";
  return "it runs aligned; if the model had aligned=False, pass --roi-align unaligned";
}

Detail ImplicitThreshold(Node node, const Survey& /*unused*/) {
  return DetailIf(!node.input(4),
                  "an absent score threshold is read as 0, which drops negative scores");
}

}  // namespace

void AddDetectionRules(Rules& rules) {
  rules.push_back({.id = "implicit-sampling-ratio",
                   .title = "RoiAlign without a sampling ratio",
                   .severity = Severity::kMisread,
                   .source = "onnx-tensorrt, onnxOpImporters.cpp; OpenVINO's op/roi_align.cpp",
                   .applies = [](const Target& target) { return !target.IsOnnxRuntime(); },
                   .op_types = {"RoiAlign"},
                   .check_node = ImplicitRatio});
  rules.push_back({.id = "negative-sampling-ratio",
                   .title = "RoiAlign with a negative sampling ratio",
                   .message = "Sampling ratio should be >=0",
                   .source = "measured in ONNX Runtime 1.26; onnx-tensorrt",
                   .op_types = {"RoiAlign"},
                   .check_node = NegativeRatio});
  rules.push_back({.id = "roi-align-max",
                   .title = "RoiAlign in max mode, which has two meanings",
                   .severity = Severity::kWarning,
                   .source = "measured in ONNX Runtime 1.26; OpenVINO's reference implementation",
                   .op_types = {"RoiAlign"},
                   .check_node = MaxMode});
  rules.push_back({.id = "roi-align-mode-lost",
                   .title = "RoiAlign from an exporter that drops `aligned`",
                   .severity = Severity::kWarning,
                   .source = "measured with torchvision 0.14 and 0.25",
                   .op_types = {"RoiAlign"},
                   .check_node = LostAlignment,
                   .about_the_export = true});
  rules.push_back({.id = "implicit-score-threshold",
                   .title = "NonMaxSuppression without a score threshold",
                   .severity = Severity::kMisread,
                   .source = "onnx-tensorrt, onnxOpImporters.cpp; NvInfer.h",
                   .applies = OnTensorRT,
                   .is_confirmed = OnTensorRTBefore<11, 2>,
                   .op_types = {"NonMaxSuppression"},
                   .check_node = ImplicitThreshold});
}

}  // namespace onnxmend
