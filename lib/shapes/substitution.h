#pragma once

#include <utility>
#include <vector>

#include "lib/shapes/expr.h"
#include "onnxmend/ir.h"

namespace onnxmend {

// Rewrites expressions for a place where some conditions are known to hold, such as a branch.
class Substitution {
 public:
  explicit Substitution(const std::vector<Dim>& conditions);
  // `symbol` must be one atom.
  void Bind(Dim symbol, Dim value) { bindings_.emplace_back(AsAtom(symbol), value); }

  bool empty() const { return bindings_.empty(); }
  Dim operator()(Dim dim) const { return Rewrite(dim, 3); }
  Facts operator()(Facts facts) const;

 private:
  void Assume(Dim condition, bool truth);
  // `reach` is how far to follow one symbol's bound to the next.
  Dim Rewrite(Dim dim, int reach) const;
  Dim Rewrite(const Atom& atom, int reach) const;

  std::vector<std::pair<const Atom*, Dim>> bindings_;
};

}  // namespace onnxmend
