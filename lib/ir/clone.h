#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lib/ir/storage.h"

namespace onnxmend {

// Copies nodes and graphs, within a model or into another. A value that has not been mapped or
// copied is read as it is.
class Cloner {
 public:
  void Map(const ValueImpl* from, ValueImpl* to) { values_[from] = to; }
  ValueImpl* Lookup(ValueImpl* value) const;

  // Resolves references to attributes in the copies: by the call's, else by the defaults.
  void BindAttributes(const Attributes& of_call, const Attributes& defaults);

  NodeImpl* CloneNode(const NodeImpl& node, NodeImpl& before);
  GraphImpl* CloneGraph(const GraphImpl& graph, ModelImpl& model, int depth);
  // Copies the graph's nodes and weights into another graph, and returns its outputs there. Its
  // inputs are replaced by `arguments`; those without one count as omitted.
  std::vector<Value> Inline(const GraphImpl& graph, const std::vector<Value>& arguments,
                            NodeImpl& before);

 private:
  ValueImpl* CloneValue(const ValueImpl& value, GraphImpl& into);
  std::optional<Attribute> CloneAttribute(const Attribute& attribute, const GraphImpl& into);

  absl::flat_hash_map<const ValueImpl*, ValueImpl*> values_;
  const Attributes* of_call_ = nullptr;
  const Attributes* defaults_ = nullptr;
};

}  // namespace onnxmend
