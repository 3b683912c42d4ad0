// Element types and ranks that a target lacks, or narrows.
#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "lib/profiles/profile.h"
#include "lib/targets/rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// Larger constants are weights, and reading them all would take longer than the rest of the check.
constexpr int64_t kMostElementsRead = 1 << 16;

// The first of the node's inputs and outputs for which `holds` is true, or null.
template <typename Predicate>
Value FindValue(Node node, Predicate holds) {
  for (int i = -node.num_inputs(); i < node.num_outputs(); ++i) {
    const Value value = i < 0 ? node.input(i + node.num_inputs()) : node.output(i);
    if (value && holds(value)) return value;
  }
  return {};
}

Detail NameIfFound(Value value) {
  if (!value) return std::nullopt;
  return fmt::format("'{}' is {}", value.name(), ToString(value.facts()));
}

Detail UnsupportedType(Node node, const RuleContext& context) {
  const Fact* fact = nullptr;
  const Detail detail = NameIfFound(FindValue(node, [&](Value value) {
    fact = value.dtype() == DType::kUnknown ? nullptr : context.target.profile().Of(value.dtype());
    return fact && fact->support != TargetSupport::kWorks;
  }));
  return detail ? RuleFault(detail->detail, fact->severity, fact->message) : detail;
}

Detail InterfaceType(const RuleContext& context) {
  const Graph graph = context.model.graph();
  const Profile& profile = context.target.profile();
  for (const bool is_input : {true, false}) {
    for (Value value : is_input ? graph.inputs() : graph.outputs()) {
      const DType dtype = is_input ? value.declared_type().dtype : value.dtype();
      const Fact* fact =
          (is_input ? profile.inputs : profile.outputs).at(static_cast<size_t>(dtype)).get();
      if (!fact || fact->support == TargetSupport::kWorks || (is_input && value.initializer()))
        continue;
      return RuleFault(fmt::format("the {} '{}' is {}; give it another type with --retype",
                                   is_input ? "input" : "output", value.name(), Name(dtype)),
                       fact->severity, fact->message);
    }
  }
  return std::nullopt;
}

// A list of boxes is often empty, whether or not its length depends on data.
Detail MayReturnNoHalves(Node node) {
  return NameIfFound(FindValue(node, [&](Value value) {
    return value.producer() == node && value.dtype() == DType::kFloat16 && value.is_output() &&
           !value.graph().parent() && !value.static_shape() &&
           (node.Is("RoiAlign") || std::ranges::any_of(value.shape().value_or(Shape()), MayVanish));
  }));
}

bool Quantizes(Node node) { return node.Is("QuantizeLinear") || node.Is("DequantizeLinear"); }

bool IgnoresElements(Node node) {
  return node.Is("Constant") || node.Is("Identity") || node.Is("Shape") || node.Is("Size");
}

Detail InnerUint8(Node node) {
  if (!node.schema() || node.Is("Constant")) return std::nullopt;
  const bool may_touch = IgnoresElements(node) || node.Is("Cast") || node.Is("CastLike");
  return NameIfFound(FindValue(node, [&](Value value) {
    const bool leaves_model = value.is_output() && !value.graph().parent();
    return value.dtype() == DType::kUint8 &&
           (!may_touch || (value.producer() == node && !leaves_model));
  }));
}

Detail ComputesOnQuantized(Node node) {
  if (!node.schema() || Quantizes(node) || IgnoresElements(node)) return std::nullopt;
  return NameIfFound(FindValue(node, [](Value value) {
    return value.dtype() == DType::kInt8 || value.dtype() == DType::kInt4 ||
           value.dtype() == DType::kFloat8E4M3FN || value.dtype() == DType::kFloat4E2M1;
  }));
}

Detail Asymmetric(Node node) {
  const std::optional<Tensor>& zero_point = node.input(2).constant();
  return DetailIf(zero_point && zero_point->bytes().find_first_not_of('\0') != std::string::npos,
                  "its zero point is not 0");
}

bool Narrows(const Target& target, DType dtype) {
  return (dtype == DType::kFloat64 && target.Has(TargetTrait::kNarrowsDouble)) ||
         (dtype == DType::kInt64 && target.Has(TargetTrait::kNarrowsInt64));
}

// Only for arithmetic. Elsewhere a huge constant is a bound, which means the same once it is
// clamped, or an entry of a table that may never be read.
Detail ClampedConstant(Node node, const RuleContext& context) {
  for (Value input : node.inputs()) {
    const std::optional<Tensor>& tensor = input.constant();
    if (!tensor || !Narrows(context.target, tensor->dtype()) || tensor->size() > kMostElementsRead)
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

Detail ComputesInDouble(const RuleContext& context) {
  if (context.options.Assumes("float32")) return std::nullopt;
  return DetailIf(std::ranges::any_of(context.model.graph().AllNodes(),
                                      [](Node node) {
                                        return node.output().dtype() == DType::kFloat64 &&
                                               !node.output().constant();
                                      }),
                  "doubles are computed as floats; --assume float32 accepts that");
}

Detail TakesInt64(const RuleContext& context) {
  for (Value input : context.model.graph().inputs()) {
    if (input.dtype() == DType::kInt64 && !input.initializer())
      return fmt::format("the values of '{}' must fit in 32 bits", input.name());
  }
  return std::nullopt;
}

Detail RankTooHigh(Node node, const RuleContext& context) {
  const std::optional<int64_t> most = context.target.LimitOf(TargetLimit::kRank);
  if (!most) return std::nullopt;
  return NameIfFound(FindValue(node, [&](Value value) { return value.rank() > most; }));
}

Detail TooManyElements(Node node, const RuleContext& context) {
  const std::optional<int64_t> most = context.target.LimitOf(TargetLimit::kElements);
  if (!most) return std::nullopt;
  return NameIfFound(FindValue(node, [&](Value value) {
    double count = 1;
    for (const int64_t size : value.static_shape().value_or(Ints()))
      count *= static_cast<double>(size);
    return count > static_cast<double>(*most);
  }));
}

}  // namespace

RuleDefs TypeRules() {
  using enum Severity;
  return {
      {rules::kUnsupportedType,
       "element type that the target lacks",
       {},
       UnsupportedType,
       kRefused},
      {"interface-type",
       "input or output of a type that the target has only inside",
       {},
       InterfaceType,
       kRefused},
      {"empty-half-output",
       "float16 output that comes back as float when it is empty",
       {},
       MayReturnNoHalves},
      {rules::kInnerUint8, "uint8 inside the graph", {}, InnerUint8},
      {rules::kQuantizedType,
       "int8, int4 or float8 outside QuantizeLinear and DequantizeLinear",
       {},
       ComputesOnQuantized},
      {rules::kZeroPoint,
       "asymmetric quantization",
       {"DequantizeLinear", "QuantizeLinear"},
       Asymmetric},
      {"clamped-constant",
       "64-bit constant that is clamped to 32 bits",
       {"Add", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Gemm", "MatMul", "Mod",
        "Mul", "Pow", "Sub", "Sum"},
       ClampedConstant},
      {"narrowed-double", "double that is computed as float", {}, ComputesInDouble},
      {"narrowed-int64", "int64 that is computed as int32", {}, TakesInt64},
      {rules::kRank, "tensor with too many axes", {}, RankTooHigh, kRefused},
      {"volume", "tensor with too many elements", {}, TooManyElements, kRefused},
  };
}

}  // namespace onnxmend
