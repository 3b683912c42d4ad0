// A guard sets a special case apart: no boxes, or an axis of one. It can go if the general branch,
// under the special one's condition, is sure to run and gives the same.
#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"
#include "passes/control_flow/totality.h"

namespace onnxmend::control_flow {
namespace {

bool ReducesAll(Node node) {
  return node.op_type().starts_with("Reduce") && node.GetIntsOrInput("axes", 1) == Ints() &&
         node.GetInt("noop_with_empty_axes", 0) == 0;
}

bool SameOperation(Node a, Node b) {
  if (!a.schema() || a.schema() != b.schema() || a.num_inputs() != b.num_inputs()) return false;
  return std::ranges::equal(a.attributes(), b.attributes(),
                            [](const Attribute& x, const Attribute& y) {
                              return x.name() == y.name() && x.data() == y.data();
                            });
}

// Proves that two values hold the same elements in the same order, whatever axes of one they have.
class SameElements {
 public:
  explicit SameElements(const Hypothesis& facts) : facts_(facts) {}

  bool operator()(Value a, Value b) {
    while (HasTrait(a.producer(), OpTrait::kView)) a = a.producer().input(0);
    while (HasTrait(b.producer(), OpTrait::kView)) b = b.producer().input(0);
    if (a == b) return true;
    if (!known_.contains({a, b})) {
      const bool same = ++depth_ < kDeepest && Compare(a, b);
      --depth_;
      known_[{a, b}] = same;
    }
    return known_.at({a, b});
  }

 private:
  static constexpr int kDeepest = 128;

  bool Compare(Value a, Value b) {
    const Facts x = facts_.Of(a);
    const Facts y = facts_.Of(b);
    if (!x.shape || !y.shape || x.dtype != y.dtype || Product(*x.shape) != Product(*y.shape))
      return false;
    if (Product(*x.shape) == 0 || (x.elements && x.elements == y.elements)) return true;
    if (x.constant && y.constant) return x.constant->Reshaped(y.constant->shape()) == *y.constant;

    const Node p = a.producer();
    const Node q = b.producer();
    if (!SameOperation(p, q) || a.index() != b.index() || HasEffects(p) || !p.subgraphs().empty())
      return false;
    for (int i = 0; i < p.num_inputs(); ++i) {
      if (!(*this)(p.input(i), q.input(i))) return false;
      if (p.input(i) && !LinesUp(p, q, i)) return false;
    }
    return true;
  }

  // Whether input `i` meets the other inputs in the same way in both nodes.
  bool LinesUp(Node p, Node q, int i) const {
    const std::optional<Shape> x = facts_.Of(p.input(i)).shape;
    const std::optional<Shape> y = facts_.Of(q.input(i)).shape;
    if (!x || !y) return false;
    if (ReducesAll(p)) return true;
    if (HasTrait(p, OpTrait::kElementwise)) return AlongResult(*x, p) == AlongResult(*y, q);
    const bool is_linear_layer = p.Is("MatMul") && i == 0 && p.input(1).rank() == 2;
    return is_linear_layer && !x->empty() && !y->empty() ? x->back() == y->back() : x == y;
  }

  // An operand's sizes along those axes of the result that are not one.
  Shape AlongResult(Shape operand, Node node) const {
    const Shape result = facts_.Of(node.output()).shape.value();
    operand.insert(operand.begin(), result.size() - operand.size(), 1);
    Shape sizes;
    for (size_t i = 0; i < result.size(); ++i) {
      if (result[i] != 1) sizes.push_back(operand[i]);
    }
    return sizes;
  }

  const Hypothesis& facts_;
  absl::flat_hash_map<std::pair<Value, Value>, bool> known_;
  int depth_ = 0;
};

std::optional<GeneralBranch> Covers(Node if_node, bool special, Dim condition) {
  Hypothesis what_if(if_node.graph());
  what_if.Assume(special ? condition : !condition);
  GeneralBranch general{Branch(if_node, !special), {}};
  if (what_if.Run(Branch(if_node, special)) || what_if.Run(general.graph)) return std::nullopt;

  const Values expected = Branch(if_node, special).outputs();
  const Values found = general.graph.outputs();
  SameElements same_elements(what_if);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Facts a = what_if.Of(expected[i]);
    const Facts b = what_if.Of(found[i]);
    if (a.kind != ValueKind::kTensor || b.kind != a.kind || !a.shape || a.shape != b.shape ||
        a.dtype != b.dtype)
      return std::nullopt;
    if (Product(*a.shape) != 0 && !same_elements(expected[i], found[i])) return std::nullopt;
  }
  for (Node node : general.graph.nodes()) {
    if (!IsSureToRun(node, what_if)) return std::nullopt;
    if (!ReducesAll(node) || Proven(AtLeast(Product(*what_if.Of(node.input(0)).shape), 1)))
      continue;
    const bool is_extreme = node.Is("ReduceMax") || node.Is("ReduceMin");
    if (is_extreme) general.empty_reductions.push_back(node);
    // The mean of nothing is not defined.
    if (node.Is("ReduceMean") && Product(*what_if.Of(node.input(0)).shape) == 0)
      return std::nullopt;
  }
  return general;
}

}  // namespace

std::optional<GeneralBranch> FindGeneralBranch(Node if_node) {
  const std::optional<Dim> condition = ConditionOf(if_node);
  if (!condition) return std::nullopt;
  std::optional<GeneralBranch> general = Covers(if_node, true, *condition);
  return general ? general : Covers(if_node, false, *condition);
}

Outcome ProtectEmptyReduction(Node reduction, Builder& b) {
  const Node if_node = reduction.graph().parent();
  const auto general =
      if_node.Is("If") && !DecidedBranch(if_node) ? FindGeneralBranch(if_node) : std::nullopt;
  if (!general || std::ranges::count(general->empty_reductions, reduction) == 0) return NoMatch();

  const Value x = reduction.input(0);
  const bool is_max = reduction.Is("ReduceMax");
  Require(IsFloat(TypeOf(x)) || x.dtype() == DType::kInt64 || x.dtype() == DType::kInt32,
          "it reduces {}", Name(x.dtype()));
  const int64_t largest = x.dtype() == DType::kInt32 ? INT32_MAX : INT64_MAX;
  const Value neutral = b.Constant(
      IsFloat(x.dtype()) ? Tensor::FromFloats(x.dtype(), {1}, {is_max ? -INFINITY : INFINITY})
                         : Tensor::FromInts(x.dtype(), {1}, {is_max ? ~largest : largest}));
  const Value extreme =
      b.Reduce(reduction.op_type(), b.Concat({b.Reshape(x, {-1}), neutral}, 0), {});
  return b.Unsqueeze(extreme, Iota(0, RankOf(reduction.output())));
}

}  // namespace onnxmend::control_flow
