#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

std::string FunctionKey(const std::string& domain, const std::string& name,
                        const std::string& overload) {
  return domain + '\0' + name + '\0' + overload;
}

}  // namespace

GraphImpl* NewGraph(ModelImpl& model, int depth) {
  GraphImpl& graph = model.graphs.emplace_back();
  graph.model = &model;
  graph.depth = depth;
  graph.first = graph.end = NewNode(graph, "");
  return &graph;
}

ValueImpl* NewValue(GraphImpl& graph, std::string name) {
  ++graph.model->edits;
  ValueImpl& value = graph.model->values.emplace_back();
  value.id = std::ssize(graph.model->values);
  value.name = std::move(name);
  value.graph = &graph;
  return &value;
}

NodeImpl* NewNode(GraphImpl& graph, std::string op_type) {
  ++graph.model->edits;
  NodeImpl& node = graph.model->nodes.emplace_back();
  node.op_type = std::move(op_type);
  node.graph = &graph;
  return &node;
}

ValueImpl* AddOutput(NodeImpl& node, std::string name) {
  ValueImpl* value = NewValue(*node.graph, std::move(name));
  value->producer = &node;
  value->index = static_cast<int>(node.outputs.size());
  node.outputs.push_back(value);
  return value;
}

void LinkBefore(NodeImpl& node, NodeImpl& position) {
  node.previous = position.previous;
  node.next = &position;
  (position.previous ? position.previous->next : node.graph->first) = &node;
  position.previous = &node;
  ++*(node.tally = &node.graph->model->census[node.op_type]);
  MarkStale(node);
}

Notes& NotesOf(NodeImpl& node) {
  if (!node.notes) node.notes = std::make_shared<Notes>();
  return *node.notes;
}

Extras& EditExtras(NodeImpl& node) {
  if (!node.extras) node.extras = std::make_shared<Extras>();
  return *node.extras;
}

const Extras& ExtrasOf(const NodeImpl& node) {
  static const auto* const none = new Extras;
  return node.extras ? *node.extras : *none;
}

void AdoptSubgraphs(NodeImpl& node) {
  for (Graph subgraph : Node(&node).subgraphs()) {
    subgraph.impl()->parent = &node;
    node.graph->may_hold_graphs = true;
  }
}

Declaration* NewDeclaration(ModelImpl& model, Declaration declaration) {
  model.declarations.push_back(std::move(declaration));
  return &model.declarations.back();
}

void AddGraphOutput(GraphImpl& graph, ValueImpl* value, Declaration declaration) {
  graph.outputs.push_back(NewDeclaration(*graph.model, std::move(declaration)));
  Node(graph.end).SetInput(static_cast<int>(graph.outputs.size()) - 1, Value(value));
}

ValueImpl* AddInitializer(GraphImpl& graph, Tensor tensor, std::string name) {
  ValueImpl* value = NewValue(graph, std::move(name));
  value->initializer = std::move(tensor);
  graph.initializers.push_back(value);
  return value;
}

void MarkStale(NodeImpl& node) {
  ++node.graph->model->edits;
  for (NodeImpl* holder = &node; holder; holder = holder->graph->parent) {
    holder->stale = true;
    holder->graph->stale = true;
  }
}

void MarkReadersStale(const ValueImpl& value) {
  for (const ValueImpl::Reader& reader : value.readers) MarkStale(*reader.node);
}

bool IsDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

int ImportedVersion(const std::vector<OpsetImport>& imports, std::string_view domain) {
  int64_t version = 0;
  for (const OpsetImport& import : imports) {
    if (import.domain == domain || (IsDefaultDomain(import.domain) && IsDefaultDomain(domain))) {
      version = std::max(version, import.version);
    }
  }
  // Far above any real opset, with room to count on from it.
  return static_cast<int>(std::min<int64_t>(version, 1 << 20));
}

const Function* FindFunction(const NodeImpl& call) {
  const ModelImpl& model = *call.graph->model;
  if (model.functions.empty()) return nullptr;
  auto found =
      model.function_index.find(FunctionKey(call.domain, call.op_type, ExtrasOf(call).overload));
  return found == model.function_index.end() ? nullptr : &model.functions[found->second];
}

void IndexFunctions(ModelImpl& model) {
  model.function_index.clear();
  for (size_t i = 0; i < model.functions.size(); ++i) {
    const Function& function = model.functions[i];
    model.function_index[FunctionKey(function.domain, function.name, function.overload)] = i;
  }
}

bool IsWeight(const ValueImpl& value) {
  const ModelImpl& model = *value.graph->model;
  if (!value.initializer || (value.pinned && model.has_training_info)) return false;
  return !value.is_input || (model.ir_version < 4 && value.graph == model.graph);
}

std::vector<GraphImpl*> AllGraphs(GraphImpl& root) {
  std::vector<GraphImpl*> graphs = {&root};
  for (size_t i = 0; i < graphs.size(); ++i) {
    if (!graphs[i]->may_hold_graphs) continue;
    for (NodeImpl* node = graphs[i]->first; node; node = node->next) {
      for (const Attribute& attribute : node->attributes) {
        if (const auto* subgraph = attribute.get<Graph>()) graphs.push_back(subgraph->impl());
      }
    }
  }
  return graphs;
}

}  // namespace onnxmend
