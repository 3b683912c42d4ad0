// Moves computations to float from a type that the target cannot compute in. The model's inputs and
// outputs keep their types.
#include <algorithm>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// Where the target has the type, supply-kernels moves just the nodes that have no kernel for it.
bool GivesWay(DType dtype, const Options& options) {
  if (!IsFloat(dtype) || dtype == DType::kFloat32) return false;
  const bool is_refused = options.target.SupportOf(dtype) == TargetSupport::kRefused;
  if (dtype != DType::kFloat64) return is_refused;
  return options.Assumes("float32") &&
         (is_refused || options.target.Has(TargetTrait::kNarrowsDouble));
}

Outcome MoveNode(Node node, Builder& b) {
  auto is_clear = [&](const TypeBinding& types) {
    return std::ranges::none_of(
        types, [&](const auto& bound) { return GivesWay(bound.second, b.options()); });
  };
  auto gives_way = [&](Value input) { return GivesWay(input.dtype(), b.options()); };
  if (!node.schema() || std::ranges::none_of(node.inputs(), gives_way) ||
      FindSignatureError(node, *node.schema()) || FindTypeError(node, *node.schema())) {
    return NoMatch();
  }
  const std::optional<TypeBinding> types = FindWiderTypes(node, Doubles::kNarrow, is_clear);
  return types ? Outcome(b.ComputeIn(node, *types)) : NoMatch();
}

// Between two nodes that have both moved, the value need not return to its old type.
Outcome SkipDetour(Node cast, Builder& b) {
  const Value between = cast.input(0);
  const DType dtype = between.dtype();
  const bool is_detour =
      GivesWay(dtype, b.options()) || (dtype == DType::kFloat64 && b.options().Assumes("float32"));
  if (!is_detour || cast.output().dtype() != DType::kFloat32) return NoMatch();
  if (between.is_literal() && between.constant() && between.use_count() == 1)
    return b.Constant(between.constant()->Cast(DType::kFloat32));
  if (!between.producer().Is("Cast")) return NoMatch();
  return b.Op("Cast", {between.producer().input(0)}, {{"to", DType::kFloat32}});
}

}  // namespace
}  // namespace legalize

Pass ComputeInFloat32() {
  return PatternPass(
      "compute-in-float32",
      "Computes in float what is double, under --assume float32, or of a 16-bit float "
      "that the target lacks.",
      {{{"Cast"}, "detour through another float type removed", legalize::SkipDetour},
       {{}, "node moved to float", legalize::MoveNode}});
}

}  // namespace onnxmend
