// Types: literals, Casts, and the operators that promote.
#include <algorithm>
#include <array>

#include "lib/ir/storage.h"
#include "onnxmend/builder.h"

namespace onnxmend {
namespace {

enum Tier : uint8_t { kTensor, kScalar, kNumber };

int Category(DType dtype) {
  if (dtype == DType::kBool) return 0;
  return IsInteger(dtype) ? 1 : 2;
}

std::pair<Tier, DType> Classify(const Operand& operand, bool constants_are_numbers) {
  if (std::holds_alternative<bool>(operand.data)) return {kNumber, DType::kBool};
  if (std::holds_alternative<double>(operand.data)) return {kNumber, DType::kFloat32};
  const auto* value = std::get_if<Value>(&operand.data);
  if (!value) return {kNumber, DType::kInt64};
  const DType dtype = TypeOf(*value);
  if (value->rank() != 0) return {kTensor, dtype};
  if (!constants_are_numbers || !value->constant()) return {kScalar, dtype};
  if (dtype == DType::kFloat64) return {kNumber, DType::kFloat32};
  return {dtype == DType::kInt64 ? kNumber : kScalar, dtype};
}

Builder& BuilderOf(const Operand& a, const Operand& b) {
  for (const Operand* operand : {&a, &b}) {
    const auto* value = std::get_if<Value>(&operand->data);
    if (!value || !*value) continue;
    if (Builder* builder = value->graph().impl()->model->builder) return *builder;
    throw std::logic_error("values can be combined only inside a pattern");
  }
  Decline("an operand is missing");
}

}  // namespace

DType CommonType(const Operands& operands) {
  // Among constants alone, a double stays a double.
  const bool has_variable = std::ranges::any_of(operands, [](const Operand& operand) {
    const auto* value = std::get_if<Value>(&operand.data);
    return value && (value->rank() != 0 || !value->constant());
  });
  std::array<std::optional<DType>, 3> tiers;
  for (const Operand& operand : operands) {
    const auto [tier, dtype] = Classify(operand, has_variable);
    const DType promoted = PromoteTypes(tiers.at(tier).value_or(dtype), dtype);
    Require(promoted != DType::kUnknown, "{} and {} have no common type",
            Name(tiers.at(tier).value_or(dtype)), Name(dtype));
    tiers.at(tier) = promoted;
  }
  std::optional<DType> common;
  for (const std::optional<DType>& dtype : tiers) {
    if (dtype && (!common || Category(*dtype) > Category(*common))) common = dtype;
  }
  Require(common.has_value(), "there are no operands");
  return *common;
}

Value Builder::Cast(const Operand& x, DType dtype) {
  if (const auto* value = std::get_if<Value>(&x.data)) {
    return value->dtype() == dtype ? *value : Op("Cast", {*value}, {{"to", dtype}});
  }
  if (const auto* list = std::get_if<Ints>(&x.data)) {
    return Constant(Tensor::FromInts(dtype, {std::ssize(*list)}, *list));
  }
  if (const auto* number = std::get_if<double>(&x.data)) {
    return Constant(Tensor::FromFloats(dtype, {}, {*number}));
  }
  const auto* truth = std::get_if<bool>(&x.data);
  return Constant(
      Tensor::FromInts(dtype, {}, {truth ? int64_t{*truth} : std::get<int64_t>(x.data)}));
}

Values Builder::Promote(const Operands& operands) {
  const DType dtype = CommonType(operands);
  Values values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) values.push_back(Cast(operand, dtype));
  return values;
}

Value Builder::Where(Value condition, const Operand& if_true, const Operand& if_false) {
  const Values choices = Promote({if_true, if_false});
  condition = Cast(condition, DType::kBool);
  // ONNX Runtime has no Where for booleans.
  if (choices[0].dtype() == DType::kBool)
    return (condition & choices[0]) | (~condition & choices[1]);
  return Op("Where", {condition, choices[0], choices[1]});
}

Value Builder::Min(const Operand& a, const Operand& b) {
  const Values both = Promote({a, b});
  return both[0].dtype() == DType::kBool ? both[0] & both[1] : Op("Min", {both[0], both[1]});
}

Value Builder::Max(const Operand& a, const Operand& b) {
  const Values both = Promote({a, b});
  return both[0].dtype() == DType::kBool ? both[0] | both[1] : Op("Max", {both[0], both[1]});
}

Value Builder::Equal(const Operand& a, const Operand& b) {
  const Values both = Promote({a, b});
  return Op("Equal", {both[0], both[1]});
}

Value BuildBinary(std::string_view op_type, const Operand& a, const Operand& b) {
  Builder& builder = BuilderOf(a, b);
  Values both = builder.Promote({a, b});
  if (both[0].dtype() == DType::kBool) {
    if (op_type == "Add") return both[0] | both[1];
    if (op_type == "Mul") return both[0] & both[1];
    for (Value& value : both) value = builder.Cast(value, DType::kInt32);
  }
  auto is = [&](int i, double number) { return both[i].rank() == 0 && both[i].number() == number; };
  if ((op_type == "Mul" || op_type == "Div") && is(1, 1)) return both[0];
  if (op_type == "Mul" && is(0, 1)) return both[1];
  // Adding zero turns a float's -0 into 0.
  if ((op_type == "Add" || op_type == "Sub") && IsInteger(both[0].dtype()) && is(1, 0))
    return both[0];
  return builder.Op(op_type, {both[0], both[1]});
}

Value operator-(Value x) { return BuilderOf(x, x).Op("Neg", {x}); }
Value operator&(Value a, Value b) { return BuilderOf(a, b).Op("And", {a, b}); }
Value operator|(Value a, Value b) { return BuilderOf(a, b).Op("Or", {a, b}); }
Value operator~(Value x) { return BuilderOf(x, x).Op("Not", {x}); }

}  // namespace onnxmend
