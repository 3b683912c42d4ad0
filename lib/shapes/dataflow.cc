// The questions of onnxmend/analysis.h that follow edges and need no inference.
#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "lib/ir/storage.h"
#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

const std::vector<int>& SizeInputs(Node node) {
  static const std::vector<int> kNone;
  static const std::vector<int> kFirst = {0};
  static const std::vector<int> kSecond = {1};
  if (node.Is("Resize") && node.opset() < 11) return kSecond;
  if (node.Is("Loop")) return node.num_outputs() > node.num_inputs() - 2 ? kFirst : kNone;
  const Schema* schema = SignatureOf(node);
  return schema ? schema->definition->size_inputs : kNone;
}

bool IsInPlaceCall(Node node) {
  const std::string name = node.GetString("operator", node.op_type());
  return name.ends_with('_') && !name.starts_with("__");
}

}  // namespace

bool HasEffects(Node node) {
  std::vector<Graph> bodies = node.subgraphs();
  if (node.callee()) bodies.push_back(node.callee());
  for (Graph body : bodies) {
    if (std::ranges::any_of(body.nodes(), HasEffects)) return true;
  }
  if (HasTrait(node, OpTrait::kRandom)) return true;
  if (!node.schema()) return !node.callee() && IsInPlaceCall(node);
  return node.Is("Dropout") && node.input(2) && node.input(2).number() != 0.0;
}

std::vector<Value> CapturedValues(Node node) {
  std::vector<Value> captured;
  absl::flat_hash_set<Value> seen;
  const int depth = node.graph().impl()->depth;
  auto note = [&](const std::vector<Value>& values) {
    for (Value value : values) {
      if (value && value.graph().impl()->depth <= depth && seen.insert(value).second) {
        captured.push_back(value);
      }
    }
  };
  for (Graph subgraph : node.subgraphs()) {
    for (GraphImpl* graph : AllGraphs(*subgraph.impl())) {
      for (NodeImpl* inner = graph->first; inner; inner = inner->next) note(Node(inner).inputs());
    }
  }
  return captured;
}

std::vector<Value> FindShapeTensors(Graph graph) {
  std::vector<Value> found;
  absl::flat_hash_set<Value> seen;
  auto note = [&](Value value) {
    if (value && seen.insert(value).second) found.push_back(value);
  };
  for (Node node : graph.AllNodes()) {
    for (const int i : SizeInputs(node)) note(node.input(i));
  }
  for (size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const Node producer = found[i].producer();
    if (producer.Is("Shape") || producer.Is("Size") || producer.Is("NonZero") ||
        producer.Is("NonMaxSuppression")) {
      continue;
    }
    for (Value input : producer.inputs()) note(input);
    if (!producer.Is("If")) continue;
    for (Graph branch : producer.subgraphs())
      note(Node(branch.impl()->end).input(found[i].index()));
  }
  return found;
}

}  // namespace onnxmend
