// A target that reads an opset may still lack some of what came with it. Converting the model to
// an older one says the same in terms that it has.
#include <algorithm>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// The last opset in which no node can break the rule.
struct Retreat {
  std::string_view op_type;
  std::string_view rule;
  int opset;
};

constexpr Retreat kRetreats[] = {
    {"DFT", "dft-axis", 19}, {"GridSample", "grid-sample-mode", 19}, {"Pad", "pad-axes", 17}};

// The highest opset, up to `opset`, in which the operator has kernels if it has any below.
int OpsetWithKernels(Node node, const Kernels& kernels, int opset, int lowest) {
  const Schema* schema = FindSchema(node.op_type(), opset);
  if (!schema || schema->deprecated || schema->has_definition || kernels.Has(*schema)) return opset;
  for (int older = schema->since_version - 1; older >= lowest; --older) {
    schema = FindSchema(node.op_type(), older);
    if (schema && kernels.Has(*schema)) return older;
  }
  return opset;
}

absl::StatusOr<bool> RetreatIfNeeded(PassContext& context) {
  if (context.options().opset) return false;
  const Model& model = context.model();
  const Target& target = context.target();
  const std::optional<Kernels> kernels = KernelsFor(target);
  const int readable = std::min(model.opset(), target.max_opset());
  int opset = readable;
  for (Node node : model.graph().AllNodes()) {
    if (!node.schema() || !node.domain().empty()) continue;
    if (kernels) opset = OpsetWithKernels(node, *kernels, opset, target.min_opset());
    for (const Retreat& retreat : kRetreats) {
      if (node.Is(retreat.op_type) && BreaksRule(node, retreat.rule, model, context.options()))
        opset = std::min(opset, retreat.opset);
    }
  }
  if (opset < readable) context.RequestOpset(opset);
  return false;
}

}  // namespace
}  // namespace legalize

Pass RetreatOpset() {
  return {"retreat-opset",
          "Has the model converted to an older opset, where the target lacks part of a newer one.",
          legalize::RetreatIfNeeded};
}

}  // namespace onnxmend
