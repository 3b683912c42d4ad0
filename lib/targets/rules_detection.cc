// RoiAlign and NonMaxSuppression.
#include "lib/targets/rules.h"
#include "onnxmend/roi_align_notes.h"

namespace onnxmend {
namespace {

Detail ImplicitRatio(Node node) {
  return DetailIf(!node.FindAttribute("sampling_ratio"),
                  "an absent sampling_ratio is read as 1, not as adaptive");
}

Detail NegativeRatio(Node node) {
  return DetailIf(node.GetInt("sampling_ratio", 0) < 0, "its sampling_ratio is negative");
}

Detail MaxMode(Node node) {
  return DetailIf(
      node.GetString("mode", "avg") == "max",
      "the standard takes the largest weighted corner, while OpenVINO and mmcv interpolate first");
}

Detail LostAlignment(Node node, const RuleContext& context) {
  if (context.options.roi_align != RoiAlignMode::kAsStated ||
      context.model.producer_name() != "pytorch" ||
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

Detail ImplicitThreshold(Node node) {
  return DetailIf(!node.input(4),
                  "an absent score threshold is read as 0, which drops negative scores");
}

}  // namespace

RuleDefs DetectionRules() {
  using enum Severity;
  return {
      {rules::kImplicitSamplingRatio,
       "RoiAlign without a sampling ratio",
       {"RoiAlign"},
       ImplicitRatio},
      {rules::kNegativeSamplingRatio,
       "RoiAlign with a negative sampling ratio",
       {"RoiAlign"},
       NegativeRatio,
       kRefused,
       "Sampling ratio should be >=0",
       kMeasured},
      {"roi-align-max",
       "RoiAlign in max mode, which has two meanings",
       {"RoiAlign"},
       MaxMode,
       kWarning,
       "",
       "measured in ONNX Runtime 1.26; OpenVINO's reference implementation"},
      {"roi-align-mode-lost",
       "RoiAlign from an exporter that drops `aligned`",
       {"RoiAlign"},
       LostAlignment,
       kWarning,
       "",
       "measured with torchvision 0.14 and 0.25",
       /*about_the_export=*/true},
      {rules::kImplicitScoreThreshold,
       "NonMaxSuppression without a score threshold",
       {"NonMaxSuppression"},
       ImplicitThreshold},
  };
}

}  // namespace onnxmend
