#include <absl/container/flat_hash_set.h>

#include "onnxmend/mend.h"
#include "passes/foreign/arguments.h"

namespace onnxmend {
namespace {

bool IsCalled(Node node, std::string_view name) {
  const std::string_view domain = node.domain().empty() ? "ai.onnx" : node.domain();
  return name == node.op_type() || name == QualifiedName(node) ||
         name == fmt::format("{}::{}", domain, node.op_type());
}

}  // namespace

std::vector<Node> FindNodes(const Model& model, std::string_view name) {
  std::vector<Node> found;
  std::vector<Graph> graphs = {model.graph()};
  absl::flat_hash_set<Graph> seen;
  for (size_t i = 0; i < graphs.size(); ++i) {
    for (Node node : graphs[i].AllNodes()) {
      if (IsCalled(node, name)) found.push_back(node);
      if (node.callee() && seen.insert(node.callee()).second) graphs.push_back(node.callee());
    }
  }
  return found;
}

}  // namespace onnxmend
