#include "lib/ir/clone.h"

#include <algorithm>

namespace onnxmend {

ValueImpl* Cloner::Lookup(ValueImpl* value) const {
  auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

void Cloner::BindAttributes(const Attributes& of_call, const Attributes& defaults) {
  of_call_ = &of_call;
  defaults_ = &defaults;
}

ValueImpl* Cloner::CloneValue(const ValueImpl& value, GraphImpl& into) {
  ValueImpl* copy = NewValue(into, value.name);
  copy->initializer = value.initializer;
  copy->pinned = value.pinned;
  Map(&value, copy);
  return copy;
}

std::optional<Attribute> Cloner::CloneAttribute(const Attribute& attribute, const GraphImpl& into) {
  const Attribute* source = &attribute;
  if (const auto* reference = attribute.get<Attribute::Reference>(); reference && of_call_) {
    source = nullptr;
    for (const Attributes* candidates : {defaults_, of_call_}) {
      auto found = std::ranges::find(*candidates, reference->name, &Attribute::name);
      if (found != candidates->end()) source = &*found;
    }
    if (!source) return std::nullopt;
  }
  Attribute::Data data = source->data();
  if (const auto* graph = source->get<Graph>()) {
    data = Graph(CloneGraph(*graph->impl(), *into.model, into.depth + 1));
  }
  Attribute copy(attribute.name(), std::move(data));
  AttributeEncoding::Of(copy) = AttributeEncoding::Of(*source);
  return copy;
}

NodeImpl* Cloner::CloneNode(const NodeImpl& node, NodeImpl& before) {
  NodeImpl* copy = NewNode(*before.graph, node.op_type);
  copy->domain = node.domain;
  copy->name = node.name;
  copy->opset = node.opset;
  copy->origin = node.origin;
  copy->writes_origin = node.writes_origin;
  if (node.extras)
    EditExtras(*copy) = {.overload = node.extras->overload, .doc_string = node.extras->doc_string};
  copy->named = node.named;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    Node(copy).SetInput(i, Value(Lookup(node.inputs[i].value)));
  }
  for (const Attribute& attribute : node.attributes) {
    if (std::optional<Attribute> bound = CloneAttribute(attribute, *before.graph)) {
      copy->attributes.push_back(*std::move(bound));
    }
  }
  AdoptSubgraphs(*copy);
  for (const ValueImpl* output : node.outputs) {
    if (output) {
      Map(output, AddOutput(*copy, output->name));
    } else {
      copy->outputs.push_back(nullptr);
    }
  }
  LinkBefore(*copy, before);
  return copy;
}

GraphImpl* Cloner::CloneGraph(const GraphImpl& graph, ModelImpl& model, int depth) {
  GraphImpl* copy = NewGraph(model, depth);
  copy->name = graph.name;
  copy->encoded = graph.encoded;
  auto declare = [&](const Declaration& original, ValueImpl* value) {
    Declaration* declaration = NewDeclaration(model, original);
    declaration->value = value;
    if (value && !value->declaration) value->declaration = declaration;
    return declaration;
  };

  for (const ValueImpl* input : graph.inputs) {
    ValueImpl* value = copy->inputs.emplace_back(CloneValue(*input, *copy));
    value->is_input = true;
    if (input->declaration) declare(*input->declaration, value);
  }
  for (ValueImpl* weight : graph.initializers) {
    if (weight->erased) continue;
    copy->initializers.push_back(weight->is_input ? Lookup(weight) : CloneValue(*weight, *copy));
  }
  absl::flat_hash_map<const NodeImpl*, NodeImpl*> copies;
  for (const NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    NodeImpl* cloned = CloneNode(*node, *copy->end);
    if (!graph.file_order.empty()) copies[node] = cloned;
  }
  for (const NodeImpl* node : graph.file_order) {
    if (!node->erased) copy->file_order.push_back(copies.at(node));
  }
  for (const Declaration* declaration : graph.value_info) {
    if (declaration->value && declaration->value->erased) continue;
    copy->value_info.push_back(declare(*declaration, Lookup(declaration->value)));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    AddGraphOutput(*copy, Lookup(graph.end->inputs[i].value), *graph.outputs[i]);
  }
  return copy;
}

std::vector<Value> Cloner::Inline(const GraphImpl& graph, const std::vector<Value>& arguments,
                                  NodeImpl& before) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Map(graph.inputs[i], i < arguments.size() ? arguments[i].impl() : nullptr);
  }
  for (const ValueImpl* weight : graph.initializers) {
    if (weight->erased || (weight->is_input && values_.at(weight))) continue;
    before.graph->initializers.push_back(CloneValue(*weight, *before.graph));
  }
  for (const NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    CloneNode(*node, before);
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.end->inputs.size());
  for (const NodeImpl::Input& output : graph.end->inputs) {
    outputs.emplace_back(Lookup(output.value));
  }
  return outputs;
}

}  // namespace onnxmend
