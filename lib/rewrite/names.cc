#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "lib/rewrite/finalize.h"

namespace onnxmend {
namespace {

class NameSet {
 public:
  // False if it is empty or taken.
  bool Claim(const std::string& name) {
    if (name.empty() || !taken_.insert(name).second) return false;
    log_.push_back(name);
    return true;
  }

  std::string ClaimLike(const std::string& stem) {
    if (Claim(stem)) return stem;
    for (int& suffix = suffixes_[stem];;) {
      if (std::string name = fmt::format("{}_{}", stem, ++suffix); Claim(name)) return name;
    }
  }

  size_t mark() const { return log_.size(); }
  void ReleaseSince(size_t mark) {
    for (; log_.size() > mark; log_.pop_back()) taken_.erase(log_.back());
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> suffixes_;
  std::vector<std::string> log_;
};

void NameNodes(GraphImpl& graph) {
  NameSet names;
  std::vector<NodeImpl*> pending;
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    if (!node->named || (!node->name.empty() && !names.Claim(node->name))) pending.push_back(node);
  }
  for (NodeImpl* node : pending) {
    const std::string& origin = node->origin->name;
    if (!node->named) node->name = origin.empty() ? node->op_type : origin + "/" + node->op_type;
    node->name = names.ClaimLike(node->name);
    node->named = true;
  }
}

std::string StemOf(const ValueImpl& value) {
  if (!value.name.empty()) return value.name;
  if (!value.producer) return value.is_input ? "input" : "constant";
  const NodeImpl& node = *value.producer;
  return fmt::format("{}_output_{}", node.name.empty() ? node.op_type : node.name, value.index);
}

// The interface chooses first, then all that has a name, and new values last.
void NameValues(GraphImpl& graph, NameSet& names) {
  absl::flat_hash_set<const ValueImpl*> seen;
  std::vector<ValueImpl*> pending;
  auto offer = [&](ValueImpl* value) {
    if (!value || value->erased || !seen.insert(value).second) return;
    if (!names.Claim(value->name) && !value->pinned) pending.push_back(value);
  };
  for (ValueImpl* input : graph.inputs) offer(input);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    ValueImpl* value = graph.end->inputs[i].value;
    if (!graph.outputs[i]->name.empty()) value->name = graph.outputs[i]->name;
    offer(value);
  }
  for (ValueImpl* weight : graph.initializers) offer(weight);
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    for (ValueImpl* output : node->outputs) offer(output);
  }
  for (ValueImpl* value : pending) value->name = names.ClaimLike(StemOf(*value));
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    graph.outputs[i]->name = graph.end->inputs[i].value->name;
  }
}

void NameGraph(GraphImpl& graph, NameSet& names) {
  if (graph.name.empty()) graph.name = graph.depth == 0 ? "main" : "subgraph";
  // An entry that is not a value's own could come to describe another value of that name.
  std::erase_if(graph.value_info, [](const Declaration* info) {
    return !info->value || info->value->erased || info->value->declaration != info;
  });
  NameNodes(graph);
  NameValues(graph, names);
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    // The two branches of an If share one scope, since TensorRT confuses their names.
    const size_t mark = names.mark();
    for (Graph subgraph : Node(node).subgraphs()) NameGraph(*subgraph.impl(), names);
    names.ReleaseSince(mark);
  }
}

}  // namespace

void AssignNames(Model& model) {
  NameSet names;
  NameGraph(*model.impl().graph, names);
}

}  // namespace onnxmend
