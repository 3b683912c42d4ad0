// Operators that are not standard ONNX.
#include <fmt/format.h>

#include "lib/rewrite/foreign.h"
#include "lib/schema/schema.h"
#include "lib/targets/foreign.h"

namespace onnxmend {
namespace {

std::string OperatorOf(Node node) {
  if (node.op_type() == "ATen") return "ATen operator " + node.GetString("operator", "?");
  return fmt::format("{}{}{}", node.domain(), node.domain().empty() ? "" : "::", node.op_type());
}

// ONNX Runtime has these in the default domain, though the standard does not, or not yet.
bool IsTolerated(Node node, const Survey& survey) {
  return survey.target.IsOnnxRuntime() && IsForeign(node, survey) &&
         (node.Is("SimplifiedLayerNormalization") || node.Is("LayerNormalization"));
}

Detail Tolerated(Node node, const Survey& survey) {
  return DetailIf(IsTolerated(node, survey),
                  "it runs here, but ONNX's checker and other tools refuse it");
}

Detail Foreign(Node node, const Survey& survey) {
  if (!IsForeign(node, survey) || IsTolerated(node, survey)) return std::nullopt;
  if (node.op_type() == "ATen") return OperatorOf(node);
  if (survey.target.IsOnnxRuntime() && node.domain() == "com.microsoft")
    return OperatorOf(node) + " has no kernel in the CPU provider";
  return OperatorOf(node) + " is not a standard operator";
}

Detail Kept(Node node, const Survey& survey) {
  if (!IsKept(node, survey.options) || IsNative(node, survey.target)) return std::nullopt;
  return OperatorOf(node) + " needs a plugin or a custom kernel";
}

}  // namespace

bool IsForeign(Node node, const Survey& survey) {
  const bool is_too_new = node.domain().empty() && node.opset() > kNewestOpset;
  return !node.schema() && !is_too_new && !node.callee() && !IsNative(node, survey.target) &&
         !IsKept(node, survey.options);
}

void AddForeignRules(Rules& rules) {
  rules.push_back({.id = "foreign-operator",
                   .title = "operator that is not standard ONNX",
                   .message = "is not a registered function/op; Plugin not found",
                   .source = "the ONNX standard",
                   .check_node = Foreign});
  rules.push_back({.id = "tolerated-operator",
                   .title = "operator in ONNX's domain that only this runtime has",
                   .severity = Severity::kWarning,
                   .source = "measured in ONNX Runtime 1.26",
                   .applies = OnOnnxRuntime,
                   .check_node = Tolerated});
  rules.push_back({.id = "kept-operator",
                   .title = "operator left for a plugin by --keep",
                   .severity = Severity::kWarning,
                   .source = "the ONNX standard",
                   .check_node = Kept});
}

}  // namespace onnxmend
