#include "onnxmend/analysis.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

bool IsDead(Node node) {
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i).use_count() > 0) return false;
  }
  // A foreign node that writes to its input matters, and is better reported than lost.
  return (node.schema() && node.subgraphs().empty()) || !HasEffects(node);
}

bool Sweep(Graph graph, PassContext& context) {
  bool changed = false;
  const std::vector<Node> nodes = graph.nodes();
  for (size_t i = nodes.size(); i-- > 0;) {
    if (IsDead(nodes[i])) {
      nodes[i].Erase();
      context.Record("unused node removed");
      changed = true;
      continue;
    }
    for (Graph subgraph : nodes[i].subgraphs()) changed |= Sweep(subgraph, context);
  }
  graph.EraseUnusedInitializers();
  return changed;
}

}  // namespace

Pass RemoveDeadCode() {
  return {"remove-dead-code", "Removes nodes and weights that no output depends on.",
          [](PassContext& context) { return Sweep(context.model().graph(), context); }};
}

}  // namespace onnxmend
