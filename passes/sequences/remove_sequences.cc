// A node that reads a sequence is made to read tensors. The sequence then dies unused.
#include <algorithm>

#include "onnxmend/operators.h"
#include "passes/passes.h"
#include "passes/sequences/carriers.h"
#include "passes/sequences/contents.h"
#include "passes/sequences/rows.h"

namespace onnxmend {
namespace sequences {
namespace {

Value CountFromFront(Builder& b, Value position, Value sequence) {
  position = b.Reshape(b.Cast(position, DType::kInt64), {});
  if (position.number() >= 0.0) return position;
  return b.Where(position < 0, position + LengthOf(b, sequence), position);
}

// Items of different shapes are laid end to end, beside a table of their shapes.
Value PickAmongUnlike(Builder& b, const Values& items, Value position) {
  Operands flat;
  Operands counts;
  Values shapes;
  for (Value item : items) {
    Require(RankOf(item) == RankOf(items[0]), "it picks among tensors of different ranks");
    flat.emplace_back(b.Reshape(item, {-1}));
    counts.emplace_back(b.CountOf(item));
    shapes.push_back(b.ShapeOf(item));
  }
  const Node split = b.Op("SplitToSequence", {b.Concat(flat, 0), b.Vector(counts)}).producer();
  return b.Reshape(PieceOf(b, split, position), {b.Gather(Stack(b, shapes, 0), position, 0)});
}

Outcome At(Node node, Builder& b) {
  const Value sequence = node.input(0);
  const Value position = CountFromFront(b, node.input(1), sequence);
  if (sequence.producer().Is("SplitToSequence")) return PieceOf(b, sequence.producer(), position);
  const std::optional<Values> items = ItemsOf(b, sequence);
  if (!items) DeclineUnknown(sequence);
  const std::optional<Ints> fixed = position.ints();
  const int64_t place = fixed ? fixed->at(0) : 0;
  Require(place >= 0 && place < std::ssize(*items), "it reads outside a sequence of {}",
          items->size());
  if (fixed) return (*items)[place];
  return HasAlikeItems(sequence) ? b.Gather(Stack(b, *items, 0), position, 0)
                                 : PickAmongUnlike(b, *items, position);
}

Outcome Length(Node node, Builder& b) { return LengthOf(b, node.input(0)); }

Outcome Join(Node node, Builder& b) {
  const Value sequence = node.input(0);
  const int64_t axis = node.GetInt("axis", 0);
  const bool stacks = node.GetInt("new_axis", 0) != 0;
  const Node split = sequence.producer();
  if (!split.Is("SplitToSequence")) {
    const std::optional<Values> items = ItemsOf(b, sequence);
    if (!items) DeclineUnknown(sequence);
    Require(!items->empty(), "its sequence is empty");
    return stacks ? Stack(b, *items, axis) : b.Concat({items->begin(), items->end()}, axis);
  }
  const Value whole = split.input(0);
  const bool keeps_axis = split.input(1) || split.GetInt("keepdims", 1) != 0;
  if (!stacks && keeps_axis && AxisOf(whole, axis) == AxisOf(whole, split.GetInt("axis", 0)))
    return whole;
  // Pieces that are joined along another axis must have been of one size.
  const Value stack = StackOf(b, sequence);
  if (stacks) return b.MoveAxis(stack, 0, axis);
  const int64_t place = axis < 0 ? AxisOf(stack, axis) - 1 : axis;
  Require(place >= 0, "its items have no axis {}", axis);
  return MergeAxes(b, b.MoveAxis(stack, 0, place), place);
}

Value InsertIntoStack(Builder& b, Node node) {
  const Value item = b.Unsqueeze(node.input(1), {0});
  if (FixedLength(node.input(0)) == 0) return item;
  const Value stack = StackOf(b, node.input(0));
  const Value length = b.SizeOf(stack, 0);
  // An empty scan output may have lost its other sizes.
  const Value longer = b.Concat({b.Reshape(stack, {length, b.ShapeOf(node.input(1))}), item}, 0);
  if (!node.input(2)) return longer;
  const Value place = CountFromFront(b, node.input(2), node.input(0));
  const Value i = b.Arange(length + 1);
  return b.Gather(longer, b.Where(i < place, i, b.Where(i > place, i - 1, length)), 0);
}

Value EraseFromStack(Builder& b, Node node) {
  const Value stack = StackOf(b, node.input(0));
  if (!node.input(1)) return b.Slice(stack, 0, 0, -1);
  const Value i = b.Arange(b.SizeOf(stack, 0) - 1);
  return b.Gather(stack, b.Where(i < CountFromFront(b, node.input(1), node.input(0)), i, i + 1), 0);
}

Outcome Edit(Node node, Builder& b) {
  const Value result = node.output();
  if (result.is_output() && !node.graph().parent()) {
    Decline("its sequence is an output of the model; export with one output for each tensor");
  }
  if (EditsAtFixedPlace(node) && node.input(0).facts().length.value_or(-1).constant() >= 0) {
    // A chain of edits is read once, from its end.
    const std::vector<Use> uses = result.uses();
    if (result.use_count() == 1 && !uses.empty() && EditsAtFixedPlace(uses[0].node))
      return NoMatch();
    if (const std::optional<Values> items = ItemsOf(b, result))
      return FromItems(b, *items, TypeOf(result));
  }
  if (!HasAlikeItems(result)) DeclineUnknown(result);
  if (node.Is("SequenceInsert") && !node.input(2) && IsMasked(node.input(0))) {
    const Rows item = {b.Unsqueeze(node.input(1), {0})};
    const Rows earlier = RowsOf(b, node.input(0));
    RequireShapeOf(result, earlier);
    return FromRows(b, Appended(b, earlier, item), TypeOf(result));
  }
  return FromStack(b,
                   node.Is("SequenceInsert") ? InsertIntoStack(b, node) : EraseFromStack(b, node));
}

// Its definition is a Loop that appends.
Outcome Map(Node node, Builder& b) { return b.InlineDefinition(node); }

Outcome Output(Node node, Builder& /*unused*/) {
  Require(!node.output().is_output() || node.graph().parent(),
          "it is an output of the model; export with one output for each tensor");
  return NoMatch();
}

absl::StatusOr<bool> Run(PassContext& context) {
  auto is_lacking = [&](Node node) {
    return (IsContainer(node.input(0)) || std::ranges::any_of(node.outputs(), IsContainer)) &&
           (context.options().fixed_size || context.Violates(node, rules::kUnsupportedOperator) ||
            context.Violates(node, rules::kTooNew));
  };
  if (std::ranges::none_of(context.model().graph().AllNodes(), is_lacking)) return false;
  const std::string read = "read of a sequence made a read of tensors";
  const std::string unwrapped = "Optional of an If resolved";
  const std::string carried = "Loop made to carry tensors";
  absl::StatusOr<bool> lifted = context.Apply(
      {{{"ConcatFromSequence"}, "Loop over runs of rows made a masked reduction", JoinOfTrips}});
  if (!lifted.ok() || *lifted) return lifted;
  return context.Convert(
      {IsContainer,
       Unpack,
       Pack,
       {{{"SequenceAt"}, read, At},
        {{"SequenceLength"}, read, Length},
        {{"ConcatFromSequence"}, read, Join},
        {{"SequenceErase", "SequenceInsert"}, "edit of a sequence worked out", Edit},
        {{"SequenceMap"}, "SequenceMap made a Loop", Map},
        {{"Optional", "SequenceConstruct", "SequenceEmpty", "SplitToSequence"}, "", Output},
        {{"OptionalHasElement"}, unwrapped, HasElementOfIf},
        {{"OptionalGetElement"}, unwrapped, GetElementOfIf},
        {{"If"}, "If made to yield tensors", IfOfTensors},
        {{"Loop"}, carried, LoopOfTensors},
        {{"Loop"}, carried, UnrolledLoop}}});
}

}  // namespace
}  // namespace sequences

Pass RemoveSequences() {
  return {.name = "remove-sequences",
          .summary = "Turns sequences and Optionals into tensors, if the target lacks them.",
          .run = sequences::Run,
          .repairs = {{{rules::kUnsupportedOperator},
                       {"ConcatFromSequence", "SequenceAt", "SequenceConstruct", "SequenceEmpty",
                        "SequenceErase", "SequenceInsert", "SequenceLength", "SplitToSequence"}}}};
}

}  // namespace onnxmend
