// Questions that go beyond the facts of one value. None of them changes the model.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxmend/ir.h"

namespace onnxmend {

// An If's condition, as an expression.
std::optional<Dim> ConditionOf(Node if_node);

// The branch that an If takes on every run: its condition is proven, or the other one cannot run.
// Null if that is not known.
Graph DecidedBranch(Node if_node);

// The result of a node whose inputs are constant, if the evaluator covers it and it holds at most
// `max_bytes`. For small results, Value::constant() knows this already.
std::optional<Tensor> EvaluateConstant(Value result, int64_t max_bytes);

// True if two runs on the same inputs may differ, or the node may change one of its inputs.
bool HasEffects(Node node);

// The values of outer graphs that a node's subgraphs read.
std::vector<Value> CapturedValues(Node node);

// The values that decide a size: Reshape's shape, Pad's amounts and so on, and all that they are
// computed from, back to a Shape or Size node or to a size that depends on data.
std::vector<Value> FindShapeTensors(Graph graph);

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

  Facts Of(Value value) const;
  Dim Simplify(Dim dim) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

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

// The facts as a file can state them. A size is named if it is a short expression over the names
// that the model's inputs use.
DeclaredType Describe(const Facts& facts);

// "float[batch, 3]"
std::string ToString(const Facts& facts);

}  // namespace onnxmend
