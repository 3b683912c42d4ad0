#include "lib/shapes/dependence.h"

#include <algorithm>

#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// These read the stored facts, since asking for them would start the walk again.
bool HoldsData(const ValueImpl* value) {
  if (!value || IsWeight(*value) || value->facts.constant) return false;
  const auto& elements = value->facts.elements;
  return elements ? !std::ranges::all_of(*elements, &Dim::follows_from_input_shapes)
                  : value->elements_from_data;
}

bool HasSizesFromData(const ValueImpl* value) {
  if (!value || IsWeight(*value)) return false;
  const Facts& facts = value->facts;
  if (facts.kind != ValueKind::kTensor || !facts.shape) return value->sizes_from_data;
  return !std::ranges::all_of(*facts.shape, &Dim::follows_from_input_shapes);
}

bool MayDecideSize(Node node, int input) {
  if (node.Is("If") || node.Is("Loop") || node.Is("NonZero") || node.Is("Unique") ||
      node.Is("NonMaxSuppression") || node.Is("Compress") || !node.domain().empty())
    return true;
  const Facts& facts = node.impl()->inputs[input].value->facts;
  return (IsInteger(facts.dtype) && (!facts.shape || facts.shape->size() <= 1)) ||
         (node.Is("Resize") && input > 0) ||
         std::ranges::count(node.schema()->definition->size_inputs, input) > 0;
}

}  // namespace

void TraceDependence(NodeImpl& impl) {
  const Node node(&impl);
  bool elements = !node.schema();
  bool sizes = elements;
  for (int i = 0; node.schema() && i < node.num_inputs(); ++i) {
    const ValueImpl* input = impl.inputs[i].value;
    const bool holds_data = HoldsData(input);
    elements |= holds_data;
    sizes |= HasSizesFromData(input) || (holds_data && MayDecideSize(node, i));
  }
  for (const Attribute& attribute : impl.attributes) {
    const auto* subgraph = attribute.get<Graph>();
    for (size_t i = 0; subgraph && i < subgraph->impl()->end->inputs.size(); ++i) {
      elements |= HoldsData(subgraph->impl()->end->inputs[i].value);
      sizes |= !node.Is("If") || HasSizesFromData(subgraph->impl()->end->inputs[i].value);
    }
  }
  elements = sizes || (elements && !node.Is("Shape") && !node.Is("Size")) ||
             HasTrait(node, OpTrait::kRandom);
  for (ValueImpl* output : impl.outputs) {
    if (!output || (output->elements_from_data == elements && output->sizes_from_data == sizes))
      continue;
    output->elements_from_data = elements;
    output->sizes_from_data = sizes;
    MarkReadersStale(*output);
  }
}

}  // namespace onnxmend
