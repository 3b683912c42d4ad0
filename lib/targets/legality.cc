#include "lib/targets/legality.h"

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/shapes/inference.h"
#include "lib/targets/rules.h"
#include "onnxmend/analysis.h"

namespace onnxmend {

const RuleDefs& BuiltinRules() {
  static const RuleDefs* const builtin = [] {
    auto* all = new RuleDefs;
    for (auto family : {ForeignRules, StandardRules, ProfileRules, StructureRules, ControlFlowRules,
                        DetectionRules, PoolingRules, SizeRules, KernelRules, AttentionRules,
                        OptimizerRules, TypeRules, RestrictionRules, MisreadingRules, FormRules})
      std::ranges::move(family(), std::back_inserter(*all));
    return all;
  }();
  return *builtin;
}

std::vector<TargetsRule> RulesOf(const Target& target, const RuleDefs& added) {
  std::vector<TargetsRule> active;
  for (const RuleDefs* list : {&BuiltinRules(), &added}) {
    for (const RuleDef& rule : *list) {
      const Fact* fact = target.profile().OfRule(rule.id);
      if (fact ? fact->support == TargetSupport::kWorks : !rule.severity) continue;
      active.push_back({&rule, fact, fact ? fact->severity : *rule.severity, active.size()});
      if (fact && !target.profile().confirmed) active.back().severity = Severity::kWarning;
    }
  }
  return active;
}

absl::Status CheckRuleNames(const Target& target, const RuleDefs& added) {
  std::vector<std::string> ids;
  for (const RuleDefs* list : {&BuiltinRules(), &added}) {
    for (const RuleDef& rule : *list) ids.push_back(rule.id);
  }
  for (const auto& [id, fact] : target.profile().rules) {
    if (std::ranges::count(ids, id) > 0) continue;
    const std::optional<std::string> meant = NearestName(id, ids);
    return absl::InvalidArgumentError(
        fmt::format("{}: there is no rule '{}'; {}", fact->place, id,
                    meant ? "did you mean " + *meant + "?" : "`onnxmend targets` lists them"));
  }
  return absl::OkStatus();
}

Legality::Legality(const Model& model, const Options& options, const RuleDefs& added)
    : context_{
          model, options, options.target, [this](Value value) { return DecidesSize(value); },
          [this](Value value, const std::string& op_type) { return DescendsFrom(value, op_type); }},
      rules_(RulesOf(options.target, added)) {
  for (const TargetsRule& rule : rules_) {
    by_id_[rule.definition->id] = &rule;
    if (rule.definition->check.of_node && rule.definition->op_types.empty())
      for_any_.push_back(&rule);
  }
  for (const TargetsRule& rule : rules_) {
    for (const std::string& op_type : rule.definition->op_types)
      by_operator_.try_emplace(op_type, for_any_).first->second.push_back(&rule);
  }
}

const TargetsRule* Legality::Find(std::string_view id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

const std::vector<const TargetsRule*>& Legality::RulesFor(Node node) const {
  if (!FitsItsSignature(node)) return for_any_;
  auto listed = [&]() -> const auto& {
    const auto found = by_operator_.find(OperatorKey(node));
    return found != by_operator_.end() ? found->second : for_any_;
  };
  if (!node.schema() || !node.domain().empty()) return listed();
  const auto [entry, is_new] = by_schema_.try_emplace(node.schema());
  if (!is_new) return entry->second;
  entry->second = listed();
  const Options& options = context_.options;
  if (options.avoid.empty() && !options.dequantize &&
      options.target.profile().TakesAll(*node.schema()))
    std::erase_if(entry->second,
                  [](const TargetsRule* rule) { return IsObjection(rule->definition->id); });
  return entry->second;
}

std::optional<Violation> Legality::Ask(const TargetsRule& rule, Node node) const {
  const RuleCheck& check = rule.definition->check;
  if (node ? !check.of_node : !check.of_model) return std::nullopt;
  Detail fault;
  try {
    fault = node ? check.of_node(node, context_) : check.of_model(context_);
  } catch (const Declined&) {
    return std::nullopt;
  }
  if (!fault || (rule.fact && node && !rule.fact->condition.Holds(node))) return std::nullopt;
  if (fault->runtime_message.empty())
    fault->runtime_message = rule.fact ? rule.fact->message : rule.definition->runtime_message;
  return Violation{rule.definition, std::max(rule.severity, fault->at_most),
                   std::move(fault->detail), std::move(fault->runtime_message)};
}

std::optional<Violation> Legality::Violates(Node node, const TargetsRule& rule) const {
  return std::ranges::count(RulesFor(node), &rule) > 0 ? Ask(rule, node) : std::nullopt;
}

std::vector<Violation> Legality::Violations(Node node) const {
  std::vector<Violation> violations;
  for (const TargetsRule* rule : RulesFor(node)) {
    if (std::optional<Violation> found = Ask(*rule, node)) violations.push_back(*std::move(found));
  }
  return violations;
}

bool Legality::IsAnyBroken(std::vector<const TargetsRule*> rules) {
  const Model& model = context_.model;
  Refresh(model.impl());
  if (kept_at_ != model.impl().edits) {
    kept_at_ = model.impl().edits;
    kept_.clear();
    Forget();
  }
  absl::flat_hash_set<const TargetsRule*> asked;
  std::erase_if(rules, [&](const TargetsRule* rule) {
    return kept_.contains(rule) || !MayOccur(rule->definition->op_types, model) ||
           !asked.insert(rule).second;
  });
  for (Node node : rules.empty() ? std::vector<Node>() : model.graph().AllNodes()) {
    Prefetch(*node.impl()->next);
    for (const TargetsRule* rule : RulesFor(node)) {
      if (std::ranges::count(rules, rule) > 0 && Ask(*rule, node)) return true;
    }
  }
  kept_.insert(rules.begin(), rules.end());
  return false;
}

bool Legality::DescendsFrom(Value value, const std::string& op_type) const {
  auto [entry, is_new] = descendants_.try_emplace(op_type);
  absl::flat_hash_set<Value>& found = entry->second;
  auto is_found = [&](Value each) { return found.contains(each); };
  for (Node node : is_new ? context_.model.graph().AllNodes() : std::vector<Node>()) {
    bool descends = node.Is(op_type) || std::ranges::any_of(node.inputs(), is_found);
    for (Graph subgraph : node.subgraphs())
      descends |= std::ranges::any_of(subgraph.outputs(), is_found);
    for (Value output : descends ? node.outputs() : std::vector<Value>()) {
      if (output) found.insert(output);
    }
  }
  return found.contains(value);
}

bool Legality::DecidesSize(Value value) const {
  if (!shape_tensors_) {
    const std::vector<Value> found = FindShapeTensors(context_.model.graph());
    shape_tensors_.emplace(found.begin(), found.end());
  }
  return shape_tensors_->contains(value);
}

}  // namespace onnxmend
