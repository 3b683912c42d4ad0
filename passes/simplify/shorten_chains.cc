// Two nodes in a row that one can do.
#include <algorithm>
#include <array>

#include "passes/passes.h"

namespace onnxmend {
namespace {

// The node that computes this input for nobody else, if it is of this type.
Node Feeder(Node node, std::string_view op_type, int input = 0) {
  const Value value = node.input(input);
  const Node producer = value.producer();
  const bool is_own = value.use_count() == 1 && producer.graph() == node.graph();
  return is_own && producer.Is(op_type) ? producer : Node();
}

Ints Permutation(Node transpose) {
  Ints reversed = Iota(0, RankOf(transpose.input(0)));
  std::ranges::reverse(reversed);
  Ints perm = transpose.GetInts("perm", reversed);
  Require(std::ranges::is_permutation(perm, reversed), "its perm is no permutation");
  return perm;
}

Outcome TwoTransposes(Node node, Builder& b) {
  const Node first = node.input(0).producer();
  if (!first.Is("Transpose") || !first.input(0).rank()) return NoMatch();
  const Ints inner = Permutation(first);
  Ints perm = Permutation(node);
  for (int64_t& axis : perm) axis = inner.at(axis);
  // A second Transpose of the same data would save nothing.
  if (!Feeder(node, "Transpose") && !std::ranges::is_sorted(perm)) return NoMatch();
  return b.Transpose(first.input(0), perm);
}

// Whether every value of one type is also one of the other.
bool Holds(DType wide, DType narrow) {
  if (narrow == DType::kBool) return IsInteger(wide) || IsFloat(wide);
  if (IsFloat(narrow)) return IsFloat(wide) && BitWidth(wide) > BitWidth(narrow);
  if (!IsInteger(narrow) || BitWidth(wide) <= BitWidth(narrow)) return false;
  if (IsInteger(wide)) return IsUnsigned(narrow) || !IsUnsigned(wide);
  return IsFloat(wide);
}

Outcome TwoCasts(Node node, Builder& b) {
  const Node first = node.input(0).producer();
  if (!first.Is("Cast")) return NoMatch();
  const DType from = first.input(0).dtype();
  const DType via = first.output().dtype();
  const DType to = node.output().dtype();
  if (!Holds(via, from)) return NoMatch();
  if (from == to) return first.input(0);
  // Out of range, a float and an integer are cut differently. TensorRT casts uint8 only to floats.
  const bool is_plain =
      IsFloat(to) || to == DType::kBool || (IsInteger(to) && IsFloat(via) == IsFloat(from));
  const bool is_exotic = IsUnsigned(from) || IsUnsigned(to);
  if (!is_plain || is_exotic || !Feeder(node, "Cast")) return NoMatch();
  return b.Cast(first.input(0), to);
}

// A Slice with constant bounds: starts, ends, axes and steps.
using Bounds = std::array<Ints, 4>;

std::optional<Bounds> BoundsOf(Node slice) {
  const std::optional<Ints> starts = slice.GetIntsOrInput("starts", 1);
  const std::optional<Ints> ends = slice.GetIntsOrInput("ends", 2);
  std::optional<Ints> axes = slice.GetIntsOrInput("axes", 3);
  std::optional<Ints> steps = slice.GetIntsOrInput("steps", 4);
  if (!starts || !ends || !axes || !steps || !slice.input(0).rank()) return std::nullopt;
  if (axes->empty()) axes = Iota(0, std::ssize(*starts));
  if (steps->empty()) steps = Ints(starts->size(), 1);
  for (int64_t& axis : *axes) axis = AxisOf(slice.input(0), axis);
  return Bounds{*starts, *ends, *axes, *steps};
}

Outcome TwoSlices(Node node, Builder& b) {
  const Node first = Feeder(node, "Slice");
  std::optional<Bounds> all = first ? BoundsOf(first) : std::nullopt;
  const std::optional<Bounds> more = all ? BoundsOf(node) : std::nullopt;
  if (!more) return NoMatch();
  auto& [starts, ends, axes, steps] = *all;
  if (std::ranges::find_first_of(axes, (*more)[2]) != axes.end()) return NoMatch();
  for (size_t i = 0; i < all->size(); ++i) {
    (*all)[i].insert((*all)[i].end(), (*more)[i].begin(), (*more)[i].end());
  }
  const bool has_steps = steps != Ints(steps.size(), 1);
  return b.Op("Slice", {first.input(0), starts, ends, axes, has_steps ? Operand(steps) : Value()});
}

// ONNX Runtime skips an empty operand whatever its shape, but only if it learns that too late.
bool AddsNothing(Value part, Value whole, int64_t axis) {
  if (!part.rank()) return false;
  if (part.rank() != whole.rank()) return Product(DimsOf(part)) == 0;
  return DimsOf(part).at(axis) == 0;
}

Outcome NestedConcat(Node node, Builder& b) {
  // Splicing a long list at each level of a deep nest would take quadratic time.
  constexpr int kLongestSpliced = 64;
  if (!node.output().rank()) return NoMatch();
  const int64_t axis = AxisOf(node.output(), node.GetInt("axis", 1));
  Operands parts;
  bool changed = false;
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Node inner = Feeder(node, "Concat", i);
    const bool joins = inner && inner.num_inputs() <= kLongestSpliced &&
                       AxisOf(node.output(), inner.GetInt("axis", 1)) == axis;
    const bool is_empty = AddsNothing(node.input(i), node.output(), axis);
    changed |= joins || is_empty;
    if (is_empty) continue;
    for (Value part : joins ? inner.inputs() : Values{node.input(i)}) parts.emplace_back(part);
  }
  if (!changed || parts.empty()) return NoMatch();
  return b.Concat(parts, axis);
}

// x[i] with the axis put back is x[[i]].
Outcome UnsqueezedGather(Node node, Builder& b) {
  const Node gather = Feeder(node, "Gather");
  const std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  const std::optional<Ints> index = gather.input(1).ints();
  if (!index || gather.input(1).rank() != 0 || !gather.input(0).rank() || !axes ||
      axes->size() != 1)
    return NoMatch();
  const int64_t axis = AxisOf(gather.input(0), gather.GetInt("axis", 0));
  if (AxisOf(node.output(), axes->front()) != axis) return NoMatch();
  return b.Gather(gather.input(0), *index, axis);
}

// An operand that is expanded to what it would be broadcast to anyway.
Outcome ExpandedOperand(Node node, Builder& /*unused*/) {
  if (node.opset() < 7 || !node.output().rank()) return NoMatch();
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Node expand = node.input(i).producer();
    if (!expand.Is("Expand") || !expand.input(0).rank()) continue;
    for (int other = 0; other < node.num_inputs(); ++other) {
      if (other == i || node.input(other).shape() != node.output().shape()) continue;
      node.SetInput(i, expand.input(0));
      return Updated();
    }
  }
  return NoMatch();
}

Outcome Idempotent(Node node, Builder& /*unused*/) {
  return node.input(0).producer().Is(node.op_type()) ? Outcome(node.input(0)) : NoMatch();
}

Outcome Involution(Node node, Builder& /*unused*/) {
  const Node first = node.input(0).producer();
  return first.Is(node.op_type()) ? Outcome(first.input(0)) : NoMatch();
}

}  // namespace

Pass ShortenChains() {
  const std::string shortened = "chain shortened";
  return PatternPass(
      "shorten-chains", "Joins Transposes, Casts, Slices or Concats that follow one another.",
      {{{"Transpose"}, shortened, TwoTransposes},
       {{"Cast"}, shortened, TwoCasts},
       {{"Slice"}, shortened, TwoSlices},
       {{"Concat"}, shortened, NestedConcat},
       {{"Unsqueeze"}, shortened, UnsqueezedGather},
       {{"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Sub", "Where"},
        shortened,
        ExpandedOperand},
       {{"Abs", "Ceil", "Floor", "Relu", "Round", "Sign"}, shortened, Idempotent},
       {{"Neg", "Not"}, shortened, Involution}});
}

}  // namespace onnxmend
