#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

Outcome SplitWithSizes(Builder& b, const Arguments& args) {
  const Value sizes = b.Vector({args["split_sizes"]});
  const int parts = args.node().num_outputs();
  // Exporters either unpack the list into the node's outputs, or leave it as one.
  if (!args.node().FindAttribute("_outputs") && parts == 1) {
    return b.Op("SplitToSequence", {args["self"], sizes}, {{"axis", args.Int("dim")}});
  }
  return b.MultiOp(parts, "Split", {args["self"], sizes}, {{"axis", args.Int("dim")}});
}

}  // namespace

void AddSplitting(Lowerings& lowerings) {
  lowerings.Add("split_with_sizes(Tensor self, int[] split_sizes, int dim=0)", SplitWithSizes);
}

}  // namespace onnxmend::aten
