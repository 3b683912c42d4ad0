#include "lib/reduce/cutter.h"

#include "lib/ir/clone.h"
#include "lib/ir/tensor_impl.h"
#include "lib/rewrite/finalize.h"
#include "onnxmend/analysis.h"
#include "onnxmend/mend.h"
#include "onnxmend/weights.h"

namespace onnxmend::reduce {
namespace {

// Larger constants are weights, and smaller ones settings.
constexpr int64_t kLargestSetting = 16;
// Past this, an output is left without a shape rather than drag the rest of the model along.
constexpr int kMostAddedReaders = 64;

std::optional<Tensor> ContentOf(Value value) {
  return value.initializer() ? value.initializer() : value.constant();
}

int64_t Shrunk(int64_t size, const Selection& selection) {
  const auto found = selection.sizes.find(size);
  return found == selection.sizes.end() ? size : found->second;
}

DeclaredType Shrunk(DeclaredType type, const Selection& selection) {
  for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
    if (auto* size = std::get_if<int64_t>(&(*type.shape)[i])) *size = Shrunk(*size, selection);
  }
  return type;
}

Tensor Shrunk(const Tensor& tensor, const Selection& selection) {
  const bool holds_sizes = tensor.dtype() == DType::kInt64 && tensor.size() <= kLargestSetting;
  const Ints old = holds_sizes ? tensor.ints() : tensor.shape();
  Ints numbers = old;
  for (int64_t& number : numbers) number = Shrunk(number, selection);
  if (numbers == old || tensor.dtype() == DType::kString) return tensor;
  if (holds_sizes) return Tensor::FromInts(DType::kInt64, tensor.shape(), numbers);
  const int64_t bytes = (*CountElements(numbers) * BitWidth(tensor.dtype()) + 7) / 8;
  return Tensor::FromBytes(tensor.dtype(), numbers, std::string(tensor.bytes().substr(0, bytes)));
}

Model WithoutGraph(const Model& model) {
  Model shell = model.Clone();
  ModelImpl& impl = shell.impl();
  impl.graph = NewGraph(impl, 0);
  // Before version 4, every weight would have to be an input too.
  impl.ir_version = std::max<int64_t>(impl.ir_version, 4);
  return shell;
}

}  // namespace

std::vector<Node> Operations(Graph graph) {
  std::vector<Node> nodes = graph.nodes();
  std::erase_if(nodes, [](Node node) { return node.Is("Constant") && node.output().constant(); });
  return nodes;
}

Values AllInputs(Node node, const Selection& selection) {
  Values inputs = node.inputs();
  if (!selection.hollow.contains(node))
    std::ranges::copy(CapturedValues(node), std::back_inserter(inputs));
  std::erase(inputs, Value());
  return inputs;
}

Cutter::Cutter(const Model& model) : model_(model) {
  Values values;
  for (Node node : model.graph().AllNodes()) {
    order_.emplace(node, order_.size());
    std::ranges::copy(node.outputs(), std::back_inserter(values));
    auto is_sparse = [](Value v) {
      return v && !v.producer() && !v.is_input() && !v.initializer();
    };
    if (std::ranges::any_of(node.inputs(), is_sparse))
      throw std::invalid_argument(
          "a model with sparse initializers cannot be reduced; store them dense");
    for (Graph subgraph : node.subgraphs())
      std::ranges::copy(subgraph.inputs(), std::back_inserter(values));
  }
  std::erase(values, Value());
  // Only the types matter, and those are the same whichever library a node is from.
  const Options guessing = {.assume = {"declared-shapes", "maskrcnn-benchmark"}};
  types_ =
      TypesToDeclare(model, values, [&](Model& copy) { return Mend(copy, guessing).status(); });
  for (Value input : model.graph().inputs()) types_[input] = input.declared_type();
}

bool Cutter::IsKnown(Value value) const { return ContentOf(value) || IsComplete(types_.at(value)); }

bool Cutter::CanBypass(Node node) const {
  return node.num_outputs() == 1 && node.output() && types_.contains(node.input(0)) &&
         IsComplete(types_.at(node.output())) &&
         types_.at(node.input(0)) == types_.at(node.output());
}

bool Cutter::CanHollow(Node node) const {
  return (node.Is("If") || node.Is("Loop")) &&
         std::ranges::all_of(node.outputs(), [&](Value output) {
           return output && IsComplete(types_.at(output)) &&
                  types_.at(output).kind == ValueKind::kTensor;
         });
}

// A body hands its states on as they are, and every other result is a constant of zeros.
void Cutter::Hollow(Node original, Node copy) const {
  for (const Attribute& attribute : original.attributes()) {
    const Graph* old = attribute.get<Graph>();
    if (!old) continue;
    GraphImpl& graph = *NewGraph(*copy.graph().impl()->model, 1);
    for (Value input : old->inputs()) {
      ValueImpl* twin = graph.inputs.emplace_back(NewValue(graph, input.impl()->name));
      twin->is_input = true;
      twin->declaration =
          NewDeclaration(*graph.model, {.type = input.declared_type(), .value = twin});
      if (graph.inputs.size() > 1) AddGraphOutput(graph, twin, {.type = input.declared_type()});
    }
    const int states = std::max(original.Is("Loop") ? original.num_inputs() - 2 : 0, 0);
    for (int i = states; i < original.num_outputs(); ++i) {
      DeclaredType type = types_.at(original.output(i));
      if (original.Is("Loop") && !type.shape->empty()) type.shape->erase(type.shape->begin());
      Ints shape;
      for (const DeclaredType::Size& size : *type.shape)
        shape.push_back(std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : 1);
      type.shape.reset();
      AddGraphOutput(graph, AddInitializer(graph, Tensor::FromInts(type.dtype, shape, {0})),
                     {.type = type});
    }
    copy.impl()->attributes.emplace_back(attribute.name(), Graph(&graph));
  }
  AdoptSubgraphs(*copy.impl());
}

Selection Cutter::Completed(Selection selection) const {
  std::vector<Node>& nodes = selection.nodes;
  absl::flat_hash_set<Node> chosen(nodes.begin(), nodes.end());
  int added_readers = 0;
  auto add = [&](Node node) {
    if (node && !selection.bypassed.contains(node) && chosen.insert(node).second)
      nodes.push_back(node);
  };
  for (size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const Node node = nodes[i];
    for (Value input : AllInputs(node, selection)) {
      if (!IsKnown(input)) add(input.producer());
    }
    for (Value output : node.outputs()) {
      if (!output || IsKnown(output)) continue;
      Node reader;
      for (const Use use : output.uses()) {
        Node holder = use.node;
        while (holder && !chosen.contains(holder) && holder.graph() != node.graph())
          holder = holder.graph().parent();
        if (!reader || chosen.contains(holder)) reader = holder;
      }
      if (reader && !chosen.contains(reader) && ++added_readers <= kMostAddedReaders) add(reader);
    }
  }
  std::ranges::sort(nodes, {}, [&](Node node) { return order_.at(node); });
  return selection;
}

Model Cutter::Cut(const Selection& selection) const {
  Model part = WithoutGraph(model_);
  GraphImpl& graph = *part.impl().graph;
  Cloner cloner;
  auto is_there = [&](Value value) { return cloner.Lookup(value.impl()) != value.impl(); };
  auto supply = [&](Value value) {
    const std::optional<Tensor> content = ContentOf(value);
    const bool is_weight =
        content && content->size() > kLargestSetting && IsFloat(content->dtype());
    if (content && !(is_weight && selection.has_weights_as_inputs))
      return AddInitializer(graph, Shrunk(*content, selection), value.impl()->name);
    ValueImpl* input = graph.inputs.emplace_back(NewValue(graph, value.impl()->name));
    input->is_input = true;
    DeclaredType type =
        content ? DeclaredType{ValueKind::kTensor, false, content->dtype()} : types_.at(value);
    if (content) type.shape.emplace(content->shape().begin(), content->shape().end());
    input->declaration = NewDeclaration(part.impl(), DeclarationOf(value, Shrunk(type, selection)));
    input->declaration->value = input;
    return input;
  };
  bool calls = false;
  for (Node node : selection.nodes) {
    for (Value input : AllInputs(node, selection)) {
      Value source = input;
      while (selection.bypassed.contains(source.producer())) source = source.producer().input(0);
      if (!is_there(source)) cloner.Map(source.impl(), supply(source));
      cloner.Map(input.impl(), cloner.Lookup(source.impl()));
    }
    if (selection.hollow.contains(node)) {
      NodeImpl bare = *node.impl();
      bare.attributes.clear();
      Hollow(node, Node(cloner.CloneNode(bare, *graph.end)));
    } else {
      cloner.CloneNode(*node.impl(), *graph.end);
    }
    calls |= node.callee() || !node.subgraphs().empty();
  }
  if (!calls) {
    part.impl().functions.clear();
    IndexFunctions(part.impl());
  }
  for (Node node : selection.nodes) {
    auto is_read = [&](Value output) {
      return Value(cloner.Lookup(output.impl())).use_count() > 0;
    };
    for (Value output : node.outputs()) {
      // A result that the original does not read either is given out only if no other is.
      const bool is_spare = output.use_count() == 0 && std::ranges::any_of(node.outputs(), is_read);
      if (!output || is_spare || (is_read(output) && !(output.is_output() && IsKnown(output))))
        continue;
      const Value copy(cloner.Lookup(output.impl()));
      const DeclaredType inferred = Describe(copy.facts());
      AddGraphOutput(
          graph, copy.impl(),
          DeclarationOf(output,
                        IsComplete(inferred) ? inferred : Shrunk(types_.at(output), selection)));
    }
  }
  AssignNames(part);
  return part;
}

}  // namespace onnxmend::reduce
