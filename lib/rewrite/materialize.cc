// From expressions back to nodes.
#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "lib/rewrite/patch.h"
#include "lib/shapes/bounds.h"
#include "onnxmend/analysis.h"
#include "onnxmend/builder.h"

namespace onnxmend {
namespace {

constexpr size_t kMaxSources = 256;

struct Unavailable {};

class Materializer {
 public:
  Materializer(Builder& b, const std::vector<Dim>& dims, const Values& sources, Graph main)
      : b_(b) {
    for (Dim dim : dims) {
      for (Dim symbol : SymbolsOf(dim)) NoteInputOf(symbol, main);
    }
    Values reached = sources;
    absl::flat_hash_set<Value> seen(sources.begin(), sources.end());
    for (size_t i = 0; i < std::min(reached.size(), kMaxSources); ++i) {
      NoteSizes(reached[i]);
      for (Value input : reached[i].producer().inputs()) {
        if (input && seen.insert(input).second) reached.push_back(input);
      }
    }
    // The earliest holder of an element lets all that comes after it go.
    for (size_t i = std::min(reached.size(), kMaxSources); i-- > 0;) NoteElements(reached[i]);
  }

  Value Build(const std::vector<Dim>& dims) {
    Operands parts;
    for (size_t i = 0; i < dims.size();) {
      const Place* place = Find(dims[i]);
      if (!place) {
        parts.push_back(Compute(dims[i++]));
        continue;
      }
      Ints indices;
      for (const Place* next = place; next && next->SharesVector(*place);
           next = ++i < dims.size() ? Find(dims[i]) : nullptr) {
        indices.push_back(next->index);
      }
      parts.emplace_back(Read(*place, indices));
    }
    return b_.Vector(parts);
  }

 private:
  struct Place {
    Value value;
    bool is_size;
    int64_t index;

    bool SharesVector(const Place& other) const {
      return value == other.value && is_size == other.is_size;
    }
  };

  void Note(const std::optional<std::vector<Dim>>& dims, Value value, bool is_size) {
    for (int64_t i = 0; dims && i < std::ssize(*dims); ++i) {
      if (const Expr* expr = (*dims)[i].expr()) places_.try_emplace(expr, Place{value, is_size, i});
    }
  }
  void NoteSizes(Value value) {
    if (value.rank() && !value.facts().has_element) Note(value.shape(), value, true);
  }
  void NoteInputOf(Dim symbol, Graph main) {
    const auto& holders = symbol.expr()->pool->input_sizes;
    const auto found = holders.find(symbol.expr());
    if (found == holders.end()) return;
    auto is_given = [](Value value) {
      return value.is_input() && !value.impl()->erased && !value.initializer();
    };
    // An edit may have taken the first one away.
    const Value first(found->second);
    for (Value input : is_given(first) ? Values{first} : main.inputs()) {
      if (is_given(input)) NoteSizes(input);
    }
  }
  void NoteElements(Value value) {
    if (!value.facts().has_element) Note(value.facts().elements, value, false);
  }

  const Place* Find(Dim dim) const {
    auto found = places_.find(dim.expr());
    return found == places_.end() ? nullptr : &found->second;
  }

  Value Read(const Place& place, const Ints& indices) {
    const Value all = place.is_size ? b_.ShapeOf(place.value)
                                    : b_.Reshape(b_.Cast(place.value, DType::kInt64),
                                                 {Product(DimsOf(place.value)).constant().value()});
    return indices == Iota(0, all.static_shape().value().at(0)) ? all : b_.Gather(all, indices, 0);
  }

  Value Compute(Dim dim) {
    if (dim.constant()) return b_.Vector({*dim.constant()});
    if (const Place* place = Find(dim)) return Read(*place, {place->index});
    Value sum;
    for (const Term& term : dim.expr()->terms) {
      Value product;
      for (const Atom* atom : term.atoms)
        product = product ? product * Compute(*atom) : Compute(*atom);
      if (sum && term.coefficient < 0) {
        sum = sum - product * -term.coefficient;
      } else {
        sum = sum ? sum + product * term.coefficient : product * term.coefficient;
      }
    }
    return sum + dim.expr()->constant;
  }

  Value Compute(const Atom& atom) {
    if (const Place* place = Find(ToDim(atom))) return Read(*place, {place->index});
    if (!atom.name.empty()) throw Unavailable();
    Values parts;
    for (Dim argument : atom.arguments) parts.push_back(Compute(argument));
    switch (atom.kind) {
      case Atom::Kind::kFloorDiv:
        if (!ProvenAtLeast(atom.arguments[1], 1)) throw Unavailable();
        if (ProvenAtLeast(atom.arguments[0], 0)) return parts[0] / parts[1];
        return b_.Where(parts[0] < 0, parts[0] - parts[1] + 1, parts[0]) / parts[1];
      case Atom::Kind::kMin:
        return b_.Min(parts[0], parts[1]);
      case Atom::Kind::kMax:
        return b_.Max(parts[0], parts[1]);
      case Atom::Kind::kBroadcast:
        return b_.Where(b_.Equal(parts[0], 1), parts[1], parts[0]);
      case Atom::Kind::kIsZero:
        return b_.Cast(b_.Equal(parts[0], 0), DType::kInt64);
      case Atom::Kind::kNonNegative:
        return b_.Cast(parts[0] > -1, DType::kInt64);
      default:
        return b_.Where(parts[0], parts[1], parts[2]);
    }
  }

  Builder& b_;
  absl::flat_hash_map<const Expr*, Place> places_;
};

}  // namespace

Value Builder::Materialize(const std::vector<Dim>& dims, const Values& sources) {
  try {
    return Materializer(*this, dims, sources, Graph(patch_.model().graph)).Build(dims);
  } catch (const Unavailable&) {
    return {};
  }
}

}  // namespace onnxmend
