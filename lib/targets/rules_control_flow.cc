#include <fmt/format.h>

#include "lib/shapes/hypothesis.h"
#include "lib/targets/capabilities.h"
#include "lib/targets/runtime_rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

Detail IfYields(Node node, Agreement lowest, Agreement highest) {
  std::string types;
  const Agreement agreement = CompareBranches(node, &types);
  return DetailIf(agreement >= lowest && agreement <= highest, "it yields " + types);
}

Detail MixedTypes(Node node, const Survey& /*unused*/) {
  if (node.output().dtype() != DType::kUnknown && node.num_outputs() == 1) return std::nullopt;
  return IfYields(node, Agreement::kTypesDiffer, Agreement::kTypesDiffer);
}

// A branch that squeezes what the other passes on is uneven whatever the rank is.
bool IsSqueezeGuard(Node node) {
  const Node a = node.GetGraph("then_branch").outputs().at(0).producer();
  const Node b = node.GetGraph("else_branch").outputs().at(0).producer();
  return a.input(0) == b.input(0) &&
         ((a.Is("Squeeze") && b.Is("Identity")) || (a.Is("Identity") && b.Is("Squeeze")));
}

Detail Uneven(Node node, const Survey& survey) {
  // The parser drops a branch only for a literal condition.
  if (node.input(0).is_literal()) return std::nullopt;
  std::string types;
  const Agreement agreement = CompareBranches(node, &types);
  if (agreement == Agreement::kUnknown && IsSqueezeGuard(node)) return "only one branch squeezes";
  const bool too_different =
      agreement == Agreement::kRanksDiffer ||
      (agreement == Agreement::kEqualRanks && NeedsEqualBranchShapes(survey.target));
  return DetailIf(too_different, "it yields " + types);
}

Detail MaybeUneven(Node node, const Survey& /*unused*/) {
  if (node.input(0).is_literal() || IsSqueezeGuard(node)) return std::nullopt;
  return IfYields(node, Agreement::kUnknown, Agreement::kUnknown);
}

Detail UnevenTooEarly(Node node, const Survey& /*unused*/) {
  if (node.opset() >= 11) return std::nullopt;
  if (Detail detail = IfYields(node, Agreement::kRanksDiffer, Agreement::kRanksDiffer))
    return detail;
  return IfYields(node, Agreement::kEqualRanks, Agreement::kEqualRanks);
}

Detail ChangingShape(Node node, const Survey& /*unused*/) {
  const Graph body = node.GetGraph("body");
  for (int i = 2; i < node.num_inputs(); ++i) {
    const Value before = body.inputs().at(i);
    const Value after = body.outputs().at(i - 1);
    if (!before.rank() || !after.rank() || before.shape() == after.shape()) continue;
    for (int axis = 0; axis < std::min(*before.rank(), *after.rank()); ++axis) {
      // Sizes that are merely not proven equal are given the benefit of the doubt.
      const Dim old_size = (*before.shape())[axis];
      const Dim new_size = (*after.shape())[axis];
      if (old_size == new_size ||
          !(Proven(AtLeast(new_size, old_size)) || Proven(AtLeast(old_size, new_size))))
        continue;
      return fmt::format("it carries {} on as {}", ToString(before.facts()),
                         ToString(after.facts()));
    }
  }
  return std::nullopt;
}

}  // namespace

void AddControlFlowRules(Rules& rules) {
  const Reaction tensorrt = {OnTensorRT, kHeader,
                             "IIfConditionalOutputLayer inputs must have the same shape"};
  const Reaction openvino =
      OpenVINORefuses("CPU plug-in doesn't support If operation with dynamic rank");
  rules.push_back({.id = "if-types",
                   .title = "If whose branches differ in type",
                   .message = "Mismatched tensor element type",
                   .source = "the ONNX standard",
                   .op_types = {"If"},
                   .check_node = MixedTypes});
  rules.push_back({.id = "uneven-if-before-11",
                   .title = "If whose branches differ in shape, before opset 11",
                   .severity = Severity::kWarning,
                   .message = "Mismatch between number of inferred and declared dimensions",
                   .source = "the ONNX standard",
                   .op_types = {"If"},
                   .check_node = UnevenTooEarly});
  AddRule(rules,
          {.id = "uneven-if",
           .title = "If whose branches differ in shape",
           .op_types = {"If"},
           .check_node = Uneven},
          {tensorrt, openvino});
  AddRule(rules,
          {.id = "maybe-uneven-if",
           .title = "If whose branches may differ in shape",
           .op_types = {"If"},
           .check_node = MaybeUneven},
          {AsWarning(tensorrt), AsWarning(openvino)});
  rules.push_back({.id = "growing-loop",
                   .title = "Loop whose carried value changes shape",
                   .source = "onnx-tensorrt, docs/operators.md",
                   .applies = OnTensorRT,
                   .op_types = {"Loop"},
                   .check_node = ChangingShape});
}

}  // namespace onnxmend
