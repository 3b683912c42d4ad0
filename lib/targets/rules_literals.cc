// The inputs that TensorRT's parser reads while it builds the network.
#include <array>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/schema/schema.h"
#include "lib/targets/diagnose.h"
#include "lib/targets/rule.h"

namespace onnxmend {
namespace {

constexpr Version kAlways = {0, 0};
constexpr Version kNoRelease = {INT32_MAX, 0};

struct Literal {
  // "Reduce" stands for all reductions.
  std::string_view op_type;
  int input;
  // From when it may be computed from constants, and from when at run time.
  Version folded_since = kNoRelease;
  Version computed_since = kNoRelease;
};

constexpr auto kLiterals = std::to_array<Literal>({
    {"CumSum", 1, {10, 8}},
    {"Dropout", 2},
    {"InstanceNormalization", 1, kNoRelease, {10, 0}},
    {"InstanceNormalization", 2, kNoRelease, {10, 0}},
    {"OneHot", 1, kAlways},
    {"Pad", 3, kNoRelease, {10, 4}},
    {"Reduce", 1},
    {"STFT", 1},
    {"STFT", 2},
    {"Slice", 3, kNoRelease, {10, 3}},
    {"Squeeze", 1, {10, 7}},
    {"Unsqueeze", 1, {10, 7}},
});

Detail ComputedLiteral(Node node, const Survey& survey) {
  const std::vector<int> inputs = FindComputedLiterals(node, survey.target);
  if (inputs.empty()) return std::nullopt;
  return fmt::format("its '{}' is not a constant", node.schema()->input(inputs.front())->name);
}

}  // namespace

std::vector<int> FindComputedLiterals(Node node, const Target& target) {
  std::vector<int> inputs;
  if (!node.domain().empty() || !node.impl()->well_formed) return inputs;
  const std::string_view op_type = node.op_type().starts_with("Reduce") ? "Reduce" : node.op_type();
  for (const Literal& literal : kLiterals) {
    if (literal.op_type != op_type || !target.IsTensorRTBefore(literal.computed_since)) continue;
    const Value input = node.input(literal.input);
    const bool is_folded = input.constant() && !target.IsTensorRTBefore(literal.folded_since);
    if (input && !input.is_literal() && !is_folded) inputs.push_back(literal.input);
  }
  return inputs;
}

void AddLiteralRules(Rules& rules) {
  rules.push_back({.id = "computed-literal",
                   .title = "computed input that must be a constant",
                   .message = "must be an initializer",
                   .source = "onnx-tensorrt, its importers and docs/operators.md",
                   .applies = OnTensorRT,
                   .check_node = ComputedLiteral});
}

}  // namespace onnxmend
