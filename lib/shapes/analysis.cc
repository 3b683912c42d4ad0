#include "onnxmend/analysis.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/eval/evaluate.h"
#include "lib/ir/tensor_impl.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/inference.h"
#include "onnxmend/hypothesis.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

Hypothesis::Failure AsFailure(std::string reason) {
  return reason.empty() ? std::nullopt : std::optional(std::move(reason));
}

Graph Branch(Node if_node, bool then) {
  return if_node.GetGraph(then ? "then_branch" : "else_branch");
}

Agreement Compare(const Facts& a, const Facts& b) {
  const bool typed = a.dtype != DType::kUnknown && b.dtype != DType::kUnknown;
  if (typed && (a.dtype != b.dtype || a.kind != b.kind)) return Agreement::kTypesDiffer;
  if (a.shape && b.shape && a.shape->size() != b.shape->size()) return Agreement::kRanksDiffer;
  if (!typed || !a.shape || !b.shape) return Agreement::kUnknown;
  return *a.shape == *b.shape ? Agreement::kEqualShapes : Agreement::kEqualRanks;
}

// A branch's outputs as a compiler sees them, which does not know the condition.
std::vector<Facts> BranchOutputs(Node if_node, bool then) {
  Hypothesis plain(if_node.graph());
  // Some branches make sense only under their condition, such as a Squeeze of a proven size.
  const bool runs = !plain.Run(Branch(if_node, then));
  std::vector<Facts> outputs;
  for (Value output : Branch(if_node, then).outputs()) {
    Facts facts = plain.Of(output);
    const Node squeeze = output.producer();
    if (!runs && !facts.shape && squeeze.Is("Squeeze") && squeeze.input(0).rank()) {
      const size_t dropped = squeeze.GetIntsOrInput("axes", 1).value_or(Ints()).size();
      const size_t rank = *squeeze.input(0).rank();
      if (dropped > 0 && dropped <= rank) facts.shape = Shape(rank - dropped, kAnySize);
    }
    outputs.push_back(std::move(facts));
  }
  return outputs;
}

}  // namespace

struct Hypothesis::State {
  Inference inference;
};

Hypothesis::Hypothesis(Graph graph)
    : state_(std::make_unique<State>(State{{*graph.impl(), Inference::Mode::kHypothesis}})) {}
Hypothesis::Hypothesis(Hypothesis&&) noexcept = default;
Hypothesis& Hypothesis::operator=(Hypothesis&&) noexcept = default;
Hypothesis::~Hypothesis() = default;

void Hypothesis::Assume(Dim condition) { state_->inference.Assume(condition); }
Facts Hypothesis::Of(Value value) const { return state_->inference.Read(value.impl()); }

bool Hypothesis::HasMetMisfit() const { return state_->inference.has_met_misfit(); }
Dim Hypothesis::Simplify(Dim dim) const { return state_->inference.Simplify(dim); }

Hypothesis::Failure Hypothesis::Run(Node node) {
  return AsFailure(state_->inference.Visit(*node.impl()));
}

Hypothesis::Failure Hypothesis::Run(Graph branch) {
  return AsFailure(state_->inference.VisitGraph(*branch.impl()));
}

Hypothesis::Failure Hypothesis::TakeBranch(Node if_node, bool then) {
  if (const std::optional<Dim> condition = ConditionOf(if_node))
    Assume(then ? *condition : !*condition);
  Failure failure = Run(Branch(if_node, then));
  const std::vector<Value> results = Branch(if_node, then).outputs();
  for (int i = 0; i < if_node.num_outputs(); ++i) {
    if (if_node.output(i)) state_->inference.Store(*if_node.output(i).impl(), Of(results.at(i)));
  }
  return failure;
}

std::optional<Dim> ConditionOf(Node if_node) {
  // A pattern gets only well-formed nodes, but may reach any If as the parent of one.
  for (const bool then : {true, false}) {
    const Graph branch = Branch(if_node, then);
    if (!branch || branch.num_outputs() != if_node.num_outputs()) return std::nullopt;
  }
  if_node.input(0).facts();
  return TruthOf(Hypothesis(if_node.graph()).Of(if_node.input(0)));
}

bool HoldsImpossibleNode(Graph graph) {
  graph.parent().output().facts();
  return std::ranges::any_of(graph.nodes(),
                             [](Node node) { return !ExtrasOf(*node.impl()).failure.empty(); });
}

bool VariesWithin(Dim dim, Graph subgraph) { return TraitsOf(dim).depth >= subgraph.impl()->depth; }

Graph DecidedBranch(Node if_node) {
  if_node.output().facts();
  const std::optional<bool> decided = if_node.impl()->decided;
  return decided ? Branch(if_node, *decided) : Graph();
}

Agreement CompareBranches(Node if_node, std::string* detail) {
  if_node.output().facts();
  const std::vector<Facts> then = BranchOutputs(if_node, true);
  const std::vector<Facts> otherwise = BranchOutputs(if_node, false);
  Agreement worst = Agreement::kEqualShapes;
  for (size_t i = 0; i < std::min(then.size(), otherwise.size()); ++i) {
    const Agreement agreement = Compare(then[i], otherwise[i]);
    if (agreement >= worst) continue;
    worst = agreement;
    if (detail) *detail = ToString(then[i]) + " or " + ToString(otherwise[i]);
  }
  return worst;
}

std::optional<Tensor> EvaluateConstant(Value result, int64_t max_bytes) {
  const Node node = result.producer();
  if (result.constant() || !node || !node.impl()->well_formed) return result.constant();
  std::vector<Ints> shapes;
  for (Value output : node.outputs()) {
    std::optional<Ints> shape = output.static_shape();
    if (!shape) return std::nullopt;
    shapes.push_back(*std::move(shape));
  }
  const std::optional<int64_t> count = CountElements(shapes[result.index()]);
  const int bits = result.dtype() == DType::kString ? 8 : BitWidth(result.dtype());
  if (!count || *count * bits / 8 > max_bytes) return std::nullopt;
  if (result.dtype() == DType::kUnknown || FindTypeError(node, *node.schema()->newest))
    return std::nullopt;
  std::vector<const Facts*> inputs;
  for (Value input : node.inputs()) {
    if (input && !input.constant()) return std::nullopt;
    inputs.push_back(input ? &input.facts() : nullptr);
  }
  return Evaluate(node, inputs, shapes, result.index(), result.dtype());
}

DeclaredType Describe(const Facts& facts) {
  constexpr int kLongestName = 8;
  DeclaredType type = ToDeclared(facts);
  for (size_t i = 0; facts.kind == ValueKind::kTensor && facts.shape && i < facts.shape->size();
       ++i) {
    const Dim size = (*facts.shape)[i];
    const Traits traits = TraitsOf(size);
    if (size.expr() && !traits.anonymous && traits.weight <= kLongestName)
      (*type.shape)[i] = size.ToString();
  }
  return type;
}

std::string ToString(const Facts& facts) {
  std::string text(facts.dtype == DType::kUnknown ? "?" : Name(facts.dtype));
  if (facts.shape) {
    std::vector<std::string> sizes;
    for (Dim size : *facts.shape) sizes.push_back(size == kAnySize ? "?" : size.ToString());
    text += fmt::format("[{}]", fmt::join(sizes, ", "));
  }
  if (facts.kind == ValueKind::kSequence) text = "seq(" + text + ")";
  return facts.has_element ? "optional(" + text + ")" : text;
}

}  // namespace onnxmend
