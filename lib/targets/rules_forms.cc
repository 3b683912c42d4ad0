// Forms that a compiler of graphs may get wrong: dynamic ranks, rare settings and its own fusions.
#include <algorithm>

#include <fmt/format.h>

#include "lib/targets/rules.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

Detail DynamicRank(Node node) {
  const Value second = node.input(1);
  if (node.Is("Squeeze") && !second && !node.FindAttribute("axes")) {
    return DetailIf(node.input(0).rank() && !node.input(0).static_shape(),
                    "it has no axes, and its input's shape is dynamic");
  }
  if (!second || second.constant() || !second.rank()) return std::nullopt;
  if (node.Is("Unsqueeze")) return "its axes are not constant";
  if (node.op_type().starts_with("Reduce")) {
    const bool drops_several =
        node.GetInt("keepdims", 1) == 0 && second.shape() != Shape{0} && second.shape() != Shape{1};
    return DetailIf(drops_several, "it drops axes that are not constant");
  }
  return DetailIf(!second.static_shape(), "the number of its axes depends on the input");
}

Detail RanklessInput(const RuleContext& context) {
  for (Value input : context.model.graph().inputs()) {
    const DeclaredType& type = input.declared_type();
    if (input.use_count() > 0 && !input.initializer() &&
        (type.kind != ValueKind::kTensor || type.optional || !type.shape)) {
      return fmt::format("'{}' is not a tensor of known rank", input.name());
    }
  }
  return std::nullopt;
}

Detail DynamicInput(const RuleContext& context) {
  for (Value input : context.model.graph().inputs()) {
    if (!input.initializer() && !input.static_shape())
      return fmt::format("'{}' has free sizes; pin them with --input-shape", input.name());
  }
  return std::nullopt;
}

// Elsewhere the mistake does no harm.
Detail PassesEmptyConstant(Node node) {
  auto is_empty = [](Value x) { return x.constant() && x.constant()->size() == 0; };
  if (!node.Is("Loop"))
    return DetailIf(node.output().is_output() && is_empty(node.output()),
                    "it would come back as a scalar");
  return DetailIf(
      std::ranges::any_of(node.inputs(), [&](Value x) { return x.is_literal() && is_empty(x); }),
      "it starts from one, which would be read as a scalar");
}

Detail PadsSomeAxes(Node node) {
  return DetailIf(static_cast<bool>(node.input(3)), "its axes are ignored");
}

Detail Peepholes(Node node) {
  return DetailIf(static_cast<bool>(node.input(7)), "its peephole weights are ignored");
}

Detail ExcludesOutside(Node node) {
  return DetailIf(node.GetInt("exclude_outside", 0) != 0 && node.GetString("mode", "") == "cubic",
                  "its exclude_outside is ignored");
}

Detail OneSided(Node node) {
  return DetailIf(node.GetInt("onesided", 0) != 0, "its result gets another shape");
}

Detail AxisAsInput(Node node) {
  return DetailIf(node.opset() >= 20 && node.input(2).number() != 1.0, "its axis is taken to be 1");
}

Detail BlocksOnInnerAxis(Node node) {
  return DetailIf(node.GetInt("block_size", 0) > 0 && node.input(0).rank() > 2,
                  "with more than two axes, it has given wrong values");
}

// The plug-in fuses a chain of elementwise nodes into the reduction before it, and then computes
// them in floats. A value that is read twice ends the chain.
bool IsFusedIntoReduction(Value value) {
  constexpr int kLongestChain = 8;
  for (int length = 0; length < kLongestChain && value.use_count() == 1; ++length) {
    const Node node = value.producer();
    if (node.op_type().starts_with("Reduce")) return true;
    if (!node.Is("Add") && !node.Is("Sub") && !node.Is("Mul") && !node.Is("Div")) return false;
    value = node.input(node.input(0).constant() ? 1 : 0);
  }
  return false;
}

Detail FusedDivision(Node node) {
  return DetailIf(IsInteger(node.output().dtype()) && IsFusedIntoReduction(node.input(0)),
                  "its quotient is not truncated");
}

Detail IntegerRelu(Node node) {
  const DType dtype = node.input(0).dtype();
  return DetailIf(IsInteger(dtype) && BitWidth(dtype) >= 32, "integers beyond 2^24 are rounded");
}

Detail AllowsZero(Node node) {
  return DetailIf(node.GetInt("allowzero", 0) != 0, "a size of 0 is read as a copy of the input's");
}

Detail SharedOutput(Node node) {
  const Value result = node.output();
  return DetailIf(result.dtype() == DType::kInt64 && result.is_output() && !node.graph().parent() &&
                      result.facts().elements && !result.constant() && result.use_count() > 1,
                  "sizes that are both returned and read again have come back corrupt");
}

Detail FoldsVolume(Node node, const RuleContext& context) {
  return DetailIf(context.target.Supports("Col2Im") && node.output().rank().value_or(4) != 4,
                  "its image does not have two axes");
}

Detail EmptyBoxes(Node node) {
  const bool is_aligned = node.opset() >= 16 && node.GetString("coordinate_transformation_mode",
                                                               "half_pixel") == "half_pixel";
  const bool is_masked = IsZeroedByWhere(node.output());
  return DetailIf(is_aligned && node.GetInt("sampling_ratio", 0) == 0 && !is_masked,
                  "a box without area gives NaN, not 0");
}

}  // namespace

RuleDefs FormRules() {
  std::vector<std::string> reshaping = Reductions();
  reshaping.insert(reshaping.end(), {"Expand", "Reshape", "Squeeze", "Unsqueeze"});
  return {
      {rules::kDynamicRank, "result whose rank is not known in advance", reshaping, DynamicRank},
      {"rankless-input", "input without a rank", {}, RanklessInput},
      {"dynamic-input", "input whose shape is not static", {}, DynamicInput},
      {rules::kEmptyConstant,
       "empty constant that is returned or carried",
       {"Constant", "Identity", "Loop"},
       PassesEmptyConstant},
      {rules::kPadAxes, "Pad with axes", {"Pad"}, PadsSomeAxes},
      {rules::kPeepholes, "LSTM with peepholes", {"LSTM"}, Peepholes},
      {rules::kResizeExcludeOutside,
       "cubic Resize that leaves out what is beyond the border",
       {"Resize"},
       ExcludesOutside},
      {rules::kDftOneSided, "one-sided DFT", {"DFT"}, OneSided},
      {rules::kDftAxis, "DFT whose axis is an input", {"DFT"}, AxisAsInput},
      {"blocked-dequantization",
       "DequantizeLinear in blocks",
       {"DequantizeLinear"},
       BlocksOnInnerAxis},
      {rules::kFusedDivision, "integer Div after a reduction", {"Div"}, FusedDivision},
      {rules::kIntegerRelu, "Relu that is computed in floats", {"Relu"}, IntegerRelu},
      {"allow-zero", "Reshape with allowzero", {"Reshape"}, AllowsZero},
      {"shared-output", "int64 output that the model also reads", {}, SharedOutput},
      {rules::kCol2imRank, "Col2Im of a line or a volume", {"Col2Im"}, FoldsVolume},
      {rules::kEmptyBoxes, "aligned RoiAlign with adaptive sampling", {"RoiAlign"}, EmptyBoxes},
  };
}

}  // namespace onnxmend
