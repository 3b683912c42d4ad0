#include <fmt/format.h>

#include "lib/targets/rules.h"
#include "onnxmend/analysis.h"
#include "onnxmend/hypothesis.h"

namespace onnxmend {
namespace {

Detail IfYields(Node node, Agreement lowest, Agreement highest) {
  std::string types;
  const Agreement agreement = CompareBranches(node, &types);
  return DetailIf(agreement >= lowest && agreement <= highest, "it yields " + types);
}

Detail MixedTypes(Node node) {
  if (node.output().dtype() != DType::kUnknown && node.num_outputs() == 1) return std::nullopt;
  return IfYields(node, Agreement::kTypesDiffer, Agreement::kTypesDiffer);
}

// A branch that squeezes what the other passes on is uneven whatever the rank is.
bool IsSqueezeGuard(Node node) {
  const Node a = node.GetGraph("then_branch").outputs().at(0).producer();
  const Node b = node.GetGraph("else_branch").outputs().at(0).producer();
  return a.input(0) == b.input(0) &&
         ((a.Is("Squeeze") && b.Is("Identity")) || (a.Is("Identity") && b.Is("Squeeze")));
}

Detail Uneven(Node node, const RuleContext& context) {
  // The parser drops a branch only for a literal condition.
  if (node.input(0).is_literal()) return std::nullopt;
  std::string types;
  const Agreement agreement = CompareBranches(node, &types);
  if (agreement == Agreement::kUnknown && IsSqueezeGuard(node)) return "only one branch squeezes";
  const bool too_different =
      agreement == Agreement::kRanksDiffer ||
      (agreement == Agreement::kEqualRanks && context.target.Has(TargetTrait::kEqualBranchShapes));
  return DetailIf(too_different, "it yields " + types);
}

Detail MaybeUneven(Node node) {
  if (node.input(0).is_literal() || IsSqueezeGuard(node)) return std::nullopt;
  return IfYields(node, Agreement::kUnknown, Agreement::kUnknown);
}

Detail UnevenTooEarly(Node node) {
  if (node.opset() >= 11) return std::nullopt;
  if (Detail detail = IfYields(node, Agreement::kRanksDiffer, Agreement::kRanksDiffer))
    return detail;
  return IfYields(node, Agreement::kEqualRanks, Agreement::kEqualRanks);
}

Detail ChangingShape(Node node) {
  const Graph body = node.GetGraph("body");
  for (int i = 2; i < node.num_inputs(); ++i) {
    const Value before = body.input(i);
    const Value after = body.output(i - 1);
    if (!before.rank() || !after.rank() || before.shape() == after.shape()) continue;
    for (int axis = 0; axis < std::min(*before.rank(), *after.rank()); ++axis) {
      // Sizes that are merely not proven equal are given the benefit of the doubt.
      const Dim old_size = (*before.shape())[axis];
      const Dim new_size = (*after.shape())[axis];
      if (old_size == new_size ||
          !(Proven(AtLeast(new_size, old_size)) || Proven(AtLeast(old_size, new_size))))
        continue;
      return fmt::format("it carries {} on as {}", ToString(before.facts()),
                         ToString(after.facts()));
    }
  }
  return std::nullopt;
}

Detail SharesOutputNames(Node node) {
  const Graph then = node.GetGraph("then_branch");
  const Graph otherwise = node.GetGraph("else_branch");
  for (int i = 0; i < node.num_outputs(); ++i) {
    const std::string_view name = then.output_name(i);
    if (!name.empty() && name == otherwise.output_name(i))
      return fmt::format("both branches return '{}'", name);
  }
  return std::nullopt;
}

Detail MayStopEarly(Node node) {
  if (!node.input(0) || !node.input(1) || node.num_outputs() <= node.num_inputs() - 2)
    return std::nullopt;
  const Graph body = node.GetGraph("body");
  Value next = body.output(0);
  while (next.producer().Is("Identity") || next.producer().Is("Cast"))
    next = next.producer().input(0);
  const bool stays_true = next == body.input(1) || next.number() == 1.0;
  return DetailIf(node.input(1).number() != 1.0 || !stays_true,
                  "its condition decides how many results it stacks");
}

Detail ReturnsState(Node loop) {
  const std::vector<Value> results = loop.outputs();
  const auto carried = std::clamp<int64_t>(loop.num_inputs() - 2, 0, std::ssize(results));
  return DetailIf(std::any_of(results.begin(), results.begin() + carried,
                              [](Value result) { return result.is_output(); }),
                  "a value that it carries is an output of its graph");
}

Detail ReadsCounter(Node node) {
  auto is_counter = [](Value x) {
    return x.is_input() && x.graph().parent().Is("Loop") && x == x.graph().inputs().front() &&
           x.rank() == 0;
  };
  const bool makes_scalar = node.Is("ReduceMax") && node.GetInt("keepdims", 1) == 0;
  return DetailIf(
      node.graph().parent() && !makes_scalar && std::ranges::any_of(node.inputs(), is_counter),
      "it would get the Loop's counter as a vector, not as a scalar");
}

Detail Nested(Node node) {
  return DetailIf(node.graph().parent().Is("If") && !node.input(0).follows_from_input_shapes(),
                  "it is inside another If, and its condition depends on data");
}

Detail BoundVaries(Node slice) {
  const Graph body = slice.graph();
  auto varies = [&](Value bound) {
    const std::vector<Dim> elements = bound.facts().elements.value_or(std::vector<Dim>());
    return std::ranges::any_of(elements, [&](Dim each) { return VariesWithin(each, body); });
  };
  return DetailIf(body.parent().Is("Loop") && (varies(slice.input(1)) || varies(slice.input(2))),
                  "its bounds change from trip to trip");
}

// Inference finds the shapes, and `fix` writes them.
Detail UntypedBody(Node scan) {
  const std::vector<Value> inputs = scan.GetGraph("body").inputs();
  return DetailIf(
      std::ranges::any_of(inputs, [](Value input) { return !input.declared_type().shape; }),
      "its body does not declare the shapes of its inputs");
}

Detail StateInBranch(Node layer) {
  const bool is_read = layer.output(1).use_count() > 0 || layer.output(2).use_count() > 0;
  return DetailIf(is_read && layer.graph().parent().Is("If"),
                  "its last state is read inside an If");
}

Detail UncountedScan(Node node) {
  return DetailIf(!node.input(0) && node.num_outputs() > node.num_inputs() - 2,
                  "without a trip count, its stacked results get length 1024");
}

}  // namespace

RuleDefs ControlFlowRules() {
  using enum Severity;
  return {
      {rules::kIfTypes,
       "If whose branches differ in type",
       {"If"},
       MixedTypes,
       kRefused,
       "Mismatched tensor element type",
       kStandard},
      {"uneven-if-before-11",
       "If whose branches differ in shape, before opset 11",
       {"If"},
       UnevenTooEarly,
       kWarning,
       "Mismatch between number of inferred and declared dimensions",
       kStandard},
      {rules::kUnevenIf, "If whose branches differ in shape", {"If"}, Uneven},
      {rules::kMaybeUnevenIf, "If whose branches may differ in shape", {"If"}, MaybeUneven},
      {"branch-output-names",
       "If whose branches give their results one name",
       {"If"},
       SharesOutputNames},
      {rules::kReturnedState, "Loop whose result is returned as it is", {"Loop"}, ReturnsState},
      {rules::kStateInBranch,
       "recurrent layer whose last state a branch reads",
       {"GRU", "LSTM", "RNN"},
       StateInBranch},
      {rules::kVectorCounter, "node that reads a Loop's counter", {}, ReadsCounter},
      {"untyped-body", "Scan whose body has inputs without a shape", {"Scan"}, UntypedBody},
      {rules::kNestedIf, "If inside an If", {"If"}, Nested},
      {rules::kCounterAsBound,
       "Slice whose bounds follow a Loop's counter",
       {"Slice"},
       BoundVaries},
      {rules::kGrowingLoop, "Loop whose carried value changes shape", {"Loop"}, ChangingShape},
      {rules::kDynamicScan, "Loop that stacks results and may stop early", {"Loop"}, MayStopEarly},
      {rules::kUncountedScan,
       "Loop that stacks results without a trip count",
       {"Loop"},
       UncountedScan},
  };
}

}  // namespace onnxmend
