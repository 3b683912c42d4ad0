// What is wrong with the file as a whole: order, names, imports and declarations.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/shapes/declarations.h"
#include "lib/targets/rules.h"
#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

using Faults = std::vector<std::string>;
using Names = absl::flat_hash_set<std::string_view>;

// One finding stands for all faults of a kind, since one cause has usually made them all.
Detail Summary(const Faults& faults) {
  if (faults.empty()) return std::nullopt;
  if (faults.size() == 1) return faults.front();
  return fmt::format("{} (and {} more)", faults.front(), faults.size() - 1);
}

std::vector<GraphImpl*> GraphsOf(const RuleContext& context) {
  return AllGraphs(*context.model.impl().graph);
}

Detail Unsorted(const RuleContext& context) {
  Faults faults;
  for (const GraphImpl* graph : GraphsOf(context)) {
    if (graph->file_order.empty()) continue;
    faults.push_back(
        fmt::format("in graph '{}', a node stands above one that it reads", graph->name));
  }
  return Summary(faults);
}

Detail Unnamed(const RuleContext& context) {
  Faults faults;
  for (const GraphImpl* graph : GraphsOf(context)) {
    if (!graph->name.empty()) continue;
    faults.emplace_back(graph->parent ? "a subgraph has no name" : "the main graph has no name");
  }
  return Summary(faults);
}

bool WasJustNamed(const Model& model) { return model.impl().named_at == model.impl().edits; }

Detail SharedNodeNames(const RuleContext& context) {
  if (WasJustNamed(context.model)) return std::nullopt;
  Faults faults;
  for (GraphImpl* graph : GraphsOf(context)) {
    const std::vector<Node> nodes = Graph(graph).nodes();
    Names taken(nodes.size());
    for (Node node : nodes) {
      if (node.name().empty() || taken.insert(node.name()).second) continue;
      faults.push_back(fmt::format("several nodes are called '{}'", node.name()));
    }
  }
  return Summary(faults);
}

// A subgraph's inputs and weights may hide an outer name. Its nodes may not.
void FindReassignments(Graph graph, Names& visible, Faults& faults) {
  std::vector<std::string_view> own;
  auto define = [&](Value value) {
    const bool is_new = value.name().empty() || visible.insert(value.name()).second;
    if (is_new) own.push_back(value.name());
    return is_new;
  };
  auto complain = [&](Value value) {
    faults.push_back(fmt::format("'{}' is assigned more than once", value.name()));
  };
  for (Value input : graph.inputs()) {
    if (!define(input) && !graph.parent()) complain(input);
  }
  for (Value weight : graph.initializers()) {
    if (!weight.is_input() && !define(weight) && !graph.parent()) complain(weight);
  }
  for (Node node : graph.nodes()) {
    for (Graph subgraph : node.subgraphs()) FindReassignments(subgraph, visible, faults);
    for (Value output : node.outputs()) {
      if (!define(output)) complain(output);
    }
  }
  if (!graph.parent()) return;
  for (std::string_view name : own) visible.erase(name);
}

Detail SharedValueNames(const RuleContext& context) {
  if (WasJustNamed(context.model)) return std::nullopt;
  Names visible(context.model.impl().values.size());
  Faults faults;
  FindReassignments(context.model.graph(), visible, faults);
  return Summary(faults);
}

// A runtime that asks for imports at all adds those of the domains that it knows by itself.
Detail MissingImports(const RuleContext& context) {
  std::set<std::string_view> domains;
  for (Node node : context.model.graph().AllNodes()) domains.insert(node.domain());
  for (const OpsetImport& import : context.model.impl().imports)
    domains.erase(IsDefaultDomain(import.domain) ? std::string_view() : import.domain);
  Faults faults;
  Severity at_most = Severity::kInvalid;
  for (std::string_view domain : domains) {
    if (!domain.empty() && domain != "ai.onnx.ml" && domain != "com.microsoft")
      at_most = Severity::kRefused;
    faults.push_back(fmt::format("the model does not import the domain '{}'",
                                 domain.empty() ? "ai.onnx" : domain));
  }
  return faults.empty() ? Detail() : RuleFault(Summary(faults)->detail, at_most);
}

Detail IncompleteInterface(const RuleContext& context) {
  Faults faults;
  auto look_at = [&](std::string_view role, std::string_view name, const DeclaredType& type) {
    if (type.kind == ValueKind::kUnknown) {
      faults.push_back(fmt::format("the {} '{}' has no type", role, name));
    } else if (type.kind == ValueKind::kTensor && !type.optional && !type.shape) {
      faults.push_back(fmt::format("the {} '{}' has no shape, not even a rank", role, name));
    }
  };
  const Graph graph = context.model.graph();
  for (Value input : graph.inputs()) look_at("input", input.name(), input.declared_type());
  for (int i = 0, count = graph.num_outputs(); i < count; ++i)
    look_at("output", graph.output_name(i), graph.output_type(i));
  return Summary(faults);
}

Detail WrongTypes(const RuleContext& context) {
  Faults faults;
  for (const auto& [declaration, value, binds] : AllDeclarations(context.model)) {
    const DType declared = declaration->type.dtype;
    if (binds || declared == DType::kUnknown || value.dtype() == DType::kUnknown) continue;
    if (declared == value.dtype()) continue;
    faults.push_back(fmt::format("'{}' is declared as {}, but is {}{}", value.name(),
                                 Name(declared), Name(value.dtype()),
                                 value.is_output() ? "; redeclare it, or cast it" : ""));
  }
  return Summary(faults);
}

bool Contradicts(const std::vector<DeclaredType::Size>& declared, const Shape& shape) {
  return !std::ranges::equal(declared, shape, [](const DeclaredType::Size& size, Dim dim) {
    const auto* number = std::get_if<int64_t>(&size);
    return !number || *number < 0 || !dim.constant() || dim.constant() == *number;
  });
}

Detail WrongShapes(const RuleContext& context) {
  Faults faults;
  for (const auto& [declaration, value, binds] : AllDeclarations(context.model)) {
    const DeclaredType& type = declaration->type;
    if (binds || type.kind != ValueKind::kTensor || value.facts().kind != type.kind) continue;
    if (!type.shape || !value.shape() || !Contradicts(*type.shape, *value.shape())) continue;
    faults.push_back(fmt::format("'{}' is {}, and declared with another shape", value.name(),
                                 ToString(value.facts())));
  }
  return Summary(faults);
}

template <bool kIsShown>
Detail OverusedNames(const RuleContext& context) {
  Faults faults;
  for (const auto& [name, witness] : FindOverusedNames(context.model)) {
    if (kIsShown != static_cast<bool>(witness)) continue;
    faults.push_back(witness ? fmt::format("'{}' names unequal sizes, such as one of '{}', {}",
                                           name, witness.name(), ToString(witness.facts()))
                             : fmt::format("'{}' names several axes of the inputs", name));
  }
  return Summary(faults);
}

Detail WeightsAsInputs(const RuleContext& context) {
  const auto count = std::ranges::count_if(context.model.graph().inputs(),
                                           [](Value v) { return v.initializer().has_value(); });
  return DetailIf(count > 0 && context.model.ir_version() >= 4,
                  fmt::format("a caller could override {} of the weights{}", count,
                              context.target.Has(TargetTrait::kOverridableWeights)
                                  ? "; if none does, pass --assume frozen-weights"
                                  : ""));
}

Detail OtherOpset(const RuleContext& context) {
  const int opset = context.model.opset();
  const int asked = context.options.opset.value_or(opset);
  return DetailIf(opset != asked, fmt::format("the model has opset {}, not {}", opset, asked));
}

Detail Unconvertible(Node node, const RuleContext& context) {
  if (!node.impl()->bars_conversion) return std::nullopt;
  return fmt::format("it holds the model at opset {}", context.model.opset());
}

Detail Withdrawn(Node node) {
  if (!node.domain().empty() || !node.schema() || !node.schema()->deprecated) return std::nullopt;
  return fmt::format("opset {} no longer has {}", node.opset(), node.op_type());
}

}  // namespace

RuleDefs StructureRules() {
  using enum Severity;
  const std::string checker = "ONNX's checker";
  return {
      {"duplicate-node-name",
       "nodes that share a name",
       {},
       SharedNodeNames,
       kInvalid,
       "",
       kStandard},
      {"duplicate-value-name",
       "values that share a name",
       {},
       SharedValueNames,
       kInvalid,
       "",
       kStandard},
      {"declared-type",
       "declared type that is not the computed one",
       {},
       WrongTypes,
       kInvalid,
       "",
       kStandard},
      {"missing-import",
       "domain that is not imported",
       {},
       MissingImports,
       kInvalid,
       "No opset import for domain",
       checker},
      {"unsorted-nodes",
       "nodes out of order",
       {},
       Unsorted,
       kInvalid,
       "Nodes in a graph must be topologically sorted",
       checker},
      {"unnamed-graph",
       "graph without a name",
       {},
       Unnamed,
       kInvalid,
       "Field 'name' of 'graph' is required to be non-empty",
       checker},
      {"incomplete-interface",
       "input or output without a type or rank",
       {},
       IncompleteInterface,
       kInvalid,
       "Field 'shape' of 'type' is required but missing",
       checker},
      {"declared-shape",
       "declared shape that is not the computed one",
       {},
       WrongShapes,
       kInvalid,
       "Inferred shape and existing shape differ",
       checker},
      {"withdrawn-operator",
       "operator that the standard has withdrawn",
       {},
       Withdrawn,
       kInvalid,
       "is deprecated in domain_version",
       checker},
      {"shared-size-name",
       "one name for unequal sizes",
       {},
       OverusedNames<true>,
       kMisread,
       "Shape mismatch attempting to re-use buffer",
       kMeasured},
      {"placeholder-size-name",
       "placeholder that declares free sizes equal",
       {},
       OverusedNames<false>,
       kWarning,
       "",
       kStandard},
      {"weights-as-inputs",
       "weights that are listed as inputs",
       {},
       WeightsAsInputs,
       kWarning,
       "appears in graph inputs and will not be treated as constant",
       kMeasured},
      {"requested-opset",
       "opset other than the one asked for",
       {},
       OtherOpset,
       kRefused,
       "",
       "--opset"},
      {rules::kUnconvertibleNode,
       "node that has no form at the needed opset",
       {},
       Unconvertible,
       kRefused,
       "",
       kStandard},
  };
}

}  // namespace onnxmend
