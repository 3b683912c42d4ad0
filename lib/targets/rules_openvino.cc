// What only OpenVINO refuses or misreads. Its CPU plug-in was measured.
#include <algorithm>

#include <fmt/format.h>

#include "lib/schema/schema.h"
#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

constexpr std::string_view kMeasuredInOpenVINO = "measured in OpenVINO 2025.4 and 2026.5";

bool IsMeasured(const Target& target) {
  return target.version() == Version{2025, 4} || target.version() == Version{2026, 5};
}

Detail DynamicRank(Node node, const Survey& /*unused*/) {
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

Detail RanklessInput(const Survey& survey) {
  for (Value input : survey.model.graph().inputs()) {
    const DeclaredType& type = input.declared_type();
    if (input.use_count() > 0 && !input.initializer() &&
        (type.kind != ValueKind::kTensor || type.optional || !type.shape)) {
      return fmt::format("'{}' is not a tensor of known rank", input.name());
    }
  }
  return std::nullopt;
}

Detail PadsSomeAxes(Node node, const Survey& /*unused*/) {
  return DetailIf(static_cast<bool>(node.input(3)), "its axes are ignored");
}

Detail Peepholes(Node node, const Survey& /*unused*/) {
  return DetailIf(static_cast<bool>(node.input(7)), "its peephole weights are ignored");
}

Detail ExcludesOutside(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("exclude_outside", 0) != 0 && node.GetString("mode", "") == "cubic",
                  "its exclude_outside is ignored");
}

Detail OneSided(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("onesided", 0) != 0, "its result gets another shape");
}

Detail AxisAsInput(Node node, const Survey& /*unused*/) {
  return DetailIf(node.opset() >= 20 && node.input(2).number() != 1.0, "its axis is taken to be 1");
}

Detail ComputedSetting(Node node, const Survey& survey) {
  if (node.Is("STFT") && !OnOldOpenVINO(survey.target)) return std::nullopt;
  const int i = node.Is("Dropout") ? 2 : 1;
  if (!node.input(i) || node.input(i).is_literal()) return std::nullopt;
  return fmt::format("its '{}' is not a constant", node.schema()->input(i)->name);
}

Detail RefusedType(Node node, const Survey& survey) {
  if (!node.Is("Equal") && !OnOldOpenVINO(survey.target)) return std::nullopt;
  const DType in = node.input(node.Is("QLinearMatMul") ? 1 : 0).dtype();
  const DType out = node.output().dtype();
  if (node.Is("QuantizeLinear")) {
    return DetailIf(out == DType::kFloat8E4M3FN || out == DType::kFloat8E5M2,
                    fmt::format("it quantizes to {}", Name(out)));
  }
  return DetailIf(in == (node.Is("Equal") ? DType::kString : DType::kFloat16),
                  fmt::format("it does not take {}", Name(in)));
}

Detail BlocksOnInnerAxis(Node node, const Survey& /*unused*/) {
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

Detail FusedDivision(Node node, const Survey& /*unused*/) {
  return DetailIf(IsInteger(node.output().dtype()) && IsFusedIntoReduction(node.input(0)),
                  "its quotient is not truncated");
}

Detail IntegerRelu(Node node, const Survey& /*unused*/) {
  const DType dtype = node.input(0).dtype();
  return DetailIf(IsInteger(dtype) && BitWidth(dtype) >= 32, "integers beyond 2^24 are rounded");
}

Detail AllowsZero(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("allowzero", 0) != 0, "a size of 0 is read as a copy of the input's");
}

Detail SharedOutput(Node node, const Survey& /*unused*/) {
  const Value result = node.output();
  return DetailIf(result.dtype() == DType::kInt64 && result.is_output() && !node.graph().parent() &&
                      result.facts().elements && !result.constant() && result.use_count() > 1,
                  "sizes that are both returned and read again have come back corrupt");
}

Detail FoldsVolume(Node node, const Survey& survey) {
  return DetailIf(survey.target.Supports("Col2Im") && node.output().rank().value_or(4) != 4,
                  "its image does not have two axes");
}

Detail EmptyBoxes(Node node, const Survey& /*unused*/) {
  const bool is_aligned = node.opset() >= 16 && node.GetString("coordinate_transformation_mode",
                                                               "half_pixel") == "half_pixel";
  const bool is_masked = IsZeroedByWhere(node.output());
  return DetailIf(is_aligned && node.GetInt("sampling_ratio", 0) == 0 && !is_masked,
                  "a box without area gives NaN, not 0");
}

}  // namespace

Reaction OpenVINORefuses(std::string_view message) {
  return {OnOpenVINO, kMeasuredInOpenVINO, message, Severity::kRefused, IsMeasured};
}

Reaction OpenVINOMisreads() {
  return {OnOpenVINO, kMeasuredInOpenVINO, "", Severity::kMisread, IsMeasured};
}

bool OnOldOpenVINO(const Target& target) {
  return OnOpenVINO(target) && target.version() < Version{2026, 5};
}

Reaction UntilFixed(Reaction reaction) {
  reaction.applies = OnOldOpenVINO;
  return reaction;
}

void AddOpenVINORules(Rules& rules) {
  AddRule(rules,
          {.id = "dynamic-rank",
           .title = "result whose rank is not known in advance",
           .op_types = {"Expand", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
                        "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum",
                        "ReduceSumSquare", "Reshape", "Squeeze", "Unsqueeze"},
           .check_node = DynamicRank},
          {OpenVINORefuses("CPU plug-in doesn't support Squeeze operation with dynamic rank")});
  AddRule(rules,
          {.id = "rankless-input", .title = "input without a rank", .check_model = RanklessInput},
          {OpenVINORefuses("CPU plug-in doesn't support Parameter operation with dynamic rank")});
  AddRule(
      rules,
      {.id = "pad-axes", .title = "Pad with axes", .op_types = {"Pad"}, .check_node = PadsSomeAxes},
      {{OnTensorRTBefore<10, 0>, kParser}, UntilFixed(OpenVINOMisreads())});
  AddRule(rules,
          {.id = "peepholes",
           .title = "LSTM with peepholes",
           .op_types = {"LSTM"},
           .check_node = Peepholes},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "resize-exclude-outside",
           .title = "cubic Resize that leaves out what is beyond the border",
           .op_types = {"Resize"},
           .check_node = ExcludesOutside},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "dft-one-sided",
           .title = "one-sided DFT",
           .op_types = {"DFT"},
           .check_node = OneSided},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "dft-axis",
           .title = "DFT whose axis is an input",
           .op_types = {"DFT"},
           .check_node = AxisAsInput},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "computed-literal",
           .title = "computed input that must be a constant",
           .op_types = {"Dropout", "STFT"},
           .check_node = ComputedSetting},
          {OpenVINORefuses("Non-constant training_mode input is not supported; frame_step input "
                           "must be a scalar or Shape{1} constant")});
  AddRule(rules,
          {.id = "operator-type",
           .title = "type that this operator lacks in the target",
           .op_types = {"Equal", "QLinearMatMul", "QuantizeLinear"},
           .check_node = RefusedType},
          {OpenVINORefuses("unsupported src_prc: string; Arguments do not have the same element "
                           "type; must be one of the supported types")});
  AddRule(rules,
          {.id = "blocked-dequantization",
           .title = "DequantizeLinear in blocks",
           .op_types = {"DequantizeLinear"},
           .check_node = BlocksOnInnerAxis},
          {AsWarning(UntilFixed(OpenVINOMisreads()))});
  AddRule(rules,
          {.id = "fused-division",
           .title = "integer Div after a reduction",
           .op_types = {"Div"},
           .check_node = FusedDivision},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "integer-relu",
           .title = "Relu that is computed in floats",
           .op_types = {"Relu"},
           .check_node = IntegerRelu},
          {OpenVINOMisreads()});
  AddRule(rules,
          {.id = "allow-zero",
           .title = "Reshape with allowzero",
           .op_types = {"Reshape"},
           .check_node = AllowsZero},
          {AsWarning(UntilFixed(OpenVINOMisreads()))});
  AddRule(rules,
          {.id = "shared-output",
           .title = "int64 output that the model also reads",
           .check_node = SharedOutput},
          {AsWarning(UntilFixed(OpenVINOMisreads()))});
  AddRule(rules,
          {.id = "col2im-rank",
           .title = "Col2Im of a line or a volume",
           .op_types = {"Col2Im"},
           .check_node = FoldsVolume},
          {OpenVINORefuses("")});
  AddRule(rules,
          {.id = "empty-boxes",
           .title = "aligned RoiAlign with adaptive sampling",
           .op_types = {"RoiAlign"},
           .check_node = EmptyBoxes},
          {OpenVINOMisreads()});
}

}  // namespace onnxmend
