#pragma once

#include <cmath>
#include <map>
#include <string>

#include "passes/fuse/fuser.h"

namespace onnxmend::fuse {

// softmax(scale * query * keys + mask) * values
struct Attention {
  // [batch, heads, queries, width], [batch, heads, width, keys] and [batch, heads, keys, width].
  Value query;
  Value transposed_keys;
  Value values;
  // Null, or of rank 4.
  Value mask;
  double scale = 1;
  // The nodes that read the first three.
  std::vector<Node> readers;
};

// The operators take 0 for "the usual scale", and the standard takes the root of it.
inline bool IsScale(double scale) { return scale > 0 && std::isnormal(static_cast<float>(scale)); }

// Of the weights that are joined already, since layers may share theirs.
using JoinedWeights = std::map<std::string, Value>;

// packed_attention.cc: com.microsoft's Attention, which also computes the three projections of one
// input, by one product. The result is [batch, queries, heads * width], or null.
Value WritePacked(Fuser& fuser, Builder& b, const Attention& attention, JoinedWeights& joined);

}  // namespace onnxmend::fuse
