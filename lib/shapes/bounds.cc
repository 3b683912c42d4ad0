#include "lib/shapes/bounds.h"

#include <algorithm>
#include <span>

namespace onnxmend {
namespace {

using Kind = Atom::Kind;

// How many atoms one proof may replace by what bounds them.
constexpr int kEffort = 5;

int64_t ClampLow(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kInfinity, kInfinity - 1));
}

int64_t AddLows(int64_t a, int64_t b) {
  return a <= -kInfinity || b <= -kInfinity ? -kInfinity : ClampLow(static_cast<__int128>(a) + b);
}

int64_t LowOfProduct(Interval a, Interval b) {
  __int128 low = kInfinity;
  for (const int64_t x : {a.low, a.high}) {
    for (const int64_t y : {b.low, b.high}) low = std::min(low, static_cast<__int128>(x) * y);
  }
  return ClampLow(low);
}

Interval Negated(Interval a) { return {-a.high, -a.low}; }
Interval Times(Interval a, Interval b) {
  return {LowOfProduct(a, b), -LowOfProduct(Negated(a), b)};
}

Interval RangeOf(const Atom& atom);

Interval RangeOf(const Term& term) {
  Interval range = {term.coefficient, term.coefficient};
  for (const Atom* atom : term.atoms) range = Times(range, RangeOf(*atom));
  return range;
}

// The product of ranges alone, which interns nothing.
Interval PlainRange(Dim dim) {
  const Polynomial polynomial = ToPolynomial(dim);
  const int64_t constant = std::max(polynomial.constant, -kInfinity);
  int64_t low = ClampLow(constant);
  int64_t negated_high = ClampLow(-constant);
  for (const Term& term : polynomial.terms) {
    const Interval range = RangeOf(term);
    low = AddLows(low, range.low);
    negated_high = AddLows(negated_high, -range.high);
  }
  return {low, -negated_high};
}

Interval QuotientRange(Interval a, Interval b) {
  if (b.low < 0) return {};
  b.low = std::max<int64_t>(b.low, 1);  // undefined otherwise
  b.high = std::max(b.high, b.low);
  return {a.low <= -kInfinity ? a.low : FloorQuotient(a.low, a.low < 0 ? b.low : b.high),
          a.high >= kInfinity ? a.high : FloorQuotient(a.high, a.high < 0 ? b.high : b.low)};
}

Interval DeriveRange(const Atom& atom) {
  if (atom.kind == Kind::kSymbol)
    return {.high = atom.at_most ? UpperBound(*atom.at_most) : kInfinity};
  if (atom.kind == Kind::kIsZero || atom.kind == Kind::kNonNegative) return {0, 1};
  auto range_of = [&](Dim dim) {
    return atom.name.empty() ? Interval{LowerBound(dim), UpperBound(dim)} : PlainRange(dim);
  };
  const Interval a = range_of(atom.arguments[atom.arguments.size() - 2]);
  const Interval b = range_of(atom.arguments.back());
  switch (atom.kind) {
    case Kind::kFloorDiv:
      return QuotientRange(a, b);
    case Kind::kMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::kMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Kind::kOpaqueSum:
      return {AddLows(a.low, b.low), -AddLows(-a.high, -b.high)};
    case Kind::kOpaqueProduct:
      return Times(a, b);
    default:
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
}

Interval RangeOf(const Atom& atom) {
  // Named atoms end the recursion, so its depth is bounded by an expression's weight.
  const bool is_current =
      atom.name.empty() ? atom.range_epoch == atom.pool->epoch : atom.range_epoch >= 0;
  if (!is_current) {
    atom.range_epoch = atom.pool->epoch;
    const Interval derived = DeriveRange(atom);
    atom.range = {std::max(atom.range.low, derived.low), std::min(atom.range.high, derived.high)};
  }
  return atom.range;
}

int64_t Lower(Dim dim, int effort);

// A lower bound of rest + term, by replacing `atom` in the term with what bounds it.
int64_t LowerByRelaxing(Dim rest, const Term& term, const Atom& atom, int effort) {
  Dim factor = term.coefficient;
  for (const Atom* other : std::span(term.atoms).subspan(1)) factor = factor * ToDim(*other);
  const Interval sign = PlainRange(factor);
  if (sign.low < 0 && sign.high > 0) return -kInfinity;
  const bool rising = sign.low >= 0;
  auto with = [&](Dim stand_in) { return Lower(rest + factor * stand_in, effort); };

  if (atom.kind == Kind::kSymbol) return rising ? -kInfinity : with(*atom.at_most);
  const Dim a = atom.arguments[atom.arguments.size() - 2];
  const Dim b = atom.arguments.back();
  if (atom.kind == Kind::kFloorDiv) {
    // (a - k + 1) / k <= floor(a / k) <= a / k
    const int64_t k = *b.constant();
    const int64_t scaled = Lower(rest * k + factor * (rising ? a - (k - 1) : a), effort);
    return scaled <= -kInfinity ? scaled : -FloorQuotient(-scaled, k);
  }
  const bool either_bounds_it = atom.kind == (rising ? Kind::kMax : Kind::kMin);
  return either_bounds_it ? std::max(with(a), with(b)) : std::min(with(a), with(b));
}

bool CanRelax(const Atom& atom) {
  if (atom.kind == Kind::kSymbol) return atom.at_most.has_value();
  if (atom.kind == Kind::kFloorDiv && !atom.arguments[1].constant()) return false;
  return atom.name.empty() && atom.arguments.size() >= 2;
}

// Ranges alone miss that terms move together, as in (h + 31) / 32 * 32 - h.
int64_t LowerByStructure(const Expr& expr, int effort) {
  const Term* newest = nullptr;
  for (const Term& term : expr.terms) {
    const Atom* atom = term.atoms.front();
    if (CanRelax(*atom) && (!newest || atom->id > newest->atoms.front()->id)) newest = &term;
  }
  if (!newest) return -kInfinity;
  const Dim rest = Dim(expr) - expr.pool->Intern({.terms = {*newest}});
  return std::max(LowerByRelaxing(rest, *newest, *newest->atoms.front(), effort - 1),
                  AddLows(Lower(rest, effort - 1), RangeOf(*newest).low));
}

const Expr& WithoutConstant(const Expr& expr) {
  return expr.constant == 0 ? expr : *expr.pool->Intern({.terms = expr.terms}).expr();
}

int64_t Lower(Dim dim, int effort) {
  if (!dim.expr()) return std::max(*dim.constant(), -kInfinity);
  const Expr& expr = WithoutConstant(*dim.expr());
  if (expr.bound_epoch != expr.pool->epoch || expr.bound_effort < effort) {
    expr.bound_epoch = expr.pool->epoch;
    expr.bound_effort = effort;
    int64_t bound = PlainRange(Dim(expr)).low;
    if (effort > 0 && expr.terms.size() > 1 && !expr.pool->is_spent())
      bound = std::max(bound, LowerByStructure(expr, effort));
    expr.lower_bound = std::max(expr.lower_bound, bound);
  }
  return AddLows(expr.lower_bound, dim.expr()->constant);
}

void LearnAboutAtom(const Atom& atom, bool is_lower, int64_t bound) {
  (is_lower ? atom.range.low : atom.range.high) = bound;
  if (!atom.name.empty()) return;
  auto learn = [&](Dim argument, Dim limit) {
    LearnAtLeast(is_lower ? argument - limit : limit - argument, 0);
  };
  if (atom.kind == Kind::kFloorDiv && atom.arguments[1].constant()) {
    const Dim k = atom.arguments[1];
    learn(atom.arguments[0], is_lower ? k * bound : k * bound + k - 1);
  } else if (atom.kind == (is_lower ? Kind::kMin : Kind::kMax)) {
    for (Dim argument : atom.arguments) learn(argument, bound);
  }
}

}  // namespace

int64_t FloorQuotient(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

int64_t LowerBound(Dim dim) { return Lower(dim, kEffort); }

int64_t UpperBound(Dim dim) { return dim.expr() ? -Lower(-dim, kEffort) : *dim.constant(); }

bool ProvenAtLeast(Dim a, Dim b) {
  if (a.constant() && b.constant()) return *a.constant() >= *b.constant();
  // Against a constant, a difference could overflow: think of Slice's "to the end".
  if (b == -kInfinity) return LowerBound(a) > -kInfinity;
  if (b.constant()) return LowerBound(a) >= *b.constant();
  if (a.constant()) return UpperBound(b) <= *a.constant();
  return LowerBound(a - b) >= 0;
}

void LearnAtLeast(Dim dim, int64_t bound) {
  if (!dim.expr() || LowerBound(dim) >= bound || UpperBound(dim) < bound) return;
  const Expr& expr = WithoutConstant(*dim.expr());
  bound -= dim.expr()->constant;
  expr.lower_bound = bound;
  ++expr.pool->epoch;
  if (expr.terms.size() != 1 || expr.terms[0].atoms.size() != 1) return;
  const int64_t coefficient = expr.terms[0].coefficient;
  const int64_t quotient = FloorQuotient(-bound, std::abs(coefficient));
  LearnAboutAtom(*expr.terms[0].atoms[0], coefficient > 0, coefficient > 0 ? -quotient : quotient);
}

}  // namespace onnxmend
