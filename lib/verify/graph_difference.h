// What the two comparisons of graphs share.
#pragma once

#include <optional>
#include <string>

#include "onnxmend/ir.h"

namespace onnxmend {

// For a sentence: "Conv 'stem'", "the input 'x'".
std::string Label(Node node);
std::string Label(Value value);

// The name of an attribute that differs, subgraphs aside. One that is left out has its default.
std::optional<std::string> FindOtherAttribute(Node a, Node b);

}  // namespace onnxmend
