#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "onnxmend/mend.h"
#include "passes/foreign/arguments.h"

namespace onnxmend {
namespace {

bool IsCalled(Node node, std::string_view name) {
  const std::string_view domain = node.domain().empty() ? "ai.onnx" : node.domain();
  const std::string qualified = QualifiedName(node);
  const std::string in_domain = fmt::format("{}::{}", domain, node.op_type());
  const size_t colon = qualified.rfind(':');
  // Generous, since a spelling that matches nothing makes an assert pass.
  const std::vector<std::string> spellings = {
      std::string(node.op_type()),
      qualified,
      in_domain,
      absl::StrReplaceAll(qualified, {{"::", "."}}),
      absl::StrReplaceAll(in_domain, {{"::", "."}}),
      colon == std::string::npos ? qualified : qualified.substr(colon + 1),
      node.domain().empty() ? fmt::format("onnx::{}", node.op_type()) : qualified,
      qualified.starts_with("aten::") ? "ATen" : qualified};
  return std::ranges::any_of(spellings, [&](const std::string& spelling) {
    return absl::EqualsIgnoreCase(spelling, std::string(name));
  });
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
