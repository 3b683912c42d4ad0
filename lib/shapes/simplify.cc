// The operations that make atoms. Each first tries to do without one.
#include <algorithm>
#include <numeric>

#include "lib/shapes/bounds.h"
#include "lib/shapes/expr.h"

namespace onnxmend {
namespace {

using Kind = Atom::Kind;

Dim Apply(Kind kind, std::vector<Dim> arguments) {
  DimPool* pool = std::ranges::find_if(arguments, &Dim::expr)->expr()->pool;
  const Dim result = pool->Apply(kind, std::move(arguments));
  // Asking now also keeps later questions from recursing through a long chain of atoms.
  const int64_t low = LowerBound(result);
  return low == UpperBound(result) ? low : result;
}

Dim ApplySymmetric(Kind kind, Dim a, Dim b) {
  return Apply(kind, {std::min(a, b, Precedes), std::max(a, b, Precedes)});
}

const Atom* AsOpenAtom(Dim dim, Kind kind) {
  const Atom* atom = AsAtom(dim);
  return atom && atom->kind == kind && atom->name.empty() ? atom : nullptr;
}

int64_t CommonFactor(const Polynomial& polynomial, int64_t factor = 0) {
  for (const Term& term : polynomial.terms) factor = std::gcd(factor, term.coefficient);
  return factor;
}

// The factor divides every term; the constant is rounded down.
Dim DivideTerms(const Expr& expr, int64_t factor) {
  Polynomial quotient = static_cast<const Polynomial&>(expr);
  for (Term& term : quotient.terms) term.coefficient /= factor;
  quotient.constant = FloorQuotient(quotient.constant, factor);
  return expr.pool->Intern(std::move(quotient));
}

Dim FloorDivByPositive(const Expr& expr, int64_t divisor) {
  Polynomial whole{.constant = FloorQuotient(expr.constant, divisor)};
  Polynomial rest{.constant = expr.constant - whole.constant * divisor};
  for (const Term& term : expr.terms) {
    if (term.coefficient % divisor == 0) {
      whole.terms.push_back({term.atoms, term.coefficient / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  const Dim quotient = expr.pool->Intern(std::move(whole));
  const Dim remainder = expr.pool->Intern(rest);
  if (remainder.constant()) return quotient;

  if (const int64_t factor = CommonFactor(rest, divisor); factor > 1) {
    return quotient + FloorDiv(DivideTerms(*remainder.expr(), factor), divisor / factor);
  }
  // (x / m + c) / k is (x + c m) / (m k): a chain of strided layers stays one division.
  if (const Atom* inner = AsOpenAtom(remainder - rest.constant, Kind::kFloorDiv)) {
    const Dim m = inner->arguments[1];
    if (m.constant() && *m.constant() <= kLargestSize && divisor <= kLargestSize) {
      return quotient + FloorDiv(inner->arguments[0] + m * rest.constant, m * divisor);
    }
  }
  return quotient + Apply(Kind::kFloorDiv, {remainder, divisor});
}

bool IsBroadcastOf(Dim whole, Dim part) {
  const Atom* atom = AsOpenAtom(whole, Kind::kBroadcast);
  return whole == part || (atom && std::ranges::any_of(atom->arguments, [&](Dim argument) {
                             return IsBroadcastOf(argument, part);
                           }));
}

}  // namespace

Dim FloorDiv(Dim a, Dim b) {
  // Division by zero is undefined, so any answer will do.
  if (a == 0 || b == 0) return 0;
  if (const std::optional<int64_t> divisor = b.constant()) {
    if (*divisor > 0) {
      return a.expr() ? FloorDivByPositive(*a.expr(), *divisor)
                      : FloorQuotient(*a.constant(), *divisor);
    }
    if (*divisor < -kInfinity) return Select(AtLeast(0, a), Equal(a, b), -1);
    return FloorDiv(-a, -b);
  }
  if (std::optional<Dim> quotient = DivideExactly(a, b)) return *quotient;
  return Apply(Kind::kFloorDiv, {a, b});
}

Dim CeilDiv(Dim a, Dim b) { return b.constant() > 0 ? FloorDiv(a + b - 1, b) : -FloorDiv(-a, b); }

Dim TruncDiv(Dim a, Dim b) {
  if (ProvenAtLeast(a, 0) && ProvenAtLeast(b, 0)) return FloorDiv(a, b);
  if (ProvenAtLeast(0, a) && ProvenAtLeast(b, 0)) return -FloorDiv(-a, b);
  if (std::optional<Dim> quotient = DivideExactly(a, b)) return *quotient;
  return Select(Equal(AtLeast(a, 0), AtLeast(b, 0)), FloorDiv(a, b), -FloorDiv(-a, b));
}

Dim Min(Dim a, Dim b) {
  if (ProvenAtLeast(b, a)) return a;
  return ProvenAtLeast(a, b) ? b : ApplySymmetric(Kind::kMin, a, b);
}

Dim Max(Dim a, Dim b) {
  if (ProvenAtLeast(a, b)) return a;
  return ProvenAtLeast(b, a) ? b : ApplySymmetric(Kind::kMax, a, b);
}

Dim Broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.constant() || b.constant()) return a.constant() ? a : b;
  if (IsBroadcastOf(a, b) || Proven(!Equal(a, 1))) return a;
  if (IsBroadcastOf(b, a) || Proven(!Equal(b, 1))) return b;
  return ApplySymmetric(Kind::kBroadcast, a, b);
}

Dim Equal(Dim a, Dim b) {
  if (a == b) return 1;
  if (a.constant() && b.constant()) return 0;
  Dim difference = a - b;
  if (difference.constant()) return difference == 0 ? 1 : 0;
  const int64_t factor = CommonFactor(*difference.expr());
  if (difference.expr()->constant % factor != 0) return 0;
  difference = DivideTerms(*difference.expr(), factor);
  if (difference.expr()->terms[0].coefficient < 0) difference = -difference;

  const int64_t low = LowerBound(difference);
  const int64_t high = UpperBound(difference);
  if (low > 0 || high < 0) return 0;
  if (low == high) return 1;
  // A condition compared with true or false.
  const int64_t offset = difference.expr()->constant;
  const Atom* atom = AsAtom(difference - offset);
  if (atom && low + 1 == high && (offset == 0 || offset == -1) && low == offset) {
    return offset == 0 ? !ToDim(*atom) : ToDim(*atom);
  }
  if (const Atom* select = AsOpenAtom(difference - offset, Kind::kSelect)) {
    const std::vector<Dim>& parts = select->arguments;
    return Select(parts[0], Equal(parts[1], -offset), Equal(parts[2], -offset));
  }
  return Apply(Kind::kIsZero, {difference});
}

Dim AtLeast(Dim a, Dim b) {
  if (ProvenAtLeast(a, b)) return 1;
  if (a.constant() && b.constant()) return 0;
  Dim difference = a - b;
  if (UpperBound(difference) < 0) return 0;
  if (difference.constant()) return 1;
  difference = DivideTerms(*difference.expr(), CommonFactor(*difference.expr()));
  // So that n > 0 and n != 0 are one condition.
  if (LowerBound(difference) == -1) return !Equal(difference, -1);
  if (UpperBound(difference) == 0) return Equal(difference, 0);
  if (difference.expr()->terms[0].coefficient > 0) return Apply(Kind::kNonNegative, {difference});
  return !Apply(Kind::kNonNegative, {-difference - 1});
}

Dim operator!(Dim condition) { return 1 - condition; }

Dim Select(Dim condition, Dim if_true, Dim if_false) {
  if (condition.constant()) return condition == 0 ? if_false : if_true;
  if (if_true == if_false) return if_true;
  if (if_true == 1 && if_false == 0) return condition;
  if (if_true == 0 && if_false == 1) return !condition;
  if (!AsAtom(condition) && AsAtom(!condition)) return Select(!condition, if_false, if_true);
  if (condition == Equal(if_true, if_false)) return if_false;
  for (const int margin : {0, 1}) {
    if (condition == AtLeast(if_true, if_false + margin)) return Max(if_true, if_false);
    if (condition == AtLeast(if_false, if_true + margin)) return Min(if_true, if_false);
  }
  return Apply(Kind::kSelect, {condition, if_true, if_false});
}

}  // namespace onnxmend
