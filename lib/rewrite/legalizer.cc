#include "lib/rewrite/legalizer.h"

#include <absl/cleanup/cleanup.h>
#include <absl/hash/hash.h>

#include "lib/ops/catalog.h"
#include "lib/rewrite/driver.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// Twice what the built-in repairs need.
constexpr size_t kLongestChain = 8;

bool Lists(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

// Of the nodes made since `first`, those that `results` need and that will not be folded.
std::vector<Node> NodesThatStay(ModelImpl& model, size_t first, const Values& results) {
  absl::flat_hash_set<Node> made;
  absl::flat_hash_set<Node> foldable;
  for (size_t i = first; i < model.nodes.size(); ++i) {
    const Node node(&model.nodes[i]);
    auto is_fixed = [&](Value v) { return !v || v.constant() || foldable.contains(v.producer()); };
    if (node.is_erased() || node.impl() == node.impl()->graph->end) continue;
    const bool only_moves =
        HasTrait(node, OpTrait::kView) || node.Is("Cast") || node.Is("Constant");
    (only_moves && std::ranges::all_of(node.inputs(), is_fixed) ? foldable : made).insert(node);
  }
  std::vector<Node> needed;
  auto need = [&](const Values& values) {
    for (Value value : values) {
      if (made.erase(value.producer()) > 0) needed.push_back(value.producer());
    }
  };
  need(results);
  for (size_t i = 0; i < needed.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    need(needed[i].inputs());
    for (Graph subgraph : needed[i].subgraphs()) need(subgraph.outputs());
  }
  return needed;
}

// What it takes to undo an edit in place.
class Snapshot {
 public:
  explicit Snapshot(Node node)
      : node_(node),
        inputs_(node.impl()->inputs),
        attributes_(node.attributes()),
        opset_(node.opset()) {}

  void Restore() const {
    node_.impl()->attributes = attributes_;
    node_.SetOpset(opset_);
    Values values;
    for (const NodeImpl::Input& input : inputs_) values.emplace_back(input.value);
    node_.SetInputs(values);
  }

 private:
  Node node_;
  decltype(NodeImpl::inputs) inputs_;
  Attributes attributes_;
  int opset_;
};

// By this a cycle of repairs is found.
size_t StepOf(const RepairDef& repair, Node node) {
  return absl::HashOf(repair.description, node.op_type(), node.input(0).dtype());
}

void Note(Node node, const std::string& rule, const RepairDef& repair, const Declined& declined) {
  auto& tried = NotesOf(*node.impl()).tried;
  std::erase_if(tried, [&](const auto& old) {
    return old.first == rule && old.second.repair == repair.description;
  });
  tried.push_back({rule, {repair.description, declined.kind(), declined.what()}});
}

}  // namespace

Patterns Legalizer::AsPatterns(const RepairDefs& repairs) {
  Patterns patterns;
  for (const RepairDef& repair : repairs) {
    std::vector<const TargetsRule*> cured;
    for (const std::string& id : repair.rules) {
      if (const TargetsRule* rule = legality_.Find(id)) cured.push_back(rule);
    }
    if (cured.empty() || !repair.rewrite) continue;
    auto rewrite = [this, &repair, cured](Node node, Builder& b) -> Outcome {
      auto is_broken = [&](const TargetsRule* r) {
        return legality_.Violates(node, *r).has_value();
      };
      const auto broken = std::ranges::find_if(cured, is_broken);
      if (broken == cured.end()) return NoMatch();
      try {
        return Attempt(repair, node, b);
      } catch (const Declined& declined) {
        Note(node, (*broken)->definition->id, repair, declined);
        throw;
      }
    };
    patterns.push_back({repair.op_types, repair.description, std::move(rewrite)});
  }
  return patterns;
}

Patterns Legalizer::Guarded(Patterns patterns) const {
  for (Pattern& pattern : patterns) {
    // Only a pattern for certain operators edits in place.
    const bool may_edit = !pattern.op_types.empty();
    pattern.rewrite = [this, may_edit, rewrite = std::move(pattern.rewrite)](
                          Node node, Builder& b) -> Outcome {
      auto is_illegal = [&](Node made) {
        return std::ranges::any_of(legality_.Violations(made), [](const Violation& violation) {
          return violation.severity != Severity::kWarning;
        });
      };
      const size_t first = b.patch().model().nodes.size();
      const std::optional<Snapshot> before =
          may_edit ? std::optional(Snapshot(node)) : std::nullopt;
      Outcome outcome = rewrite(node, b);
      if (outcome.kind == Outcome::Kind::kUpdated && before && is_illegal(node))
        return before->Restore(), NoMatch();
      if (outcome.kind != Outcome::Kind::kReplaced) return outcome;
      const std::vector<Node> made = NodesThatStay(b.patch().model(), first, outcome.values);
      return std::ranges::any_of(made, is_illegal) && !is_illegal(node) ? NoMatch() : outcome;
    };
  }
  return patterns;
}

Outcome Legalizer::Attempt(const RepairDef& repair, Node node, Builder& b) {
  // The repair need not cure what else is wrong with the node.
  std::vector<const RuleDef*> inherited;
  std::vector<std::string> to_cure;
  for (const Violation& violation : legality_.Violations(node)) {
    if (Lists(repair.rules, violation.rule->id)) {
      to_cure.push_back(violation.detail);
    } else {
      inherited.push_back(violation.rule);
    }
  }
  std::vector<size_t> lineage = ExtrasOf(*node.impl()).lineage;
  if (std::ranges::count(lineage, StepOf(repair, node)) > 0) return NoMatch();
  lineage.push_back(StepOf(repair, node));
  ++depth_;
  const absl::Cleanup leave = [this] { --depth_; };
  const size_t first = b.patch().model().nodes.size();
  const Snapshot before(node);

  Outcome outcome = CallPattern([&] { return repair.rewrite(node, b); });
  const bool is_in_place = outcome.kind == Outcome::Kind::kUpdated;
  // An edit inside a subgraph could not be taken back.
  if (outcome.kind == Outcome::Kind::kNoMatch || (is_in_place && !node.subgraphs().empty()))
    return outcome;
  absl::Cleanup undo = [&] {
    if (is_in_place) before.Restore();
  };
  Values results = is_in_place ? node.inputs() : outcome.values;
  for (int i = 0; !is_in_place && i < std::ssize(results); ++i) {
    if (!node.output(i)) results[i] = {};
  }
  std::vector<Node> nodes = NodesThatStay(b.patch().model(), first, results);
  for (Node made : nodes) EditExtras(*made.impl()).lineage = lineage;
  if (is_in_place) {
    RefreshTentative(*node.impl());
    nodes.push_back(node);
  }
  for (Node made : nodes) {
    for (const Violation& violation : legality_.Violations(made)) {
      // It has changed something else than what is wrong.
      const std::string& id = violation.rule->id;
      if ((id == rules::kOperatorForm.name || id == rules::kOperatorType.name) &&
          made.op_type() == node.op_type() && Lists(to_cure, violation.detail))
        return NoMatch();
      const bool matters =
          violation.severity != Severity::kWarning || Lists(repair.rules, violation.rule->id);
      if (!matters || std::ranges::count(inherited, violation.rule) > 0) continue;
      Require(CanCure(made, violation, b.options()), DeclineKind::kIllegalResult,
              "it would need a {}, for which the target has no form either ({})", made.op_type(),
              violation.detail);
    }
  }
  std::move(undo).Cancel();
  if (is_in_place) MarkStale(*node.impl());
  return outcome;
}

bool Legalizer::CanCure(Node node, const Violation& violation, const Options& options) {
  return std::ranges::any_of(enabled_, [&](const RepairDef* repair) {
    if (!Lists(repair->rules, violation.rule->id)) return false;
    if (!repair->op_types.empty() && !Lists(repair->op_types, OperatorKey(node))) return false;
    if (!repair->rewrite) return true;
    if (depth_ >= kLongestChain) return false;
    bool cures = false;
    Rehearse(node, options, [&](Node copy, Builder& b) {
      EditExtras(*copy.impl()).lineage = ExtrasOf(*node.impl()).lineage;
      try {
        cures = Attempt(*repair, copy, b).kind != Outcome::Kind::kNoMatch;
      } catch (const Declined& declined) {
        if (declined.kind() == DeclineKind::kBug) throw;
      }
    });
    return cures;
  });
}

}  // namespace onnxmend
