// How sizes may be computed, in a runtime that works them out before it runs anything.
#include <algorithm>
#include <set>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/targets/rules.h"
#include "onnxmend/analysis.h"
#include "onnxmend/fixed_size.h"

namespace onnxmend {
namespace {

// NvInfer.h allows these in the computation of a size. The last two give data-dependent sizes.
constexpr const char* kShapeOperators =
    "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Exp Expand "
    "Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity Less LessOrEqual "
    "Log Max Min Mod Mul Neg Not Or Pow Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum "
    "Relu Reshape Round Shape Sign Size Slice Split Sqrt Squeeze Sub Sum Tile Transpose Unsqueeze "
    "Where Xor NonMaxSuppression NonZero";

bool MayComputeShape(Node node) {
  static const std::set<std::string, std::less<>> kAllowed = absl::StrSplit(kShapeOperators, ' ');
  return kAllowed.contains(node.op_type());
}

Detail ComputesShape(Node node, const RuleContext& context) {
  return DetailIf(context.decides_size(node.output()), "its result decides a size");
}

Detail SizesOfDynamicLength(Node node) {
  const Value sizes = node.input(node.Is("ConstantOfShape") ? 0 : 1);
  return DetailIf(sizes.rank() && !sizes.static_shape(), "the number of its sizes is not static");
}

// Speaks only where a size of static shape is drawn from other values, and not all the way back.
Detail MayNotComputeShape(Node node, const RuleContext& context) {
  const Value result = node.output();
  const bool has_own_rule = node.op_type().starts_with("Scatter") || node.Is("OneHot");
  if (!node.schema() || !context.decides_size(result) || !result.static_shape() ||
      result.constant() || node.Is("Shape") || node.Is("Size") || has_own_rule) {
    return std::nullopt;
  }
  const bool is_float_mean = node.Is("ReduceMean") && IsFloat(result.dtype());
  if (!MayComputeShape(node) && !is_float_mean) return "its result decides a size";
  if (IsFloat(result.dtype()) && BitWidth(result.dtype()) == 16)
    return fmt::format("it computes a size in {}", Name(result.dtype()));
  for (Value input : node.inputs()) {
    // TensorRT 8.6 wants int32 of a shape tensor that is an input. Whether a Cast shields one is
    // not known.
    const bool is_odd_input = context.target.LimitOf(TargetLimit::kShapeTensor) &&
                              input.is_input() && !input.graph().parent() &&
                              !IsInteger(input.dtype());
    if (is_odd_input || (input.rank() && !input.static_shape()))
      return fmt::format("it computes a size from {}", ToString(input.facts()));
  }
  return std::nullopt;
}

Detail ExceedsShapeTensors(Node node, const RuleContext& context) {
  const Value result = node.output();
  const std::optional<int64_t> most = context.target.LimitOf(TargetLimit::kShapeTensor);
  if (!most || !context.decides_size(result) || !result.static_shape() ||
      !Proven(AtLeast(*most, Product(*result.shape())))) {
    return std::nullopt;
  }
  for (Value input : node.inputs()) {
    if (node.Is("Shape") || node.Is("Size") || !input.static_shape() || result.constant()) continue;
    if (Proven(AtLeast(Product(*input.shape()), *most + 1)))
      return fmt::format("it computes a size from '{}', {}", input.name(), ToString(input.facts()));
  }
  return std::nullopt;
}

Detail SelectsInMatrix(Node where, const RuleContext& context) {
  return DetailIf(where.output().rank() > 1 && where.output().static_shape() &&
                      !where.output().constant() && context.decides_size(where.output()) &&
                      where.output().facts().elements,
                  "it selects among sizes along more than one axis");
}

// Past a layer or a CumSum, a runtime no longer takes the value for a list of sizes. Nor does it
// past a reduction of a value that is too long to be one.
bool LeadsToSize(Use start, const RuleContext& context) {
  const bool is_short = start.node.input(start.index).static_shape().has_value();
  absl::flat_hash_set<Node> seen;
  for (std::vector<Use> pending = {start}; !pending.empty();) {
    const auto [node, index] = pending.back();
    pending.pop_back();
    if (node.schema() && std::ranges::count(node.schema()->definition->size_inputs, index) > 0)
      return true;
    const bool passes_on = (MayComputeShape(node) || HasTrait(node, OpTrait::kElementwise)) &&
                           !node.Is("Shape") && !node.Is("Size") &&
                           !node.op_type().starts_with("Non") &&
                           (is_short || !node.op_type().starts_with("Reduce"));
    if (!passes_on || !seen.insert(node).second) continue;
    for (Value output : node.outputs()) {
      if (context.decides_size(output))
        std::ranges::copy(output.uses(), std::back_inserter(pending));
    }
  }
  return false;
}

Detail FloatSizeInput(Node node, const RuleContext& context) {
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Value input = node.input(i);
    if (input.is_input() && !input.graph().parent() && IsFloat(input.dtype()) &&
        !input.initializer() && input.rank() <= 1 && LeadsToSize({node, i}, context))
      return fmt::format("the input '{}' decides a size", input.name());
  }
  return std::nullopt;
}

Detail ScattersByData(Node node) {
  const std::optional<Shape>& shape = node.input(1).shape();
  return DetailIf(shape && !std::ranges::all_of(*shape, &Dim::follows_from_input_shapes),
                  "the number of its indices depends on data, which TensorRT 8.5 refused");
}

// Only where such a size begins, since all that follows has it too.
Detail BeginsSizeFromData(Node node, const RuleContext& context) {
  if (!context.options.fixed_size || node.doc_string() == kUnpadsNote) return std::nullopt;
  Value sized;
  for (Value input : node.inputs()) {
    if (!IsSizedByData(input)) continue;
    if (input.producer().doc_string() != kUnpadsNote) return std::nullopt;
    sized = input;
  }
  for (Value output : node.outputs()) sized = IsSizedByData(output) ? output : sized;
  if (!sized && !node.Is("NonZero") && !node.Is("Compress") && !node.Is("Unique")) return {};
  return fmt::format("the shape of '{}' depends on data", (sized ? sized : node.output()).name());
}

}  // namespace

RuleDefs SizeRules() {
  using enum Severity;
  return {
      {rules::kShapeTensor,
       "size computed by an operator that may not",
       {"GatherElements", "GatherND", "OneHot", "Scatter", "ScatterElements", "ScatterND"},
       ComputesShape},
      {"shape-tensor-length",
       "list of sizes whose length is dynamic",
       {"ConstantOfShape", "Expand", "Reshape", "Tile"},
       SizesOfDynamicLength},
      {rules::kShapeTensorRank, "Where on a table of sizes", {"Where"}, SelectsInMatrix},
      {rules::kFloatSizeInput, "float input that decides a size", {}, FloatSizeInput},
      {"maybe-shape-tensor",
       "size computed in a way that is not known to be allowed",
       {},
       MayNotComputeShape},
      {"shape-tensor-source",
       "size computed from too many elements",
       {},
       ExceedsShapeTensors,
       kRefused},
      {rules::kDataDependentSize,
       "size that depends on data, under --fixed-size",
       {},
       BeginsSizeFromData,
       kRefused,
       "",
       "the option"},
      {"data-dependent-scatter",
       "ScatterND after NonZero or NonMaxSuppression",
       {"ScatterND"},
       ScattersByData},
  };
}

}  // namespace onnxmend
