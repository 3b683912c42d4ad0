#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include "lib/rewrite/finalize.h"

namespace onnxmend {
namespace {

// It holds views of the names, which must then stay as they are.
class NameSet {
 public:
  explicit NameSet(size_t expected) : taken_(expected) {}

  // False if it is empty or taken.
  bool Claim(std::string_view name) {
    if (name.empty() || !taken_.insert(name).second) return false;
    log_.push_back(name);
    return true;
  }

  // Gives the name a suffix if it needs one.
  void MakeUnique(std::string& name) {
    if (Claim(name)) return;
    const std::string stem = name;
    int& suffix = suffixes_[stem];
    do {
      name = absl::StrCat(stem, "_", ++suffix);
    } while (!Claim(name));
  }

  size_t mark() const { return log_.size(); }
  void ReleaseSince(size_t mark) {
    for (; log_.size() > mark; log_.pop_back()) taken_.erase(log_.back());
  }

 private:
  absl::flat_hash_set<std::string_view> taken_;
  absl::flat_hash_map<std::string, int> suffixes_;
  std::vector<std::string_view> log_;
};

void NameNodes(GraphImpl& graph) {
  NameSet names(graph.parent ? 0 : graph.model->nodes.size());
  std::vector<NodeImpl*> pending;
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    Prefetch(*node->next);
    if (!node->named || (!node->name.empty() && !names.Claim(node->name))) pending.push_back(node);
  }
  for (NodeImpl* node : pending) {
    const std::string& origin = node->origin->name;
    if (!node->named) node->name = origin.empty() ? node->op_type : origin + "/" + node->op_type;
    names.MakeUnique(node->name);
    node->named = true;
  }
}

std::string StemOf(const ValueImpl& value) {
  if (!value.name.empty()) return value.name;
  if (!value.producer) return value.is_input ? "input" : "constant";
  const NodeImpl& node = *value.producer;
  return absl::StrCat(node.name.empty() ? node.op_type : node.name, "_output_", value.index);
}

// The interface chooses first, then all that has a name, and new values last.
void NameValues(GraphImpl& graph, NameSet& names) {
  absl::flat_hash_set<const ValueImpl*> seen;
  std::vector<ValueImpl*> pending;
  auto offer = [&](ValueImpl* value) {
    if (!value || value->erased) return;
    const bool is_listed_again = value->is_input || value->output_uses > 0;
    if (is_listed_again && !seen.insert(value).second) return;
    if (names.Claim(value->name)) return;
    if (value->pinned) {
      graph.model->named_at = -1;
    } else {
      pending.push_back(value);
    }
  };
  for (ValueImpl* input : graph.inputs) offer(input);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    ValueImpl* value = graph.end->inputs[i].value;
    if (!graph.outputs[i]->name.empty() && !seen.contains(value))
      value->name = graph.outputs[i]->name;
    offer(value);
  }
  for (ValueImpl* weight : graph.initializers) offer(weight);
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    Prefetch(*node->next);
    for (ValueImpl* output : node->outputs) offer(output);
  }
  for (ValueImpl* value : pending) names.MakeUnique(value->name = StemOf(*value));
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
  for (NodeImpl* node = graph.first; graph.may_hold_graphs && node != graph.end;
       node = node->next) {
    // The two branches of an If share one scope, since TensorRT confuses their names.
    const size_t mark = names.mark();
    for (Graph subgraph : Node(node).subgraphs()) NameGraph(*subgraph.impl(), names);
    names.ReleaseSince(mark);
  }
}

}  // namespace

void AssignNames(Model& model) {
  NameSet names(model.impl().values.size());
  model.impl().named_at = model.impl().edits;
  NameGraph(*model.impl().graph, names);
}

}  // namespace onnxmend
