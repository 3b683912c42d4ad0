// A runtime may have an operator for only some of the types that the standard allows.
#include <algorithm>
#include <cmath>
#include <map>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

Outcome WhereByLogic(Node node, Builder& b) {
  if (node.input(1).dtype() != DType::kBool) return NoMatch();
  return b.Where(node.input(0), node.input(1), node.input(2));
}

// One of the two products is 0, so nothing overflows. Floats would spread NaN.
Outcome WhereByArithmetic(Node node, Builder& b) {
  if (!IsInteger(TypeOf(node.input(1)))) return NoMatch();
  const Value chosen = b.CastLike(node.input(0), node.input(1));
  return chosen * node.input(1) + (1 - chosen) * node.input(2);
}

Outcome ReluByMax(Node node, Builder& b) {
  return IsInteger(TypeOf(node.input(0))) ? Outcome(b.Max(node.input(0), 0)) : NoMatch();
}

Outcome NonZeroOfMask(Node node, Builder& b) {
  if (TypeOf(node.input(0)) == DType::kString) return NoMatch();
  return b.Op("NonZero", {b.Cast(node.input(0), DType::kBool)});
}

Outcome OneHotByGather(Node node, Builder& b) {
  const Value hot = b.OpAt(
      node.opset(), 1, "OneHot",
      {b.Cast(node.input(0), DType::kInt64), b.Cast(node.input(1), DType::kInt64), Ints{0, 1}},
      node.attributes())[0];
  return b.Gather(node.input(2), hot, 0);
}

Outcome InTakenTypes(Node node, Builder& b) {
  // With no kernel at all, it waits for another opset.
  if (!node.schema() || !b.target().HasKernel(*node.schema())) return NoMatch();
  if (const std::optional<TypeBinding> types = FindTakenTypes(node, b.options()))
    return b.ComputeIn(node, *types);
  Options narrowing = b.options();
  narrowing.assume.emplace_back("float32");
  Require(!FindTakenTypes(node, narrowing),
          "it has no kernel for double; if float is precise enough, pass --assume float32");
  Decline("no type that has a kernel holds all its values; cast its inputs in the source model");
}

// Moves the elements' positions, in a type that has a kernel, and then fetches the elements.
Outcome MovePositions(Node node, Builder& b) {
  const Value x = node.input(0);
  const DType dtype = node.Is("Resize") || node.Is("Upsample") ? DType::kInt32 : DType::kFloat64;
  if (!HasTrait(node, OpTrait::kSelects) || x.dtype() == dtype) return NoMatch();
  Values inputs = node.inputs();
  inputs[0] = b.Reshape(b.Cast(b.Arange(b.CountOf(x)), dtype), {b.ShapeOf(x)});
  const Value positions = b.Cast(b.Recompute(node, inputs)[0], DType::kInt64);
  return b.Gather(b.Reshape(x, {-1}), positions, 0);
}

// That of Range is a Loop, where converting the opset gives a Range in float.
Outcome ByDefinition(Node node, Builder& b) {
  const bool is_defined = node.schema() && node.schema()->has_definition && !node.Is("Range");
  return is_defined ? Outcome(b.InlineDefinition(node)) : NoMatch();
}

}  // namespace
}  // namespace legalize

Pass SupplyKernels() {
  using namespace legalize;  // NOLINT(google-build-using-namespace)
  const std::vector<std::string> lacks = {rules::kMissingKernel, rules::kReferenceKernel,
                                          rules::kOperatorType};
  const std::string with_others = "node without a kernel written with others";
  return RepairPass(
      "supply-kernels", "Computes in another type or form what the target has no kernel for.",
      {{lacks, {"NonZero"}, with_others, NonZeroOfMask},
       {lacks, {"OneHot"}, with_others, OneHotByGather},
       {lacks, {"Relu"}, with_others, ReluByMax},
       {lacks, {"Where"}, with_others, WhereByLogic},
       {lacks, {}, "node computed in a type that has a kernel", InTakenTypes},
       {lacks, {"Where"}, "Where of integers made arithmetic", WhereByArithmetic},
       {lacks, {"DepthToSpace", "Resize", "SpaceToDepth", "Upsample"}, with_others, MovePositions},
       {lacks, {}, "node replaced by its definition", ByDefinition}});
}

}  // namespace onnxmend
