// The rules that hold for one target. All that is said about legality comes from here.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "lib/profiles/profile.h"
#include "onnxmend/rules.h"

namespace onnxmend {

const std::vector<RuleDef>& BuiltinRules();

// A rule as one target has it.
struct TargetsRule {
  const RuleDef* definition = nullptr;
  // Null if the profile does not name it.
  const Fact* fact = nullptr;
  Severity severity = Severity::kRefused;
  // Its place in a report.
  size_t order = 0;
};

// The built-in rules and then the added ones, without those that are off.
std::vector<TargetsRule> RulesOf(const Target& target, const std::vector<RuleDef>& added);

// An error, with the line, if the profile names a rule that there is not.
absl::Status CheckRuleNames(const Target& target, const std::vector<RuleDef>& added);

class Legality {
 public:
  // The arguments must outlive it.
  Legality(const Model& model, const Options& options, const std::vector<RuleDef>& added);
  Legality(const Legality&) = delete;
  Legality& operator=(const Legality&) = delete;

  const std::vector<TargetsRule>& rules() const { return rules_; }
  // Null if it is off.
  const TargetsRule* Find(std::string_view id) const;
  // Those about this node's operator, and about any node.
  const std::vector<const TargetsRule*>& RulesFor(Node node) const;

  // With a null node, for a rule about the whole model.
  std::optional<Violation> Ask(const TargetsRule& rule, Node node) const;
  std::optional<Violation> Violates(Node node, const TargetsRule& rule) const;
  std::vector<Violation> Violations(Node node) const;
  // Whether any node breaks one of them. Passes share the answers while the model stays as it is.
  bool IsAnyBroken(std::vector<const TargetsRule*> rules);

  // After the model has changed.
  void Forget() {
    shape_tensors_.reset();
    descendants_.clear();
  }

 private:
  bool DecidesSize(Value value) const;
  bool DescendsFrom(Value value, const std::string& op_type) const;

  RuleContext context_;
  std::vector<TargetsRule> rules_;
  absl::flat_hash_map<std::string_view, const TargetsRule*> by_id_;
  absl::flat_hash_map<std::string, std::vector<const TargetsRule*>> by_operator_;
  std::vector<const TargetsRule*> for_any_;
  mutable absl::node_hash_map<const Schema*, std::vector<const TargetsRule*>> by_schema_;
  // The rules that no node broke when the model had so many edits.
  absl::flat_hash_set<const TargetsRule*> kept_;
  int64_t kept_at_ = -1;
  mutable std::optional<absl::flat_hash_set<Value>> shape_tensors_;
  mutable absl::flat_hash_map<std::string, absl::flat_hash_set<Value>> descendants_;
};

// The releases and rules of one target, or of all that are built in, as Markdown tables.
std::string DescribeTargets(const std::optional<Target>& target = std::nullopt,
                            const std::vector<RuleDef>& added = {});

// Marks the nodes that Options::avoid names. Fails if that, or keep_float32, has an unknown name.
absl::Status FindNamedNodes(Model& model, const Options& options);

}  // namespace onnxmend
