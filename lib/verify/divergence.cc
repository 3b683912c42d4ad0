#include "lib/verify/divergence.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

using Names = absl::flat_hash_set<std::string>;

// The computed values that an output depends on, and itself, in the order of their nodes.
Values WayTo(const Model& model, const std::string& output) {
  absl::flat_hash_set<Value> needed;
  for (Value value : model.graph().outputs()) {
    if (value.name() == output) needed.insert(value);
  }
  Values way;
  const std::vector<Node> nodes = model.graph().nodes();
  for (size_t i = nodes.size(); i-- > 0;) {
    const size_t before = way.size();
    for (Value value : nodes[i].outputs()) {
      if (value && needed.contains(value)) way.push_back(value);
    }
    if (way.size() == before) continue;
    for (Value value : nodes[i].inputs()) needed.insert(value);
    for (Value value : CapturedValues(nodes[i])) needed.insert(value);
  }
  std::ranges::reverse(way);
  return way;
}

Outputs Observe(const Rig& rig, const Model& model, const Names& names, const Inputs& inputs) {
  const Model open = model.Clone();
  for (Node node : open.graph().nodes()) {
    for (Value value : node.outputs()) {
      const std::string name(value.name());
      if (names.contains(name) && !value.is_output())
        AddGraphOutput(*open.graph().impl(), value.impl(), {.name = name});
    }
  }
  const absl::StatusOr<Session> session = rig.Open(open);
  return session.ok() ? (*session)(inputs).value_or(Outputs()) : Outputs();
}

// A repair may compute an inner value in a wider type.
void MatchTypes(const std::vector<Tensor>& expected, std::vector<Tensor>& actual) {
  for (size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    if (expected[i].is_numeric() && actual[i].is_numeric())
      actual[i] = actual[i].Cast(expected[i].dtype());
  }
}

bool AmplifiesRounding(Node node) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "ArgMax", "ArgMin", "Ceil", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
          "NonMaxSuppression", "QuantizeLinear", "Round", "TopK"},
      [&](std::string_view op_type) { return node.Is(op_type); });
}

}  // namespace

std::string FindFirstDivergence(const Rig& rig, const Model& a, const Model& b,
                                const Model& namesake, const Inputs& inputs,
                                const std::string& output) {
  Names known;
  for (Value value : WayTo(namesake, output)) known.emplace(value.name());
  Names shared;
  for (Value value : WayTo(b, output)) {
    if (known.contains(std::string(value.name()))) shared.emplace(value.name());
  }
  const Outputs of_a = Observe(rig, a, shared, inputs);
  Outputs of_b = Observe(rig, b, shared, inputs);

  absl::flat_hash_set<Value> rounded_otherwise;
  for (Value value : WayTo(a, output)) {
    const std::string name(value.name());
    if (!shared.contains(name) || !of_a.contains(name) || !of_b.contains(name)) continue;
    if (!value.is_output()) MatchTypes(of_a.at(name), of_b.at(name));
    const Comparison comparison =
        CompareTensors(of_a.at(name), of_b.at(name), rig.tolerance(output));
    if (comparison.difference.empty()) {
      if (comparison.max_absolute_error > 0) rounded_otherwise.insert(value);
      continue;
    }
    const Node node = value.producer();
    const bool may_be_tie =
        AmplifiesRounding(node) && std::ranges::any_of(node.inputs(), [&](Value input) {
          return rounded_otherwise.contains(input);
        });
    return fmt::format(
        "'{}', from {}{}: {}{}", name, node.op_type(),
        node.name().empty() ? "" : fmt::format(" '{}'", node.name()), comparison.difference,
        may_be_tie ? " (its inputs differ within the tolerance, so this may be a near tie)" : "");
  }
  return "";
}

}  // namespace onnxmend
