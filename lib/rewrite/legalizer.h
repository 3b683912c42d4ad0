// Offers a node that breaks a rule to the repairs of that rule, and keeps the first whose result
// is legal or can be made so.
#pragma once

#include <vector>

#include "lib/targets/legality.h"
#include "onnxmend/pass.h"

namespace onnxmend {

class Legalizer {
 public:
  // `enabled` are the repairs of all passes that run. The arguments must outlive it.
  Legalizer(const Legality& legality, const std::vector<const RepairDef*>& enabled)
      : legality_(legality), enabled_(enabled) {}

  // The same patterns, each of which leaves a node alone rather than build one that is illegal.
  Patterns Guarded(Patterns patterns) const;

  // One for each repair that has a rule on this target.
  Patterns AsPatterns(const RepairDefs& repairs);

 private:
  // Declines unless the result can be made legal.
  Outcome Attempt(const RepairDef& repair, Node node, Builder& b);
  bool CanCure(Node node, const Violation& violation, const Options& options);

  const Legality& legality_;
  const std::vector<const RepairDef*>& enabled_;
  // How many repairs are being tried, each on the result of the one before.
  size_t depth_ = 0;
};

}  // namespace onnxmend
