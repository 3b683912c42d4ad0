// What a profile says of operators, opsets and itself.
#include "lib/ops/catalog.h"
#include "lib/profiles/profile.h"
#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

enum class Objection : uint8_t { kOperator, kType, kLiteral, kForm };

bool IsOnlyIndexed(Node node) {
  const Value sequence = node.Is("SequenceAt") ? node.input(0) : node.output();
  const Node maker = sequence.producer();
  return (maker.Is("SequenceConstruct") ||
          (maker.Is("SplitToSequence") && maker.input(0).static_shape())) &&
         !sequence.is_output() && std::ranges::all_of(sequence.uses(), [](Use use) {
           return use.node.Is("SequenceAt") && use.node.input(1).is_literal();
         });
}

std::pair<Objection, std::string> Explain(const Fact& fact, Node node, const Target& target) {
  const std::string lack = fmt::format("{} has no {}", target.name(), node.op_type());
  if (fact.condition.empty()) return {Objection::kOperator, lack};
  if (const std::vector<int> inputs = fact.condition.ComputedInputs(node); !inputs.empty()) {
    return {Objection::kLiteral,
            fmt::format("its '{}' is not a constant", SignatureOf(node)->input(inputs[0])->name)};
  }
  return {fact.condition.is_about_types() ? Objection::kType : Objection::kForm,
          fmt::format("{} with {}", lack, fact.condition.WhatHolds(node))};
}

template <Objection kWanted>
Detail Objected(Node node, const RuleContext& context) {
  const Target& target = context.target;
  if (kWanted == Objection::kOperator && context.options.Avoids(node))
    return RuleFault("the options rule it out", Severity::kRefused, "");
  if (!node.schema() && (!target.Supports(OperatorKey(node)) || context.options.Keeps(node)))
    return std::nullopt;
  for (const Fact* fact : target.profile().Against(node)) {
    const auto [objection, detail] = Explain(*fact, node, target);
    if (objection != kWanted) continue;
    if (target.Has(TargetTrait::kIndexedSequences) && IsOnlyIndexed(node)) break;
    return RuleFault(detail, fact->severity, fact->message);
  }
  return std::nullopt;
}

Detail Unlisted(Node node, const RuleContext& context) {
  const Target& target = context.target;
  if (!node.schema() || node.schema()->since_version > target.max_opset()) return std::nullopt;
  std::string missing;
  for (const Value output : node.outputs()) {
    if (output.dtype() != DType::kUnknown && !target.profile().Of(output.dtype()))
      missing = Name(output.dtype());
  }
  if (target.SupportOf(OperatorKey(node)) == TargetSupport::kUnknown &&
      target.profile().Against(node).empty())
    missing = OperatorKey(node);
  if (missing.empty()) return std::nullopt;
  return fmt::format("it is not known whether {} has {}", target.name(), missing);
}

Detail StandIn(const RuleContext& context) {
  const std::string& other = context.target.profile().stand_in;
  return DetailIf(!other.empty(), fmt::format("there is no profile for {}, so that of {} stands in",
                                              context.target.name(), other));
}

Detail HasFunctions(const RuleContext& context) {
  return DetailIf(context.model.has_functions(), "the model has local functions");
}

// Some runtimes load a model below their oldest opset, if they have kernels for its nodes.
constexpr RuleId kOldOpset("old-opset");

template <bool kIsTolerated>
Detail OpsetOutOfRange(const RuleContext& context) {
  const int opset = context.model.opset();
  const Target& target = context.target;
  const bool is_older = opset != 0 && opset < target.min_opset();
  if (kIsTolerated != (is_older && target.Minds(kOldOpset))) return std::nullopt;
  return DetailIf(is_older || opset > target.max_opset(),
                  fmt::format("the model has opset {}; {} reads {} to {}", opset, target.name(),
                              target.min_opset(), target.max_opset()));
}

Detail MachineLearningOpset(const RuleContext& context) {
  const int opset = context.model.opset("ai.onnx.ml");
  return DetailIf(opset > 3, fmt::format("the model has opset {} of ai.onnx.ml", opset));
}

Detail IrVersionTooNew(const RuleContext& context) {
  const int64_t highest = context.target.profile().max_ir_version;
  return DetailIf(context.model.ir_version() > highest,
                  fmt::format("the model has IR version {}; {} reads up to {}",
                              context.model.ir_version(), context.target.name(), highest));
}

}  // namespace

bool IsObjection(std::string_view id) {
  return id == rules::kUnsupportedOperator.name || id == rules::kOperatorType.name ||
         id == rules::kComputedLiteral.name || id == rules::kOperatorForm.name;
}

RuleDefs ProfileRules() {
  using enum Severity;
  return {
      {rules::kUnsupportedOperator,
       "operator that the target lacks",
       {},
       Objected<Objection::kOperator>,
       kRefused},
      {rules::kOperatorType,
       "type that this operator lacks in the target",
       {},
       Objected<Objection::kType>,
       kRefused},
      {rules::kComputedLiteral,
       "computed input that must be a constant",
       {},
       Objected<Objection::kLiteral>,
       kRefused},
      {rules::kOperatorForm,
       "operator in a form that the target lacks",
       {},
       Objected<Objection::kForm>,
       kRefused},
      {rules::kNotInProfile,
       "operator or type that the profile does not list",
       {},
       Unlisted,
       kWarning},
      {"stand-in-profile", "release that has no profile of its own", {}, StandIn, kWarning},
      {"local-functions", "local functions", {}, HasFunctions},
      {"opset", "opset that the target does not read", {}, OpsetOutOfRange<false>, kRefused},
      {kOldOpset, "opset below 7", {}, OpsetOutOfRange<true>},
      {"ml-opset", "opset of ai.onnx.ml above 3", {}, MachineLearningOpset},
      {"ir-version", "IR version that the target does not read", {}, IrVersionTooNew, kRefused},
  };
}

}  // namespace onnxmend
