// What a repair runs with. Start from BuiltinPasses(), and add to it.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/lowering.h"
#include "onnxmend/pass.h"
#include "onnxmend/report.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// A short form of RuleDef, for a rule that holds on every target unless a profile turns it off.
struct TargetRule {
  // A stable identifier such as "wide-kernel", and the same in a few words.
  std::string id;
  std::string title;
  Severity severity = Severity::kRefused;
  // "Conv", or for a foreign one also "acme::Snake". None stands for every node.
  std::vector<std::string> op_types;
  // What is wrong with the node on the options' target, or nothing. Declining counts as nothing.
  std::function<std::optional<std::string>(Node, const Options&)> check;
};

class Registry {
 public:
  // Replaces a pass of the same name, or else goes last in its stage.
  void AddPass(Pass pass);
  // These put it into the stage of `other`. They throw std::invalid_argument if there is none.
  void AddPassBefore(std::string_view other, Pass pass);
  void AddPassAfter(std::string_view other, Pass pass);

  // The pass "lower-foreign" tries these in order, before its own.
  void AddLowering(Lowering lowering);
  // Throws std::invalid_argument if the signature does not parse.
  void AddOperator(OpDef definition);

  void AddRule(TargetRule rule);
  // A template, so that a braced list means a TargetRule.
  template <std::same_as<RuleDef> Definition>
  void AddRule(const Definition& rule) {
    rule_defs_.push_back(rule);
  }
  // The repairs of a rule form a pass that has the rule's id as its name. They are tried before the
  // built-in ones. The first of these also adds the rule, if it is new.
  void AddRepair(const RuleDef& rule, std::string description,
                 std::function<Outcome(Node, Builder&)> rewrite);
  void AddRepair(RuleId rule, std::vector<std::string> op_types, std::string description,
                 std::function<Outcome(Node, Builder&)> rewrite);

  // The text of a profile. FindTarget then knows its runtime by name.
  void AddTarget(std::string profile);
  // Its texts must last as long as the registry.
  void AddAssumption(Assumption assumption);

  // Null if there is none.
  const Pass* FindPass(std::string_view name) const;
  // As Target::Parse, with the added targets.
  absl::StatusOr<Target> FindTarget(std::string_view text) const;

  const std::vector<Pass>& passes() const { return passes_; }
  const std::vector<Lowering>& lowerings() const { return lowerings_; }
  const std::vector<TargetRule>& rules() const { return rules_; }
  // All added rules, in whichever form.
  const std::vector<RuleDef>& rule_defs() const { return rule_defs_; }
  const std::vector<std::shared_ptr<const Schema>>& operators() const { return operators_; }
  const std::vector<Assumption>& assumptions() const { return assumptions_; }

 private:
  void InsertPass(std::string_view other, int offset, Pass pass);

  std::vector<Pass> passes_;
  std::vector<Lowering> lowerings_;
  std::vector<TargetRule> rules_;
  std::vector<RuleDef> rule_defs_;
  std::vector<std::shared_ptr<const Schema>> operators_;
  std::vector<std::string> profiles_;
  std::vector<Assumption> assumptions_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
