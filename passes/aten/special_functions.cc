// Functions that ONNX lacks, by approximations as precise as a float32.
#include <cmath>
#include <initializer_list>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

using std::numbers::pi;

// The coefficient of the highest power comes first.
Value Polynomial(Builder& b, Value x, std::initializer_list<double> coefficients) {
  Value sum;
  for (const double coefficient : coefficients)
    sum = sum ? sum * x + coefficient : b.CastLike(coefficient, x);
  return sum;
}

// A Chebyshev fit in 1 / (1 + |x| / 2). It keeps its digits in the tail, where 1 - erf(x) is 0.
Value Erfc(Builder& b, Value x) {
  const Value t = 1 / (1 + Abs(b, x) * 0.5);
  const Value fit = Polynomial(b, t,
                               {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                                -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223});
  const Value tail = t * b.Op("Exp", {fit - x * x});
  return b.Where(x < 0, 2 - tail, tail);
}

Value NormalCdf(Builder& b, Value x) { return Erfc(b, x / -std::numbers::sqrt2) * 0.5; }

// Giles's approximation for single precision.
Value Erfinv(Builder& b, Value x) {
  const Value w = -b.Op("Log", {(1 - x) * (1 + x)});
  const Value centre =
      Polynomial(b, w - 2.5,
                 {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                  -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  const Value tail =
      Polynomial(b, b.Op("Sqrt", {w}) - 3,
                 {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                  -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return Unless(b, b.Where(w < 5, centre, tail), IsInf(b, w), kInfinity) * x;
}

// pi * x, moved by whole periods of the tangent to where it has the most digits.
Value ReducedAngle(Builder& b, Value x) { return (x - b.Op("Round", {x})) * pi; }

// Lanczos's approximation with g = 5, reflected below 1/2.
Value Lgamma(Builder& b, Value x) {
  const Value is_reflected = x < 0.5;
  const Value z = b.Where(is_reflected, 1 - x, x);
  Value series = b.CastLike(1.000000000190015, x);
  int pole = 0;
  for (const double weight : {76.18009172947146, -86.50532032941677, 24.01409824083091,
                              -1.231739572450155, 1.208650973866179e-3, -5.395239384953e-6}) {
    series = series + weight / (z + ++pole);
  }
  const Value right = (z + 0.5) * b.Op("Log", {z + 5.5}) - (z + 5.5) +
                      b.Op("Log", {series * std::sqrt(2 * pi) / z});
  const Value sine = Abs(b, b.Op("Sin", {ReducedAngle(b, x)}));
  const Value left = std::log(pi) - b.Op("Log", {sine}) - right;
  return Unless(b, b.Where(is_reflected, left, right), IsInf(b, x), kInfinity);
}

// Reflects what is negative, and moves up by the recurrence to where the asymptotic series holds.
Value Digamma(Builder& b, Value x) {
  constexpr int kShift = 6;
  const Value z = b.Where(x < 0, 1 - x, x);
  const Value inverse = 1 / (z + kShift);
  Value right = b.Op("Log", {z + kShift}) -
                inverse * Polynomial(b, inverse, {1.0 / 252, 0, -1.0 / 120, 0, 1.0 / 12, 0.5});
  for (int i = 0; i < kShift; ++i) right = right - 1 / (i == 0 ? z : z + i);
  const Value angle = ReducedAngle(b, x);
  const Value left = Unless(b, right - pi / b.Op("Tan", {angle}), b.Equal(angle, 0), kNaN);
  return b.Where(x < 0, left, right);
}

}  // namespace

void AddSpecialFunctions(Lowerings& lowerings) {
  const auto add = [&](const std::string& name, Value (*function)(Builder&, Value)) {
    const auto lower = [function](Builder& b, const Arguments& args) {
      const DType dtype = FloatType(TypeOf(args["self"]));
      Require(dtype != DType::kFloat64, DeclineKind::kAdvised,
              "its approximation has only the digits of a float; export with a float input");
      return b.Cast(function(b, Widen(b, args["self"])), dtype);
    };
    lowerings.Add(name + "(Tensor self)", lower, "no doubles");
  };
  add("digamma", Digamma);
  add("erfc", Erfc);
  add("erfinv", Erfinv);
  add("lgamma", Lgamma);
  add("special_ndtr", NormalCdf);
}

}  // namespace onnxmend::aten
