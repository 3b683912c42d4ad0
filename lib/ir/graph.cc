#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

std::vector<Value> Living(const std::vector<ValueImpl*>& values) {
  std::vector<Value> handles;
  for (ValueImpl* value : values) {
    if (!value->erased) handles.emplace_back(value);
  }
  return handles;
}

void CollectNodes(const GraphImpl& graph, std::vector<Node>& nodes) {
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    for (const Attribute& attribute : node->attributes) {
      if (const auto* subgraph = attribute.get<Graph>()) CollectNodes(*subgraph->impl(), nodes);
    }
    nodes.emplace_back(node);
  }
}

}  // namespace

std::string_view Graph::name() const { return impl_->name; }
Node Graph::parent() const { return Node(impl_->parent); }
std::vector<Value> Graph::inputs() const { return Living(impl_->inputs); }
std::vector<Value> Graph::outputs() const { return Node(impl_->end).inputs(); }
std::vector<Value> Graph::initializers() const { return Living(impl_->initializers); }

std::vector<Node> Graph::nodes() const {
  if (!impl_->may_hold_graphs) return AllNodes();
  std::vector<Node> nodes;
  for (NodeImpl* node = impl_->first; node != impl_->end; node = node->next) {
    nodes.emplace_back(node);
  }
  return nodes;
}

std::vector<Node> Graph::AllNodes() const {
  std::vector<Node> nodes;
  ModelImpl& model = *impl_->model;
  if (impl_ == model.graph && model.listed_at == model.edits) return model.listed;
  CollectNodes(*impl_, nodes);
  if (impl_ == model.graph) {
    model.listed = nodes;
    model.listed_at = model.edits;
  }
  return nodes;
}

Value Graph::input(int index) const {
  return Value(index >= 0 && index < std::ssize(impl_->inputs) ? impl_->inputs[index] : nullptr);
}

Value Graph::output(int index) const { return Node(impl_->end).input(index); }
int Graph::num_outputs() const { return Node(impl_->end).num_inputs(); }
std::string_view Graph::output_name(int index) const { return impl_->outputs.at(index)->name; }
const DeclaredType& Graph::output_type(int index) const { return impl_->outputs.at(index)->type; }

void Graph::DeclareOutput(int index, DeclaredType type) const {
  Declaration& declaration = *impl_->outputs.at(index);
  if (declaration.type == type) return;
  declaration.type = std::move(type);
  declaration.encoded_type.reset();
}

void Graph::SetOutput(int index, Value value) const { Node(impl_->end).SetInput(index, value); }

void Graph::InsertOutput(int index, std::string name, Value value) const {
  std::vector<Value> values = outputs();
  values.insert(values.begin() + index, value);
  impl_->outputs.insert(impl_->outputs.begin() + index,
                        NewDeclaration(*impl_->model, {.name = std::move(name)}));
  Node(impl_->end).SetInputs(values);
}

int Graph::EraseUnusedInitializers() const {
  int count = 0;
  for (ValueImpl* weight : impl_->initializers) {
    if (weight->erased || weight->pinned || !weight->readers.empty() || !IsWeight(*weight))
      continue;
    weight->erased = true;
    ++count;
  }
  for (auto* list : {&impl_->initializers, &impl_->inputs}) {
    std::erase_if(*list, [](const ValueImpl* value) { return value->erased; });
  }
  return count;
}

int Graph::FreezeInitializers() const {
  return static_cast<int>(std::erase_if(impl_->inputs, [](ValueImpl* input) {
    if (!input->initializer) return false;
    input->is_input = false;
    input->declaration = nullptr;
    input->has_facts = false;
    MarkReadersStale(*input);
    return true;
  }));
}

}  // namespace onnxmend
