// Repairs that answer one rule of the target each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/pass.h"

namespace onnxmend::legalize {

// `rewrite` sees only the nodes that break the rule.
struct Remedy {
  std::string_view rule;
  std::vector<std::string> op_types;
  std::string description;
  Outcome (*rewrite)(Node, Builder&);
};

Pass RemedyPass(std::string name, std::string summary, std::vector<Remedy> remedies);

// attention.cc
Outcome ZeroHiddenRows(Node node, Builder& b);
Outcome ExpandAngles(Node node, Builder& b);

// einsum.cc
Outcome SimplifyEinsum(Node node, Builder& b);
Outcome EinsumByMatMul(Node node, Builder& b);

// resize.cc
Outcome ResizeByWeights(Node node, Builder& b);

// recurrence.cc
Outcome PutTimeFirst(Node node, Builder& b);
Outcome SplitDirections(Node node, Builder& b);
Outcome CountTrips(Node loop, Builder& b);

}  // namespace onnxmend::legalize
