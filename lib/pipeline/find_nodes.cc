#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "onnxmend/mend.h"
#include "onnxmend/operators.h"
#include "passes/foreign/catalog.h"

namespace onnxmend {
namespace {

using Spellings = std::vector<std::string>;

// Generous, since a spelling that matches nothing makes an assert pass.
void AddSpellings(std::string_view domain, std::string_view name, Spellings& spellings) {
  spellings.emplace_back(name);
  const bool is_default = domain.empty();
  for (const std::string_view prefix :
       is_default ? std::vector<std::string_view>{"", "onnx", "ai.onnx"} : std::vector{domain}) {
    spellings.push_back(fmt::format("{}::{}", prefix, name));
    spellings.push_back(fmt::format("{}.{}", prefix, name));
  }
  if (domain == "aten") spellings.emplace_back("ATen");
}

void AddSpellings(std::string_view qualified, Spellings& spellings) {
  const std::string_view domain = TakeUntil(qualified, "::");
  AddSpellings(domain, qualified, spellings);
}

Spellings SpellingsOf(Node node) {
  Spellings spellings;
  AddSpellings(node.domain(), node.op_type(), spellings);
  AddSpellings(QualifiedName(node), spellings);
  return spellings;
}

bool Holds(const Spellings& spellings, std::string_view name) {
  return std::ranges::any_of(spellings, [&](const std::string& spelling) {
    return absl::EqualsIgnoreCase(spelling, std::string(name));
  });
}

std::vector<Node> ReachableNodes(const Model& model) {
  std::vector<Node> nodes = model.graph().AllNodes();
  absl::flat_hash_set<Graph> seen;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Graph callee = nodes[i].callee();
    if (callee && seen.insert(callee).second)
      std::ranges::copy(callee.AllNodes(), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace

std::vector<Node> FindNodes(const Model& model, std::string_view name) {
  std::vector<Node> nodes = ReachableNodes(model);
  std::erase_if(nodes, [&](Node node) { return !Holds(SpellingsOf(node), name); });
  return nodes;
}

std::optional<std::string> CorrectOperatorName(const Model& model, std::string_view name) {
  Spellings known;
  for (const std::string& standard : StandardOperators()) AddSpellings("", standard, known);
  for (const LoweredOperator& lowered : LoweredOperators()) AddSpellings(lowered.name, known);
  absl::flat_hash_set<std::string> seen;
  for (Node node : ReachableNodes(model)) {
    if (seen.insert(QualifiedName(node)).second)
      std::ranges::copy(SpellingsOf(node), std::back_inserter(known));
  }
  return Holds(known, name) ? std::nullopt : NearestName(name, known);
}

}  // namespace onnxmend
