// The builder's primitives: nodes, constants, subgraphs and copies.
#include "onnxmend/builder.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/io/decode.h"
#include "lib/io/wire.h"
#include "lib/ir/clone.h"
#include "lib/ops/catalog.h"
#include "lib/ops/libonnx.h"
#include "lib/rewrite/attention.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/inference.h"
#include "onnxmend/operators.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace {

constexpr int64_t kLargestSharedConstant = 1024;

// A lowering may build a node for each of some count in the file, and that count may be anything.
void Charge(Patch& patch, int64_t values) {
  const int64_t most =
      10'000 + 64 * (std::ssize(patch.root.inputs) + std::ssize(patch.root.outputs));
  patch.built += values;
  Require(values >= 0 && patch.built <= most, "its replacement would have more than {} values",
          most);
}

DType LiteralType(const Operands& inputs, int index, const Schema& schema) {
  const Schema::Parameter* parameter = schema.input(index);
  Require(parameter != nullptr, "{} has no input {}", schema.op_type, index);
  for (int i = 0; parameter->homogeneous && i < std::ssize(inputs); ++i) {
    const auto* value = std::get_if<Value>(&inputs[i].data);
    if (value && *value && schema.input(i) &&
        schema.input(i)->type_variable == parameter->type_variable) {
      return TypeOf(*value);
    }
  }
  const DType natural = CommonType({inputs[index]});
  if (parameter->Allows(natural) || parameter->dtypes.empty()) return natural;
  return parameter->Allows(DType::kFloat32) ? DType::kFloat32 : parameter->dtypes.front();
}

template <typename Copy>
void CopyAndInfer(Patch& patch, Copy copy) {
  NodeImpl* const before = patch.position->previous;
  const auto& nodes = patch.model().nodes;
  const size_t first = nodes.size();
  copy();
  // A subgraph may return an argument that the call omits.
  for (size_t i = first; i < nodes.size(); ++i) {
    if (&nodes[i] != nodes[i].graph->end) continue;
    for (const NodeImpl::Input& output : nodes[i].inputs)
      Require(output.value != nullptr, "a subgraph would lack an output");
  }
  NodeImpl* node = before ? before->next : patch.position->graph->first;
  for (; node != patch.position; node = node->next) RefreshTentative(*node);
}

Attributes DefaultsOf(const Schema& schema) {
  Attributes defaults;
  for (const Schema::AttributeSpec& spec : schema.attributes) {
    if (spec.default_value) defaults.emplace_back(spec.name, *spec.default_value);
  }
  return defaults;
}

Function StandardDefinition(Node node, ModelImpl& model) {
  std::vector<DeclaredType> types;
  for (Value input : node.inputs()) {
    if (input) TypeOf(input);
    types.push_back(ToDeclared(input.facts()));
  }
  std::optional<std::string> bytes = node.schema() ? FindDefinition(node, types) : std::nullopt;
  Require(bytes.has_value(), "the standard does not define {} by other operators", node.op_type());
  Function function;
  try {
    function = DecodeFunction(*std::move(bytes), model);
  } catch (const FormatError& error) {
    // ONNX writes a definition even for attributes that make no sense.
    Decline("the standard's definition does not fit it: {}", error.what());
  }
  function.defaults = DefaultsOf(*node.schema());
  for (Node inner : Graph(function.body).AllNodes()) {
    if (ImportedVersion(function.imports, inner.domain()) == 0) inner.SetOpset(node.opset());
    inner.impl()->origin = node.impl()->origin;
    inner.impl()->named = inner.impl()->writes_origin = false;
    for (Value output : inner.outputs()) {
      if (output) output.impl()->name.clear();
    }
  }
  return function;
}

}  // namespace

Graph BuildSubgraph(Patch& patch, std::string name, const std::vector<Facts>& inputs,
                    const std::function<Values(const Values&)>& body) {
  const GraphImpl& outer = *patch.position->graph;
  Require(outer.depth < kMaxNesting, "its subgraphs would nest too deep");
  GraphImpl& graph = *NewGraph(patch.model(), outer.depth + 1);
  graph.name = std::move(name);
  graph.conditions = outer.conditions;
  for (const Facts& facts : inputs) {
    ValueImpl& input = *graph.inputs.emplace_back(NewValue(graph));
    input.is_input = true;
    input.declaration = NewDeclaration(patch.model(), {.type = ToDeclared(facts), .value = &input});
    SetFacts(input, facts);
  }
  SetOutputs(graph, BuildAtEnd(patch, graph, [&] { return body(Graph(&graph).inputs()); }));
  return Graph(&graph);
}

Values BuildAtEnd(Patch& patch, GraphImpl& graph, const std::function<Values()>& build) {
  const absl::Cleanup leave = [&patch, old = patch.position] { patch.position = old; };
  patch.position = graph.end;
  return build();
}

void SetOutputs(GraphImpl& graph, const Values& outputs) {
  Node(graph.end).SetInputs({});
  graph.outputs.clear();
  for (Value output : outputs) {
    Require(static_cast<bool>(output), "a subgraph would lack an output");
    DeclaredType type = ToDeclared(output.facts());
    if (type.dtype == DType::kUnknown) type = {};
    AddGraphOutput(graph, output.impl(), {.type = std::move(type)});
  }
}

const Options& Builder::options() const { return patch_.options; }
void Builder::Describe(std::string description) { patch_.description = std::move(description); }

Value Builder::Constant(const Tensor& tensor) {
  ModelImpl& model = patch_.model();
  if (ByteSize(tensor) > kLargestSharedConstant || tensor.dtype() == DType::kString) {
    return Value(AddInitializer(*model.graph, tensor));
  }
  ValueImpl*& shared = model.constants[fmt::format("{}[{}]{}", Name(tensor.dtype()),
                                                   fmt::join(tensor.shape(), ","), tensor.bytes())];
  if (!shared || shared->erased) shared = AddInitializer(*model.graph, tensor);
  return Value(shared);
}

Value Builder::ConstantFrom(Value constant, std::string_view recipe,
                            const std::function<Tensor(const Tensor&)>& make) {
  const std::string key = fmt::format("{} of {}", recipe, constant.impl()->id);
  auto& known = patch_.model().constants;
  if (const auto found = known.find(key); found != known.end() && !found->second->erased)
    return Value(found->second);
  const Value made = Constant(make(constant.constant().value()));
  // The new weight takes the name when the old one is gone.
  if (made.name().empty() && ByteSize(*made.constant()) > kLargestSharedConstant)
    made.SetName(std::string(constant.name()));
  known[key] = made.impl();
  return made;
}

Values Builder::OpAt(int opset, int outputs, std::string_view op_type, const Operands& inputs,
                     Attributes attributes) {
  const bool is_contributed = op_type.starts_with("com.microsoft::");
  if (is_contributed) op_type.remove_prefix(op_type.rfind(':') + 1);
  const Schema* schema =
      is_contributed ? FindContributedSchema(op_type) : FindSchema(op_type, opset);
  Require(schema != nullptr, "opset {} has no {}", opset, op_type);
  Charge(patch_, outputs);
  Values values;
  values.reserve(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const auto* value = std::get_if<Value>(&inputs[i].data);
    values.push_back(value ? *value : Cast(inputs[i], LiteralType(inputs, i, *schema)));
  }
  while (!values.empty() && !values.back()) values.pop_back();

  NodeImpl& impl = *NewNode(*patch_.position->graph, std::string(op_type));
  const Node node(&impl);
  impl.opset = opset;
  if (is_contributed) impl.domain = kContributedDomain;
  impl.schema = is_contributed ? nullptr : schema;
  impl.has_schema = true;
  // The end of a graph has none.
  impl.origin = patch_.root.origin ? patch_.root.origin : std::make_shared<Origin>();
  impl.attributes = std::move(attributes);
  AdoptSubgraphs(impl);
  node.SetInputs(values);
  for (int i = 0; i < outputs; ++i) AddOutput(impl);
  LinkBefore(impl, *patch_.position);
  RefreshTentative(impl);
  if (!FitsItsSignature(node)) {
    Decline("it would need a {} of which {}", op_type,
            FindSignatureError(node, *schema).value_or("the subgraph does not fit"));
  }
  const std::string& failure = ExtrasOf(impl).failure;
  Require(failure.empty(), "it would need a {} that cannot run: {}", op_type, failure);

  Values results = node.outputs();
  auto is_folded = [&](Value result) {
    return result.constant() && (op_type != "Slice" || result.constant()->size() != 0 ||
                                 !target().Minds(rules::kEmptyConstant));
  };
  if (std::ranges::all_of(results, is_folded)) {
    for (Value& result : results) result = Constant(*result.constant());
    node.Erase();
  }
  return results;
}

Values Builder::MultiOp(int outputs, std::string_view op_type, const Operands& inputs,
                        Attributes attributes) {
  Values results = OpAt(kOpset, outputs, op_type, inputs, std::move(attributes));
  if (const Node node = results.at(0).producer()) {
    const std::optional<std::string> error = FindTypeError(node, *node.schema());
    Require(!error, "it would need a {} of which {}", op_type, error.value_or(""));
  }
  return results;
}

Value Builder::Op(std::string_view op_type, const Operands& inputs, Attributes attributes) {
  return MultiOp(1, op_type, inputs, std::move(attributes)).front();
}

Values Builder::If(Value condition, const std::function<Values()>& then,
                   const std::function<Values()>& otherwise) {
  if (const std::optional<double> known = condition.number())
    return *known != 0 ? then() : otherwise();
  const Graph first = BuildSubgraph(patch_, "then", {}, [&](const Values&) { return then(); });
  const Graph second =
      BuildSubgraph(patch_, "else", {}, [&](const Values&) { return otherwise(); });
  return OpAt(kOpset, static_cast<int>(first.outputs().size()), "If", {condition},
              {{"then_branch", first}, {"else_branch", second}});
}

Values Builder::Loop(const Operand& trips, const Values& initial,
                     const std::function<Values(Value, const Values&)>& body) {
  std::vector<Facts> inputs = {{ValueKind::kTensor, DType::kInt64, Shape()},
                               {ValueKind::kTensor, DType::kBool, Shape()}};
  for (Value value : initial) inputs.push_back({value.facts().kind, TypeOf(value), value.shape()});
  const Graph graph = BuildSubgraph(patch_, "body", inputs, [&](const Values& arguments) {
    Values outputs = body(arguments[0], {arguments.begin() + 2, arguments.end()});
    outputs.insert(outputs.begin(), arguments[1]);
    return outputs;
  });
  Operands operands = {Cast(trips, DType::kInt64), Operand(true)};
  operands.insert(operands.end(), initial.begin(), initial.end());
  return OpAt(kOpset, graph.num_outputs() - 1, "Loop", operands, {{"body", graph}});
}

Node Builder::Clone(Node node, const Replacements& replacements) {
  Cloner cloner;
  for (auto [from, to] : replacements) cloner.Map(from.impl(), to.impl());
  NodeImpl* copy = cloner.CloneNode(*node.impl(), *patch_.position);
  RefreshTentative(*copy);
  return Node(copy);
}

Values Builder::Inline(Graph graph, const Values& arguments) {
  Values results;
  CopyAndInfer(patch_,
               [&] { results = Cloner().Inline(*graph.impl(), arguments, *patch_.position); });
  return results;
}

Values Builder::InlineDefinition(Node node) {
  const Function* local = FindFunction(*node.impl());
  if (!local && node.schema() && node.Is("Attention")) {
    Values results = DefineAttention(node, *this);
    results.resize(node.num_outputs());
    return results;
  }
  const Function function = local ? *local : StandardDefinition(node, patch_.model());
  Cloner cloner;
  cloner.BindAttributes(node.attributes(), function.defaults);
  const size_t first = patch_.model().nodes.size();
  Values results;
  CopyAndInfer(patch_,
               [&] { results = cloner.Inline(*function.body, node.inputs(), *patch_.position); });
  for (size_t i = first; !node.name().empty() && i < patch_.model().nodes.size(); ++i) {
    NodeImpl& copy = patch_.model().nodes[i];
    if (!copy.named) continue;
    copy.name = fmt::format("{}/{}", node.name(), copy.name.empty() ? copy.op_type : copy.name);
  }
  return results;
}

}  // namespace onnxmend
