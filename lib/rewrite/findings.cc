#include "lib/rewrite/findings.h"

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/report/provenance.h"
#include "lib/rewrite/driver.h"
#include "lib/shapes/inference.h"
#include "lib/targets/legality.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// The model as the target reads it, if that is not how it stands.
std::optional<Model> AsTargetSeesIt(const Model& model, const Options& options) {
  const bool freezes = !options.target.Has(TargetTrait::kOverridableWeights) &&
                       model.ir_version() >= 4 &&
                       std::ranges::any_of(model.graph().inputs(),
                                           [](Value v) { return v.initializer().has_value(); });
  if (!freezes && !model.has_functions()) return std::nullopt;
  Model copy = model.Clone();
  if (freezes) copy.graph().FreezeInitializers();
  auto inline_call = [](Node node, Builder& b) -> Outcome {
    return node.callee() ? Outcome(b.InlineDefinition(node)) : NoMatch();
  };
  ApplyPatterns(copy, {options, {{{}, "", inline_call}}}).IgnoreError();
  return copy;
}

// A node can always be left out, and computed by other means.
std::string WayRound(Node node) {
  while (node.graph().parent()) node = node.graph().parent();
  std::string before;
  std::string after;
  const std::string advice = "change it in the source model";
  auto is_sequence = [](Value value) { return value.facts().kind == ValueKind::kSequence; };
  if (std::ranges::any_of(node.inputs(), is_sequence) ||
      std::ranges::any_of(node.outputs(), is_sequence))
    return advice + ", or choose another --target";
  for (const Values& inputs : {node.inputs(), CapturedValues(node)}) {
    for (Value input : inputs) {
      if (input.producer() && !input.constant()) before += " --to " + ShellWord(input.name());
    }
  }
  for (Value output : node.outputs()) {
    if (!output.uses().empty()) after += " --from " + ShellWord(output.name());
  }
  if (before.empty() && after.empty()) return advice + ", or choose another --target";
  return fmt::format("{}, or compute it yourself and cut the result with{}{}{}", advice, before,
                     before.empty() || after.empty() ? "" : " and with", after);
}

TracedFinding MakeFinding(Violation violation, Node node) {
  Finding finding{.severity = violation.severity,
                  .rule = violation.rule->id,
                  .title = violation.rule->title,
                  .runtime_message = std::move(violation.runtime_message),
                  .detail = std::move(violation.detail)};
  if (!node) return {finding, nullptr, "change the export, or choose another --target"};
  Locate(finding, node);
  const Notes& notes = NotesOf(*node.impl());
  finding.reason = notes.decline_reason;
  for (const auto& [rule, tried] : notes.tried) {
    if (rule == finding.rule) finding.tried.push_back(tried);
  }
  const bool needs_advice = finding.is_blocker() && !notes.is_advised;
  return {finding, node.impl()->origin.get(), needs_advice ? WayRound(node) : ""};
}

}  // namespace

void Locate(Finding& finding, Node node) {
  finding.op_type = node.op_type();
  finding.node = node.name().empty() ? node.output().name() : node.name();
  finding.module = ModuleOf(*node.impl()->origin);
  finding.source = SourceLineOf(*node.impl()->origin);
}

std::vector<TracedFinding> Trace(const Model& model, const Options& options, RuleSet rules,
                                 const std::vector<RuleDef>& added) {
  const std::optional<Model> copy = AsTargetSeesIt(model, options);
  const Model& seen = copy ? *copy : model;
  Refresh(seen.impl());

  std::map<std::pair<Severity, size_t>, std::vector<TracedFinding>> groups;
  auto is_wanted = [&](const TargetsRule& rule) {
    return rules == RuleSet::kAll ||
           rule.definition->about_the_export == (rules == RuleSet::kAboutTheExport);
  };
  auto ask = [&](const Legality& legality, const TargetsRule& rule, Node node) {
    if (std::optional<Violation> violation =
            is_wanted(rule) ? legality.Ask(rule, node) : std::nullopt) {
      const Severity severity = violation->severity;
      groups[{severity, rule.order}].push_back(MakeFinding(*std::move(violation), node));
    }
  };
  const Legality as_written(model, options, added);
  for (const TargetsRule& rule : as_written.rules()) ask(as_written, rule, {});
  const Legality as_seen(seen, options, added);
  const bool asks_nodes = std::ranges::any_of(as_seen.rules(), [&](const TargetsRule& rule) {
    return is_wanted(rule) && rule.definition->check.of_node &&
           MayOccur(rule.definition->op_types, seen);
  });
  for (Node node : asks_nodes ? seen.graph().AllNodes() : std::vector<Node>()) {
    Prefetch(*node.impl()->next);
    for (const TargetsRule* rule : as_seen.RulesFor(node)) ask(as_seen, *rule, node);
  }

  std::vector<TracedFinding> findings;
  for (auto& [place, group] : groups) std::ranges::move(group, std::back_inserter(findings));
  return findings;
}

std::vector<Finding> Diagnose(const Model& model, const Options& options,
                              const std::vector<RuleDef>& added) {
  std::vector<Finding> findings;
  for (TracedFinding& traced : Trace(model, options, RuleSet::kAll, added))
    findings.push_back(std::move(traced.finding));
  return findings;
}

}  // namespace onnxmend
