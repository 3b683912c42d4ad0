// Functions of two elements.
#include <array>
#include <cmath>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

using Formula = std::function<Value(Builder&, Value, Value)>;

// PyTorch applies a number to a half-precision tensor without rounding the number first.
bool OverflowsHalf(Value x) {
  const double size = std::abs(x.number().value_or(0));
  return size != 0 && (size < 0x1p-14 || size > LargestFinite(DType::kFloat16));
}

Value InCommonType(Builder& b, const Arguments& args, const Formula& formula) {
  const Values both = SelfAndOther(b, args);
  if (both[0].dtype() != DType::kFloat16 || !OverflowsHalf(args["other"]))
    return formula(b, both[0], both[1]);
  return b.CastLike(formula(b, Widen(b, both[0]), b.Cast(args["other"], DType::kFloat32)), both[0]);
}

Value InFloat(Builder& b, const Arguments& args, const Formula& formula) {
  const DType dtype = FloatType(CommonType({args["self"], args["other"]}));
  const DType wide = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  return b.Cast(formula(b, b.Cast(args["self"], wide), b.Cast(args["other"], wide)), dtype);
}

Value Scaled(Builder& b, const Arguments& args, Value x) {
  return args["alpha"].number() == 1.0 ? x : x * b.CastLike(args["alpha"], x);
}

Value Fmod(Builder& b, Value x, Value y) {
  // For integers, ONNX Runtime's fmod goes through double.
  return IsFloat(x.dtype()) ? b.Op("Mod", {x, y}, {{"fmod", 1}}) : x - x / y * y;
}

Value HasOtherSign(Builder& b, Value rest, Value divisor) {
  if (const std::optional<double> known = divisor.number()) return *known < 0 ? rest > 0 : rest < 0;
  return b.Where(divisor < 0, rest > 0, rest < 0);
}

Value Remainder(Builder& b, Value x, Value y) {
  if (!IsFloat(x.dtype())) return b.Op("Mod", {x, y});
  const Value rest = Fmod(b, x, y);
  return b.Where(HasOtherSign(b, rest, y), rest + y, rest);
}

// Not floor(x / y): the quotient may round up to a whole number, as 1 / 0.1f does.
Value DivideDown(Builder& b, Value x, Value y) {
  if (!IsFloat(x.dtype())) return FloorDivide(b, x, y);
  const Value rest = Fmod(b, Widen(b, x), Widen(b, y));
  const Value quotient = (Widen(b, x) - rest) / Widen(b, y);
  const Value floor = b.Op("Round", {quotient}) - b.CastLike(HasOtherSign(b, rest, y), rest);
  return Unless(b, b.CastLike(floor, x), b.Equal(y, 0), x / y);
}

Value DivideTowardsZero(Builder& b, Value x, Value y) { return Trunc(b, x / y); }

Outcome TrueDivide(Builder& b, const Arguments& args) {
  const auto divide = [](Builder&, Value x, Value y) { return x / y; };
  const bool is_float = IsFloat(CommonType({args["self"], args["other"]}));
  return is_float ? InCommonType(b, args, divide) : InFloat(b, args, divide);
}

Outcome Div(Builder& b, const Arguments& args) {
  if (!args.Has("rounding_mode")) {
    if (!args.PredatesTorch({1, 6})) return TrueDivide(b, args);
    return InCommonType(b, args, [](Builder&, Value x, Value y) { return x / y; });
  }
  const std::string mode = args.String("rounding_mode");
  Require(mode == "floor" || mode == "trunc", "'{}' is no rounding mode", mode);
  return InCommonType(b, args, mode == "floor" ? DivideDown : DivideTowardsZero);
}

Value WholePower(Builder& b, Value x, int64_t exponent) {
  if (exponent == 0) return b.Full({b.ShapeOf(x)}, 1, x.dtype());
  if (exponent == 1) return x;
  const Value even = WholePower(b, x * x, exponent / 2);
  return exponent % 2 == 0 ? even : even * x;
}

// By squaring, bit by bit: runtimes compute Pow in floats, which lose an integer's last digits.
Value IntegerPower(Builder& b, Value x, Value exponent) {
  const Value bits = Abs(b, exponent);
  const Value limit = b.Reduce("ReduceMax", b.Vector({b.Reshape(bits, {-1}), 0}), {}) + 1;
  const Value ones = b.Expand(b.Full({b.ShapeOf(x)}, 1, x.dtype()), {b.ShapeOf(bits)});
  const Values done = ForPowersOfTwo(b, limit, {ones, x}, [&](Value bit, const Values& state) {
    const Value is_set = b.Cast(b.Op("Mod", {bits / bit, 2}), DType::kBool);
    return Values{b.Where(is_set, state[0] * state[1], state[0]), state[1] * state[1]};
  });
  // A negative power truncates.
  return Unless(b, done[0], (exponent < 0) & ~b.Equal(Abs(b, x), 1), 0);
}

Outcome Pow(Builder& b, const Arguments& args) {
  const Values both = b.Promote({args["self"], args["exponent"]});
  const Value x = both[0];
  const std::optional<double> known = both[1].rank() == 0 ? both[1].number() : std::nullopt;
  if (IsFloat(x.dtype())) {
    if (known == 2.0) return x * x;
    if (known == 0.5) return b.Op("Sqrt", {x});
    if (known == -0.5) return b.Op("Reciprocal", {b.Op("Sqrt", {x})});
    return b.Op("Pow", {x, both[1]});
  }
  if (known && *known >= 0) return WholePower(b, x, both[1].ints().value().at(0));
  return b.CastLike(IntegerPower(b, WidenInteger(b, x), b.Cast(both[1], DType::kInt64)), x);
}

Value WithSignOf(Builder& b, Value size, Value x) {
  return size * b.CastLike(b.Where(SignBit(b, x), -1.0, 1.0), size);
}

Value Atan2(Builder& b, Value y, Value x) {
  // The signs stand in for 0 / 0 and for the ratio of two infinities.
  const Value ratio =
      b.Where(b.Equal(Abs(b, y), Abs(b, x)), b.Op("Sign", {y}) * b.Op("Sign", {x}), y / x);
  const Value angle = b.Op("Atan", {ratio});
  return b.Where(SignBit(b, x), angle + WithSignOf(b, b.CastLike(std::numbers::pi, y), y), angle);
}

// Scaled, so that the squares neither overflow nor vanish.
Value Hypot(Builder& b, Value x, Value y) {
  const Value large = b.Max(Abs(b, x), Abs(b, y));
  const Value ratio = b.Where(large > 0, b.Min(Abs(b, x), Abs(b, y)) / large, 0);
  return Unless(b, large * b.Op("Sqrt", {1 + ratio * ratio}), IsInf(b, x) | IsInf(b, y), kInfinity);
}

Value LogAddExp2(Builder& b, Value x, Value y) {
  return LogAddExp(b, x * std::numbers::ln2, y * std::numbers::ln2) / std::numbers::ln2;
}

Value TimesLog(Builder& b, Value x, Value y, Value log) {
  return b.Where(b.Equal(x, 0) & ~IsNaN(b, y), 0, x * log);
}

Value Heaviside(Builder& b, Value x, Value at_zero) {
  return b.Where(b.Equal(x, 0), at_zero, b.CastLike(x > 0, x));
}

Value IgnoringNaN(Builder& b, Value extreme, Value x, Value y) {
  return Unless(b, Unless(b, extreme, IsNaN(b, x), y), IsNaN(b, y), x);
}

struct BinaryFunction {
  const char* name;
  Value (*build)(Builder&, Value, Value);
};

constexpr std::array kInCommonType = std::to_array<BinaryFunction>({
    {"fmax", [](Builder& b, Value x, Value y) { return IgnoringNaN(b, b.Max(x, y), x, y); }},
    {"fmin", [](Builder& b, Value x, Value y) { return IgnoringNaN(b, b.Min(x, y), x, y); }},
    {"floordiv", DivideDown},
    {"fmod", Fmod},
    {"heaviside", Heaviside},
    {"maximum", [](Builder& b, Value x, Value y) { return b.Max(x, y); }},
    {"minimum", [](Builder& b, Value x, Value y) { return b.Min(x, y); }},
    {"mul", [](Builder&, Value x, Value y) { return x * y; }},
    {"remainder", Remainder},
});

constexpr std::array kInFloat = std::to_array<BinaryFunction>({
    {"atan2", Atan2},
    {"copysign", [](Builder& b, Value x, Value y) { return WithSignOf(b, Abs(b, x), y); }},
    {"hypot", Hypot},
    {"ldexp", [](Builder& b, Value x, Value y) { return x * b.Op("Pow", {b.CastLike(2, y), y}); }},
    {"logaddexp", LogAddExp},
    {"logaddexp2", LogAddExp2},
    {"special_xlog1py",
     [](Builder& b, Value x, Value y) { return TimesLog(b, x, y, Log1p(b, y)); }},
    {"xlogy", [](Builder& b, Value x, Value y) { return TimesLog(b, x, y, b.Op("Log", {y})); }},
});

// self + value * tensor1 * tensor2, or divided by tensor2.
Value AddProduct(Builder& b, const Arguments& args, std::string_view op_type) {
  const Values all = b.Promote({args["self"], args["tensor1"], args["tensor2"]});
  return all[0] + BuildBinary(op_type, all[1] * b.CastLike(args["value"], all[0]), all[2]);
}

}  // namespace

void AddArithmetic(Lowerings& lowerings) {
  const std::string pair = "(Tensor self, Tensor other)";
  for (const BinaryFunction& function : kInCommonType) {
    lowerings.Add(function.name + pair, [function](Builder& b, const Arguments& args) {
      return InCommonType(b, args, function.build);
    });
  }
  for (const BinaryFunction& function : kInFloat) {
    lowerings.Add(function.name + pair, [function](Builder& b, const Arguments& args) {
      return InFloat(b, args, function.build);
    });
  }

  const std::string scaled_pair = "(Tensor self, Tensor other, Scalar alpha=1)";
  lowerings.Add("add" + scaled_pair, [](Builder& b, const Arguments& args) {
    return InCommonType(b, args,
                        [&](Builder&, Value x, Value y) { return x + Scaled(b, args, y); });
  });
  lowerings.Add("sub" + scaled_pair, [](Builder& b, const Arguments& args) {
    return InCommonType(b, args,
                        [&](Builder&, Value x, Value y) { return x - Scaled(b, args, y); });
  });
  lowerings.Add("rsub" + scaled_pair, [](Builder& b, const Arguments& args) {
    return InCommonType(b, args,
                        [&](Builder&, Value x, Value y) { return y - Scaled(b, args, x); });
  });

  lowerings.Add("div(Tensor self, Tensor other, str? rounding_mode=None)", Div);
  lowerings.Add("true_divide" + pair, TrueDivide);
  lowerings.Add("floor_divide" + pair, [](Builder& b, const Arguments& args) {
    // Despite its name, it used to truncate.
    return InCommonType(b, args, args.PredatesTorch({1, 13}) ? DivideTowardsZero : DivideDown);
  });
  lowerings.Add("pow(Tensor self, Tensor exponent)", Pow);
  lowerings.Add("float_power(Tensor self, Tensor exponent)", [](Builder& b, const Arguments& args) {
    return b.Op("Pow",
                {b.Cast(args["self"], DType::kFloat64), b.Cast(args["exponent"], DType::kFloat64)});
  });

  const std::string triple = "(Tensor self, Tensor tensor1, Tensor tensor2, Scalar value=1)";
  lowerings.Add("addcdiv" + triple,
                [](Builder& b, const Arguments& args) { return AddProduct(b, args, "Div"); });
  lowerings.Add("addcmul" + triple,
                [](Builder& b, const Arguments& args) { return AddProduct(b, args, "Mul"); });
  lowerings.Add("lerp(Tensor self, Tensor end, Tensor weight)",
                [](Builder& b, const Arguments& args) {
                  const Values all = b.Promote({args["self"], args["end"], args["weight"]});
                  return Lerp(b, all[0], all[1], all[2]);
                });
}

}  // namespace onnxmend::aten
