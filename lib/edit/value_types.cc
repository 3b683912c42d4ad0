#include "lib/edit/value_types.h"

#include <absl/container/flat_hash_set.h>

#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

class SizeNamer {
 public:
  explicit SizeNamer(Graph main) {
    for (Value input : main.inputs()) {
      for (const auto& size :
           input.declared_type().shape.value_or(std::vector<DeclaredType::Size>())) {
        if (const auto* name = std::get_if<std::string>(&size)) taken_.insert(*name);
      }
    }
  }

  DeclaredType Named(const Facts& facts) {
    DeclaredType type = Describe(facts);
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const Expr* size = (*facts.shape)[axis].expr();
      if (!size || (*type.shape)[axis] != DeclaredType::Size()) continue;
      std::string& name = names_[size];
      while (name.empty() || taken_.contains(name)) name = fmt::format("size_{}", ++count_);
      (*type.shape)[axis] = name;
    }
    return type;
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<const Expr*, std::string> names_;
  int count_ = 0;
};

Declaration AsInFile(Value value) {
  if (const std::vector<int> places = value.output_positions(); !places.empty())
    return *value.graph().impl()->outputs.at(places[0]);
  return value.impl()->declaration ? *value.impl()->declaration : Declaration();
}

}  // namespace

Declaration DeclarationOf(Value value, const DeclaredType& type) {
  Declaration declaration =
      type.dtype == DType::kUnknown ? AsInFile(value) : Declaration{.type = type};
  declaration.name = value.name();
  return declaration;
}

bool IsComplete(const DeclaredType& type) {
  return type.dtype != DType::kUnknown && (type.shape || type.kind == ValueKind::kSequence);
}

DeclaredTypes TypesToDeclare(const Model& model, const Values& values, const Repairer& repair) {
  SizeNamer namer(model.graph());
  DeclaredTypes types;
  absl::flat_hash_set<Value> obscure;
  for (Value value : values) {
    types[value] = namer.Named(value.facts());
    if (!IsComplete(types[value])) obscure.insert(value);
  }
  if (obscure.empty()) return types;

  Model lowered = model.Clone();
  const std::vector<Node> originals = model.graph().nodes();
  const std::vector<Node> copies = lowered.graph().nodes();
  const size_t first = model.graph().outputs().size();
  Values exposed;
  for (size_t i = 0; i < originals.size(); ++i) {
    for (Value output : originals[i].outputs()) {
      if (!obscure.contains(output)) continue;
      exposed.push_back(output);
      AddGraphOutput(*lowered.graph().impl(), copies[i].output(output.index()).impl(),
                     {.name = std::string(output.name())});
    }
  }
  const Values results =
      !exposed.empty() && repair(lowered).ok() ? lowered.graph().outputs() : Values();
  for (size_t i = first; i < results.size(); ++i) {
    if (results[i].dtype() != DType::kUnknown)
      types[exposed[i - first]] = namer.Named(results[i].facts());
  }
  for (Value value : obscure) {
    if (!IsComplete(types[value]) && IsComplete(AsInFile(value).type))
      types[value] = AsInFile(value).type;
  }
  return types;
}

}  // namespace onnxmend
