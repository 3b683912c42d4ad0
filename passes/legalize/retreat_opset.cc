// A target that reads an opset may still lack some of what came with it. Converting the model to
// an older one says the same in terms that it has.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// The last opset in which no node can break the rule.
constexpr std::pair<RuleId, int> kRetreats[] = {{rules::kDftAxis, 19}, {rules::kPadAxes, 17}};

// The highest opset, up to `opset`, in which the operator has kernels if it has any below.
int OpsetWithKernels(Node node, const Target& target, int opset) {
  const Schema* schema = FindSchema(node.op_type(), opset);
  if (!schema || schema->deprecated || schema->has_definition || target.HasKernel(*schema))
    return opset;
  for (int older = schema->since_version - 1; older >= target.min_opset(); --older) {
    schema = FindSchema(node.op_type(), older);
    if (schema && target.HasKernel(*schema)) return older;
  }
  return opset;
}

absl::StatusOr<bool> RetreatIfNeeded(PassContext& context) {
  if (context.options().opset) return false;
  const int readable = std::min(context.model().opset(), context.target().max_opset());
  int opset = readable;
  int least = 0;
  absl::flat_hash_set<std::pair<const Schema*, int>> looked_up;
  for (Node node : context.model().graph().AllNodes()) {
    if (!node.schema() || !node.domain().empty()) continue;
    if (looked_up.emplace(node.schema(), opset).second)
      opset = OpsetWithKernels(node, context.target(), opset);
    if (const std::optional<int> taken = context.target().OpsetThatTakes(node)) {
      opset = *taken < node.opset() ? std::min(opset, *taken) : opset;
      least = *taken > node.opset() ? std::max(least, *taken) : least;
    }
    for (const auto& [rule, last] : kRetreats) {
      if (opset > last && context.Violates(node, rule)) opset = std::min(opset, last);
    }
  }
  // Where nodes pull both ways, the model would go back and forth.
  if (opset < readable && least <= opset) context.RequestOpset(opset);
  if (opset == readable && least > readable) context.RequestOpset(least);
  return false;
}

}  // namespace
}  // namespace legalize

Pass RetreatOpset() {
  return {
      .name = "retreat-opset",
      .summary =
          "Has the model converted to an older opset, where the target lacks part of a newer one.",
      .run = legalize::RetreatIfNeeded,
      .repairs = {{{rules::kDftAxis, rules::kPadAxes}}}};
}

}  // namespace onnxmend
