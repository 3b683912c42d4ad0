#include "lib/rewrite/finalize.h"

#include <algorithm>
#include <map>

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "lib/rewrite/ir_version.h"
#include "lib/shapes/declarations.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

Node AppendToOutput(GraphImpl& graph, int index, std::string op_type, int opset) {
  ValueImpl& value = *graph.end->inputs[index].value;
  NodeImpl& node = *NewNode(graph, std::move(op_type));
  node.opset = opset;
  node.origin = value.producer ? value.producer->origin : std::make_shared<Origin>();
  Node(&node).SetInput(0, Value(&value));
  LinkBefore(node, *graph.end);
  Graph(&graph).SetOutput(index, Value(AddOutput(node, graph.outputs[index]->name)));
  return Node(&node);
}

// Callers are written against the declared element type, so that wins over the computed one. But a
// Cast that cuts off fractions, or keeps only a truth, could as well hide a wrong declaration.
bool KeepsValues(DType from, DType to) {
  if (IsFloat(from)) return IsFloat(to);
  return (IsInteger(from) || from == DType::kBool) && (IsFloat(to) || IsInteger(to));
}

bool NeedsCast(const Model& model, int index, Value output) {
  const DeclaredType& type = model.graph().output_type(index);
  const Schema* cast = FindSchema("Cast", model.opset());
  const bool is_tensor = type.kind == ValueKind::kTensor && output.facts().kind == type.kind &&
                         !type.optional && !output.facts().has_element;
  const bool is_the_input = output.is_input() && output.name() == model.graph().output_name(index);
  return is_tensor && !is_the_input && type.dtype != output.dtype() &&
         KeepsValues(output.dtype(), type.dtype) && cast &&
         cast->input(0)->Allows(output.dtype()) && cast->output(0)->Allows(type.dtype);
}

void GiveOutputsTheirNodes(GraphImpl& graph, int opset) {
  absl::flat_hash_map<const ValueImpl*, std::string_view> claimed;
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    ValueImpl& value = *graph.end->inputs[i].value;
    const std::string& name = graph.outputs[i]->name;
    // The file may pass an input or a weight straight through, or list one output twice.
    const bool as_in_file = value.graph == &graph && !name.empty() && value.name == name;
    const auto [claim, is_first] = claimed.try_emplace(&value, name);
    const bool is_free = is_first || (graph.depth == 0 && claim->second == name);
    if (is_free && (as_in_file || CanServeAsOutput(value, graph))) continue;
    AppendToOutput(graph, i, "Identity", opset);
  }
}

struct Needs {
  absl::flat_hash_set<const Function*> functions;
  std::map<std::string, int> domains;

  void Collect(GraphImpl& graph) {
    for (Node node : Graph(&graph).AllNodes()) {
      int& version = domains[std::string(node.domain())];
      version = std::max(version, node.opset());
      const Function* callee = FindFunction(*node.impl());
      if (callee && functions.insert(callee).second) Collect(*callee->body);
    }
  }
};

// A missing import leaves the version open, so it is the first that all nodes of the domain fit.
int FirstVersionThatFits(const std::vector<Node>& nodes) {
  auto fits = [](Node node, int version) {
    const Schema* schema = FindSchema(node.op_type(), version, node.domain());
    return schema && !FindSignatureError(node, *schema);
  };
  for (int version = 1; version <= kNewestOpset; ++version) {
    if (std::ranges::all_of(nodes, [&](Node node) { return fits(node, version); })) return version;
  }
  return 1;
}

void AddImport(Model& model, const std::string& domain, int version) {
  std::vector<Node> nodes = model.graph().AllNodes();
  std::erase_if(nodes, [&](Node node) { return node.domain() != domain; });
  if (version == 0) version = FirstVersionThatFits(nodes);
  for (Node node : nodes) node.SetOpset(version);
  model.impl().imports.push_back({domain, version, ""});
}

// Runtimes take sizes of one name for equal, and reuse buffers on the strength of it.
bool BlankOverusedNames(const Model& model) {
  const std::map<std::string, Value> overused = FindOverusedNames(model);
  if (overused.empty()) return false;
  for (const Declared& declared : AllDeclarations(model)) {
    if (!declared.declaration->type.shape) continue;
    for (DeclaredType::Size& size : *declared.declaration->type.shape) {
      const auto* name = std::get_if<std::string>(&size);
      if (!name || !overused.contains(*name)) continue;
      size = {};
      declared.declaration->encoded_type.reset();
    }
  }
  return true;
}

}  // namespace

bool CanServeAsOutput(const ValueImpl& value, const GraphImpl& graph) {
  return value.producer && value.graph == &graph;
}

Baseline::Baseline(const Model& model) : opset(model.opset()) {
  Needs needs;
  needs.Collect(*model.impl().graph);
  for (const auto& [domain, version] : needs.domains) domains.insert(domain);
  for (const Function* function : needs.functions) functions.insert(function->body);
}

void CompleteStructure(Model& model, const Baseline& before, const Target& target,
                       const std::function<void(std::string_view)>& record) {
  ModelImpl& impl = model.impl();
  if (BlankOverusedNames(model)) record("name that stood for unequal sizes removed");
  for (int i = 0; Value output : model.graph().outputs()) {
    if (NeedsCast(model, i, output)) {
      AppendToOutput(*impl.graph, i, "Cast", model.opset())
          .SetAttribute({"to", model.graph().output_type(i).dtype});
      record("output cast to its declared type");
    }
    ++i;
  }
  for (GraphImpl* graph : AllGraphs(*impl.graph)) {
    if (!graph->file_order.empty()) record("graph sorted");
    graph->file_order.clear();
    GiveOutputsTheirNodes(*graph, model.opset());
  }

  Needs needs;
  needs.Collect(*impl.graph);
  // A function that nothing ever called stays, unless the others go or its opset no longer fits.
  const bool keep_uncalled =
      model.opset() == before.opset && needs.functions.size() == before.functions.size();
  std::vector<Function> kept;
  for (const Function& function : impl.functions) {
    if (keep_uncalled || needs.functions.contains(&function)) kept.push_back(function);
  }
  impl.functions = std::move(kept);
  IndexFunctions(impl);
  std::erase_if(impl.imports, [&](const OpsetImport& import) {
    return !IsDefaultDomain(import.domain) && !needs.domains.contains(import.domain) &&
           before.domains.contains(import.domain);
  });
  for (const auto& [domain, version] : needs.domains) {
    if (domain.empty() || std::ranges::count(impl.imports, domain, &OpsetImport::domain) > 0)
      continue;
    AddImport(model, domain, version);
    record("missing opset import added");
  }

  const int64_t version = ChooseIrVersion(model, before.opset, target);
  if (version < model.ir_version())
    record(fmt::format("IR version lowered from {} to {}", model.ir_version(), version));
  model.set_ir_version(version);
}

}  // namespace onnxmend
