// Comparisons, and the operators that choose by one.
#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"
#include "passes/aten/reduction.h"

namespace onnxmend::aten {
namespace {

Value IsClose(Builder& b, const Arguments& args) {
  const Values both = SelfAndOther(b, args);
  const Value x = Widen(b, both[0]);
  const Value y = Widen(b, both[1]);
  const Value error = Abs(b, x - y);
  const Value allowed = Abs(b, y) * args.Float("rtol") + args.Float("atol");
  const Value is_close = b.Equal(both[0], both[1]) | ((error <= allowed) & ~IsInf(b, error));
  return args.Bool("equal_nan") ? is_close | (IsNaN(b, x) & IsNaN(b, y)) : is_close;
}

Outcome AllEqual(Builder& b, const Arguments& args) {
  const Values both = SelfAndOther(b, args);
  if (RankOf(both[0]) != RankOf(both[1])) return b.Cast(Operand(false), DType::kBool);
  const Reduction all(b, both[0]);
  if (DimsOf(both[0]) == DimsOf(both[1])) return all.All(b.Equal(both[0], both[1]));
  // Where the shapes differ, the elements are compared only to keep the graph defined.
  const Value count = b.Min(b.CountOf(both[0]), b.CountOf(both[1]));
  const auto front = [&](Value x) { return b.Slice(b.Reshape(x, {-1}), 0, 0, count); };
  return all.All(b.Equal(b.ShapeOf(both[0]), b.ShapeOf(both[1]))) &
         all.All(b.Equal(front(both[0]), front(both[1])));
}

Outcome IsIn(Builder& b, const Arguments& args) {
  const Values both = b.Promote({args["elements"], args["test_elements"]});
  const Value matches = b.Equal(b.Unsqueeze(both[0], {-1}), b.Reshape(both[1], {-1}));
  const Value is_in = Reduction(b, matches, {-1}).Any(matches);
  return args.Bool("invert") ? ~is_in : is_in;
}

Outcome Where(Builder& b, const Arguments& args) {
  return b.Where(args["condition"], args["self"], args["other"]);
}

Outcome MaskedFill(Builder& b, const Arguments& args) {
  return b.Where(args["mask"], b.CastLike(args["value"], args["self"]), args["self"]);
}

// The bounds are of x's type, or null.
Value Bounded(Builder& b, Value x, Value low, Value high) {
  const auto is_number = [](Value bound) {
    return bound.rank() == 0 && !std::isnan(bound.number().value_or(kNaN));
  };
  // Clip would put the largest finite number in place of a missing bound, and its older versions
  // refuse bounds that cross.
  if (IsFloat(x.dtype()) && is_number(low) && is_number(high))
    return b.Op("Clip", {x, b.Min(low, high), high});
  if (low) x = b.Max(x, low);
  return high ? b.Min(x, high) : x;
}

Value Clamp(Builder& b, const Arguments& args, Value low, Value high) {
  Require(low || high, "both of its bounds are None");
  Operands operands = {args["self"]};
  for (Value bound : {low, high}) {
    // Numbers used to take the tensor's type.
    if (bound && !(args.PredatesTorch({1, 12}) && bound.rank() == 0)) operands.emplace_back(bound);
  }
  const DType dtype = CommonType(operands);
  const auto cast = [&](Value x) { return x ? b.Cast(x, dtype) : x; };
  return Bounded(b, cast(args["self"]), cast(low), cast(high));
}

Outcome Hardtanh(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  Value low = args["min_val"];
  if (IsUnsigned(TypeOf(x))) low = b.Max(low, 0);
  return Bounded(b, x, b.CastLike(low, x), b.CastLike(args["max_val"], x));
}

Outcome Relu6(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return Bounded(b, x, b.CastLike(0, x), b.CastLike(6, x));
}

Outcome NanToNum(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  if (!IsFloat(TypeOf(x))) return x;
  const double largest = LargestFinite(x.dtype());
  const auto given = [&](const char* name, double otherwise) {
    return args.Has(name) ? Operand(args[name]) : Operand(otherwise);
  };
  Value result = Unless(b, x, IsNaN(b, x), given("nan", 0));
  result = Unless(b, result, x > largest, given("posinf", largest));
  return Unless(b, result, x < -largest, given("neginf", -largest));
}

}  // namespace

void AddComparison(Lowerings& lowerings) {
  const auto add = [&](const std::string& name, Value (*compare)(Builder&, Value, Value)) {
    lowerings.Add(name + "(Tensor self, Tensor other)",
                  [compare](Builder& b, const Arguments& args) {
                    const Values both = SelfAndOther(b, args);
                    return AsMask(b, args, compare(b, both[0], both[1]));
                  });
  };
  add("eq", [](Builder& b, Value x, Value y) { return b.Equal(x, y); });
  add("ne", [](Builder& b, Value x, Value y) { return ~b.Equal(x, y); });
  add("lt", [](Builder&, Value x, Value y) { return x < y; });
  add("le", [](Builder&, Value x, Value y) { return x <= y; });
  add("gt", [](Builder&, Value x, Value y) { return x > y; });
  add("ge", [](Builder&, Value x, Value y) { return x >= y; });

  const std::string tolerant =
      "(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False)";
  lowerings.Add("isclose" + tolerant, [](Builder& b, const Arguments& args) {
    return AsMask(b, args, IsClose(b, args));
  });
  lowerings.Add("allclose" + tolerant, [](Builder& b, const Arguments& args) {
    const Value is_close = IsClose(b, args);
    return Reduction(b, is_close).All(is_close);
  });
  lowerings.Add("equal(Tensor self, Tensor other)", AllEqual);
  lowerings.Add(
      "isin(Tensor elements, Tensor test_elements, bool assume_unique=False, bool invert=False)",
      IsIn);

  lowerings.Add("where(Tensor condition, Tensor self, Tensor other)", Where);
  lowerings.Add("masked_fill(Tensor self, Tensor mask, Tensor value)", MaskedFill);
  lowerings.Add(
      "clamp(Tensor self, Tensor? min=None, Tensor? max=None)",
      [](Builder& b, const Arguments& args) { return Clamp(b, args, args["min"], args["max"]); });
  lowerings.Add("clamp_min(Tensor self, Tensor min)",
                [](Builder& b, const Arguments& args) { return Clamp(b, args, args["min"], {}); });
  lowerings.Add("clamp_max(Tensor self, Tensor max)",
                [](Builder& b, const Arguments& args) { return Clamp(b, args, {}, args["max"]); });
  lowerings.Add("hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)", Hardtanh);
  lowerings.Add("relu6(Tensor self)", Relu6);
  lowerings.Add("nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None)",
                NanToNum);
}

}  // namespace onnxmend::aten
