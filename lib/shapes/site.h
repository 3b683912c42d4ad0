// What a shape rule sees of one node.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lib/shapes/expr.h"
#include "onnxmend/ir.h"

namespace onnxmend {

// In a rule's result: a size that nothing is known about. It becomes a symbol of its own.
constexpr int64_t kAnySize = -1;

// Thrown by a rule to give up, and to say that the node cannot run.
struct NotEnoughKnown {};
struct CannotRun {
  std::string reason;
};

struct Site {
  Node node;
  DimPool& pool;
  // Null where an input is omitted.
  std::vector<const Facts*> inputs;
  // They start with the element types that the schema implies.
  std::vector<Facts> outputs;
  // True if the node runs on every run of the model, so that what it demands holds everywhere.
  bool always_runs = false;
  // Set if a rule could have concluded more, had `always_runs` been true.
  bool wanted_to_learn = false;
  // Set if the node runs, but a runtime that checks shapes as it loads would refuse it.
  bool is_ill_shaped = false;

  bool Has(int input) const { return input < std::ssize(inputs) && inputs[input]; }
  const Facts& in(int input) const;
  // These give up if the answer is not known.
  const Shape& shape(int input = 0) const;
  int64_t rank(int input = 0) const { return std::ssize(shape(input)); }
  const std::vector<Dim>& elements(int input) const;
  // The length of a vector.
  int64_t length(int input) const;

  // An input's one element, or `otherwise`.
  Dim ScalarOr(int input, Dim otherwise) const;
  // A list that is an attribute in older opsets. Empty if absent, nothing if not constant.
  std::optional<Ints> List(std::string_view attribute, int input) const;
  // The same for a list that may be symbolic. Gives up if it is not known.
  std::vector<Dim> SymbolicList(std::string_view attribute, int input) const;

  static void Require(bool condition, std::string_view reason);
  void RequireRank(int input, int64_t low, int64_t high) const;
  // Counts a negative axis from the end.
  static int64_t Axis(int64_t axis, int64_t rank);
  // One of two sizes that the node needs to be equal.
  static Dim Same(Dim a, Dim b);
  static Shape Broadcast(const Shape& a, const Shape& b);

  // `size`, which the node needs to be at least `least`.
  Dim Size(Dim size, int64_t least = 0);
  // A size that depends on data, for this axis of the first output.
  Dim Unknown(int64_t axis, std::optional<Dim> at_most = std::nullopt);

  void SetShape(Shape shape, int output = 0);
  void SetAllShapes(const Shape& shape);
};

using ShapeRule = void (*)(Site&);
using RuleTable = absl::flat_hash_map<std::string_view, ShapeRule>;

void AddRule(RuleTable& table, std::initializer_list<std::string_view> op_types, ShapeRule rule);

void AddElementwiseRules(RuleTable& table);
void AddLayoutRules(RuleTable& table);
void AddIndexingRules(RuleTable& table);
void AddNetworkRules(RuleTable& table);
void AddSequenceRules(RuleTable& table);
void AddWindowRules(RuleTable& table);

// Fills in the outputs of a well-formed node that holds no subgraph. Returns why it cannot run, or
// nothing.
std::string ApplyRules(Site& site);

}  // namespace onnxmend
