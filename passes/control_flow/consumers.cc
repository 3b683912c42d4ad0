// If a node after the If cannot run on one branch's results, then no defined run takes that branch.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

bool LeadsToFailure(Node if_node, bool then) {
  Hypothesis what_if(if_node.graph());
  if (what_if.TakeBranch(if_node, then)) return true;

  absl::flat_hash_set<Value> differing;
  int unread_uses = 0;
  auto note = [&](Node node) {
    for (Value output : node.outputs()) {
      if (!output || what_if.Of(output) == output.facts()) continue;
      differing.insert(output);
      unread_uses += output.use_count();
    }
  };
  note(if_node);
  Node node = if_node.next();
  for (int step = 0; node && unread_uses > 0 && step < kLookAhead; ++step, node = node.next()) {
    const auto reads =
        std::ranges::count_if(AllReads(node), [&](Value v) { return differing.contains(v); });
    if (reads == 0) continue;
    unread_uses -= static_cast<int>(reads);
    if (what_if.Run(node)) return true;
    note(node);
  }
  return false;
}

}  // namespace

Graph BranchThatConsumersTake(Node if_node) {
  const bool then_fails = LeadsToFailure(if_node, true);
  return then_fails == LeadsToFailure(if_node, false) ? Graph() : Branch(if_node, !then_fails);
}

}  // namespace onnxmend::control_flow
