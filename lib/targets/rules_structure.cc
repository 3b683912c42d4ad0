// What is wrong with the file as a whole: order, names, imports and declarations.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/opsets/convert.h"
#include "lib/schema/schema.h"
#include "lib/shapes/declarations.h"
#include "lib/targets/rule.h"
#include "onnxmend/analysis.h"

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

std::vector<GraphImpl*> GraphsOf(const Survey& survey) {
  return AllGraphs(*survey.model.impl().graph);
}

Detail Unsorted(const Survey& survey) {
  Faults faults;
  for (const GraphImpl* graph : GraphsOf(survey)) {
    if (graph->file_order.empty()) continue;
    faults.push_back(
        fmt::format("in graph '{}', a node stands above one that it reads", graph->name));
  }
  return Summary(faults);
}

Detail Unnamed(const Survey& survey) {
  Faults faults;
  for (const GraphImpl* graph : GraphsOf(survey)) {
    if (!graph->name.empty()) continue;
    faults.emplace_back(graph->parent ? "a subgraph has no name" : "the main graph has no name");
  }
  return Summary(faults);
}

Detail SharedNodeNames(const Survey& survey) {
  Faults faults;
  for (GraphImpl* graph : GraphsOf(survey)) {
    Names taken;
    for (Node node : Graph(graph).nodes()) {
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
  for (std::string_view name : own) visible.erase(name);
}

Detail SharedValueNames(const Survey& survey) {
  Names visible;
  Faults faults;
  FindReassignments(survey.model.graph(), visible, faults);
  return Summary(faults);
}

// ONNX Runtime imports the domains that it knows by itself, and the others ask for no import.
template <bool kIsFatal>
Detail MissingImports(const Survey& survey) {
  std::set<std::string_view> domains;
  for (Node node : survey.model.graph().AllNodes()) domains.insert(node.domain());
  for (const OpsetImport& import : survey.model.impl().imports)
    domains.erase(IsDefaultDomain(import.domain) ? std::string_view() : import.domain);
  Faults faults;
  for (std::string_view domain : domains) {
    const bool is_known = domain.empty() || domain == "ai.onnx.ml" || domain == "com.microsoft";
    if (kIsFatal != (survey.target.IsOnnxRuntime() && !is_known)) continue;
    faults.push_back(fmt::format("the model does not import the domain '{}'",
                                 domain.empty() ? "ai.onnx" : domain));
  }
  return Summary(faults);
}

Detail IncompleteInterface(const Survey& survey) {
  Faults faults;
  auto look_at = [&](std::string_view role, std::string_view name, const DeclaredType& type) {
    if (type.kind == ValueKind::kUnknown) {
      faults.push_back(fmt::format("the {} '{}' has no type", role, name));
    } else if (type.kind == ValueKind::kTensor && !type.optional && !type.shape) {
      faults.push_back(fmt::format("the {} '{}' has no shape, not even a rank", role, name));
    }
  };
  const Graph graph = survey.model.graph();
  for (Value input : graph.inputs()) look_at("input", input.name(), input.declared_type());
  for (int i = 0, count = static_cast<int>(graph.outputs().size()); i < count; ++i)
    look_at("output", graph.output_name(i), graph.output_type(i));
  return Summary(faults);
}

Detail WrongTypes(const Survey& survey) {
  Faults faults;
  for (const auto& [declaration, value, binds] : AllDeclarations(survey.model)) {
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

Detail WrongShapes(const Survey& survey) {
  Faults faults;
  for (const auto& [declaration, value, binds] : AllDeclarations(survey.model)) {
    const DeclaredType& type = declaration->type;
    if (binds || type.kind != ValueKind::kTensor || value.facts().kind != type.kind) continue;
    if (!type.shape || !value.shape() || !Contradicts(*type.shape, *value.shape())) continue;
    faults.push_back(fmt::format("'{}' is {}, and declared with another shape", value.name(),
                                 ToString(value.facts())));
  }
  return Summary(faults);
}

template <bool kIsShown>
Detail OverusedNames(const Survey& survey) {
  Faults faults;
  for (const auto& [name, witness] : FindOverusedNames(survey.model)) {
    if (kIsShown != static_cast<bool>(witness)) continue;
    faults.push_back(witness ? fmt::format("'{}' names unequal sizes, such as one of '{}', {}",
                                           name, witness.name(), ToString(witness.facts()))
                             : fmt::format("'{}' names several axes of the inputs", name));
  }
  return Summary(faults);
}

Detail WeightsAsInputs(const Survey& survey) {
  const auto count = std::ranges::count_if(survey.model.graph().inputs(),
                                           [](Value v) { return v.initializer().has_value(); });
  return DetailIf(
      count > 0 && survey.model.ir_version() >= 4,
      fmt::format(
          "a caller could override {} of the weights{}", count,
          survey.target.IsOnnxRuntime() ? "; if none does, pass --assume frozen-weights" : ""));
}

Detail OtherOpset(const Survey& survey) {
  const int opset = survey.model.opset();
  const int asked = survey.options.opset.value_or(opset);
  return DetailIf(opset != asked, fmt::format("the model has opset {}, not {}", opset, asked));
}

Detail Unconvertible(Node node, const Survey& survey) {
  if (!BarsConversion(node)) return std::nullopt;
  return fmt::format("it holds the model at opset {}", survey.model.opset());
}

Detail Withdrawn(Node node, const Survey& /*unused*/) {
  if (!node.domain().empty() || !node.schema() || !node.schema()->deprecated) return std::nullopt;
  return fmt::format("opset {} no longer has {}", node.opset(), node.op_type());
}

constexpr std::string_view kChecker = "ONNX's checker";
constexpr std::string_view kMeasured = "measured in ONNX Runtime 1.26";

// For a fault that stops ONNX Runtime, and that the other targets are not known to mind.
void AddFatalToOnnxRuntime(Rules& rules, Rule rule) {
  rule.source = kMeasured;
  rule.applies = OnOnnxRuntime;
  rules.push_back(rule);
  rule.severity = Severity::kInvalid;
  rule.message = "";
  rule.source = "the ONNX standard";
  rule.applies = [](const Target& target) { return !target.IsOnnxRuntime(); };
  rules.push_back(rule);
}

void AddInvalid(Rules& rules, Rule rule) {
  rule.severity = Severity::kInvalid;
  rule.source = kChecker;
  rules.push_back(rule);
}

}  // namespace

void AddStructureRules(Rules& rules) {
  AddFatalToOnnxRuntime(rules, {.id = "duplicate-node-name",
                                .title = "nodes that share a name",
                                .message = "two nodes with same node name",
                                .check_model = SharedNodeNames});
  AddFatalToOnnxRuntime(rules, {.id = "duplicate-value-name",
                                .title = "values that share a name",
                                .message = "Duplicate definition of name",
                                .check_model = SharedValueNames});
  AddFatalToOnnxRuntime(rules, {.id = "declared-type",
                                .title = "declared type that is not the computed one",
                                .message = "does not match expected type",
                                .check_model = WrongTypes});
  Rule missing_import{.id = "missing-import",
                      .title = "domain that is not imported",
                      .message = "No opset import for domain",
                      .source = kMeasured,
                      .check_model = MissingImports<true>};
  rules.push_back(missing_import);
  missing_import.check_model = MissingImports<false>;
  AddInvalid(rules, missing_import);
  AddInvalid(rules, {.id = "unsorted-nodes",
                     .title = "nodes out of order",
                     .message = "Nodes in a graph must be topologically sorted",
                     .check_model = Unsorted});
  AddInvalid(rules, {.id = "unnamed-graph",
                     .title = "graph without a name",
                     .message = "Field 'name' of 'graph' is required to be non-empty",
                     .check_model = Unnamed});
  AddInvalid(rules, {.id = "incomplete-interface",
                     .title = "input or output without a type or rank",
                     .message = "Field 'shape' of 'type' is required but missing",
                     .check_model = IncompleteInterface});
  AddInvalid(rules, {.id = "declared-shape",
                     .title = "declared shape that is not the computed one",
                     .message = "Inferred shape and existing shape differ",
                     .check_model = WrongShapes});
  AddInvalid(rules, {.id = "withdrawn-operator",
                     .title = "operator that the standard has withdrawn",
                     .message = "is deprecated in domain_version",
                     .check_node = Withdrawn});
  rules.push_back({.id = "shared-size-name",
                   .title = "one name for unequal sizes",
                   .severity = Severity::kMisread,
                   .message = "Shape mismatch attempting to re-use buffer",
                   .source = kMeasured,
                   .check_model = OverusedNames<true>});
  rules.push_back({.id = "placeholder-size-name",
                   .title = "placeholder that declares free sizes equal",
                   .severity = Severity::kWarning,
                   .source = "the ONNX standard",
                   .check_model = OverusedNames<false>});
  rules.push_back({.id = "weights-as-inputs",
                   .title = "weights that are listed as inputs",
                   .severity = Severity::kWarning,
                   .message = "appears in graph inputs and will not be treated as constant",
                   .source = kMeasured,
                   .check_model = WeightsAsInputs});
  rules.push_back({.id = "requested-opset",
                   .title = "opset other than the one asked for",
                   .source = "--opset",
                   .check_model = OtherOpset});
  rules.push_back({.id = "unconvertible-node",
                   .title = "node that has no form at the needed opset",
                   .source = "the ONNX standard",
                   .check_node = Unconvertible});
}

}  // namespace onnxmend
