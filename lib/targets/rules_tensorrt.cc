// What only TensorRT minds: how sizes are computed, and how its parser reads subgraphs.
#include <algorithm>
#include <set>

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/targets/capabilities.h"
#include "lib/targets/runtime_rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

constexpr int kMostElementsIn8 = 64;

// NvInfer.h allows these in the computation of a size. The last two give data-dependent sizes.
constexpr const char* kShapeOperators =
    "Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Exp Expand "
    "Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity Less LessOrEqual "
    "Log Max Min Mod Mul Neg Not Or Pow Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum "
    "Relu Reshape Round Shape Sign Size Slice Split Sqrt Squeeze Sub Sum Tile Transpose Unsqueeze "
    "Where Xor NonMaxSuppression NonZero";

Detail ComputesShape(Node node, const Survey& survey) {
  return DetailIf(!CanComputeShapeWith(survey.target, node.op_type()) &&
                      survey.shape_tensors.contains(node.output()),
                  "its result decides a size");
}

Detail SizesOfDynamicLength(Node node, const Survey& /*unused*/) {
  const Value sizes = node.input(node.Is("ConstantOfShape") ? 0 : 1);
  return DetailIf(sizes.rank() && !sizes.static_shape(), "the number of its sizes is not static");
}

// Speaks only where a size of static shape is drawn from other values, and not all the way back.
Detail MayNotComputeShape(Node node, const Survey& survey) {
  static const std::set<std::string, std::less<>> kAllowed = absl::StrSplit(kShapeOperators, ' ');
  const Value result = node.output();
  if (!node.schema() || !survey.shape_tensors.contains(result) || !result.static_shape() ||
      result.constant() || node.Is("Shape") || node.Is("Size") ||
      !CanComputeShapeWith(survey.target, node.op_type())) {
    return std::nullopt;
  }
  const bool is_float_mean = node.Is("ReduceMean") && IsFloat(result.dtype());
  if (!kAllowed.contains(node.op_type()) && !is_float_mean) return "its result decides a size";
  if (IsFloat(result.dtype()) && BitWidth(result.dtype()) == 16)
    return fmt::format("it computes a size in {}", Name(result.dtype()));
  for (Value input : node.inputs()) {
    // 8.6 wants int32 of a shape tensor that is an input. Whether a Cast shields one is not known.
    const bool is_odd_input = survey.target.IsTensorRTBefore({10, 0}) && input.is_input() &&
                              !input.graph().parent() && !IsInteger(input.dtype());
    if (is_odd_input || (input.rank() && !input.static_shape()))
      return fmt::format("it computes a size from {}", ToString(input.facts()));
  }
  return std::nullopt;
}

Detail ExceedsOldShapeTensors(Node node, const Survey& survey) {
  const Value result = node.output();
  if (!survey.shape_tensors.contains(result) || !result.static_shape() ||
      !Proven(AtLeast(kMostElementsIn8, Product(*result.shape())))) {
    return std::nullopt;
  }
  for (Value input : node.inputs()) {
    if (node.Is("Shape") || node.Is("Size") || !input.static_shape() || result.constant()) continue;
    if (Proven(AtLeast(Product(*input.shape()), kMostElementsIn8 + 1)))
      return fmt::format("it computes a size from '{}', {}", input.name(), ToString(input.facts()));
  }
  return std::nullopt;
}

Detail ScatterReduces(Node node, const Survey& survey) {
  const std::optional<std::string> reduction = node.Get<std::string>("reduction");
  if (!reduction) return std::nullopt;
  const bool is_old = survey.target.IsTensorRTBefore({10, 0});
  const bool refuses_even_none = !is_old && survey.target.IsTensorRTBefore({10, 9});
  return DetailIf(
      reduction != "none" || refuses_even_none,
      fmt::format("its reduction '{}' is {}", *reduction, is_old ? "ignored" : "refused"));
}

Detail ScattersByData(Node node, const Survey& /*unused*/) {
  const std::optional<Shape>& shape = node.input(1).shape();
  return DetailIf(shape && !std::ranges::all_of(*shape, &Dim::follows_from_input_shapes),
                  "the number of its indices depends on data, which TensorRT 8.5 refused");
}

Detail SharesOutputNames(Node node, const Survey& /*unused*/) {
  const Graph then = node.GetGraph("then_branch");
  const Graph otherwise = node.GetGraph("else_branch");
  for (int i = 0; i < node.num_outputs(); ++i) {
    const std::string_view name = then.output_name(i);
    if (!name.empty() && name == otherwise.output_name(i))
      return fmt::format("both branches return '{}'", name);
  }
  return std::nullopt;
}

Detail MayStopEarly(Node node, const Survey& /*unused*/) {
  if (!node.input(0) || !node.input(1) || node.num_outputs() <= node.num_inputs() - 2)
    return std::nullopt;
  const Graph body = node.GetGraph("body");
  Value next = body.outputs().at(0);
  while (next.producer().Is("Identity") || next.producer().Is("Cast"))
    next = next.producer().input(0);
  const bool stays_true = next == body.inputs().at(1) || next.number() == 1.0;
  return DetailIf(node.input(1).number() != 1.0 || !stays_true,
                  "its condition decides how many results it stacks");
}

}  // namespace

void AddTensorRTRules(Rules& rules) {
  AddRule(rules,
          {.id = "shape-tensor",
           .title = "size computed by an operator that may not",
           .op_types = {"GatherElements", "GatherND", "OneHot", "Scatter", "ScatterElements",
                        "ScatterND"},
           .check_node = ComputesShape},
          {{OnTensorRT, kHeader, "an IScatterLayer cannot be used to compute a shape tensor"}});
  const std::string_view extent = "shape tensor must have build-time extent";
  AddRule(rules,
          {.id = "shape-tensor-length",
           .title = "list of sizes whose length is dynamic",
           .op_types = {"ConstantOfShape", "Expand", "Reshape", "Tile"},
           .check_node = SizesOfDynamicLength},
          {{OnTensorRT, kHeader, extent}});
  AddRule(rules,
          {.id = "maybe-shape-tensor",
           .title = "size computed in a way that is not known to be allowed",
           .check_node = MayNotComputeShape},
          {AsWarning({OnTensorRT, kHeader, extent})});
  AddRule(rules,
          {.id = "shape-tensor-source",
           .title = "size computed from over 64 elements",
           .check_node = ExceedsOldShapeTensors},
          {{OnTensorRTBefore<10, 0>, kHeader}});
  AddRule(rules,
          {.id = "ignored-reduction",
           .title = "scatter whose reduction is ignored",
           .op_types = {"ScatterElements", "ScatterND"},
           .check_node = ScatterReduces},
          {{OnTensorRTBefore<10, 0>, kParser, "", Severity::kMisread}});
  AddRule(rules,
          {.id = "refused-reduction",
           .title = "ScatterND with a reduction",
           .op_types = {"ScatterND"},
           .check_node = ScatterReduces},
          {{OnTensorRTFrom<10, 0>, kParser, "Attribute reduction is not supported"},
           UntilFixed(OpenVINORefuses("Unsupported value of attribute: `reduction`"))});
  AddRule(rules,
          {.id = "data-dependent-scatter",
           .title = "ScatterND after NonZero or NonMaxSuppression",
           .op_types = {"ScatterND"},
           .check_node = ScattersByData},
          {AsWarning({OnTensorRTBefore<10, 0>, "a report in TensorRT's issue tracker"})});
  AddRule(rules,
          {.id = "branch-output-names",
           .title = "If whose branches give their results one name",
           .op_types = {"If"},
           .check_node = SharesOutputNames},
          {{OnTensorRT, kOperatorList}});
  AddRule(rules,
          {.id = "dynamic-scan",
           .title = "Loop that stacks results and may stop early",
           .op_types = {"Loop"},
           .check_node = MayStopEarly},
          {{OnTensorRT, kOperatorList}});
}

}  // namespace onnxmend
