#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/shapes/expr.h"

namespace onnxmend {
namespace {

std::string Parenthesized(Dim dim) {
  const Atom* atom = AsAtom(dim);
  const bool is_simple = dim.constant() || (atom && atom->kind != Atom::Kind::kFloorDiv);
  return is_simple ? dim.ToString() : "(" + dim.ToString() + ")";
}

// "n == 1" reads better than "n - 1 == 0".
std::string Comparison(Dim difference, std::string_view relation) {
  const int64_t constant = difference.expr()->constant;
  return fmt::format("({} {} {})", (difference - constant).ToString(), relation, -constant);
}

std::string Print(const Atom& atom) {
  if (!atom.name.empty()) return atom.name;
  const std::vector<Dim>& arguments = atom.arguments;
  auto call = [&](std::string_view function) {
    // All three commute. A constant goes last, and the order of making must not show.
    const auto key = [](Dim dim) { return std::pair(dim.constant().has_value(), dim.ToString()); };
    const auto [first, second] = std::minmax({key(arguments[0]), key(arguments[1])});
    return fmt::format("{}({}, {})", function, first.second, second.second);
  };
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv:
      return Parenthesized(arguments[0]) + "/" + Parenthesized(arguments[1]);
    case Atom::Kind::kMin:
      return call("min");
    case Atom::Kind::kMax:
      return call("max");
    case Atom::Kind::kBroadcast:
      return call("broadcast");
    case Atom::Kind::kIsZero:
      return Comparison(arguments[0], "==");
    case Atom::Kind::kNonNegative:
      return Comparison(arguments[0], ">=");
    default:
      return fmt::format("({} ? {} : {})", arguments[0].ToString(), arguments[1].ToString(),
                         arguments[2].ToString());
  }
}

std::string PrintMagnitude(const Term& term) {
  const int64_t magnitude = std::abs(term.coefficient);
  if (magnitude == 1 && term.atoms.size() == 1) return Print(*term.atoms[0]);
  std::vector<std::string> factors;
  for (const Atom* atom : term.atoms) factors.push_back(Parenthesized(ToDim(*atom)));
  std::ranges::sort(factors);
  if (magnitude != 1) factors.insert(factors.begin(), std::to_string(magnitude));
  return fmt::format("{}", fmt::join(factors, "*"));
}

}  // namespace

std::string Dim::ToString() const {
  if (!expr_) return std::to_string(constant_);
  // Sorted, so that the text does not depend on the order in which atoms were made.
  std::vector<std::pair<bool, std::string>> terms;
  for (const Term& term : expr_->terms)
    terms.emplace_back(term.coefficient < 0, PrintMagnitude(term));
  std::ranges::sort(terms);
  if (expr_->constant != 0) {
    const bool leads = expr_->constant > 0 && terms.front().first;
    terms.emplace(leads ? terms.begin() : terms.end(), expr_->constant < 0,
                  std::to_string(std::abs(expr_->constant)));
  }
  std::string text;
  for (const auto& [negative, magnitude] : terms) {
    if (text.empty()) {
      text = negative ? "-(" + magnitude + ")" : magnitude;
    } else {
      text += (negative ? " - " : " + ") + magnitude;
    }
  }
  return text;
}

std::string ToString(const Shape& shape) {
  std::vector<std::string> dims;
  for (Dim dim : shape) dims.push_back(dim.ToString());
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

}  // namespace onnxmend
