// Arithmetic and logic, each in terms of its neighbours. The legalizer breaks the cycles.
#include <cmath>

#include "onnxmend/analysis.h"
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// float adds and multiplies whole numbers up to this without rounding.
constexpr double kLargestWhole = 1 << 24;
constexpr int kLargestUnrolledPower = 16;

Value Real(Node node, int input = 0) {
  Require(IsFloat(TypeOf(node.input(input))), "the standard does not say how integers are rounded");
  return node.input(input);
}

template <Value (*kFormula)(Builder&, Value)>
Outcome OfFloats(Node node, Builder& b) {
  return b.CastLike(kFormula(b, b.Cast(Real(node), WorkingFloat(node.input(0)))), node.input(0));
}

Value Tan(Builder& b, Value x) { return b.Op("Sin", {x}) / b.Op("Cos", {x}); }

// Each half is halved on its own, so that only a result that is too large overflows.
Value Cosh(Builder& b, Value x) {
  const Value root = b.Op("Exp", {b.Op("Abs", {x}) / 2});
  return root * (root / 2) + 0.5 / root / root;
}

// exp(x) - exp(-x) would lose the digits of a small x.
Value Sinh(Builder& b, Value x) { return b.Op("Tanh", {x}) * b.Op("Cosh", {x}); }

Value Ceil(Builder& b, Value x) { return -b.Op("Floor", {-x}); }
Value Floor(Builder& b, Value x) { return -b.Op("Ceil", {-x}); }

Value Round(Builder& b, Value x) {
  const Value below = b.Op("Floor", {x});
  const Value rest = x - below;
  const Value is_odd = below - b.Op("Floor", {below / 2}) * 2 > 0;
  return below + b.CastLike((rest > 0.5) | (b.Equal(rest, 0.5) & is_odd), x);
}

Outcome Sub(Node node, Builder& b) {
  if (node.opset() < 7) return NoMatch();
  return node.input(0) + node.input(1) * b.CastLike(-1, node.input(1));
}

Outcome Neg(Node node, Builder& b) { return node.input(0) * b.CastLike(-1, node.input(0)); }

Outcome Abs(Node node, Builder& b) {
  const Value x = node.input(0);
  return IsUnsigned(TypeOf(x)) ? x : b.Where(x < 0, -x, x);
}

Outcome Sign(Node node, Builder& b) {
  const Value x = node.input(0);
  return b.Where(x > 0, 1, b.Where(x < 0, -1, x));
}

Outcome Reciprocal(Node node, Builder& b) { return b.CastLike(1, Real(node)) / node.input(0); }
Outcome Sqrt(Node node, Builder& b) {
  return b.Op("Pow", {Real(node), b.CastLike(0.5, node.input(0))});
}

Outcome Pow(Node node, Builder& /*unused*/) {
  const Value x = node.input(0);
  const double n = node.input(1).number().value_or(NAN);
  Require(n == std::trunc(n) && n != 0 && std::abs(n) <= kLargestUnrolledPower &&
              RankOf(node.input(1)) <= RankOf(x) && (n > 0 || IsFloat(TypeOf(x))),
          "only a small, whole and constant exponent can be multiplied out");
  Value product = x;
  for (int i = 1; i < std::abs(n); ++i) product = product * x;
  return n > 0 ? product : 1 / product;
}

Outcome Mod(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  Require(IsInteger(TypeOf(x)), "a remainder of floats has no exact formula");
  const Value rest = x - x / y * y;
  if (node.GetInt("fmod", 0) != 0) return rest;
  return b.Where(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest);
}

Outcome Chain(Node node, Builder& b) {
  Value result = node.input(0);
  for (int i = 1; i < node.num_inputs(); ++i) {
    const Value next = node.input(i);
    if (node.Is("Sum")) {
      result = result + next;
    } else if (node.num_inputs() > 2) {
      result = b.Op(node.op_type(), {result, next});
    } else {
      const Value wins = node.Is("Max") ? next > result : next < result;
      result = b.Where(IsFloat(TypeOf(next)) ? wins | ~b.Equal(next, next) : wins, next, result);
    }
  }
  return result;
}

Outcome Compare(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  if (node.opset() < 7) return NoMatch();
  if (node.Is("Greater")) return y < x;
  if (node.Is("Less")) return y > x;
  if (node.Is("GreaterOrEqual")) return (x > y) | b.Equal(x, y);
  if (node.Is("LessOrEqual")) return (x < y) | b.Equal(x, y);
  return IsFloat(TypeOf(x)) ? (x >= y) & (x <= y) : ~((x < y) | (x > y));
}

Outcome Logic(Node node, Builder& b) {
  if (node.opset() < 7 && !node.Is("Not")) return NoMatch();
  auto number = [&](int i) { return b.Cast(node.input(i), DType::kFloat32); };
  if (node.Is("Not")) return number(0) < 0.5;
  const Value sum = number(0) + number(1);
  return node.Is("Xor") ? b.Equal(sum, 1) : sum > (node.Is("And") ? 1.5 : 0.5);
}

Outcome IsNaN(Node node, Builder& b) { return ~b.Equal(node.input(0), node.input(0)); }

Outcome IsInf(Node node, Builder& b) {
  auto equals = [&](const char* flag, double infinity) {
    return b.Equal(Real(node), node.GetInt(flag, 1) != 0 ? infinity : NAN);
  };
  return equals("detect_positive", INFINITY) | equals("detect_negative", -INFINITY);
}

// Of integers, in float if no sum can be rounded. Else each product is written out.
Outcome MatMul(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  if (IsFloat(TypeOf(x))) return NoMatch();
  auto largest = [](Value v) { return std::max(-RangeOf(v).lowest, RangeOf(v).highest); };
  const double most_terms = kLargestWhole / std::max(largest(x) * largest(y), 1.0);
  if (Proven(AtLeast(static_cast<int64_t>(most_terms), DimsOf(x).at(AxisOf(x, -1)))) ||
      Proven(AtLeast(static_cast<int64_t>(most_terms),
                     DimsOf(y).at(AxisOf(y, RankOf(y) > 1 ? -2 : 0)))))
    return b.CastLike(b.Op("MatMul", {b.Cast(x, DType::kFloat32), b.Cast(y, DType::kFloat32)}), x);
  if (RankOf(y) == 1) return b.Reduce("ReduceSum", x * y, {-1});
  const Value columns = b.Unsqueeze(x, {RankOf(x)});
  return b.Reduce("ReduceSum", columns * (RankOf(x) > 1 ? b.Unsqueeze(y, {RankOf(y) - 2}) : y),
                  {-2});
}

}  // namespace

void AddArithmetic(Decompositions& table) {
  table["Abs"] = {Abs};
  table["And"] = table["Not"] = table["Or"] = table["Xor"] = {Logic};
  table["Ceil"] = {OfFloats<Ceil>};
  table["Cosh"] = {OfFloats<Cosh>};
  table["Equal"] = table["Greater"] = table["GreaterOrEqual"] = table["Less"] =
      table["LessOrEqual"] = {Compare};
  table["Floor"] = {OfFloats<Floor>};
  table["IsInf"] = {IsInf, {rules::kFusedIsNaN}};
  table["IsNaN"] = {IsNaN, {rules::kFusedIsNaN}};
  table["MatMul"] = {MatMul};
  table["Max"] = table["Min"] = table["Sum"] = {Chain};
  table["Mod"] = {Mod};
  table["Neg"] = {Neg};
  table["Pow"] = {Pow};
  table["Reciprocal"] = {Reciprocal};
  table["Round"] = {OfFloats<Round>};
  table["Sign"] = {Sign};
  table["Sinh"] = {OfFloats<Sinh>};
  table["Sqrt"] = {Sqrt};
  table["Sub"] = {Sub};
  table["Tan"] = {OfFloats<Tan>};
}

}  // namespace onnxmend::decompose
