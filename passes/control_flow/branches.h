// The ways of settling an If whose branches differ, in the order in which they are tried.
#pragma once

#include <optional>
#include <string>

#include "onnxmend/analysis.h"
#include "onnxmend/pass.h"

namespace onnxmend::control_flow {

inline Graph Branch(Node if_node, bool then) {
  return if_node.GetGraph(then ? "then_branch" : "else_branch");
}

// A node's inputs, and what its subgraphs read from outside.
inline Values AllReads(Node node) {
  Values reads = CapturedValues(node);
  for (Value input : node.inputs()) {
    if (input) reads.push_back(input);
  }
  return reads;
}

// How far past an If its consumers are followed.
constexpr int kLookAhead = 1024;

// How many nodes the searches of one walk may look at, in proportion to the model. Each search is
// sure of a few, so that the first Ifs cannot take all.
class SearchBudget {
 public:
  explicit SearchBudget(Graph graph) : graph_(graph) {}
  static SearchBudget Unlimited();

  // Begins the searches for the next If.
  void Renew();
  // False if the node cannot be paid for. Passing by a node is cheaper than inferring it.
  bool Infer(Node node);
  bool PassBy();
  // Whether a search for this If was cut short.
  bool ran_out() const { return ran_out_; }

 private:
  bool Spend(int64_t cost);

  Graph graph_;
  std::optional<int64_t> left_;
  bool ran_out_ = false;
};

size_t SizeWithSubgraphs(Node node);

// consumers.cc: the one branch whose results the nodes after the If can take, or null.
Graph BranchThatConsumersTake(Node if_node, SearchBudget& budget);

// guards.cc: a branch that is defined, and gives the same, where the other one is taken.
struct GeneralBranch {
  Graph graph;
  // Its ReduceMax and ReduceMin nodes that would then see no element, which not all runtimes take.
  std::vector<Node> empty_reductions;
};
std::optional<GeneralBranch> FindGeneralBranch(Node if_node);
Outcome ProtectEmptyReduction(Node reduction, Builder& b);

// common_form.cc: rebuilds the If so that its results have one type, or one shape.
Outcome GiveCommonType(Node if_node, Builder& b);
Outcome GiveCommonShape(Node if_node, Builder& b);

// sinking.cc
struct SinkingPlan {
  // Those that would have to move into the branches for the results to agree, in order. Empty if no
  // such move is found.
  std::vector<Node> consumers;
  // Whether that is because too many nodes would be copied.
  bool is_too_large = false;
};
SinkingPlan PlanSinking(Node if_node, const Target& target, SearchBudget& budget);
// Runs with the last of `consumers` as the root. Leaves the others unread.
Outcome Sink(Node if_node, const std::vector<Node>& consumers, Builder& b);

// advice.cc: what the user can do about an If that stays.
std::string Advise(Node if_node, Graph main);

}  // namespace onnxmend::control_flow
