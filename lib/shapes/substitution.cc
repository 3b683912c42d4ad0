#include "lib/shapes/substitution.h"

namespace onnxmend {

using Kind = Atom::Kind;

Substitution::Substitution(const std::vector<Dim>& conditions) {
  for (Dim condition : conditions) Assume((*this)(condition), true);
}

void Substitution::Assume(Dim condition, bool truth) {
  const Atom* atom = AsAtom(condition);
  if (!atom) {
    if (AsAtom(!condition)) Assume(!condition, !truth);
    return;
  }
  bindings_.emplace_back(atom, truth ? 1 : 0);
  if (!atom->name.empty()) return;
  if (atom->kind == (truth ? Kind::kMin : Kind::kMax)) {
    // The whole is 0 or 1, but its parts may be any numbers.
    for (Dim part : atom->arguments) Assume(truth ? AtLeast(part, 1) : AtLeast(0, part), true);
  }
  if (atom->kind != Kind::kIsZero || !truth) return;
  // Solves for the newest atom, which the rest of the expression cannot contain.
  const Dim zero = atom->arguments[0];
  const Term& leading = zero.expr()->terms.front();
  if (leading.atoms.size() == 1 && leading.coefficient == 1) {
    bindings_.emplace_back(leading.atoms[0], ToDim(*leading.atoms[0]) - zero);
  }
}

Dim Substitution::Rewrite(const Atom& atom, int reach) const {
  for (const auto& [bound, value] : bindings_) {
    if (bound == &atom) return value;
  }
  if (atom.at_most && reach > 0 && Rewrite(*atom.at_most, reach - 1) == atom.range.low) {
    return atom.range.low;
  }
  if (!atom.name.empty()) return ToDim(atom);
  std::vector<Dim> parts = atom.arguments;
  for (Dim& part : parts) part = Rewrite(part, reach);
  if (parts == atom.arguments) return ToDim(atom);
  switch (atom.kind) {
    case Kind::kFloorDiv:
      return FloorDiv(parts[0], parts[1]);
    case Kind::kMin:
      return Min(parts[0], parts[1]);
    case Kind::kMax:
      return Max(parts[0], parts[1]);
    case Kind::kBroadcast:
      return Broadcast(parts[0], parts[1]);
    case Kind::kIsZero:
      return Equal(parts[0], 0);
    case Kind::kNonNegative:
      return AtLeast(parts[0], 0);
    default:
      return Select(parts[0], parts[1], parts[2]);
  }
}

Dim Substitution::Rewrite(Dim dim, int reach) const {
  if (!dim.expr() || empty()) return dim;
  Dim sum = dim.expr()->constant;
  for (const Term& term : dim.expr()->terms) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.atoms) product = product * Rewrite(*atom, reach);
    sum = sum + product;
  }
  return sum;
}

Facts Substitution::operator()(Facts facts) const {
  for (auto* list : {&facts.shape, &facts.elements}) {
    if (!*list) continue;
    for (Dim& dim : **list) dim = (*this)(dim);
  }
  for (auto* single : {&facts.length, &facts.has_element}) {
    if (*single) **single = (*this)(**single);
  }
  return facts;
}

}  // namespace onnxmend
