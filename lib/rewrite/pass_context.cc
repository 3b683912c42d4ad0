// What a running pass can ask and do.
#include "lib/ops/catalog.h"
#include "lib/rewrite/findings.h"
#include "lib/rewrite/legalizer.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/shapes/inference.h"

namespace onnxmend {

PassRun::PassRun(Model& model, const Options& options, const Registry& registry,
                 const std::vector<const Pass*>& passes)
    : model(model),
      options(options),
      registry(registry),
      legality(model, options, registry.rule_defs()),
      opset(options.opset.value_or(model.opset())) {
  for (const Pass* each : passes) {
    for (const RepairDef& repair : each->repairs) repairs.push_back(&repair);
  }
}

absl::StatusOr<bool> PassRun::Run(const Pass& next) {
  pass = &next;
  legality.Forget();
  Refresh(model.impl());
  PassContext context(*this);
  absl::StatusOr<bool> changed = next.run(context);
  // It may have changed what is not counted, such as a doc string or a declaration.
  if (changed.value_or(true)) ++model.impl().edits;
  return changed;
}

absl::StatusOr<bool> PassRun::Apply(const Patterns& patterns, WalkOrder order) {
  if (patterns.empty()) return false;
  auto on_bug = [&](Node node, std::string_view what) {
    Finding finding{.severity = Severity::kWarning,
                    .rule = "internal-error",
                    .title = "node that a pass of onnxmend failed on",
                    .detail = fmt::format("{} left it as it is, since {}. Unless the node is "
                                          "invalid, this is a bug; please report it",
                                          pass->name, what)};
    Locate(finding, node);
    auto is_same = [&](const Finding& old) { return old.detail == finding.detail; };
    if (pass->is_builtin && std::ranges::none_of(results.incidents, is_same))
      results.incidents.push_back(std::move(finding));
  };
  return ApplyPatterns(
      model, {options, patterns, order, [&](std::string_view what) { Record(what, 1); }, on_bug});
}

void PassRun::Record(std::string_view description, int64_t count) {
  if (count == 0 || description.empty()) return;
  for (Change& change : results.changes) {
    if (change.description != description || change.pass != pass->name) continue;
    change.count += count;
    return;
  }
  results.changes.push_back({pass->name, std::string(description), count});
}

Model& PassContext::model() const { return run_.model; }
const Options& PassContext::options() const { return run_.options; }
const Registry& PassContext::registry() const { return run_.registry; }
void PassContext::RequestOpset(int opset) { run_.opset = options().opset.value_or(opset); }

void PassContext::Record(std::string_view description, int64_t count) {
  run_.Record(description, count);
}

void PassContext::Warn(Node node, std::string rule, std::string title, std::string detail) {
  Finding finding{.severity = Severity::kWarning,
                  .rule = std::move(rule),
                  .title = std::move(title),
                  .detail = std::move(detail)};
  Locate(finding, node);
  run_.results.incidents.push_back(std::move(finding));
}

absl::StatusOr<bool> PassContext::Apply(const Patterns& patterns) {
  // A repair would only undo such an optimization.
  if (run_.pass->is_builtin && run_.pass->stage_name() == "optimize") {
    const Legalizer legalizer(run_.legality, run_.repairs);
    return run_.Apply(legalizer.Guarded(patterns), WalkOrder::kSubgraphsFirst);
  }
  return run_.Apply(patterns, WalkOrder::kSubgraphsFirst);
}

absl::StatusOr<bool> PassContext::Legalize(const RepairDefs& repairs, Patterns patterns) {
  std::vector<const TargetsRule*> cured;
  for (const RepairDef& repair : repairs) {
    if (!repair.rewrite || !MayOccur(repair.op_types, model())) continue;
    for (const std::string& id : repair.rules) {
      if (const TargetsRule* rule = run_.legality.Find(id)) cured.push_back(rule);
    }
  }
  auto may_match = [&](const Pattern& pattern) { return MayOccur(pattern.op_types, model()); };
  if (std::ranges::none_of(patterns, may_match) && !run_.legality.IsAnyBroken(cured)) return false;
  Legalizer legalizer(run_.legality, run_.repairs);
  std::ranges::move(legalizer.AsPatterns(repairs), std::back_inserter(patterns));
  return Apply(patterns);
}

std::vector<Violation> PassContext::Violations(Node node) const {
  node.output().facts();
  return run_.legality.Violations(node);
}

bool PassContext::Violates(Node node, RuleId rule) const {
  node.output().facts();
  const TargetsRule* found = run_.legality.Find(rule.name);
  return found && run_.legality.Violates(node, *found);
}

std::vector<Finding> PassContext::Diagnose() const {
  return onnxmend::Diagnose(model(), options(), registry().rule_defs());
}

std::string_view Pass::stage_name() const {
  constexpr std::array<std::string_view, 4> kPhases = {"lower", "simplify", "legalize", "optimize"};
  if (stage == Stage::kRepair) return kPhases.at(static_cast<size_t>(phase));
  return stage == Stage::kPrepare ? "prepare" : stage == Stage::kConvert ? "convert" : "finish";
}

Pass PatternPass(std::string name, std::string summary, Patterns patterns) {
  return {
      std::move(name), std::move(summary),
      [patterns = std::move(patterns)](PassContext& context) { return context.Apply(patterns); }};
}

Pass RepairPass(std::string name, std::string summary, RepairDefs repairs, Patterns patterns) {
  auto run = [repairs, patterns = std::move(patterns)](PassContext& context) {
    return context.Legalize(repairs, patterns);
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .run = std::move(run),
          .phase = Pass::Phase::kLegalize,
          .repairs = std::move(repairs)};
}

}  // namespace onnxmend
