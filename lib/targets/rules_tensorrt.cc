#include <fmt/format.h>

#include "lib/targets/rule.h"

namespace onnxmend {
namespace {

Detail ComputesShape(Node node, const Survey& survey) {
  return DetailIf(!survey.target.CanComputeShapeWith(node.op_type()) &&
                      survey.shape_tensors.contains(node.output()),
                  "its result decides a size");
}

Detail ScatterReduces(Node node, const Survey& survey) {
  const std::optional<std::string> reduction = node.Get<std::string>("reduction");
  const bool is_old = survey.target.IsTensorRTBefore({10, 0});
  if (!reduction || (node.Is("ScatterElements") && !is_old)) return std::nullopt;
  const bool refuses_even_none = !is_old && survey.target.IsTensorRTBefore({10, 9});
  return DetailIf(
      reduction != "none" || refuses_even_none,
      fmt::format("its reduction '{}' is {}", *reduction, is_old ? "ignored" : "refused"));
}

Detail HasFunctions(const Survey& survey) {
  return DetailIf(survey.model.has_functions() && !survey.target.takes_functions(),
                  "the model has local functions");
}

}  // namespace

void AddTensorRTRules(Rules& rules) {
  rules.push_back({.id = "shape-tensor",
                   .title = "size computed by an operator that may not",
                   .message = "an IScatterLayer cannot be used to compute a shape tensor",
                   .source = "NvInfer.h",
                   .applies = OnTensorRT,
                   .op_types = {"GatherElements", "GatherND", "OneHot", "Scatter",
                                "ScatterElements", "ScatterND"},
                   .check_node = ComputesShape});
  rules.push_back({.id = "ignored-reduction",
                   .title = "scatter whose reduction is ignored",
                   .severity = Severity::kMisread,
                   .source = "onnx-tensorrt 8.6, builtin_op_importers.cpp",
                   .applies = [](const Target& target) { return target.IsTensorRTBefore({10, 0}); },
                   .op_types = {"ScatterElements", "ScatterND"},
                   .check_node = ScatterReduces});
  rules.push_back({.id = "refused-reduction",
                   .title = "ScatterND with a reduction",
                   .message = "Attribute reduction is not supported",
                   .source = "onnx-tensorrt, onnxOpCheckers.cpp",
                   .applies =
                       [](const Target& target) {
                         return target.IsTensorRT() && !target.IsTensorRTBefore({10, 0});
                       },
                   .op_types = {"ScatterND"},
                   .check_node = ScatterReduces});
  rules.push_back({.id = "local-functions",
                   .title = "local functions",
                   .message = "Plugin not found",
                   .source = "onnx-tensorrt, docs/Changelog.md",
                   .applies = OnTensorRT,
                   .check_model = HasFunctions});
}

}  // namespace onnxmend
