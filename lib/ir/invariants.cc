#include "lib/ir/invariants.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

using Scope = absl::flat_hash_set<const ValueImpl*>;

absl::Status Broken(const NodeImpl& node, std::string_view problem) {
  const bool is_end = &node == node.graph->end;
  return absl::InternalError(fmt::format("{} '{}' {}", is_end ? "the output list of" : node.op_type,
                                         is_end ? node.graph->name : node.name, problem));
}

absl::Status CheckInputs(const NodeImpl& node, const Scope& scope) {
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const auto [value, reader] = node.inputs[i];
    if (!value && &node == node.graph->end) return Broken(node, "lacks a value");
    if (!value) continue;
    if (value->erased || !scope.contains(value)) {
      return Broken(node, fmt::format("reads '{}', which is not defined there", value->name));
    }
    if (reader >= std::ssize(value->readers) || value->readers[reader].node != &node ||
        value->readers[reader].index != i) {
      return Broken(node, fmt::format("is missing from the uses of '{}'", value->name));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckGraph(const GraphImpl& graph, Scope& scope) {
  std::vector<const ValueImpl*> defined(graph.inputs.begin(), graph.inputs.end());
  defined.insert(defined.end(), graph.initializers.begin(), graph.initializers.end());
  scope.insert(defined.begin(), defined.end());

  for (NodeImpl* node = graph.first; node; node = node->next) {
    if (node->erased || node->graph != &graph) return Broken(*node, "is in the wrong list");
    if (absl::Status status = CheckInputs(*node, scope); !status.ok()) return status;
    for (Graph subgraph : Node(node).subgraphs()) {
      if (subgraph.impl()->parent != node) return Broken(*node, "holds another node's graph");
      if (absl::Status status = CheckGraph(*subgraph.impl(), scope); !status.ok()) return status;
    }
    for (const ValueImpl* output : node->outputs) {
      if (!output) continue;
      if (output->producer != node) return Broken(*node, "holds another node's output");
      scope.insert(defined.emplace_back(output));
    }
  }
  for (const ValueImpl* value : defined) scope.erase(value);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckInvariants(const Model& model) {
  Scope scope;
  return CheckGraph(*model.impl().graph, scope);
}

}  // namespace onnxmend
