// An adapter takes one operator across one of its versions. A version needs one if its meaning
// changed, or if what was an attribute became an input. All others are crossed if the node fits the
// schema on the far side, once attributes that hold their default are dropped.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>
#include <utility>

#include "onnxmend/pass.h"

namespace onnxmend {

// It edits the node and returns Updated, after which the node counts as being on the far side; or
// it returns a replacement, in any opset; or NoMatch, to leave the node to the general rule.
using Adapter = Outcome (*)(Node, Builder&);

struct Adapters {
  Adapter up = nullptr;
  Adapter down = nullptr;
};

// By operator, and the opset that introduced the newer form.
using AdapterTable = std::map<std::pair<std::string_view, int>, Adapters>;

inline void AddAdapters(AdapterTable& table, std::initializer_list<std::string_view> op_types,
                        int version, Adapters adapters) {
  for (std::string_view op_type : op_types) table[{op_type, version}] = adapters;
}

void AddArgumentAdapters(AdapterTable& table);
void AddMeaningAdapters(AdapterTable& table);

// Opsets before 11 have no negative axes.
void CountAxesFromFront(Node node);

}  // namespace onnxmend
