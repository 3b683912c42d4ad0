// Questions that go beyond the facts of one value. None of them changes the model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxmend/ir.h"

#pragma GCC visibility push(default)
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

// True if the size is 0, or depends on data and is not proven to be more.
bool MayVanish(Dim size);

// Whether the size is proven to be at least 1 in every run in which no input of the model is empty.
bool IsPositiveIfInputsAre(Dim size);

// Whether a size of the tensor is known not to follow from the shapes of the model's inputs.
bool IsSizedByData(Value value);

// An expression that follows from the shapes of the model's inputs, and is never less.
std::optional<Dim> BoundOf(Dim size);
// The same as a number, if there is one below the longest that an axis can be.
std::optional<int64_t> NumericBoundOf(Dim size);

// The parts of an expression that Builder::Materialize must find in its sources.
std::vector<Dim> SymbolsOf(Dim size);

// What holds for every element of a numeric tensor, NaN aside. It looks a few nodes back.
struct NumberRange {
  double lowest = 0;
  double highest = 0;
};
NumberRange RangeOf(Value value);

// A label for each axis of a node's inputs and results, as in an Einsum. Entries along axes of one
// label are treated apart and alike. An axis whose entries are mixed, picked or counted has kMixed.
struct AxisLabels {
  static constexpr int64_t kMixed = -1;

  std::vector<Ints> inputs;
  std::vector<Ints> outputs;
  // Whether an input of size 1 on a labelled axis stands for all entries.
  bool broadcasts = false;
};
// Nothing if the operator or one of its ranks is not known.
std::optional<AxisLabels> LabelAxes(Node node);

// The facts as a file can state them. A size is named if it is a short expression over the names
// that the model's inputs use.
DeclaredType Describe(const Facts& facts);

// "float[batch, 3]"
std::string ToString(const Facts& facts);

}  // namespace onnxmend
#pragma GCC visibility pop
