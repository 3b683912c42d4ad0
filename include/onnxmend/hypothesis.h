// Reasoning about the branches of an If. None of it changes the model.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "onnxmend/analysis.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// Inference under assumptions, beside the real facts:
//
//   Hypothesis what_if(if_node.graph());
//   what_if.Assume(*ConditionOf(if_node));
//   if (!what_if.Run(else_branch)) ... what_if.Of(else_branch.outputs()[0]).shape ...
class Hypothesis {
 public:
  // Why a node cannot run, if that is proven.
  using Failure = std::optional<std::string>;

  explicit Hypothesis(Graph graph);
  Hypothesis(Hypothesis&&) noexcept;
  Hypothesis& operator=(Hypothesis&&) noexcept;
  ~Hypothesis();

  void Assume(Dim condition);
  // Infer these again. Nodes that read their results follow only when they are run in turn.
  Failure Run(Node node);
  Failure Run(Graph branch);
  // Assumes the If's condition or its opposite, and gives its outputs the facts of that branch.
  Failure TakeBranch(Node if_node, bool then);

  // Whether what was run holds a node that a runtime would refuse as it loads the model, though no
  // run need fail: one in a Loop that may make no trip, or a Concat of an ill-shaped empty tensor.
  bool HasMetMisfit() const;

  Facts Of(Value value) const;
  Dim Simplify(Dim dim) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Whether one of the graph's own nodes fails on every run that gets to it.
bool HoldsImpossibleNode(Graph graph);

// Whether the expression may have another value each time that the subgraph runs.
bool VariesWithin(Dim dim, Graph subgraph);

// How far the results of an If's two branches agree, whatever the condition.
enum class Agreement : uint8_t {
  kTypesDiffer,
  kRanksDiffer,
  // A shape or type is not known.
  kUnknown,
  // Of equal rank, and not proven to be of equal shape.
  kEqualRanks,
  kEqualShapes,
};
// The worst over all outputs. `detail` receives that output's two types.
Agreement CompareBranches(Node if_node, std::string* detail = nullptr);

}  // namespace onnxmend
#pragma GCC visibility pop
