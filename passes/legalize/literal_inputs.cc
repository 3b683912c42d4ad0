// Axes that are known only at run time, where a target or an older opset needs them in the file.
// The choice of axes moves into the sizes of a Reshape, and the operator gets fixed ones.
#include <utility>

#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

constexpr int64_t kLargestLiteral = 1 << 20;

// A choice among `rank` axes. It computes only with what TensorRT admits in shape tensors.
class Choice {
 public:
  Choice(Builder& b, Value axes, int64_t rank) : b_(b), rank_(rank) {
    axes = b.Cast(axes, DType::kInt64);
    const Value column = b.Reshape(b.Where(axes < 0, axes + rank, axes), {-1, 1});
    hits_ = b.Cast(b.Equal(column, Iota(0, rank)), DType::kInt64);
    chosen_ = b.Reduce("ReduceSum", hits_, {0}) > 0;
  }

  static int64_t CountOf(Value axes) {
    const std::optional<int64_t> count = Product(DimsOf(axes)).constant();
    Require(count.has_value(), "not even the number of its axes is known");
    return *count;
  }

  // For each axis, from the first operand if it is chosen.
  Value Select(const Operand& chosen, const Operand& others) const {
    return b_.Where(chosen_, chosen, others);
  }

  // Moves a list with an entry for each chosen axis to those axes' places, with 0 between them.
  Value Spread(Value list) const {
    return b_.Reduce("ReduceSum", hits_ * b_.Unsqueeze(b_.Cast(list, DType::kInt64), {1}), {0});
  }

  // The entries of the axes that are not chosen, of which there are `count`.
  Value Drop(Value sizes, int64_t count) const {
    if (count == 0) return b_.Vector({});
    const Value is_here = b_.Equal(b_.Reshape(b_.Vector({Iota(0, count)}), {-1, 1}), Places());
    return b_.Reduce("ReduceSum", b_.Cast(is_here & ~chosen_, DType::kInt64) * sizes, {1});
  }

  // The reverse: `sizes` for the axes that are not chosen, and 1 for the others.
  Value Insert(Value sizes) const {
    return Select(1, b_.Gather(b_.Vector({sizes, 1}), Places(), 0));
  }

 private:
  // For each axis, how many before it are not chosen.
  Value Places() const {
    const Value all = b_.Vector({Iota(0, rank_)});
    return b_.Reduce("ReduceSum", b_.Cast((all < b_.Unsqueeze(all, {1})) & ~chosen_, DType::kInt64),
                     {1});
  }

  Builder& b_;
  int64_t rank_;
  Value hits_;
  Value chosen_;
};

Value Again(Node node, Builder& b, const Operands& inputs, Attributes attributes) {
  return b.OpAt(node.opset(), 1, node.op_type(), inputs, std::move(attributes)).front();
}

// Each axis is split into a part that stays and a part that is reduced, one of them of size 1.
Value Reduce(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t rank = RankOf(x);
  const int64_t most = b.target().LimitOf(TargetLimit::kRank).value_or(INT64_MAX) / 2;
  Require(rank <= most,
          "its axes are computed, which beyond rank {} has no other form; make them a constant",
          most);
  const Choice axes(b, node.input(1), rank);
  const Value kept = axes.Select(1, b.ShapeOf(x));
  const Value reduced = axes.Select(b.ShapeOf(x), 1);
  const Value pairs = b.Concat({b.Unsqueeze(kept, {1}), b.Unsqueeze(reduced, {1})}, 1);
  Ints odd = Iota(0, rank);
  for (int64_t& axis : odd) axis = 2 * axis + 1;
  const Value result =
      Again(node, b, {b.Reshape(x, {b.Reshape(pairs, {2 * rank})}), odd}, {{"keepdims", 0}});
  const int64_t count = Choice::CountOf(node.input(1));
  if (node.GetInt("keepdims", 1) != 0) return result;
  return b.Reshape(result, {axes.Drop(kept, rank - count)});
}

Value Squeeze(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t left = RankOf(x) - Choice::CountOf(node.input(1));
  return b.Reshape(x, {Choice(b, node.input(1), RankOf(x)).Drop(b.ShapeOf(x), left)});
}

Value Unsqueeze(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t count = Choice::CountOf(node.input(1));
  Require(count <= 64, "it would add {} axes", count);
  return b.Reshape(x, {Choice(b, node.input(1), RankOf(x) + count).Insert(b.ShapeOf(x))});
}

Value Slice(Node node, Builder& b) {
  const Value x = node.input(0);
  const Choice axes(b, node.input(3), RankOf(x));
  const Value ends = axes.Select(axes.Spread(node.input(2)), b.ShapeOf(x));
  const Value steps = node.input(4) ? axes.Select(axes.Spread(node.input(4)), 1) : Value();
  return b.Op("Slice", {x, axes.Spread(node.input(1)), ends, Iota(0, RankOf(x)), steps});
}

Value Pad(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t count = Choice::CountOf(node.input(3));
  Require(count <= RankOf(x), "it names {} axes", count);
  const Choice axes(b, node.input(3), RankOf(x));
  auto half = [&](int64_t from) {
    return axes.Spread(b.Slice(node.input(1), 0, from, from + count));
  };
  return Again(node, b, {x, b.Vector({half(0), half(count)}), node.input(2)}, node.attributes());
}

// CumSum and DFT, on the input folded to [before, axis, after]. DFT keeps its last axis beside
// them.
Value AlongOneAxis(Node node, Builder& b) {
  const bool is_dft = node.Is("DFT");
  const Value x = node.input(0);
  const int64_t rank = RankOf(x) - (is_dft ? 1 : 0);
  Value axis = b.Reshape(b.Cast(node.input(is_dft ? 2 : 1), DType::kInt64), {1});
  axis = b.Where(axis < 0, axis + RankOf(x), axis);
  const Value all = b.Vector({Iota(0, rank)});
  const Value sizes = b.ShapeOf(x, 0, rank);
  auto product = [&](Value which) {
    return b.Reduce("ReduceProd", b.Where(which, sizes, 1), {0}, true);
  };
  const Value folded = b.Reshape(
      x, {product(all < axis), b.Gather(sizes, axis, 0), product(all > axis), b.ShapeOf(x, rank)});
  const Value result =
      Again(node, b, is_dft ? Operands{folded, node.input(1), 1} : Operands{folded, 1},
            node.attributes());
  return b.Reshape(
      result, {b.Where(b.Equal(all, axis), b.ShapeOf(result, 1, 2), sizes), b.ShapeOf(result, 3)});
}

Value OneHot(Node node, Builder& b) {
  const Value depth = b.Reshape(b.Cast(node.input(1), DType::kInt64), {});
  const int64_t axis = AxisOf(node.output(), node.GetInt("axis", -1));
  Value indices = b.Unsqueeze(b.Cast(node.input(0), DType::kInt64), {axis});
  indices = b.Where(indices < 0, indices + depth, indices);
  const Value classes = b.Unsqueeze(b.Arange(depth), Iota(1, RankOf(indices) - axis));
  return b.Gather(node.input(2), b.Cast(b.Equal(indices, classes), DType::kInt64), 0);
}

Value InstanceNormalization(Node node, Builder& b) {
  const Value x = node.input(0);
  const std::optional<int64_t> channels = DimsOf(x).at(1).constant();
  Require(channels && *channels <= kLargestLiteral,
          "its scale is computed, and its channels are not known; pin them with --input-shape");
  auto filled = [&](double fill) {
    return b.Constant(Tensor::FromFloats(TypeOf(x), {*channels}, {fill}));
  };
  auto per_channel = [&](int i) { return b.Unsqueeze(node.input(i), Iota(1, RankOf(x) - 1)); };
  return Again(node, b, {x, filled(1), filled(0)}, node.attributes()) * per_channel(1) +
         per_channel(2);
}

Outcome WriteConstant(Node node, Builder& b) {
  const std::vector<int> inputs = b.target().InputsToMakeLiteral(node);
  for (const int i : inputs) {
    const std::optional<Tensor> known = EvaluateConstant(node.input(i), kLargestLiteral);
    if (!known) continue;
    node.SetInput(i, b.Constant(*known));
    return Updated();
  }
  Decline("its '{}' is known only at run time; make it a constant in the source model",
          SignatureOf(node)->input(inputs.at(0))->name);
}

// `form` frees the node of one of these inputs.
RepairDef WithoutComputed(std::vector<std::string> op_types, std::vector<int> inputs,
                          Value (*form)(Node, Builder&)) {
  auto rewrite = [inputs = std::move(inputs), form](Node node, Builder& b) -> Outcome {
    auto is_computed = [&](int i) { return node.input(i) && !node.input(i).is_literal(); };
    // An empty list is known, whatever computes it.
    if (node.input(inputs[0]).shape() == Shape{0} && is_computed(inputs[0])) {
      node.SetInput(inputs[0],
                    b.Constant(Tensor::FromBytes(TypeOf(node.input(inputs[0])), {0}, "")));
      return Updated();
    }
    return std::ranges::any_of(inputs, is_computed) ? Outcome(form(node, b)) : NoMatch();
  };
  return {{rules::kComputedLiteral, rules::kTooNew},
          std::move(op_types),
          "node with a computed argument rewritten for a constant one",
          std::move(rewrite)};
}

}  // namespace

Pass FixLiteralInputs() {
  return RepairPass(
      "fix-literal-inputs",
      "Gives a node constants for the inputs that the target, or an older opset, cannot compute.",
      {{{rules::kComputedLiteral}, {}, "input written as a constant", WriteConstant},
       WithoutComputed(Reductions(), {1}, Reduce),
       WithoutComputed({"Squeeze"}, {1}, Squeeze),
       WithoutComputed({"Unsqueeze"}, {1}, Unsqueeze),
       WithoutComputed({"Slice"}, {3}, Slice),
       WithoutComputed({"Pad"}, {3}, Pad),
       WithoutComputed({"CumSum"}, {1}, AlongOneAxis),
       WithoutComputed({"DFT"}, {2}, AlongOneAxis),
       WithoutComputed({"OneHot"}, {1}, OneHot),
       WithoutComputed({"InstanceNormalization"}, {1, 2}, InstanceNormalization)});
}

}  // namespace onnxmend
