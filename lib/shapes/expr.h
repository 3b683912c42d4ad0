// What a Dim points to: a polynomial over atoms, in one canonical form and interned, so that equal
// expressions are the same object.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "onnxmend/dim.h"

namespace onnxmend {

class DimPool;
struct ValueImpl;

constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();
// No axis is taken to be longer.
constexpr int64_t kLargestSize = std::numeric_limits<int32_t>::max();

struct Interval {
  int64_t low = -kInfinity;
  int64_t high = kInfinity;
};

// What an expression inherits from its parts.
struct Traits {
  // The depth of the innermost graph that one of its symbols belongs to. Outside that graph the
  // expression means nothing.
  int depth = 0;
  bool from_data = false;
  // Roughly its length when printed.
  int weight = 0;
  // True if one of its symbols has no name in the model's interface.
  bool anonymous = false;

  void Include(const Traits& part);
};

// A factor that the polynomial cannot look into.
struct Atom {
  enum class Kind : uint8_t {
    kSymbol,
    kFloorDiv,
    kMin,
    kMax,
    kBroadcast,
    kSelect,
    kIsZero,
    kNonNegative,
    // Stand for a result that overflowed or grew too long. Only their identity is kept.
    kOpaqueSum,
    kOpaqueProduct,
  };

  Kind kind = Kind::kSymbol;
  int id = 0;
  std::vector<Dim> arguments;
  std::string name;
  std::optional<Dim> at_most;
  Traits traits;
  DimPool* pool = nullptr;

  // Narrows as inference learns what the model demands.
  mutable Interval range;
  mutable int range_epoch = -1;
};

// Sorted by falling id.
using Monomial = absl::InlinedVector<const Atom*, 2>;

struct Term {
  Monomial atoms;
  int64_t coefficient = 0;
};

struct Polynomial {
  // Highest degree first, and among those the newest atoms.
  absl::InlinedVector<Term, 2> terms;
  int64_t constant = 0;
};

struct Expr : Polynomial {
  DimPool* pool = nullptr;
  int id = 0;
  Traits traits;

  // The best lower bound so far, and how hard it was looked for.
  mutable int64_t lower_bound = -kInfinity;
  mutable int bound_effort = -1;
  mutable int bound_epoch = -1;
};

struct SymbolSpec {
  // Asking twice with the same spec gives the same symbol.
  int64_t owner = 0;
  int slot = 0;
  Interval range = {0, kLargestSize};
  std::optional<Dim> at_most;
  int depth = 0;
  bool from_data = true;
  bool anonymous = true;
  // Numbered if empty.
  std::string name;
};

// Owns the expressions of one model.
class DimPool {
 public:
  Dim Symbol(const SymbolSpec& spec);
  Dim Apply(Atom::Kind kind, std::vector<Dim> arguments);
  // The terms must be in order, without repeats or zero coefficients.
  Dim Intern(Polynomial polynomial);

  // If so, nothing in it depends on the order in which it was filled.
  bool has_only_symbols() const { return epoch == 0 && !has_compounds_; }

  // Past its budget, expressions are kept short, proofs use ranges alone, and arithmetic on tensors
  // is not followed. Sizes that are computed from each other in a long chain would otherwise fill
  // the memory.
  bool is_spent() const { return terms_ > budget; }
  // In terms of all its expressions.
  int64_t budget = kInfinity;

  // For each symbol that is a size of the model's inputs, the first input that has it.
  absl::flat_hash_map<const Expr*, ValueImpl*> input_sizes;

  // Changes whenever a range narrows, which outdates cached bounds without making them wrong.
  int epoch = 0;

 private:
  using Key = absl::InlinedVector<int64_t, 8>;

  std::deque<Atom> atoms_;
  std::deque<Expr> expressions_;
  absl::flat_hash_map<Key, const Atom*> atom_index_;
  absl::flat_hash_map<Key, const Expr*> expression_index_;
  int unnamed_symbols_ = 0;
  int64_t terms_ = 0;
  bool has_compounds_ = false;
};

Dim ToDim(const Atom& atom);
Polynomial ToPolynomial(Dim dim);
Traits TraitsOf(Dim dim);
// The atom, if the expression is nothing else.
const Atom* AsAtom(Dim dim);
// An order that does not depend on addresses.
bool Precedes(Dim a, Dim b);

// a / b, if b divides a as a polynomial.
std::optional<Dim> DivideExactly(Dim a, Dim b);
// ONNX's integer Div.
Dim TruncDiv(Dim a, Dim b);
Dim CeilDiv(Dim a, Dim b);
// The size that two sizes broadcast to, given that they do.
Dim Broadcast(Dim a, Dim b);

}  // namespace onnxmend
