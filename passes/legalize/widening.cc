#include "passes/legalize/widening.h"

#include <algorithm>
#include <vector>

namespace onnxmend::legalize {
namespace {

bool IsOneOf(Node node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type()) > 0;
}

// For these the type is part of the meaning.
bool DependsOnItsTypes(Node node) {
  const std::string_view op = node.op_type();
  return op.find("Cast") != op.npos || op.find("uantize") != op.npos || op.ends_with("Integer") ||
         op.starts_with("QLinear") || !node.subgraphs().empty() ||
         std::ranges::any_of(node.inputs(), [](Value input) {
           return input.facts().kind == ValueKind::kSequence || input.facts().has_element;
         });
}

// These give the same bits for signed and for unsigned integers.
bool IgnoresSign(Node node) {
  return IsOneOf(
      node, {"Add", "CumSum", "Einsum", "Equal", "MatMul", "Mul", "Pad", "Sub", "Trilu", "Where"});
}

// The type itself, and then those that can stand in for it, best first. Integer arithmetic stays
// with integers, so that the cast back wraps around as the narrow type would have.
std::vector<DType> Candidates(Node node, DType dtype, Doubles doubles) {
  std::vector<DType> candidates = {dtype};
  auto add_if = [&](bool is_exact, DType wider) {
    if (is_exact && wider != dtype && (wider != DType::kFloat64 || doubles != Doubles::kAvoid))
      candidates.push_back(wider);
  };
  const int bits = BitWidth(dtype);
  if (IsFloat(dtype)) {
    add_if(bits < 32 || doubles == Doubles::kNarrow, DType::kFloat32);
    add_if(true, DType::kFloat64);
  } else if (IsInteger(dtype) || (dtype == DType::kBool && HasTrait(node, OpTrait::kSelects))) {
    add_if(bits < 32, DType::kInt32);
    add_if(bits < 64 || IgnoresSign(node), DType::kInt64);
    add_if(bits < 32 && IsUnsigned(dtype), DType::kUint32);
    add_if(bits <= 16 && HasTrait(node, OpTrait::kSelects), DType::kFloat32);
    add_if(bits <= 32 && HasTrait(node, OpTrait::kSelects), DType::kFloat64);
  }
  return candidates;
}

}  // namespace

std::optional<TypeBinding> FindWiderTypes(Node node, Doubles doubles,
                                          const std::function<bool(const TypeBinding&)>& accepts) {
  if (DependsOnItsTypes(node)) return std::nullopt;
  const TypeBinding own = TypesOf(node);
  std::vector<TypeBinding> choices = {own};
  for (const auto& [variable, dtype] : own) {
    const std::vector<Schema::Parameter>& inputs = node.schema()->inputs;
    const auto parameter = std::ranges::find(inputs, variable, &Schema::Parameter::type_variable);
    if (parameter == inputs.end()) continue;
    std::vector<TypeBinding> extended;
    for (TypeBinding& choice : choices) {
      for (const DType candidate : Candidates(node, dtype, doubles)) {
        choice[variable] = candidate;
        if (parameter->Allows(candidate)) extended.push_back(choice);
      }
    }
    choices = std::move(extended);
  }
  const auto found = std::ranges::find_if(choices, accepts);
  return found == choices.end() || *found == own ? std::nullopt : std::optional(*found);
}

std::optional<TypeBinding> FindTakenTypes(Node node, const Options& options) {
  const Target& target = options.target;
  auto is_double = [](const auto& bound) { return bound.second == DType::kFloat64; };
  Doubles doubles = target.Has(TargetTrait::kNarrowsDouble) ? Doubles::kAvoid : Doubles::kUse;
  if (options.Assumes("float32") && std::ranges::any_of(TypesOf(node), is_double))
    doubles = Doubles::kNarrow;
  return FindWiderTypes(node, doubles,
                        [&](const TypeBinding& types) { return target.Takes(node, types); });
}

}  // namespace onnxmend::legalize
