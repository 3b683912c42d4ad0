// What the file format demands, and passes need not think about.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "lib/ir/storage.h"
#include "onnxmend/target.h"

namespace onnxmend {

// An output must be computed by a node of its own graph, since it takes the output's name.
bool CanServeAsOutput(const ValueImpl& value, const GraphImpl& graph);

// What a model used before the passes, so that only what they made needless is dropped.
struct Baseline {
  explicit Baseline(const Model& model);

  int opset;
  std::set<std::string> domains;
  std::set<const GraphImpl*> functions;
};

// Adds an Identity or a Cast wherever an output needs one, and drops functions that are no longer
// called. Brings the imports, the names of sizes and the IR version in line with the nodes.
void CompleteStructure(Model& model, const Baseline& before, const Target& target,
                       const std::function<void(std::string_view)>& record);

// Gives every value a name of its own, and new nodes one after the node that they replace.
void AssignNames(Model& model);

}  // namespace onnxmend
