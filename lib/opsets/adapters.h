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
// it returns a replacement, in any opset; or NoMatch, to leave the node to the general rule. An
// edit that is followed by NoMatch must not change what the node means where it is.
using Adapter = Outcome (*)(Node, Builder&);

// By operator, and the opset that introduced the newer form.
class AdapterTable {
 public:
  void Add(std::initializer_list<std::string_view> op_types, int version, Adapter adapter) {
    for (std::string_view op_type : op_types) adapters_[{op_type, version}] = adapter;
  }
  Adapter Find(std::string_view op_type, int version) const {
    auto found = adapters_.find({op_type, version});
    return found == adapters_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::pair<std::string_view, int>, Adapter> adapters_;
};

struct Adapters {
  void Add(std::initializer_list<std::string_view> op_types, int version, Adapter upwards,
           Adapter downwards) {
    up.Add(op_types, version, upwards);
    down.Add(op_types, version, downwards);
  }

  AdapterTable up;
  AdapterTable down;
  // Replacements that are exact but slower than the node. They serve only if the way down is
  // otherwise barred and the model may not stay at the newer opset.
  AdapterTable last_resort;
  // Replacements for the versions that the standard has withdrawn.
  AdapterTable successor;
};

void AddArgumentAdapters(Adapters& adapters);
void AddMeaningAdapters(Adapters& adapters);
void AddQuantizationAdapters(Adapters& adapters);
void AddResizeAdapters(Adapters& adapters);
void AddRecentAdapters(Adapters& adapters);
void AddLegacyAdapters(Adapters& adapters);
void AddLastResorts(Adapters& adapters);

// Declines unless the value is a constant. `what` names it in the reason.
Ints RequireInts(Value value, std::string_view what);

// Opsets before 11 have no negative axes.
void CountAxesFromFront(Node node);

// Turns a vector with an entry for each of `axes` into one for all axes of `x`, taking the others
// from `defaults`. Either may hold two such halves, as Pad's amounts do.
Value SpreadOverAxes(Builder& b, Value partial, Value defaults, Value x, const Ints& axes,
                     int64_t halves);

// Computes in float what the node computes in a narrower type.
Outcome InFloat(Node node, Builder& b);

}  // namespace onnxmend
