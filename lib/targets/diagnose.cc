#include "lib/targets/diagnose.h"

#include <algorithm>

#include "lib/rewrite/driver.h"
#include "lib/shapes/inference.h"
#include "lib/targets/diagnosis.h"
#include "lib/targets/foreign.h"
#include "lib/targets/provenance.h"
#include "lib/targets/rule.h"
#include "lib/targets/runtime_rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// The model as the target reads it, if that is not how it stands.
std::optional<Model> AsTargetSeesIt(const Model& model, const Options& options) {
  const bool freezes = !options.target.IsOnnxRuntime() && model.ir_version() >= 4 &&
                       std::ranges::any_of(model.graph().inputs(),
                                           [](Value v) { return v.initializer().has_value(); });
  if (!freezes && !model.has_functions()) return std::nullopt;
  Model copy = model.Clone();
  if (freezes) copy.graph().FreezeInitializers();
  auto inline_call = [](Node node, Builder& b) -> Outcome {
    return node.callee() ? Outcome(b.InlineDefinition(node)) : NoMatch();
  };
  ApplyPatterns(copy, options, {{{}, "", inline_call}}, [](std::string_view) {}).IgnoreError();
  return copy;
}

TracedFinding MakeFinding(const Rule& rule, const Target& target, Node node, std::string detail) {
  Finding finding{.severity = SeverityFor(rule, target),
                  .rule = std::string(rule.id),
                  .title = std::string(rule.title),
                  .runtime_message = std::string(rule.message),
                  .detail = std::move(detail)};
  if (!node) return {finding};
  finding.op_type = node.op_type();
  finding.node = node.name().empty() ? node.output().name() : node.name();
  finding.module = ModuleOf(*node.impl()->origin);
  finding.source = SourceLineOf(*node.impl()->origin);
  finding.reason = node.impl()->decline_reason;
  return {finding, node.impl()->origin.get()};
}

Detail Ask(const TargetRule& rule, Node node, const Options& options) {
  try {
    return rule.check(node, options);
  } catch (const Declined&) {
    return std::nullopt;
  }
}

void ApplyAddedRule(const TargetRule& added, const Options& options, const std::vector<Node>& nodes,
                    std::vector<TracedFinding>& findings) {
  const Rule rule{.id = added.id,
                  .title = added.title,
                  .severity = added.severity,
                  .op_types = {added.op_types.begin(), added.op_types.end()}};
  for (Node node : nodes) {
    auto is_named = [&](const std::string& name) {
      return std::ranges::count(added.op_types, name) > 0;
    };
    const bool concerns = node.schema()
                              ? Concerns(rule, node)
                              : added.op_types.empty() || is_named(std::string(node.op_type())) ||
                                    is_named(fmt::format("{}::{}", node.domain(), node.op_type()));
    if (Detail detail = concerns ? Ask(added, node, options) : std::nullopt)
      findings.push_back(MakeFinding(rule, options.target, node, *std::move(detail)));
  }
}

}  // namespace

bool Concerns(const Rule& rule, Node node) {
  if (rule.op_types.empty()) return true;
  return node.impl()->well_formed && node.domain().empty() &&
         std::ranges::count(rule.op_types, node.op_type()) > 0;
}

Severity SeverityFor(const Rule& rule, const Target& target) {
  return !rule.is_confirmed || rule.is_confirmed(target) ? rule.severity : Severity::kWarning;
}

const Rules& AllRules() {
  static const Rules* const rules = [] {
    auto* all = new Rules;
    AddForeignRules(*all);
    AddStandardRules(*all);
    AddStructureRules(*all);
    AddLiteralRules(*all);
    AddControlFlowRules(*all);
    AddDetectionRules(*all);
    AddPoolingRules(*all);
    AddTensorRTRules(*all);
    AddKernelRules(*all);
    AddAttentionRules(*all);
    AddOptimizerRules(*all);
    AddTypeRules(*all);
    AddRestrictionRules(*all);
    AddMisreadingRules(*all);
    AddOpenVINORules(*all);
    return all;
  }();
  return *rules;
}

std::vector<TracedFinding> Trace(const Model& model, const Options& options, RuleSet rules,
                                 const std::vector<TargetRule>& added) {
  const std::optional<Model> copy = AsTargetSeesIt(model, options);
  const Model& seen = copy ? *copy : model;
  Refresh(seen.impl());
  const std::vector<Value> shape_tensors = FindShapeTensors(seen.graph());
  const Survey survey{seen, options, options.target, {shape_tensors.begin(), shape_tensors.end()}};
  const std::vector<Node> nodes = seen.graph().AllNodes();

  std::vector<TracedFinding> findings;
  for (const Rule& rule : AllRules()) {
    if (rules != RuleSet::kAll && rule.about_the_export != (rules == RuleSet::kAboutTheExport))
      continue;
    if (rule.applies && !rule.applies(options.target)) continue;
    if (rule.check_model) {
      if (Detail detail = rule.check_model({model, options, options.target, {}})) {
        findings.push_back(MakeFinding(rule, options.target, {}, *std::move(detail)));
      }
      continue;
    }
    for (Node node : nodes) {
      if (Detail detail = Concerns(rule, node) ? rule.check_node(node, survey) : std::nullopt) {
        findings.push_back(MakeFinding(rule, options.target, node, *std::move(detail)));
      }
    }
  }
  if (rules != RuleSet::kAboutTheExport) {
    for (const TargetRule& rule : added) ApplyAddedRule(rule, options, nodes, findings);
  }
  std::ranges::stable_sort(findings, {},
                           [](const TracedFinding& traced) { return traced.finding.severity; });
  return findings;
}

std::vector<Finding> Diagnose(const Model& model, const Options& options) {
  std::vector<Finding> findings;
  for (TracedFinding& traced : Trace(model, options, RuleSet::kAll))
    findings.push_back(std::move(traced.finding));
  return findings;
}

}  // namespace onnxmend
