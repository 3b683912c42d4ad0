#include "onnxmend/analysis.h"
#include "passes/foreign/lowerings.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

std::string DescribeInputs(Node node) {
  std::string text;
  for (Value input : node.inputs()) {
    text += (text.empty() ? "" : ", ") + (input ? ToString(input.facts()) : "None");
  }
  return text;
}

Outcome LowerNode(Node node, Builder& b) {
  if (node.schema() || node.callee()) return NoMatch();
  const std::string name = QualifiedName(node);
  Require(name != "aten::Placeholder",
          "the exporter lost the operands of {}; export again at opset 11 or later",
          node.GetString("name", "this node"));
  const auto found = BuiltinLowerings().all().find(name);
  Require(found != BuiltinLowerings().all().end(), "no lowering for {} is known", name);
  for (const Lowering& lowering : found->second) {
    if (const std::optional<Arguments> arguments = Arguments::Bind(node, lowering.signature, b)) {
      b.Describe(name.substr(name.starts_with("::") ? 2 : 0) + " lowered");
      return lowering.lower(b, *arguments);
    }
  }
  Decline("its arguments ({}) do not fit {}", DescribeInputs(node),
          found->second.front().signature.text);
}

}  // namespace

void Lowerings::Add(std::string_view signature, Lower lower, std::string limits) {
  Signature parsed = ParseSignature(signature);
  std::vector<Lowering>& overloads = table_[parsed.name];
  overloads.push_back({std::move(parsed), std::move(lower), std::move(limits)});
}

const Lowerings& BuiltinLowerings() {
  static const Lowerings* const lowerings = [] {
    auto* table = new Lowerings;
    AddAtenLowerings(*table);
    AddCustomLowerings(*table);
    return table;
  }();
  return *lowerings;
}

Pass LowerForeign() {
  return PatternPass("lower-foreign",
                     "Replaces ATen fallbacks and known custom operators by standard ones.",
                     {{{}, "", LowerNode}});
}

}  // namespace onnxmend
