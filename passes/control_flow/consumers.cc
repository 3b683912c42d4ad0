// If a node after the If cannot run on one branch's results, then no defined run takes that branch.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

// Follows the results of one branch through the nodes after the If.
class Trial {
 public:
  Trial(Node if_node, bool then) : what_if_(if_node.graph()) {
    has_failed_ = what_if_.TakeBranch(if_node, then).has_value();
    Note(if_node);
  }

  bool has_failed() const { return has_failed_; }
  bool goes_on() const { return !has_failed_ && unread_uses_ > 0; }

  void Meet(Node node, const Values& reads, SearchBudget& budget) {
    const auto count =
        std::ranges::count_if(reads, [&](Value v) { return differing_.contains(v); });
    if (!goes_on() || count == 0 || !budget.Infer(node)) return;
    unread_uses_ -= count;
    has_failed_ = what_if_.Run(node).has_value();
    Note(node);
  }

 private:
  void Note(Node node) {
    for (Value output : node.outputs()) {
      if (!output || what_if_.Of(output) == output.facts()) continue;
      differing_.insert(output);
      unread_uses_ += output.use_count();
    }
  }

  Hypothesis what_if_;
  absl::flat_hash_set<Value> differing_;
  int64_t unread_uses_ = 0;
  bool has_failed_ = false;
};

}  // namespace

Graph BranchThatConsumersTake(Node if_node, SearchBudget& budget) {
  // If both fail, the fault lies elsewhere and is better left in sight. Either choice is exact
  // then, so the second is not followed far.
  constexpr int kAfterFailure = 16;
  Trial then(if_node, true);
  Trial otherwise(if_node, false);
  int steps = kLookAhead;
  for (Node node = if_node.next(); node && (then.goes_on() || otherwise.goes_on());
       node = node.next()) {
    if (then.has_failed() || otherwise.has_failed()) steps = std::min(steps, kAfterFailure);
    if (steps-- == 0 || !budget.PassBy()) break;
    const Values reads = AllReads(node);
    then.Meet(node, reads, budget);
    otherwise.Meet(node, reads, budget);
  }
  return then.has_failed() == otherwise.has_failed() ? Graph()
                                                     : Branch(if_node, !then.has_failed());
}

}  // namespace onnxmend::control_flow
