// Operators that are not standard ONNX.
#include <fmt/format.h>

#include "lib/rewrite/foreign.h"
#include "lib/targets/foreign.h"

namespace onnxmend {
namespace {

std::string OperatorOf(Node node) {
  if (node.op_type() == "ATen") return "ATen operator " + node.GetString("operator", "?");
  return fmt::format("{}{}{}", node.domain(), node.domain().empty() ? "" : "::", node.op_type());
}

Detail Foreign(Node node, const Survey& survey) {
  if (!IsForeign(node, survey)) return std::nullopt;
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
  return !node.schema() && !node.callee() && !IsNative(node, survey.target) &&
         !IsKept(node, survey.options);
}

void AddForeignRules(Rules& rules) {
  rules.push_back({.id = "foreign-operator",
                   .title = "operator that is not standard ONNX",
                   .message = "is not a registered function/op; Plugin not found",
                   .source = "the ONNX standard",
                   .check_node = Foreign});
  rules.push_back({.id = "kept-operator",
                   .title = "operator left for a plugin by --keep",
                   .severity = Severity::kWarning,
                   .source = "the ONNX standard",
                   .check_node = Kept});
}

}  // namespace onnxmend
