#include <algorithm>

#include "passes/passes.h"

namespace onnxmend {
namespace {

bool KeepsShape(Node node) {
  return node.input(0).rank() && node.input(0).shape() == node.output().shape();
}

bool AllEqual(const std::optional<Ints>& list, int64_t number) {
  return list && std::ranges::count(*list, number) == std::ssize(*list);
}

Outcome InputIf(bool is_no_op, Node node) { return is_no_op ? Outcome(node.input(0)) : NoMatch(); }

Outcome Copy(Node node, Builder& b) {
  const bool is_needed = node.output().is_output() && node.input(0).producer().Is("Loop") &&
                         b.target().Minds(rules::kReturnedState);
  return InputIf(!is_needed, node);
}

Outcome SameShape(Node node, Builder& /*unused*/) {
  // There it tells the target that two branches have one shape.
  if (node.Is("Reshape") && node.output().is_output() && node.graph().parent().Is("If"))
    return NoMatch();
  return InputIf(KeepsShape(node), node);
}

Outcome WholeSlice(Node node, Builder& b) {
  // Of a batch of one, `x[:1]` is all only as long as the batch is not freed.
  auto is_near = [](int64_t end) { return end < INT32_MAX; };
  if (b.options().free_batch &&
      std::ranges::any_of(node.GetIntsOrInput("ends", 2).value_or(Ints()), is_near))
    return NoMatch();
  return InputIf(KeepsShape(node) && (!node.input(4) || AllEqual(node.input(4).ints(), 1)), node);
}

Outcome SameType(Node node, Builder& /*unused*/) {
  const DType dtype = node.input(0).dtype();
  return InputIf(dtype != DType::kUnknown && dtype == node.output().dtype(), node);
}

Outcome OneOperand(Node node, Builder& /*unused*/) { return InputIf(node.num_inputs() == 1, node); }

Outcome OnePart(Node node, Builder& /*unused*/) { return InputIf(node.num_outputs() == 1, node); }

Outcome NoPadding(Node node, Builder& /*unused*/) {
  return InputIf(node.opset() > 1 && AllEqual(node.GetIntsOrInput("pads", 1), 0), node);
}

Outcome SameOrder(Node node, Builder& /*unused*/) {
  const Ints perm = node.GetInts("perm");
  return InputIf(!perm.empty() && perm == Iota(0, std::ssize(perm)), node);
}

std::optional<double> FillOf(Value value) {
  if (!value.producer().Is("ConstantOfShape")) return value.number();
  const std::optional<Tensor> fill = value.producer().Get<Tensor>("value");
  if (!fill) return 0;
  return fill->is_numeric() && fill->size() == 1 ? std::optional(fill->FloatAt(0)) : std::nullopt;
}

// x + 0, x * 1 and the like. The first loses the sign of a zero, as rounding may.
Outcome NeutralOperand(Node node, Builder& /*unused*/) {
  const double neutral = node.Is("Add") || node.Is("Sub") || node.Is("Or") ? 0 : 1;
  const bool commutes = !node.Is("Sub") && !node.Is("Div") && !node.Is("Pow");
  for (int i = commutes ? 0 : 1; i < 2; ++i) {
    const Value other = node.input(1 - i);
    if (FillOf(node.input(i)) != neutral || other.dtype() != node.output().dtype()) continue;
    if (node.input(i).rank() == 0 || (other.rank() && other.shape() == node.output().shape()))
      return other;
  }
  return NoMatch();
}

Outcome IdleDropout(Node node, Builder& /*unused*/) {
  const bool trains = node.opset() < 7 || (node.input(2) && node.input(2).number() != 0.0);
  return InputIf(!trains && node.output(1).use_count() == 0, node);
}

Outcome Unwrap(Node node, Builder& /*unused*/) {
  const Facts& facts = node.input(0).facts();
  if (facts.kind != ValueKind::kUnknown && !facts.has_element) return node.input(0);
  const Node wrapper = node.input(0).producer();
  return InputIf(wrapper.Is("Optional") && wrapper.input(0), wrapper);
}

// Shape arithmetic that ends where it began, such as expand's Where(Equal(s, -1), 1, s).
Outcome SameElements(Node node, Builder& /*unused*/) {
  const Facts& result = node.output().facts();
  if (!result.elements || IsFloat(result.dtype)) return NoMatch();
  for (Value input : node.inputs()) {
    if (input.facts() == result) return input;
  }
  return NoMatch();
}

}  // namespace

Pass RemoveNoOps() {
  const std::string removed = "no-op removed";
  return PatternPass(
      "remove-no-ops", "Removes nodes whose result is their input.",
      {{{"Identity"}, removed, Copy},
       {{"Expand", "Flatten", "Reshape", "Tile"}, removed, SameShape},
       {{"Slice"}, removed, WholeSlice},
       {{"Cast", "CastLike"}, removed, SameType},
       {{"Concat", "Max", "Min", "Sum"}, removed, OneOperand},
       {{"Split"}, removed, OnePart},
       {{"Pad"}, removed, NoPadding},
       {{"Transpose"}, removed, SameOrder},
       {{"Add", "And", "Div", "Mul", "Or", "Pow", "Sub"}, removed, NeutralOperand},
       {{"Dropout"}, removed, IdleDropout},
       {{"OptionalGetElement"}, removed, Unwrap},
       {{"Abs", "Add", "Concat", "Div", "Gather", "Max", "Min", "Mul", "Sub", "Where"},
        removed,
        SameElements}});
}

}  // namespace onnxmend
