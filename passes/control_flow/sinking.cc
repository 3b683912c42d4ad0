// Nodes that read an If's results can be copied into both branches. Once a Reshape or a reduction
// is among them, the branches often agree.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

// Each moved node is there twice afterwards.
constexpr size_t kMostMoved = 256;
// An uneven If among them goes on to double all that follows it. So k in a row would make 2^k
// copies.
constexpr size_t kMostCopiesOfEach = 64;

bool MayFork(Node node, const Hypothesis& side) {
  if (!node.Is("If") || !Branch(node, true) || !Branch(node, false)) return false;
  const auto condition = side.Of(node.input(0)).elements;
  if (condition && condition->size() == 1 && condition->front().constant()) return false;
  return !std::ranges::equal(
      Branch(node, true).outputs(), Branch(node, false).outputs(),
      [&](Value a, Value b) { return side.Of(a).shape && side.Of(a).shape == side.Of(b).shape; });
}

// What these nodes could grow to in one branch.
size_t SizeAfterForks(const std::vector<Node>& nodes, const Hypothesis& side) {
  size_t size = 0;
  for (size_t i = nodes.size(); i-- > 0;) {
    size = std::min(MayFork(nodes[i], side) ? 2 * size : size, kMostMoved * kMostCopiesOfEach) + 1;
    for (Graph subgraph : nodes[i].subgraphs()) size += SizeAfterForks(subgraph.nodes(), side);
  }
  return size;
}

class Planner {
 public:
  Planner(Node if_node, bool ranks_suffice, SearchBudget& budget)
      : if_node_(if_node),
        ranks_suffice_(ranks_suffice),
        budget_(budget),
        then_(if_node.graph()),
        otherwise_(if_node.graph()) {}

  SinkingPlan Plan() {
    then_.TakeBranch(if_node_, true);
    otherwise_.TakeBranch(if_node_, false);
    std::vector<Node> consumers;
    size_t size = SizeWithSubgraphs(if_node_);
    if (!Note(if_node_)) return {};
    Node node = if_node_.next();
    for (int step = 0; !readers_to_move_.empty(); ++step, node = node.next()) {
      if (!node || step == kLookAhead || !budget_.PassBy()) return {};
      // A node that reads even results must move too, if it stands before one that has to.
      if (std::ranges::none_of(AllReads(node), [&](Value value) { return moved_.contains(value); }))
        continue;
      size += SizeWithSubgraphs(node);
      if (size > kMostMoved) return {.is_too_large = true};
      // In a branch its operands have plain shapes, which a runtime checks even if it never runs.
      for (Hypothesis* side : {&then_, &otherwise_}) {
        if (!budget_.Infer(node) || side->Run(node) || side->HasMetMisfit()) return {};
      }
      readers_to_move_.erase(node);
      consumers.push_back(node);
      if (!Note(node)) return {};
    }
    const size_t grown = SizeAfterForks(consumers, then_) + SizeAfterForks(consumers, otherwise_);
    if (grown > kMostCopiesOfEach * size) return {.is_too_large = true};
    return {consumers};
  }

 private:
  bool IsEven(Value value) const {
    const Facts a = then_.Of(value);
    const Facts b = otherwise_.Of(value);
    if (a.has_element || b.has_element || !a.shape || !b.shape ||
        a.shape->size() != b.shape->size())
      return false;
    if (ranks_suffice_ && !value.producer().Is("Shape")) return true;
    auto agree_in = [&](const Hypothesis& side) {
      return std::ranges::equal(*a.shape, *b.shape,
                                [&](Dim x, Dim y) { return side.Simplify(x) == side.Simplify(y); });
    };
    return agree_in(then_) || agree_in(otherwise_);
  }

  // False if an uneven result leaves the graph.
  bool Note(Node node) {
    for (Value output : node.outputs()) {
      if (!output) continue;
      moved_.insert(output);
      if (IsEven(output)) continue;
      if (output.is_output()) return false;
      for (Use use : output.uses()) {
        while (use.node.graph() != if_node_.graph()) use.node = use.node.graph().parent();
        readers_to_move_.insert(use.node);
      }
    }
    return true;
  }

  Node if_node_;
  bool ranks_suffice_;
  SearchBudget& budget_;
  Hypothesis then_;
  Hypothesis otherwise_;
  absl::flat_hash_set<Value> moved_;
  absl::flat_hash_set<Node> readers_to_move_;
};

std::vector<Use> UsesOutside(Value value, const absl::flat_hash_set<Node>& region) {
  std::vector<Use> uses = value.uses();
  std::erase_if(uses, [&](Use use) {
    while (use.node.graph() != value.graph()) use.node = use.node.graph().parent();
    return region.contains(use.node);
  });
  return uses;
}

}  // namespace

SinkingPlan PlanSinking(Node if_node, const Target& target, SearchBudget& budget) {
  const SinkingPlan plan = Planner(if_node, false, budget).Plan();
  return plan.consumers.empty() && !target.Has(TargetTrait::kEqualBranchShapes)
             ? Planner(if_node, true, budget).Plan()
             : plan;
}

Outcome Sink(Node if_node, const std::vector<Node>& consumers, Builder& b) {
  const absl::flat_hash_set<Node> region(consumers.begin(), consumers.end());
  Values leaving = if_node.outputs();
  for (Node node : consumers) std::ranges::copy(node.outputs(), std::back_inserter(leaving));
  std::erase_if(leaving, [&](Value value) {
    return !value.is_output() && UsesOutside(value, region).empty();
  });
  if (leaving.empty()) return NoMatch();

  auto branch = [&](bool then) {
    Builder::Replacements copies;
    auto note = [&](Node node, const Values& results) {
      for (int i = 0; i < node.num_outputs(); ++i) {
        if (node.output(i)) copies.emplace_back(node.output(i), results[i]);
      }
    };
    note(if_node, b.Inline(Branch(if_node, then)));
    for (Node node : consumers) note(node, b.Clone(node, copies).outputs());
    Values results;
    for (Value value : leaving)
      results.push_back(std::ranges::find(copies, value, &std::pair<Value, Value>::first)->second);
    return results;
  };
  const Values merged =
      b.If(if_node.input(0), [&] { return branch(true); }, [&] { return branch(false); });

  const Graph graph = if_node.graph();
  Values of_root(consumers.back().num_outputs());
  for (size_t i = 0; i < leaving.size(); ++i) {
    if (leaving[i].producer() == consumers.back()) {
      of_root[leaving[i].index()] = merged[i];
      continue;
    }
    for (Use use : UsesOutside(leaving[i], region)) use.node.SetInput(use.index, merged[i]);
    for (const int position : leaving[i].output_positions()) graph.SetOutput(position, merged[i]);
  }
  return of_root;
}

}  // namespace onnxmend::control_flow
