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

// How far past an If its consumers are followed. It keeps the pass linear.
constexpr int kLookAhead = 1024;

// consumers.cc: the one branch whose results the nodes after the If can take, or null.
Graph BranchThatConsumersTake(Node if_node);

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

// sinking.cc: the consumers, in order, that would have to move into the branches for the results to
// agree. Empty if no such move exists.
std::vector<Node> PlanSinking(Node if_node, const Target& target);
// Runs with the last of `consumers` as the root. Leaves the others unread.
Outcome Sink(Node if_node, const std::vector<Node>& consumers, Builder& b);

// advice.cc: what the user can do about an If that stays.
std::string Advise(Node if_node, Graph main);

}  // namespace onnxmend::control_flow
