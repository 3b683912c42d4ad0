#include "onnxmend/analysis.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

bool IsKnown(const Facts& facts) {
  const bool is_tensors = facts.kind == ValueKind::kTensor || facts.kind == ValueKind::kSequence;
  return is_tensors && facts.dtype != DType::kUnknown;
}

// The interface keeps its element type, and the names that its author gave to free sizes.
DeclaredType ForModelOutput(const DeclaredType& declared, const Facts& facts) {
  DeclaredType type = Describe(facts);
  if (declared.dtype != DType::kUnknown) {
    if (declared.kind != type.kind || !type.shape) return declared;
    type.dtype = declared.dtype;
    type.optional = declared.optional;
  }
  if (!declared.shape || !type.shape || declared.shape->size() != type.shape->size()) return type;
  for (size_t i = 0; i < type.shape->size(); ++i) {
    const auto* name = std::get_if<std::string>(&(*declared.shape)[i]);
    const bool is_open = std::holds_alternative<std::monostate>((*type.shape)[i]);
    // PyTorch makes up names such as "Concatboxes_dim_1".
    const bool is_authors = name && name->find("_dim_") == std::string::npos;
    if (name && (is_open || (is_authors && !(*facts.shape)[i].constant())))
      (*type.shape)[i] = *name;
  }
  return type;
}

// Floats of so many axes hold the bulk of what a model computes.
constexpr int kRankOfActivations = 3;

DeclaredType WithoutNames(const Facts& facts) {
  DeclaredType type{facts.kind, facts.has_element.has_value(), facts.dtype};
  if (!facts.shape) return type;
  type.shape.emplace(facts.shape->size());
  for (size_t i = 0; i < facts.shape->size(); ++i) {
    if (const std::optional<int64_t> size = (*facts.shape)[i].constant()) (*type.shape)[i] = *size;
  }
  return type;
}

void Annotate(Graph graph, bool hides_names) {
  const bool is_main = !graph.parent();
  auto declare = [&](Value value) {
    const bool is_declared = value.declared_type().kind != ValueKind::kUnknown;
    // A graph's outputs are declared with the graph.
    const bool needs_entry =
        value.is_input() || (value.producer() && !value.is_output() && !value.is_literal());
    if (!IsKnown(value.facts()) || !(is_declared || needs_entry)) return;
    const bool is_activation = value.producer() && !value.is_output() &&
                               value.rank() >= kRankOfActivations && IsFloat(value.dtype());
    value.Declare(hides_names && is_activation ? WithoutNames(value.facts())
                                               : Describe(value.facts()));
  };
  if (!is_main) {
    for (Value input : graph.inputs()) declare(input);
  }
  for (Value weight : graph.initializers()) {
    if (!weight.is_input()) declare(weight);
  }
  for (Node node : graph.nodes()) {
    for (Value output : node.outputs()) declare(output);
    for (Graph subgraph : node.subgraphs()) Annotate(subgraph, hides_names);
  }
  for (int i = 0; Value output : graph.outputs()) {
    if (IsKnown(output.facts())) {
      graph.DeclareOutput(i, is_main ? ForModelOutput(graph.output_type(i), output.facts())
                                     : Describe(output.facts()));
    }
    ++i;
  }
}

}  // namespace

Pass AnnotateShapes() {
  return {"annotate-shapes",
          "Writes the inferred types and shapes into the file, in place of stale ones.",
          [](PassContext& context) {
            Annotate(context.model().graph(), context.target().Has(TargetTrait::kReusesByName));
            return true;
          },
          Pass::Stage::kFinish};
}

}  // namespace onnxmend
