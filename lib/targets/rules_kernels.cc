// ONNX Runtime has kernels for only some of the types and opsets that the standard allows.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/ops/catalog.h"
#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

// Operators that have kernels got their definitions with this opset.
constexpr int kOpsetOfLateDefinitions = 18;

Detail MissingKernel(Node node, const RuleContext& context) {
  const Target& target = context.target;
  const Schema* schema = node.schema();
  // An opset that is too new is another rule's finding.
  if (!schema || node.Is("Constant") ||
      schema->since_version > std::min(context.options.highest_opset(), target.max_opset()))
    return std::nullopt;
  const TypeBinding types = TypesOf(node);
  if (target.HasKernel(*schema, types) || !FitsItsSignature(node) || FindTypeError(node, *schema))
    return std::nullopt;
  if (node.Is("Bernoulli") && !target.HasKernel(*FindSchema("RandomUniformLike", node.opset())))
    return "there is no CPU kernel for the RandomUniformLike that defines it";

  std::vector<std::string_view> names;
  for (const auto& [variable, dtype] : types) names.push_back(Name(dtype));
  const bool has_other_types = target.HasKernel(*schema);
  std::string lack =
      fmt::format("there is no CPU kernel for {}-{}{}", node.op_type(), schema->since_version,
                  has_other_types ? fmt::format(" on {}", fmt::join(names, ", ")) : "");
  if (!schema->has_definition || (has_other_types && node.opset() < kOpsetOfLateDefinitions))
    return lack;
  // The runtime then runs the operator's definition, in which no arithmetic takes bfloat16.
  if (node.Is("CastLike") || node.Is("CenterCropPad")) return std::nullopt;
  if (node.input(0).dtype() == DType::kBFloat16) return lack;
  if (!has_other_types && std::ranges::count(names, "double") == 0) return std::nullopt;
  return RuleFault(lack + ", and the nodes of its definition may have none", Severity::kWarning);
}

// ONNX Runtime has next to no kernels for bfloat16, so the comparison has to go if that is wanted.
Detail MissingReferenceKernel(Node node, const RuleContext& context) {
  auto is_bfloat16 = [](const auto& bound) { return bound.second == DType::kBFloat16; };
  if (context.options.precision == Precision::kBFloat16 && node.schema() &&
      std::ranges::any_of(TypesOf(node), is_bfloat16))
    return std::nullopt;
  return MissingKernel(node, context);
}

// Lacking a kernel, ONNX Runtime expands the definition, in its form for opset 13.
Detail HalfSoftmax(Node node) {
  return DetailIf(node.opset() >= 18 && node.input(0).dtype() == DType::kFloat16,
                  "it is float16, at opset 18 or later");
}

Detail RacingScatter(Node node) {
  return DetailIf(node.GetString("reduction", "none") != "none",
                  "on several threads, updates to one place can be lost; run it on one thread");
}

Detail MayReverseNothing(Node node) {
  const Node maker = node.input(1).producer();
  const std::optional<Ints> lengths = node.input(1).ints();
  const bool is_guarded = (maker.Is("Where") && maker.input(1).number() == 1.0) ||
                          (node.input(0).rank() && Product(*node.input(0).shape()) == 0);
  return DetailIf(!is_guarded && (!lengths || std::ranges::count(*lengths, 0) > 0),
                  "a sequence of length 0 is left unwritten, not copied");
}

}  // namespace

RuleDefs KernelRules() {
  using enum Severity;
  return {
      {"racing-scatter",
       "ScatterND with a reduction, which may lose updates",
       {"ScatterND"},
       RacingScatter},
      {rules::kEmptyReversal,
       "ReverseSequence whose lengths may be 0",
       {"ReverseSequence"},
       MayReverseNothing},
      {rules::kMissingKernel,
       "operator without a kernel for its types or opset",
       {},
       MissingKernel,
       kRefused},
      {rules::kReferenceKernel,
       "operator that ONNX Runtime cannot run for comparison",
       {},
       MissingReferenceKernel},
      {rules::kHalfSoftmax, "Softmax that is expanded wrongly", {"Softmax"}, HalfSoftmax},
  };
}

}  // namespace onnxmend
