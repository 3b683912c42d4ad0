#include <algorithm>

#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

void DropUse(NodeImpl& node, int index) {
  NodeImpl::Input& input = node.inputs[index];
  if (!input.value) return;
  auto& readers = input.value->readers;
  const ValueImpl::Reader moved = readers[input.reader] = readers.back();
  moved.node->inputs[moved.index].reader = input.reader;
  readers.pop_back();
  if (&node == node.graph->end) --input.value->output_uses;
  input = {};
}

void Dismantle(NodeImpl& node) {
  for (Graph subgraph : Node(&node).subgraphs()) {
    for (NodeImpl* inner = subgraph.impl()->first; inner; inner = inner->next) Dismantle(*inner);
  }
  for (int i = 0; i < std::ssize(node.inputs); ++i) DropUse(node, i);
  for (ValueImpl* output : node.outputs) {
    if (output) output->erased = true;
  }
  node.erased = true;
  if (int64_t* tally = std::exchange(node.tally, nullptr)) --*tally;
}

}  // namespace

std::string_view Node::op_type() const { return impl_ ? impl_->op_type : std::string_view(); }
std::string_view Node::domain() const {
  return !impl_ || IsDefaultDomain(impl_->domain) ? std::string_view() : impl_->domain;
}
std::string_view Node::name() const { return impl_ ? impl_->name : std::string_view(); }
Graph Node::graph() const { return Graph(impl_ ? impl_->graph : nullptr); }
bool Node::is_erased() const { return impl_ && impl_->erased; }
int Node::opset() const { return impl_ ? impl_->opset : 0; }
int Node::num_inputs() const { return impl_ ? static_cast<int>(impl_->inputs.size()) : 0; }
int Node::num_outputs() const { return impl_ ? static_cast<int>(impl_->outputs.size()) : 0; }

Node Node::next() const {
  return Node(impl_ && impl_->next != impl_->graph->end ? impl_->next : nullptr);
}

bool Node::Is(std::string_view op_type) const {
  return impl_ && impl_->op_type == op_type && IsDefaultDomain(impl_->domain);
}

Graph Node::callee() const {
  const Function* function = impl_ ? FindFunction(*impl_) : nullptr;
  return Graph(function ? function->body : nullptr);
}

Value Node::input(int index) const {
  return Value(index >= 0 && index < num_inputs() ? impl_->inputs[index].value : nullptr);
}

Value Node::output(int index) const {
  return Value(index >= 0 && index < num_outputs() ? impl_->outputs[index] : nullptr);
}

std::vector<Value> Node::inputs() const {
  std::vector<Value> values(num_inputs());
  for (int i = 0; i < num_inputs(); ++i) values[i] = input(i);
  return values;
}

std::vector<Value> Node::outputs() const {
  std::vector<Value> values(num_outputs());
  for (int i = 0; i < num_outputs(); ++i) values[i] = output(i);
  return values;
}

std::vector<Graph> Node::subgraphs() const {
  std::vector<Graph> graphs;
  for (const Attribute& attribute : attributes()) {
    if (const auto* graph = attribute.get<Graph>()) graphs.push_back(*graph);
  }
  return graphs;
}

const Attributes& Node::attributes() const {
  static const Attributes kNone;
  return impl_ ? impl_->attributes : kNone;
}

const Attribute* Node::FindAttribute(std::string_view name) const {
  auto found = std::ranges::find(attributes(), name, &Attribute::name);
  return found == attributes().end() ? nullptr : &*found;
}

int64_t Node::GetInt(std::string_view name, int64_t fallback) const {
  return Get<int64_t>(name).value_or(fallback);
}

float Node::GetFloat(std::string_view name, float fallback) const {
  return Get<float>(name).value_or(fallback);
}

std::string Node::GetString(std::string_view name, std::string_view fallback) const {
  return Get<std::string>(name).value_or(std::string(fallback));
}

Ints Node::GetInts(std::string_view name, Ints fallback) const {
  return Get<Ints>(name).value_or(std::move(fallback));
}

Graph Node::GetGraph(std::string_view name) const { return Get<Graph>(name).value_or(Graph()); }

std::optional<Ints> Node::GetIntsOrInput(std::string_view name, int index) const {
  return input(index) ? input(index).ints() : GetInts(name);
}

void Node::SetInput(int index, Value value) const {
  if (index >= num_inputs()) impl_->inputs.resize(index + 1);
  DropUse(*impl_, index);
  if (ValueImpl* source = value.impl()) {
    impl_->inputs[index] = {source, static_cast<int>(source->readers.size())};
    source->readers.push_back({impl_, index});
    if (impl_ == impl_->graph->end) ++source->output_uses;
  }
  MarkStale(*impl_);
}

void Node::SetInputs(const std::vector<Value>& values) const {
  for (int i = 0; i < num_inputs(); ++i) DropUse(*impl_, i);
  impl_->inputs.clear();
  for (int i = 0; i < std::ssize(values); ++i) SetInput(i, values[i]);
  MarkStale(*impl_);
}

void Node::SetAttribute(Attribute attribute) const {
  auto found = std::ranges::find(impl_->attributes, attribute.name(), &Attribute::name);
  if (found == impl_->attributes.end()) {
    impl_->attributes.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
  MarkStale(*impl_);
}

void Node::RemoveAttribute(std::string_view name) const {
  std::erase_if(impl_->attributes, [&](const Attribute& a) { return a.name() == name; });
  MarkStale(*impl_);
}

void Node::SetOpset(int opset) const {
  impl_->opset = opset;
  impl_->has_schema = false;
  MarkStale(*impl_);
}

void Node::Erase() const {
  if (impl_->erased) return;
  ++impl_->graph->model->edits;
  Dismantle(*impl_);
  // Its own links stay, so that a walk that stands on it can go on.
  (impl_->previous ? impl_->previous->next : impl_->graph->first) = impl_->next;
  impl_->next->previous = impl_->previous;
}

std::string_view Node::doc_string() const {
  if (!impl_) return {};
  const std::string& own = ExtrasOf(*impl_).doc_string;
  return own.empty() && impl_->writes_origin ? impl_->origin->doc_string : own;
}

void Node::SetDocString(std::string text) const { EditExtras(*impl_).doc_string = std::move(text); }

}  // namespace onnxmend
