#include "lib/shapes/declared.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>

#include "lib/shapes/bounds.h"
#include "lib/shapes/elements.h"
#include "lib/shapes/site.h"

namespace onnxmend {

Facts FromDeclared(const DeclaredType& type) {
  Facts facts{.kind = type.kind, .dtype = type.dtype};
  if (type.optional) facts.has_element = kAnySize;
  if (type.kind == ValueKind::kSequence) facts.length = kAnySize;
  if (!type.shape) return facts;
  facts.shape.emplace();
  for (const DeclaredType::Size& size : *type.shape) {
    const auto* number = std::get_if<int64_t>(&size);
    facts.shape->emplace_back(number && *number >= 0 ? *number : kAnySize);
  }
  return facts;
}

DeclaredType ToDeclared(const Facts& facts) {
  DeclaredType type{facts.kind, facts.has_element.has_value(), facts.dtype, std::nullopt};
  if (!facts.shape) return type;
  type.shape.emplace(facts.shape->size());
  for (size_t i = 0; i < facts.shape->size(); ++i) {
    const std::optional<int64_t> size = (*facts.shape)[i].constant();
    if (size >= 0) (*type.shape)[i] = *size;
  }
  return type;
}

Facts FromConstant(const Tensor& tensor) {
  Facts facts{.kind = ValueKind::kTensor,
              .dtype = tensor.dtype(),
              .shape = Shape(tensor.shape().begin(), tensor.shape().end()),
              .constant = tensor};
  ReconcileElements(facts);
  return facts;
}

Dim UnknownSize(DimPool& pool, const ValueImpl& value, int64_t axis, std::optional<Dim> at_most) {
  SymbolSpec spec{.owner = value.id,
                  .slot = static_cast<int>(axis),
                  .depth = value.graph->depth,
                  .from_data = value.sizes_from_data};
  if (at_most) spec.range.high = std::clamp<int64_t>(UpperBound(*at_most), 0, kLargestSize);
  if (at_most && at_most->expr()) spec.at_most = at_most;
  return pool.Symbol(spec);
}

bool IsPlaceholder(const std::string& name) {
  static constexpr std::array<std::string_view, 8> kPlaceholders = {
      "", "?", "*", "-1", "none", "unk", "unknown", "dynamic"};
  return std::ranges::count(kPlaceholders, absl::AsciiStrToLower(name)) > 0;
}

absl::flat_hash_set<std::string> FindAmbiguousNames(const GraphImpl& graph) {
  absl::flat_hash_set<std::string> ambiguous;
  for (ValueImpl* input : graph.inputs) {
    const auto& shape = Value(input).declared_type().shape;
    if (!shape) continue;
    absl::flat_hash_set<std::string> seen;
    for (const DeclaredType::Size& size : *shape) {
      const auto* name = std::get_if<std::string>(&size);
      if (name && (IsPlaceholder(*name) || !seen.insert(*name).second)) {
        ambiguous.insert(*name);
      }
    }
  }
  return ambiguous;
}

}  // namespace onnxmend
