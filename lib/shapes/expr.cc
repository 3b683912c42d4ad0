// Interning, and the ring operations.
#include "lib/shapes/expr.h"

#include <algorithm>

namespace onnxmend {
namespace {

constexpr size_t kMaxTerms = 48;
// Far enough from overflow that negating or shifting a polynomial is safe.
constexpr int64_t kMaxCoefficient = int64_t{1} << 60;

int MaxWeight(const DimPool& pool) { return pool.is_spent() ? 8 : 160; }

bool Leads(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, std::greater(), &Atom::id, &Atom::id);
}

bool Fits(__int128 value) { return value >= -kMaxCoefficient && value <= kMaxCoefficient; }

// Collects terms in any order.
class Accumulator {
 public:
  void Add(Monomial atoms, __int128 coefficient) {
    ok_ = ok_ && Fits(coefficient);
    if (!ok_ || coefficient == 0) return;
    if (atoms.empty()) return Bump(sum_.constant, coefficient);
    auto* place = std::ranges::lower_bound(sum_.terms, atoms, Leads, &Term::atoms);
    if (place == sum_.terms.end() || place->atoms != atoms) {
      sum_.terms.insert(place, {std::move(atoms), static_cast<int64_t>(coefficient)});
      ok_ = sum_.terms.size() <= kMaxTerms;
      return;
    }
    Bump(place->coefficient, coefficient);
    if (place->coefficient == 0) sum_.terms.erase(place);
  }

  // Adds polynomial * factor.
  void AddProduct(const Polynomial& polynomial, const Monomial& atoms, int64_t coefficient) {
    for (const Term& term : polynomial.terms) {
      Monomial merged(term.atoms.size() + atoms.size());
      std::ranges::merge(term.atoms, atoms, merged.begin(), std::greater(), &Atom::id, &Atom::id);
      Add(std::move(merged), static_cast<__int128>(term.coefficient) * coefficient);
    }
    Add(atoms, static_cast<__int128>(polynomial.constant) * coefficient);
  }

  Dim Finish(Atom::Kind fallback, Dim a, Dim b) {
    DimPool& pool = *(a.expr() ? a : b).expr()->pool;
    if (ok_) {
      const Dim result = pool.Intern(std::move(sum_));
      if (TraitsOf(result).weight <= MaxWeight(pool)) return result;
    }
    return pool.Apply(fallback, {std::min(a, b, Precedes), std::max(a, b, Precedes)});
  }

 private:
  void Bump(int64_t& number, __int128 by) {
    ok_ = Fits(number + by);
    if (ok_) number += static_cast<int64_t>(by);
  }

  Polynomial sum_;
  bool ok_ = true;
};

template <typename Key>
void AppendKey(Key& key, Dim dim) {
  key.push_back(dim.expr() ? dim.expr()->id : -1);
  key.push_back(dim.constant().value_or(0));
}

Term LeadingTerm(Dim dim) {
  return dim.expr() ? dim.expr()->terms.front() : Term{{}, *dim.constant()};
}

}  // namespace

void Traits::Include(const Traits& part) {
  depth = std::max(depth, part.depth);
  from_data = from_data || part.from_data;
  anonymous = anonymous || part.anonymous;
  weight += part.weight;
}

Dim DimPool::Symbol(const SymbolSpec& spec) {
  if (spec.range.low == spec.range.high) return spec.range.low;
  Key key = {-1, spec.owner, spec.slot, spec.range.low, spec.range.high, spec.from_data ? 1 : 0};
  if (spec.at_most) AppendKey(key, *spec.at_most);
  const Atom*& known = atom_index_[key];
  if (!known) {
    known = &atoms_.emplace_back(
        Atom{.id = static_cast<int>(atoms_.size()),
             .name = spec.name.empty() ? "?" + std::to_string(++unnamed_symbols_) : spec.name,
             .at_most = spec.at_most,
             .traits = {spec.depth, spec.from_data, 1, spec.anonymous},
             .pool = this,
             .range = spec.range});
  }
  return ToDim(*known);
}

Dim DimPool::Apply(Atom::Kind kind, std::vector<Dim> arguments) {
  Key key = {static_cast<int64_t>(kind)};
  Traits traits{.weight = 1};
  for (Dim argument : arguments) {
    AppendKey(key, argument);
    traits.Include(TraitsOf(argument));
  }
  const Atom*& known = atom_index_[key];
  if (!known) {
    Atom atom{.kind = kind, .id = static_cast<int>(atoms_.size()), .traits = traits, .pool = this};
    atom.arguments = std::move(arguments);
    if (kind >= Atom::Kind::kOpaqueSum || traits.weight > MaxWeight(*this)) {
      // A name hides the arguments from printing and rewriting. Nothing can rebuild it either.
      atom.name = "?" + std::to_string(++unnamed_symbols_);
      atom.traits.weight = 1;
      atom.traits.anonymous = true;
    }
    known = &atoms_.emplace_back(std::move(atom));
  }
  return ToDim(*known);
}

Dim DimPool::Intern(Polynomial polynomial) {
  if (polynomial.terms.empty()) return polynomial.constant;
  Key key = {polynomial.constant};
  for (const Term& term : polynomial.terms) {
    key.push_back(term.coefficient);
    key.push_back(std::ssize(term.atoms));
    for (const Atom* atom : term.atoms) key.push_back(atom->id);
  }
  const Expr*& known = expression_index_[key];
  if (!known) {
    Expr& expr = expressions_.emplace_back(Expr{std::move(polynomial), this});
    expr.id = static_cast<int>(expressions_.size());
    for (const Term& term : expr.terms) {
      for (const Atom* atom : term.atoms) expr.traits.Include(atom->traits);
    }
    terms_ += std::ssize(expr.terms);
    has_compounds_ |= expr.traits.weight > 1;
    known = &expr;
  }
  return Dim(*known);
}

Dim ToDim(const Atom& atom) { return atom.pool->Intern({.terms = {Term{{&atom}, 1}}}); }

Polynomial ToPolynomial(Dim dim) {
  if (dim.expr()) return static_cast<const Polynomial&>(*dim.expr());
  return {.constant = *dim.constant()};
}

Traits TraitsOf(Dim dim) { return dim.expr() ? dim.expr()->traits : Traits(); }

const Atom* AsAtom(Dim dim) {
  const Expr* expr = dim.expr();
  if (!expr || expr->constant != 0 || expr->terms.size() != 1) return nullptr;
  const Term& term = expr->terms.front();
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms.front() : nullptr;
}

bool Precedes(Dim a, Dim b) {
  auto key = [](Dim dim) {
    return std::pair(dim.expr() ? dim.expr()->id : INT32_MAX, dim.constant().value_or(0));
  };
  return key(a) < key(b);
}

bool Dim::follows_from_input_shapes() const { return !TraitsOf(*this).from_data; }

Dim operator+(Dim a, Dim b) {
  if (a.constant() && b.constant()) {
    return static_cast<int64_t>(static_cast<uint64_t>(*a.constant()) + *b.constant());
  }
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Accumulator sum;
  sum.AddProduct(ToPolynomial(a), {}, 1);
  sum.AddProduct(ToPolynomial(b), {}, 1);
  return sum.Finish(Atom::Kind::kOpaqueSum, a, b);
}

Dim operator*(Dim a, Dim b) {
  if (a.constant() && b.constant()) {
    return static_cast<int64_t>(static_cast<uint64_t>(*a.constant()) * *b.constant());
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const Polynomial left = ToPolynomial(a);
  const Polynomial right = ToPolynomial(b);
  Accumulator sum;
  for (const Term& term : right.terms) sum.AddProduct(left, term.atoms, term.coefficient);
  sum.AddProduct(left, {}, right.constant);
  return sum.Finish(Atom::Kind::kOpaqueProduct, a, b);
}

Dim operator-(Dim a) { return a * -1; }
Dim operator-(Dim a, Dim b) { return a == b ? 0 : a + -b; }

Dim Product(const Shape& dims) {
  Dim product = 1;
  for (Dim dim : dims) product = product * dim;
  return product;
}

std::optional<Dim> DivideExactly(Dim a, Dim b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return -a;
  const Term divisor = LeadingTerm(b);
  Dim quotient = 0;
  for (size_t step = 0; step <= kMaxTerms; ++step) {
    if (a == 0) return quotient;
    Term term = LeadingTerm(a);
    if (divisor.coefficient != -1 && term.coefficient % divisor.coefficient != 0) break;
    for (const Atom* atom : divisor.atoms) {
      const auto* found = std::ranges::find(term.atoms, atom);
      if (found == term.atoms.end()) return std::nullopt;
      term.atoms.erase(found);
    }
    Dim part = divisor.coefficient == -1 ? -Dim(term.coefficient)
                                         : Dim(term.coefficient / divisor.coefficient);
    for (const Atom* atom : term.atoms) part = part * ToDim(*atom);
    quotient = quotient + part;
    a = a - part * b;
  }
  return std::nullopt;
}

}  // namespace onnxmend
