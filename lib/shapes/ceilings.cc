// The most that a size can be, whatever the data.
#include <absl/container/flat_hash_set.h>

#include "lib/shapes/bounds.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

class Extremes {
 public:
  using Bound = std::optional<Dim>;

  Bound Of(Dim dim, bool highest) {
    if (dim.follows_from_input_shapes()) return dim;
    const std::pair key(dim.expr(), highest);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    Bound sum = dim.expr()->constant;
    for (const Term& term : dim.expr()->terms) {
      const Bound part = sum ? OfTerm(term, highest) : std::nullopt;
      sum = part ? Bound(*sum + *part) : std::nullopt;
    }
    const int64_t number = highest ? UpperBound(dim) : LowerBound(dim);
    const bool is_finite = number > -kLargestSize && number < kLargestSize;
    return known_[key] = Tighter(sum, is_finite ? Bound(number) : std::nullopt, highest);
  }

 private:
  static Bound Tighter(Bound a, Bound b, bool highest) {
    return a && b ? Bound(highest ? Min(*a, *b) : Max(*a, *b)) : a ? a : b;
  }

  Bound OfTerm(const Term& term, bool highest) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.atoms) {
      if (term.atoms.size() > 1 && !ProvenAtLeast(ToDim(*atom), 0)) return std::nullopt;
      const Bound factor = OfAtom(*atom, highest == (term.coefficient > 0));
      if (!factor) return std::nullopt;
      product = product * *factor;
    }
    return product;
  }

  Bound OfAtom(const Atom& atom, bool highest) {
    using Kind = Atom::Kind;
    if (!atom.traits.from_data) return ToDim(atom);
    const int64_t number = highest ? UpperBound(ToDim(atom)) : LowerBound(ToDim(atom));
    const Bound plain = number > -kLargestSize && number < kLargestSize ? Bound(number) : Bound();
    if (atom.kind == Kind::kSymbol)
      return highest && atom.at_most ? Tighter(Of(*atom.at_most, true), plain, true) : plain;
    if (atom.arguments.size() < 2) return plain;
    const Dim x = atom.arguments[atom.arguments.size() - 2];
    const Dim y = atom.arguments.back();
    const Bound a = Of(x, highest);
    const Bound b = Of(y, highest != (atom.kind == Kind::kFloorDiv));
    if (atom.kind == (highest ? Kind::kMin : Kind::kMax))
      return Tighter(Tighter(a, b, highest), plain, highest);
    if (!a || !b) return plain;
    if (atom.kind == Kind::kOpaqueSum) return *a + *b;
    if (atom.kind == Kind::kOpaqueProduct)
      return ProvenAtLeast(x, 0) && ProvenAtLeast(y, 0) ? Bound(*a * *b) : plain;
    if (atom.kind != Kind::kFloorDiv) return highest ? Max(*a, *b) : Min(*a, *b);
    if (y.constant() >= 1) return FloorDiv(*a, y);
    return ProvenAtLeast(x, 0) && ProvenAtLeast(y, 0) ? Bound(FloorDiv(*a, Max(*b, 1))) : plain;
  }

  absl::flat_hash_map<std::pair<const Expr*, bool>, Bound> known_;
};

}  // namespace

bool IsSizedByData(Value value) {
  return value.facts().kind == ValueKind::kTensor && value.shape() &&
         !std::ranges::all_of(*value.shape(), &Dim::follows_from_input_shapes);
}

std::optional<Dim> BoundOf(Dim size) { return Extremes().Of(size, true); }

std::optional<int64_t> NumericBoundOf(Dim size) {
  return UpperBound(size) < kLargestSize ? std::optional(UpperBound(size)) : std::nullopt;
}

std::vector<Dim> SymbolsOf(Dim size) {
  std::vector<Dim> symbols;
  absl::flat_hash_set<const Atom*> seen;
  for (std::vector<Dim> open = {size}; !open.empty();) {
    const Polynomial polynomial = ToPolynomial(open.back());
    open.pop_back();
    for (const Term& term : polynomial.terms) {
      for (const Atom* atom : term.atoms) {
        if (!seen.insert(atom).second) continue;
        if (atom->name.empty()) {
          open.insert(open.end(), atom->arguments.begin(), atom->arguments.end());
        } else {
          symbols.push_back(ToDim(*atom));
        }
      }
    }
  }
  return symbols;
}

}  // namespace onnxmend
