#include "lib/shapes/declarations.h"

#include <algorithm>

#include "lib/shapes/declared.h"

namespace onnxmend {

std::vector<Declared> AllDeclarations(const Model& model) {
  std::vector<Declared> all;
  for (GraphImpl* graph : AllGraphs(*model.impl().graph)) {
    for (ValueImpl* input : graph->inputs) {
      if (!input->erased && input->declaration)
        all.push_back({input->declaration, Value(input), graph == model.impl().graph});
    }
    for (size_t i = 0; Value output : Graph(graph).outputs())
      all.push_back({graph->outputs[i++], output});
    for (Declaration* info : graph->value_info) {
      if (info->value && !info->value->erased) all.push_back({info, Value(info->value)});
    }
  }
  return all;
}

std::map<std::string, Value> FindOverusedNames(const Model& model) {
  const absl::flat_hash_set<std::string> ambiguous = FindAmbiguousNames(*model.impl().graph);
  // The inputs come first, and are all that a name may rightly stand for.
  std::map<std::string, std::vector<Dim>> meanings;
  std::map<std::string, Value> overused;
  for (const auto& [declaration, value, binds] : AllDeclarations(model)) {
    const auto& declared = declaration->type.shape;
    auto is_doubtful = [&](const DeclaredType::Size& size) {
      const auto* name = std::get_if<std::string>(&size);
      return name && !name->empty() && (IsPlaceholder(*name) || ambiguous.contains(*name));
    };
    if (!declared || std::ranges::none_of(*declared, is_doubtful) ||
        value.facts().kind != ValueKind::kTensor || value.rank() != std::ssize(*declared))
      continue;
    for (size_t i = 0; i < declared->size(); ++i) {
      if (!is_doubtful((*declared)[i])) continue;
      const auto* name = std::get_if<std::string>(&(*declared)[i]);
      const Dim size = (*value.shape())[i];
      std::vector<Dim>& sizes = meanings[*name];
      if (size.constant() || std::ranges::count(sizes, size) > 0) continue;
      if (binds || sizes.empty()) {
        sizes.push_back(size);
        if (sizes.size() > 1 && IsPlaceholder(*name)) overused.try_emplace(*name);
      } else if (IsPlaceholder(*name) || size.follows_from_input_shapes()) {
        if (Value& witness = overused[*name]; !witness) witness = value;
      }
    }
  }
  return overused;
}

}  // namespace onnxmend
