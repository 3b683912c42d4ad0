// Functions of one element.
#include <array>
#include <cmath>
#include <numbers>

#include <absl/strings/ascii.h>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

using std::numbers::pi;

struct UnaryFunction {
  const char* name;
  Value (*build)(Builder&, Value);
};

// ATen spells these as ONNX does, in lower case.
constexpr std::array kStandardFloatOperators = {
    "Acos", "Acosh", "Asin",       "Asinh",   "Atan", "Atanh", "Cos",  "Cosh", "Erf",
    "Exp",  "Log",   "Reciprocal", "Sigmoid", "Sin",  "Sinh",  "Sqrt", "Tan",  "Tanh"};

Value Sinc(Builder& b, Value x) {
  return b.Where(b.Equal(x, 0), 1, b.Op("Sin", {x * pi}) / (x * pi));
}

Value Entropy(Builder& b, Value x) {
  return b.Where(x < 0, -kInfinity, b.Where(b.Equal(x, 0), 0, -x * b.Op("Log", {x})));
}

Value Angle(Builder& b, Value x) { return Unless(b, b.CastLike(x < 0, x) * pi, IsNaN(b, x), kNaN); }

// They get a float32 or a double.
constexpr std::array kFloatFormulas = std::to_array<UnaryFunction>({
    {"angle", Angle},
    {"deg2rad", [](Builder&, Value x) { return x * (pi / 180); }},
    {"exp2", [](Builder& b, Value x) { return b.Op("Pow", {b.CastLike(2, x), x}); }},
    {"expm1", Expm1},
    {"log10", [](Builder& b, Value x) { return b.Op("Log", {x}) / std::numbers::ln10; }},
    {"log1p", Log1p},
    {"log2", [](Builder& b, Value x) { return b.Op("Log", {x}) / std::numbers::ln2; }},
    {"rad2deg", [](Builder&, Value x) { return x * (180 / pi); }},
    {"rsqrt", [](Builder& b, Value x) { return b.Op("Reciprocal", {b.Op("Sqrt", {x})}); }},
    {"sinc", Sinc},
    {"special_entr", Entropy},
});

Value Rounded(Builder& b, std::string_view op_type, Value x) {
  return IsFloat(TypeOf(x)) ? b.Op(op_type, {x}) : x;
}

// Not ONNX's Sign, since PyTorch's sign of NaN is 0.
Value Sign(Builder& b, Value x) {
  const Value positive = b.CastLike(x > 0, x);
  return x.dtype() == DType::kBool ? x : positive - b.CastLike(x < 0, x);
}

Value Square(Builder& b, Value x) {
  if (TypeOf(x) == DType::kBool) return b.Cast(x, DType::kInt64);
  return x * x;
}

// These keep their operand's type.
constexpr std::array kExactFunctions = std::to_array<UnaryFunction>({
    {"abs", Abs},
    {"ceil", [](Builder& b, Value x) { return Rounded(b, "Ceil", x); }},
    {"floor", [](Builder& b, Value x) { return Rounded(b, "Floor", x); }},
    {"frac", [](Builder& b, Value x) { return x - Trunc(b, x); }},
    {"neg", [](Builder&, Value x) { return IsUnsigned(x.dtype()) ? 0 - x : -x; }},
    {"positive", [](Builder&, Value x) { return x; }},
    {"sign", Sign},
    {"square", Square},
    {"trunc", Trunc},
});

constexpr std::array kPredicates = std::to_array<UnaryFunction>({
    {"isfinite", [](Builder& b, Value x) { return ~(IsNaN(b, x) | IsInf(b, x)); }},
    {"isinf", IsInf},
    {"isnan", IsNaN},
    {"isneginf", [](Builder& b, Value x) { return IsInf(b, x) & (x < 0); }},
    {"isposinf", [](Builder& b, Value x) { return IsInf(b, x) & (x > 0); }},
    {"signbit", SignBit},
});

Outcome Round(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const double decimals = args.Float("decimals");
  if (decimals == 0) return Rounded(b, "Round", self);
  Require(IsFloat(TypeOf(self)), "only floats have decimals");
  const Value x = Widen(b, self);
  const double scale = std::pow(10.0, std::abs(decimals));
  return b.CastLike(
      decimals > 0 ? b.Op("Round", {x * scale}) / scale : b.Op("Round", {x / scale}) * scale, self);
}

Outcome Logit(Builder& b, const Arguments& args) {
  Value x = Widen(b, args["self"]);
  if (args.Has("eps") && args.Float("eps") >= 0) {
    const Value low = b.CastLike(args["eps"], x);
    x = b.Where(x < low, low, b.Min(x, 1 - low));
  }
  return b.Cast(b.Op("Log", {x / (1 - x)}), FloatType(args["self"].dtype()));
}

}  // namespace

void AddUnary(Lowerings& lowerings) {
  const auto signature = [](const char* name) {
    return absl::AsciiStrToLower(name) + "(Tensor self)";
  };
  for (const char* op_type : kStandardFloatOperators) {
    lowerings.Add(signature(op_type), [op_type](Builder& b, const Arguments& args) {
      return b.Op(op_type, {b.Cast(args["self"], FloatType(TypeOf(args["self"])))});
    });
  }
  for (const UnaryFunction& function : kFloatFormulas) {
    lowerings.Add(signature(function.name), [function](Builder& b, const Arguments& args) {
      return b.Cast(function.build(b, Widen(b, args["self"])), FloatType(args["self"].dtype()));
    });
  }
  for (const UnaryFunction& function : kExactFunctions) {
    lowerings.Add(signature(function.name), [function](Builder& b, const Arguments& args) {
      return function.build(b, args["self"]);
    });
  }
  for (const UnaryFunction& function : kPredicates) {
    lowerings.Add(signature(function.name), [function](Builder& b, const Arguments& args) {
      const Value truth = function.build(b, args["self"]);
      return AsMask(b, args,
                    truth.rank() == 0 ? b.Expand(truth, {b.ShapeOf(args["self"])}) : truth);
    });
  }
  lowerings.Add("logit(Tensor self, float? eps=None)", Logit);
  lowerings.Add("round(Tensor self, int decimals=0)", Round);
}

}  // namespace onnxmend::aten
