// What no runtime takes, and what the standard forbids.
#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/targets/foreign.h"
#include "lib/targets/rule.h"
#include "onnxmend/schema.h"

namespace onnxmend {
namespace {

// Exporters write the arguments of foreign nodes in ways that are wrong by themselves.
bool OnlyServesForeign(Node node, const Survey& survey) {
  const std::vector<Use> uses = node.output().uses();
  return !uses.empty() &&
         std::ranges::all_of(uses, [&](Use use) { return IsForeign(use.node, survey); });
}

Detail Malformed(Node node, const Survey& survey) {
  if (!node.schema() || node.impl()->well_formed || OnlyServesForeign(node, survey))
    return std::nullopt;
  return FindSignatureError(node, *node.schema())
      .value_or("its subgraph has too many or too few inputs or outputs");
}

Detail IllTyped(Node node, const Survey& /*unused*/) {
  return node.impl()->well_formed ? FindTypeError(node, *node.schema()) : std::nullopt;
}

Detail Impossible(Node node, const Survey& /*unused*/) {
  // In a subgraph it may never be reached.
  return DetailIf(!node.impl()->failure.empty() && !node.graph().parent(), node.impl()->failure);
}

Detail Unsupported(Node node, const Survey& survey) {
  if (!node.schema() || survey.target.Supports(node.op_type())) return std::nullopt;
  return fmt::format("{} has no {}", survey.target.name(), node.op_type());
}

Detail OpsetOutOfRange(const Survey& survey) {
  const int opset = survey.model.opset();
  const Target& target = survey.target;
  return DetailIf(opset != 0 && (opset < target.min_opset() || opset > target.max_opset()),
                  fmt::format("the model has opset {}; {} reads {} to {}", opset, target.name(),
                              target.min_opset(), target.max_opset()));
}

Detail IrVersionTooNew(const Survey& survey) {
  return DetailIf(
      survey.model.ir_version() > survey.target.max_ir_version(),
      fmt::format("the model has IR version {}; {} reads up to {}", survey.model.ir_version(),
                  survey.target.name(), survey.target.max_ir_version()));
}

}  // namespace

void AddStandardRules(Rules& rules) {
  const std::string_view standard = "the ONNX standard";
  rules.push_back({.id = "malformed-node",
                   .title = "node that does not fit its operator",
                   .message = "This is an invalid model",
                   .source = standard,
                   .check_node = Malformed});
  rules.push_back({.id = "wrong-type",
                   .title = "input of a type that the operator does not take",
                   .message = "Type Error: Type parameter (T) bound to different types",
                   .source = standard,
                   .check_node = IllTyped});
  rules.push_back({.id = "impossible-shape",
                   .title = "node that cannot run on any input",
                   .message = "[ShapeInferenceError]",
                   .source = standard,
                   .check_node = Impossible});
  rules.push_back({.id = "unsupported-operator",
                   .title = "operator that the target lacks",
                   .message = "Plugin not found",
                   .source = "onnx-tensorrt, docs/operators.md",
                   .check_node = Unsupported});
  rules.push_back({.id = "opset",
                   .title = "opset that the target does not read",
                   .message = "official support for domain ai.onnx is till opset",
                   .source = "each runtime's compatibility table",
                   .check_model = OpsetOutOfRange});
  rules.push_back({.id = "ir-version",
                   .title = "IR version that the target does not read",
                   .message = "Unsupported model IR version",
                   .source = "ONNX Runtime's compatibility table",
                   .check_model = IrVersionTooNew});
}

}  // namespace onnxmend
