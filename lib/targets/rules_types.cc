// Element types and ranks that a target lacks, or narrows.
#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "lib/targets/runtime_rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

constexpr int kHighestRank = 8;
// Larger constants are weights, and reading them all would take longer than the rest of the check.
constexpr int64_t kMostElementsRead = 1 << 16;

// The first of the node's inputs and outputs for which `holds` is true, or null.
template <typename Predicate>
Value FindValue(Node node, Predicate holds) {
  for (const std::vector<Value>& values : {node.inputs(), node.outputs()}) {
    for (Value value : values) {
      if (value && holds(value)) return value;
    }
  }
  return {};
}

Detail NameIfFound(Value value) {
  if (!value) return std::nullopt;
  return fmt::format("'{}' is {}", value.name(), ToString(value.facts()));
}

bool HasType(const Target& target, DType dtype) {
  switch (dtype) {
    case DType::kComplex64:
    case DType::kComplex128:
    case DType::kFloat6E2M3:
    case DType::kFloat6E3M2:
      return false;
    case DType::kFloat8E4M3FNUZ:
    case DType::kFloat8E5M2FNUZ:
    case DType::kInt2:
    case DType::kUint2:
      return target.IsOnnxRuntime();
    case DType::kFloat8E8M0:
      return target.IsOnnxRuntime() ? target.version() > Version{1, 26} : !OnOldOpenVINO(target);
    case DType::kFloat4E2M1:
      return !OnOldOpenVINO(target) && !target.IsTensorRTBefore({10, 0});
    case DType::kBFloat16:
    case DType::kFloat8E4M3FN:
    case DType::kInt4:
      return !target.IsTensorRTBefore({10, 0});
    case DType::kFloat8E5M2:
    case DType::kInt16:
    case DType::kString:
    case DType::kUint4:
    case DType::kUint16:
    case DType::kUint32:
    case DType::kUint64:
      return !target.IsTensorRT();
    default:
      return true;
  }
}

Detail UnsupportedType(Node node, const Survey& survey) {
  return NameIfFound(FindValue(node, [&](Value v) { return !HasType(survey.target, v.dtype()); }));
}

bool Quantizes(Node node) { return node.Is("QuantizeLinear") || node.Is("DequantizeLinear"); }

bool IgnoresElements(Node node) {
  return node.Is("Constant") || node.Is("Identity") || node.Is("Shape") || node.Is("Size");
}

Detail InnerUint8(Node node, const Survey& /*unused*/) {
  if (!node.schema() || node.Is("Constant")) return std::nullopt;
  const bool may_touch = IgnoresElements(node) || node.Is("Cast") || node.Is("CastLike");
  return NameIfFound(FindValue(node, [&](Value value) {
    const bool leaves_model = value.is_output() && !value.graph().parent();
    return value.dtype() == DType::kUint8 &&
           (!may_touch || (value.producer() == node && !leaves_model));
  }));
}

Detail ComputesOnQuantized(Node node, const Survey& /*unused*/) {
  if (!node.schema() || Quantizes(node) || IgnoresElements(node)) return std::nullopt;
  return NameIfFound(FindValue(node, [](Value value) {
    return value.dtype() == DType::kInt8 || value.dtype() == DType::kInt4 ||
           value.dtype() == DType::kFloat8E4M3FN || value.dtype() == DType::kFloat4E2M1;
  }));
}

Detail Asymmetric(Node node, const Survey& /*unused*/) {
  const std::optional<Tensor>& zero_point = node.input(2).constant();
  return DetailIf(zero_point && zero_point->bytes().find_first_not_of('\0') != std::string::npos,
                  "its zero point is not 0");
}

bool Narrows(const Target& target, DType dtype) {
  return dtype == DType::kFloat64 ||
         (dtype == DType::kInt64 && (OnOpenVINO(target) || target.IsTensorRTBefore({10, 0})));
}

Detail ClampedConstant(Node node, const Survey& survey) {
  for (Value input : node.inputs()) {
    const std::optional<Tensor>& tensor = input.constant();
    if (!tensor || !Narrows(survey.target, tensor->dtype()) || tensor->size() > kMostElementsRead)
      continue;
    const bool is_float = IsFloat(tensor->dtype());
    const double highest = is_float ? std::numeric_limits<float>::max() : INT32_MAX;
    const double lowest = is_float ? -highest : INT32_MIN;
    for (const double x : tensor->floats()) {
      if (std::isfinite(x) && (x < lowest || x > highest))
        return fmt::format("its constant {} does not fit in 32 bits", x);
    }
  }
  return std::nullopt;
}

Detail ComputesInDouble(const Survey& survey) {
  if (survey.options.Assumes("float32")) return std::nullopt;
  return DetailIf(std::ranges::any_of(survey.model.graph().AllNodes(),
                                      [](Node node) {
                                        return node.output().dtype() == DType::kFloat64 &&
                                               !node.output().constant();
                                      }),
                  "doubles are computed as floats; --assume float32 accepts that");
}

Detail TakesInt64(const Survey& survey) {
  for (Value input : survey.model.graph().inputs()) {
    if (input.dtype() == DType::kInt64 && !input.initializer())
      return fmt::format("the values of '{}' must fit in 32 bits", input.name());
  }
  return std::nullopt;
}

Detail RankTooHigh(Node node, const Survey& /*unused*/) {
  return NameIfFound(FindValue(node, [](Value value) { return value.rank() > kHighestRank; }));
}

Detail TooManyElements(Node node, const Survey& /*unused*/) {
  return NameIfFound(FindValue(node, [](Value value) {
    double count = 1;
    for (const int64_t size : value.static_shape().value_or(Ints()))
      count *= static_cast<double>(size);
    return count > INT32_MAX;
  }));
}

}  // namespace

void AddTypeRules(Rules& rules) {
  AddRule(rules,
          {.id = "unsupported-type",
           .title = "element type that the target lacks",
           .check_node = UnsupportedType},
          {{OnOnnxRuntime, kOnnxRuntimeRun, "is not currently registered or supported"},
           {OnTensorRT, kParser, "Unsupported ONNX data type", Severity::kRefused,
            OnTensorRTBefore<11, 0>},
           OpenVINORefuses("Unsupported data type")});
  AddRule(rules, {.id = "inner-uint8", .title = "uint8 inside the graph", .check_node = InnerUint8},
          {ParserRefuses("TensorRT does not support UINT8 types for intermediate tensors")});
  AddRule(rules,
          {.id = "quantized-type",
           .title = "int8, int4 or float8 outside QuantizeLinear and DequantizeLinear",
           .check_node = ComputesOnQuantized},
          {{OnTensorRT, kOperatorList}});
  AddRule(rules,
          {.id = "zero-point",
           .title = "asymmetric quantization",
           .op_types = {"DequantizeLinear", "QuantizeLinear"},
           .check_node = Asymmetric},
          {{OnTensorRT, kOperatorList, "TensorRT only supports symmetric quantization"}});
  // Elsewhere a huge constant is a bound, which means the same once it is clamped, or an entry of
  // a table that may never be read.
  AddRule(rules,
          {.id = "clamped-constant",
           .title = "64-bit constant that is clamped to 32 bits",
           .op_types = {"Add", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Gemm",
                        "MatMul", "Mod", "Mul", "Pow", "Sub", "Sum"},
           .check_node = ClampedConstant},
          {{OnTensorRT, kOperatorList, "was clamped", Severity::kMisread}, OpenVINOMisreads()});
  AddRule(rules,
          {.id = "narrowed-double",
           .title = "double that is computed as float",
           .check_model = ComputesInDouble},
          {AsWarning({OnTensorRT, kOperatorList}), AsWarning(OpenVINOMisreads())});
  AddRule(rules,
          {.id = "narrowed-int64",
           .title = "int64 that is computed as int32",
           .check_model = TakesInt64},
          {AsWarning({OnTensorRTBefore<10, 0>, kParser,
                      "Your ONNX model has been generated with INT64 weights"}),
           AsWarning(OpenVINOMisreads())});
  AddRule(rules, {.id = "rank", .title = "tensor with more than 8 axes", .check_node = RankTooHigh},
          {{OnTensorRT, kHeader}});
  AddRule(
      rules,
      {.id = "volume", .title = "tensor with 2^31 elements or more", .check_node = TooManyElements},
      {{OnTensorRTBefore<10, 0>, kHeader}});
}

}  // namespace onnxmend
