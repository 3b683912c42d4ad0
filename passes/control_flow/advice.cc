#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <fmt/ranges.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

// True if the value is computed from sizes alone, though perhaps through floats that hide how.
bool ComesFromSizes(Value condition) {
  Values reached = {condition};
  absl::flat_hash_set<Value> seen;
  for (size_t i = 0; i < reached.size() && i < kLookAhead; ++i) {
    const Node node = reached[i].producer();
    if (reached[i].constant()) continue;
    if (!node || node.Is("NonZero") || node.Is("NonMaxSuppression")) return false;
    const bool reads_sizes = node.Is("Shape") || node.Is("Size");
    if (reads_sizes && node.input(0).shape() &&
        !Product(*node.input(0).shape()).follows_from_input_shapes())
      return false;
    for (Value input : reads_sizes ? Values() : AllReads(node)) {
      if (seen.insert(input).second) reached.push_back(input);
    }
  }
  return true;
}

bool DependsOn(Dim condition, Dim size, Graph graph) {
  constexpr int64_t kAnyNumber = 5040;
  Hypothesis pinned(graph);
  pinned.Assume(Equal(size, kAnyNumber));
  return pinned.Simplify(condition) != condition;
}

}  // namespace

std::string Advise(Node if_node, Graph main) {
  const std::optional<Dim> condition = ConditionOf(if_node);
  const bool is_explicit = condition && condition->follows_from_input_shapes();
  std::vector<std::string> options;
  absl::flat_hash_set<const Expr*> named;
  for (Value input : is_explicit || ComesFromSizes(if_node.input(0)) ? main.inputs() : Values()) {
    if (input.initializer()) continue;
    if (!input.rank()) options.push_back(fmt::format("--input-shape {}=<its shape>", input.name()));
    std::vector<std::string> sizes;
    bool matters = false;
    for (Dim size : input.rank() ? *input.shape() : Shape()) {
      const bool pin = !size.constant() && (!is_explicit || DependsOn(*condition, size, main)) &&
                       named.insert(size.expr()).second;
      matters = matters || pin;
      sizes.push_back(pin ? "<" + size.ToString() + ">"
                          : (size.constant() ? size.ToString() : "?"));
    }
    if (matters)
      options.push_back(fmt::format("--input-shape {}={}", input.name(), fmt::join(sizes, "x")));
  }
  if (options.empty())
    return "its condition depends on the data, and no exact rewrite gives both branches one shape";
  return fmt::format(
      "both branches are taken at some input size; {} with a number for each <...> would settle it",
      fmt::join(options, " "));
}

}  // namespace onnxmend::control_flow
