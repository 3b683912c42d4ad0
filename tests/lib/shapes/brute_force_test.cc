// Random expressions, against plain arithmetic at every small value of their symbols.
#include <array>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <random>

#include <fmt/ranges.h>

#include "lib/shapes/bounds.h"
#include "lib/shapes/substitution.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Two sizes, a number of either sign, and a count that is at most the first size.
using Point = std::array<int64_t, 4>;
// Nothing where it is not defined, as after a division by zero.
using Number = std::optional<int64_t>;

std::vector<Point> AllPoints() {
  std::vector<Point> points;
  for (int64_t a = 0; a <= 5; ++a) {
    for (int64_t b = 0; b <= 3; ++b) {
      for (int64_t v = -3; v <= 3; ++v) {
        for (const int64_t count : {int64_t{0}, a / 2, a}) points.push_back({a, b, v, count});
      }
    }
  }
  return points;
}

Number Floored(int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

Number Broadcasted(int64_t a, int64_t b) {
  if (a < 0 || b < 0 || (a != b && a != 1 && b != 1)) return std::nullopt;
  return a == 1 ? b : a;
}

// Reads the engine's result as it stands, with no help from the engine.
Number ValueAt(Dim dim, const Point& point);

Number ValueAt(const Atom& atom, const Point& point) {
  using enum Atom::Kind;
  if (atom.kind == kSymbol) return point.at(atom.name[0] - 'a');
  const Number first = ValueAt(atom.arguments[0], point);
  if (!first) return first;
  if (atom.kind == kSelect) return ValueAt(atom.arguments[*first != 0 ? 1 : 2], point);
  if (atom.kind == kIsZero) return *first == 0;
  if (atom.kind == kNonNegative) return *first >= 0;
  const Number second = ValueAt(atom.arguments[1], point);
  if (!second) return second;
  if (atom.kind == kFloorDiv) return Floored(*first, *second);
  if (atom.kind == kBroadcast) return Broadcasted(*first, *second);
  if (atom.kind == kMin || atom.kind == kMax)
    return atom.kind == kMin ? std::min(first, second) : std::max(first, second);
  return atom.kind == kOpaqueSum ? *first + *second : *first * *second;
}

Number ValueAt(Dim dim, const Point& point) {
  const Polynomial polynomial = ToPolynomial(dim);
  int64_t sum = polynomial.constant;
  for (const Term& term : polynomial.terms) {
    int64_t product = term.coefficient;
    for (const Atom* atom : term.atoms) {
      const Number factor = ValueAt(*atom, point);
      if (!factor) return factor;
      product *= *factor;
    }
    sum += product;
  }
  return sum;
}

// What the engine made of an expression, and its true value at each point.
struct Sample {
  Dim dim;
  std::vector<Number> values;
};

class Expressions {
 public:
  explicit Expressions(unsigned seed) : random_(seed) {
    const Dim a = pool_.Symbol({.owner = 0, .name = "a"});
    const Shape symbols = {a, pool_.Symbol({.owner = 1, .name = "b"}),
                           pool_.Symbol({.owner = 2, .range = {}, .name = "c"}),
                           pool_.Symbol({.owner = 3, .at_most = a, .name = "d"})};
    for (size_t i = 0; i < symbols.size(); ++i) {
      numbers_.push_back({symbols[i]});
      for (const Point& point : kPoints) numbers_.back().values.emplace_back(point.at(i));
    }
    for (int step = 0; step < 12; ++step) {
      if (step % 3 == 0) conditions_.push_back(NewCondition());
      numbers_.push_back(NewNumber());
    }
  }

  static inline const std::vector<Point> kPoints = AllPoints();
  const std::vector<Sample>& numbers() const { return numbers_; }
  const std::vector<Sample>& conditions() const { return conditions_; }

 private:
  using Plain = Number (*)(int64_t, int64_t);

  static Sample Both(Dim dim, const Sample& x, const Sample& y, Plain plain) {
    Sample result{dim};
    for (size_t i = 0; i < kPoints.size(); ++i)
      result.values.push_back(x.values[i] && y.values[i] ? plain(*x.values[i], *y.values[i])
                                                         : Number());
    return result;
  }

  static Sample Literal(int64_t n) { return {n, std::vector<Number>(kPoints.size(), n)}; }

  Sample Any() {
    if (random_() % 3 == 0) return Literal(static_cast<int64_t>(random_() % 7) - 2);
    return numbers_[random_() % 2 == 0 ? numbers_.size() - 1 : random_() % numbers_.size()];
  }

  Sample NewCondition() {
    const bool is_logic = conditions_.size() > 1 && random_() % 2 == 0;
    const Sample x = is_logic ? conditions_.back() : Any();
    const Sample y = is_logic ? conditions_[random_() % conditions_.size()] : Any();
    switch (random_() % 4 + (is_logic ? 2 : 0)) {
      case 0:
        return Both(AtLeast(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p >= q); });
      case 1:
        return Both(!AtLeast(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p < q); });
      case 2:
        return Both(Equal(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p == q); });
      case 3:
        return Both(!Equal(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p != q); });
      case 4:
        return Both(Min(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p && q); });
      default:
        return Both(Max(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(p || q); });
    }
  }

  Sample NewNumber() {
    const Sample x = Any();
    const Sample y = Any();
    switch (random_() % 12) {
      case 0:
        return Both(x.dim + y.dim, x, y, [](auto p, auto q) { return Number(p + q); });
      case 1:
        return Both(x.dim - y.dim, x, y, [](auto p, auto q) { return Number(p - q); });
      case 2:
        return Both(x.dim * y.dim, x, y, [](auto p, auto q) {
          return std::abs(p) + std::abs(q) < 999 ? Number(p * q) : Number();
        });
      case 3:
        return Both(FloorDiv(x.dim, y.dim), x, y, Floored);
      case 4:
        return Both(TruncDiv(x.dim, y.dim), x, y,
                    [](auto p, auto q) { return q != 0 ? Number(p / q) : Number(); });
      case 5:
        return Both(CeilDiv(x.dim, y.dim), x, y,
                    [](auto p, auto q) { return q != 0 ? Number(-*Floored(-p, q)) : Number(); });
      case 6:
      case 7:
        return Both(Min(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(std::min(p, q)); });
      case 8:
      case 9:
        return Both(Max(x.dim, y.dim), x, y, [](auto p, auto q) { return Number(std::max(p, q)); });
      case 10:
        return Both(Broadcast(x.dim, y.dim), x, y, Broadcasted);
      default:
        return Choice(x, y);
    }
  }

  // As Where does it: both sides must be defined.
  Sample Choice(const Sample& x, const Sample& y) {
    const Sample& condition = conditions_[random_() % conditions_.size()];
    Sample result{Select(condition.dim, x.dim, y.dim)};
    for (size_t i = 0; i < kPoints.size(); ++i) {
      const bool is_defined = condition.values[i] && x.values[i] && y.values[i];
      result.values.push_back(is_defined ? (condition.values[i] != 0 ? x : y).values[i] : Number());
    }
    return result;
  }

  std::mt19937 random_;
  DimPool pool_;
  std::vector<Sample> numbers_;
  std::vector<Sample> conditions_;
};

// Returns at how many points it compared.
int64_t CheckClaims(Dim claimed, const Sample& truth, const std::function<bool(size_t)>& holds_at) {
  const int64_t low = LowerBound(claimed);
  const int64_t high = UpperBound(claimed);
  int64_t compared = 0;
  for (size_t i = 0; i < Expressions::kPoints.size(); ++i) {
    if (!truth.values[i] || !holds_at(i)) continue;
    ++compared;
    const Point& point = Expressions::kPoints[i];
    const Number found = ValueAt(claimed, point);
    if (found == truth.values[i] && low <= found && found <= high) continue;
    FAIL(fmt::format("{}, from {}, is {} in [{}, {}] and not {} at {}", claimed.ToString(),
                     truth.dim.ToString(), found.value_or(INT64_MIN), low, high, *truth.values[i],
                     point));
  }
  return compared;
}

TEST_CASE("every simplification, bound and deduction holds at all small values",
          "[shapes][property]") {
  const char* more = std::getenv("ONNXMEND_PROPERTY_SEEDS");
  const unsigned seeds = more ? std::stoul(more) : 150;
  int64_t compared = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    INFO("seed " << seed);
    const Expressions made(seed);
    std::vector<Sample> all = made.numbers();
    all.insert(all.end(), made.conditions().begin(), made.conditions().end());
    for (const Sample& sample : all)
      compared += CheckClaims(sample.dim, sample, [](size_t) { return true; });

    // As in two nested branches.
    const Sample& outer = made.conditions()[seed % 4];
    const Sample& inner = made.conditions()[seed / 4 % 4];
    for (const int64_t truth : {0, 1}) {
      INFO("where " << outer.dim.ToString() << " is " << truth << ", and " << inner.dim.ToString());
      const Substitution assuming({truth != 0 ? outer.dim : !outer.dim, inner.dim});
      auto holds_at = [&](size_t i) { return outer.values[i] == truth && inner.values[i] == 1; };
      for (const Sample& sample : all)
        compared += CheckClaims(assuming(sample.dim), sample, holds_at);
    }

    // As after a node that needs it so.
    const Sample& needed = made.numbers()[4 + seed % 12];
    INFO("where " << needed.dim.ToString() << " is at least 1");
    LearnAtLeast(needed.dim, 1);
    for (const Sample& sample : all)
      compared += CheckClaims(sample.dim, sample, [&](size_t i) { return needed.values[i] >= 1; });
  }
  CHECK(compared > int64_t{5000} * seeds);
}

}  // namespace
}  // namespace onnxmend::testing
