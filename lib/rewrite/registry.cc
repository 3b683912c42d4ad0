#include "onnxmend/registry.h"

#include <algorithm>

#include "lib/ops/catalog.h"
#include "lib/profiles/profile.h"

namespace onnxmend {

void Registry::AddPass(Pass pass) {
  const auto old = std::ranges::find(passes_, pass.name, &Pass::name);
  if (old == passes_.end()) return passes_.push_back(std::move(pass));
  pass.phase = old->phase;
  *old = std::move(pass);
}

void Registry::InsertPass(std::string_view other, int offset, Pass pass) {
  if (!FindPass(other) || other == pass.name)
    throw std::invalid_argument(fmt::format("there is no other pass '{}'", other));
  std::erase_if(passes_, [&](const Pass& old) { return old.name == pass.name; });
  const auto neighbour = std::ranges::find(passes_, other, &Pass::name);
  pass.stage = neighbour->stage;
  pass.phase = neighbour->phase;
  passes_.insert(neighbour + offset, std::move(pass));
}

void Registry::AddPassBefore(std::string_view other, Pass pass) {
  InsertPass(other, 0, std::move(pass));
}
void Registry::AddPassAfter(std::string_view other, Pass pass) {
  InsertPass(other, 1, std::move(pass));
}

const Pass* Registry::FindPass(std::string_view name) const {
  auto found = std::ranges::find(passes_, name, &Pass::name);
  return found == passes_.end() ? nullptr : &*found;
}

void Registry::AddLowering(Lowering lowering) { lowerings_.push_back(std::move(lowering)); }

void Registry::AddOperator(OpDef definition) {
  operators_.push_back(DefineOperator(std::move(definition)));
}

void Registry::AddRule(TargetRule rule) {
  // Unlike in a RuleDef, a bare name also stands for a foreign operator.
  auto check = [rule](Node node, const RuleContext& context) -> std::optional<RuleFault> {
    auto is_named = [&](const std::string& name) {
      return std::ranges::count(rule.op_types, name) > 0;
    };
    const bool concerns =
        rule.op_types.empty() ||
        (node.schema() ? node.domain().empty() && FitsItsSignature(node) &&
                             is_named(std::string(node.op_type()))
                       : is_named(std::string(node.op_type())) ||
                             is_named(fmt::format("{}::{}", node.domain(), node.op_type())));
    return concerns ? rule.check(node, context.options) : std::nullopt;
  };
  rule_defs_.push_back({rule.id, rule.title, {}, std::move(check), rule.severity});
  rules_.push_back(std::move(rule));
}

void Registry::AddRepair(const RuleDef& rule, std::string description,
                         std::function<Outcome(Node, Builder&)> rewrite) {
  if (std::ranges::count(rule_defs_, rule.id, &RuleDef::id) == 0) AddRule(rule);
  AddRepair(RuleId(rule.id), rule.op_types, std::move(description), std::move(rewrite));
}

void Registry::AddRepair(RuleId rule, std::vector<std::string> op_types, std::string description,
                         std::function<Outcome(Node, Builder&)> rewrite) {
  const Pass* old = FindPass(rule.name);
  if (old && old->repairs.empty())
    throw std::invalid_argument(fmt::format("a pass is called '{}' already", rule.name));
  RepairDefs repairs = old ? old->repairs : RepairDefs();
  repairs.push_back({{rule}, std::move(op_types), std::move(description), std::move(rewrite)});
  Pass pass = RepairPass(rule, fmt::format("Repairs what breaks the rule {}.", rule.name), repairs);
  const auto first = std::ranges::find(passes_, "legalize", &Pass::stage_name);
  if (old) return AddPass(std::move(pass));
  passes_.insert(first, std::move(pass));
}

void Registry::AddTarget(std::string profile) { profiles_.push_back(std::move(profile)); }
void Registry::AddAssumption(Assumption assumption) { assumptions_.push_back(assumption); }

absl::StatusOr<Target> Registry::FindTarget(std::string_view text) const {
  return onnxmend::FindTarget(text, profiles_);
}

}  // namespace onnxmend
