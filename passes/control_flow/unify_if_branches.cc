#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"
#include "passes/passes.h"

namespace onnxmend {
namespace control_flow {
namespace {

bool TargetTakes(Node node, const PassContext& context) {
  auto is_optional = [](Value output) { return output.facts().has_element.has_value(); };
  if (context.target().SupportOf("Optional") == TargetSupport::kRefused &&
      std::ranges::any_of(node.outputs(), is_optional))
    return false;
  return !context.Violates(node, rules::kUnevenIf) &&
         !context.Violates(node, rules::kMaybeUnevenIf);
}

// Before opset 11, a runtime takes the shape of either branch for that of both. An uneven If works
// there only while its shapes are hidden, and the other passes bring them to light.
Outcome AdmitUnevenBranches(Node node, Builder& /*unused*/) {
  constexpr int kOpsetWithUnevenIfs = 11;
  if (node.opset() >= kOpsetWithUnevenIfs || CompareBranches(node) == Agreement::kEqualShapes)
    return NoMatch();
  node.SetOpset(kOpsetWithUnevenIfs);
  return Updated();
}

// Once an If before it is decided, the body's shapes come to light, and runtimes refuse the model.
Outcome SkipImpossibleLoop(Node loop, Builder& /*unused*/) {
  const Values inputs = loop.inputs();
  if (loop.num_outputs() != loop.num_inputs() - 2 || !HoldsImpossibleNode(loop.GetGraph("body")))
    return NoMatch();
  return Values(inputs.begin() + 2, inputs.end());
}

class Unifier {
 public:
  explicit Unifier(PassContext& context) : context_(context), budget_(context.model().graph()) {}

  absl::StatusOr<bool> Run() {
    if (!context_.model().MayContain("If") && !context_.model().MayContain("Loop")) return false;
    absl::StatusOr<bool> changed =
        context_.Apply({{{},
                         "uneven If evened out by moving its consumers in",
                         [this](Node n, Builder& b) { return SinkHere(n, b); }},
                        {{"ReduceMax", "ReduceMin"},
                         "reduction made safe for an empty input",
                         ProtectEmptyReduction},
                        {{"Loop"}, "Loop that can make no trip removed", SkipImpossibleLoop},
                        {{"If"}, "", AdmitUnevenBranches},
                        {{"If"}, "", [this](Node n, Builder& b) { return Settle(n, b); }}});
    for (size_t i = moved_.size(); i-- > 0;) {
      if (std::ranges::none_of(moved_[i].outputs(), &Value::use_count)) moved_[i].Erase();
    }
    return changed;
  }

 private:
  static Outcome Inline(Graph branch, Builder& b, std::string description) {
    b.Describe(std::move(description));
    return b.Inline(branch);
  }

  Outcome Settle(Node node, Builder& b) {
    if (const Graph branch = DecidedBranch(node)) {
      const bool is_proven = ConditionOf(node) && ConditionOf(node)->constant();
      return Inline(branch, b,
                    is_proven ? "If decided by shapes" : "If branch that cannot run removed");
    }
    budget_.Renew();
    const Agreement agreement = CompareBranches(node);
    if (agreement == Agreement::kTypesDiffer) return GiveCommonType(node, b);
    if (agreement != Agreement::kEqualShapes) {
      if (const Graph branch = BranchThatConsumersTake(node, budget_))
        return Inline(branch, b, "If decided by its consumers");
    }
    if (const std::optional<GeneralBranch> general = FindGeneralBranch(node)) {
      if (general->empty_reductions.empty())
        return Inline(general->graph, b, "needless guard removed");
    }
    if (TargetTakes(node, context_)) return NoMatch();

    if (agreement == Agreement::kEqualRanks) {
      if (Outcome outcome = GiveCommonShape(node, b); outcome.kind != Outcome::Kind::kNoMatch)
        return outcome;
    }
    // The new If must stand where its last consumer does, so the move waits for the walk to get
    // there.
    const bool was_cut_short = budget_.ran_out();
    budget_.Renew();
    const SinkingPlan plan = PlanSinking(node, b.target(), budget_);
    if (!plan.consumers.empty()) waiting_.try_emplace(plan.consumers.back(), node);
    const char* limit =
        plan.is_too_large ? "moving its consumers into its branches would copy too many nodes; "
        : was_cut_short || budget_.ran_out()
            ? "its consumers were not all searched, since the model has too many such Ifs; "
            : "";
    throw Declined(limit + Advise(node, context_.model().graph()));
  }

  Outcome SinkHere(Node node, Builder& b) {
    const auto entry = waiting_.extract(node);
    if (!entry || entry.mapped().is_erased()) return NoMatch();
    // The nodes may have changed since. The first search has paid for this one.
    SearchBudget again = SearchBudget::Unlimited();
    const std::vector<Node> plan = PlanSinking(entry.mapped(), b.target(), again).consumers;
    if (plan.empty() || plan.back() != node) return NoMatch();
    moved_.push_back(entry.mapped());
    moved_.insert(moved_.end(), plan.begin(), plan.end());
    return Sink(entry.mapped(), plan, b);
  }

  PassContext& context_;
  SearchBudget budget_;
  // From an If's last consumer to the If.
  absl::flat_hash_map<Node, Node> waiting_;
  std::vector<Node> moved_;
};

}  // namespace
}  // namespace control_flow

Pass UnifyIfBranches() {
  return {
      .name = "unify-if-branches",
      .summary = "Removes Ifs that can be decided, and gives the branches of the rest one shape.",
      .run = [](PassContext& context) { return control_flow::Unifier(context).Run(); },
      .repairs = {{{rules::kIfTypes, rules::kUnevenIf}}}};
}

}  // namespace onnxmend
