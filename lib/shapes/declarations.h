// What a file declares about its values, held against what is computed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lib/ir/storage.h"

namespace onnxmend {

struct Declared {
  Declaration* declaration;
  Value value;
  // An input of the main graph, where the declaration binds.
  bool binds = false;
};

// Of inputs, outputs and value_info, in subgraphs too.
std::vector<Declared> AllDeclarations(const Model& model);

// The names that stand for sizes which need not be equal, though runtimes take them to be. With
// each comes a computed value that shows this, or null for a placeholder on several input axes.
std::map<std::string, Value> FindOverusedNames(const Model& model);

}  // namespace onnxmend
