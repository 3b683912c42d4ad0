// ATen operators that write to their first operand, such as add_. ONNX's values never change, so
// one is lowered as its pure form, provided that nothing sees the write but through its result.
#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/ir.h"

namespace onnxmend {

// The operator whose lowering serves for this qualified name.
struct PureForm {
  std::string name;
  bool is_in_place = false;
};

PureForm PureFormOf(const std::string& name);

// The writes that something else may see, each with the reason to leave it. So that no later look
// at the graph misses them, the views that share their memory are to be left too.
absl::flat_hash_map<Node, std::string> FindVisibleWrites(Graph graph);

}  // namespace onnxmend
