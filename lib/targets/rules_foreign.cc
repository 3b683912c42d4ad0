// Operators that are not standard ONNX.
#include <fmt/format.h>

#include "lib/ops/catalog.h"
#include "lib/targets/rules.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

constexpr RuleId kTolerated("tolerated-operator");

std::string OperatorOf(Node node) {
  if (node.op_type() == "ATen") return "ATen operator " + node.GetString("operator", "?");
  return fmt::format("{}{}{}", node.domain(), node.domain().empty() ? "" : "::", node.op_type());
}

// ONNX Runtime has these in the default domain, though the standard does not, or not yet.
bool IsTolerated(Node node, const RuleContext& context) {
  return (node.Is("SimplifiedLayerNormalization") || node.Is("LayerNormalization")) &&
         context.target.Minds(kTolerated) && IsForeign(node, context);
}

Detail Tolerated(Node node, const RuleContext& context) {
  return DetailIf(IsTolerated(node, context),
                  "it runs here, but ONNX's checker and other tools refuse it");
}

Detail Foreign(Node node, const RuleContext& context) {
  if (!IsForeign(node, context) || IsTolerated(node, context)) return std::nullopt;
  if (node.op_type() == "ATen") return OperatorOf(node);
  // The target has the operator, so the node is malformed.
  if (context.target.Supports(OperatorKey(node))) return std::nullopt;
  if (node.domain() == kContributedDomain && context.target.Supports("com.microsoft::Gelu"))
    return OperatorOf(node) + " has no kernel in the CPU provider";
  return OperatorOf(node) + " is not a standard operator";
}

Detail Kept(Node node, const RuleContext& context) {
  if (!context.options.Keeps(node) || context.target.Runs(node)) return std::nullopt;
  return OperatorOf(node) + " needs a plugin or a custom kernel";
}

}  // namespace

bool Options::Keeps(Node node) const {
  if (keep.empty() || node.schema() || node.callee()) return false;
  const std::string domain = std::string(node.domain()) + "::";
  const std::string qualified = QualifiedName(node);
  return std::ranges::any_of(keep, [&](const std::string& name) {
    return name == qualified || name == domain + std::string(node.op_type()) ||
           name == domain + "*" || name == qualified.substr(0, qualified.find("::")) + "::*";
  });
}

bool IsForeign(Node node, const RuleContext& context) {
  const bool is_too_new = node.domain().empty() && node.opset() > kNewestOpset;
  return !node.schema() && !is_too_new && !node.callee() && !context.target.Runs(node) &&
         !context.options.Keeps(node);
}

RuleDefs ForeignRules() {
  using enum Severity;
  return {
      {"foreign-operator",
       "operator that is not standard ONNX",
       {},
       Foreign,
       kRefused,
       "is not a registered function/op; Plugin not found",
       kStandard},
      {kTolerated, "operator in ONNX's domain that only this runtime has", {}, Tolerated},
      {"kept-operator", "operator left for a plugin by --keep", {}, Kept, kWarning, "", kStandard},
  };
}

}  // namespace onnxmend
