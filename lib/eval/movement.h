// Operators that only move elements. What each does is worked out once, as a list of picks, and
// then serves tensors of any type and symbolic elements alike.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "onnxmend/ir.h"

namespace onnxmend {

// The inputs of a node: null where one is omitted.
using InputFacts = std::span<const Facts* const>;

// Where one element of a result comes from.
struct Pick {
  // For padding that no input supplies.
  static constexpr int kZero = -1;

  int input;
  int64_t offset;
};

// True if the result is the first input's elements in their order.
bool IsView(Node node);

// Nothing if the operator computes, or an index is not constant or out of range. `shapes` are those
// of the node's outputs.
std::optional<std::vector<Pick>> FindPicks(Node node, InputFacts inputs,
                                           const std::vector<Ints>& shapes, int output);

}  // namespace onnxmend
