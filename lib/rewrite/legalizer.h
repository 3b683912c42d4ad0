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

  // One for each repair that has a rule on this target.
  Patterns AsPatterns(const RepairDefs& repairs);

 private:
  // A repair that is being tried, by which a cycle of repairs is found.
  struct Step {
    std::string_view repair;
    std::string_view op_type;
    DType dtype;

    friend bool operator==(const Step&, const Step&) = default;
  };

  // Declines unless the result can be made legal.
  Outcome Attempt(const RepairDef& repair, Node node, Builder& b);
  bool CanCure(Node node, const Violation& violation, const Options& options);

  const Legality& legality_;
  const std::vector<const RepairDef*>& enabled_;
  std::vector<Step> chain_;
};

}  // namespace onnxmend
