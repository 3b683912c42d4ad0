#pragma once

#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "lib/ir/storage.h"

namespace onnxmend {

// What names mean at one point of a graph that is being read. A name means its latest definition
// above that point; only if there is none, the first one below.
class Scope {
 public:
  Scope(GraphImpl& graph, Scope* outer) : graph_(graph), outer_(outer) {}

  GraphImpl& graph() const { return graph_; }
  bool is_unsorted() const { return unsorted_; }

  void Announce(ValueImpl* value) { announced_.push_back(value); }
  void Define(ValueImpl* value) { above_[value->name] = value; }

  ValueImpl* FindLocal(std::string_view name) const {
    auto found = above_.find(name);
    return found == above_.end() ? nullptr : found->second;
  }

  ValueImpl* Resolve(std::string_view name) {
    for (const Scope* scope = this; scope; scope = scope->outer_) {
      if (ValueImpl* value = scope->FindLocal(name)) return value;
    }
    for (Scope* scope = this; scope; scope = scope->outer_) {
      if (ValueImpl* value = scope->FindBelow(name)) return value;
    }
    return nullptr;
  }

 private:
  using Names = absl::flat_hash_map<std::string_view, ValueImpl*>;

  ValueImpl* FindBelow(std::string_view name) {
    // Indexed on demand: most files are sorted.
    if (below_.empty()) {
      for (ValueImpl* value : announced_) below_.try_emplace(value->name, value);
    }
    auto found = below_.find(name);
    if (found == below_.end()) return nullptr;
    unsorted_ = true;
    return found->second;
  }

  GraphImpl& graph_;
  Scope* outer_;
  Names above_;
  Names below_;
  std::vector<ValueImpl*> announced_;
  bool unsorted_ = false;
};

}  // namespace onnxmend
