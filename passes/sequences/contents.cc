#include "passes/sequences/contents.h"

#include <algorithm>

namespace onnxmend::sequences {
namespace {

Value PlaceOf(Node edit) { return edit.input(edit.Is("SequenceInsert") ? 2 : 1); }

void ApplyEdit(Node edit, Values& items) {
  const bool inserts = edit.Is("SequenceInsert");
  const int64_t last = std::ssize(items) - (inserts ? 0 : 1);
  int64_t place = PlaceOf(edit) ? PlaceOf(edit).ints().value().at(0) : last;
  if (place < 0) place += std::ssize(items);
  Require(place >= 0 && place <= last, "a position lies outside a sequence of {}", items.size());
  if (inserts) {
    items.insert(items.begin() + place, edit.input(1));
  } else {
    items.erase(items.begin() + place);
  }
}

int64_t AxisOfSplit(Node split) { return AxisOf(split.input(0), split.GetInt("axis", 0)); }

}  // namespace

Value Uncopied(Value sequence) {
  while (sequence.producer().Is("Identity")) sequence = sequence.producer().input(0);
  return sequence;
}

void DeclineUnknown(Value sequence) {
  while (sequence.producer().Is("SequenceInsert") || sequence.producer().Is("SequenceErase"))
    sequence = sequence.producer().input(0);
  Require(static_cast<bool>(sequence), "its sequence is missing");
  const Node source = sequence.producer() ? sequence.producer() : sequence.graph().parent();
  Require(static_cast<bool>(source),
          "its sequence is an input of the model; export with one input for each tensor");
  Require(!source.Is("Loop"), DeclineKind::kAdvised,
          "its sequence is carried by a Loop that does more than append a bounded number of "
          "tensors of one shape; pad them to one shape in the source, or fix the number of trips");
  Require(!source.Is("If"), "the length of its sequence depends on an If");
  Decline(
      "its sequence comes from a {}, and neither its length nor one shape for its items is "
      "known",
      source.op_type());
}

std::optional<int64_t> FixedLength(Value sequence) {
  const std::optional<int64_t> length = sequence.facts().length.value_or(-1).constant();
  return length >= 0 && length <= kMostItems ? length : std::nullopt;
}

bool HasAlikeItems(Value sequence) {
  return sequence.shape() && std::ranges::count(*sequence.shape(), Dim(-1)) == 0;
}

bool EditsAtFixedPlace(Node node) {
  if (!node.Is("SequenceInsert") && !node.Is("SequenceErase")) return false;
  return !PlaceOf(node) || PlaceOf(node).number();
}

Value LengthOf(Builder& b, Value sequence) {
  int64_t added = 0;
  for (;; sequence = sequence.producer().input(0)) {
    if (const std::optional<int64_t> length = FixedLength(sequence))
      return b.Cast(*length + added, DType::kInt64);
    const Node node = sequence.producer();
    if (!node.Is("SequenceInsert") && !node.Is("SequenceErase")) break;
    added += node.Is("SequenceInsert") ? 1 : -1;
  }
  const Node split = sequence.producer();
  if (!split.Is("SplitToSequence")) DeclineUnknown(sequence);
  const Value sizes = split.input(1);
  if (sizes && RankOf(sizes) > 0) return b.SizeOf(sizes, 0) + added;
  const Value whole = b.SizeOf(split.input(0), split.GetInt("axis", 0));
  if (!sizes) return whole + added;
  const Value size = b.Cast(sizes, DType::kInt64);
  return (whole + (size - 1)) / size + added;
}

Value PieceOf(Builder& b, Node split, Value position) {
  const Value x = split.input(0);
  const int64_t axis = split.GetInt("axis", 0);
  if (!split.input(1))
    return b.Gather(x, split.GetInt("keepdims", 1) != 0 ? b.Vector({position}) : position, axis);
  const Value sizes = b.Cast(split.input(1), DType::kInt64);
  if (RankOf(sizes) == 0) return b.Slice(x, axis, position * sizes, (position + 1) * sizes);
  const Value earlier = b.Where(b.Arange(b.SizeOf(sizes, 0)) < position, sizes, 0);
  const Value start = b.Reduce("ReduceSum", earlier, {});
  return b.Slice(x, axis, start, start + b.Gather(sizes, position, 0));
}

std::optional<Values> ItemsOf(Builder& b, Value sequence) {
  std::vector<Node> edits;
  for (; EditsAtFixedPlace(sequence.producer()); sequence = sequence.producer().input(0))
    edits.push_back(sequence.producer());
  const Node source = sequence.producer();
  const std::optional<int64_t> length = FixedLength(sequence);
  Values items;
  if (source.Is("SequenceConstruct")) {
    items = source.inputs();
  } else if (source.Is("SplitToSequence") && length) {
    for (int64_t i = 0; i < *length; ++i)
      items.push_back(PieceOf(b, source, b.Cast(i, DType::kInt64)));
  } else if (length != 0) {
    return std::nullopt;
  }
  std::ranges::reverse(edits);
  for (Node edit : edits) ApplyEdit(edit, items);
  return items;
}

Value FromItems(Builder& b, const Values& items, DType dtype) {
  if (items.empty()) return b.Op("SequenceEmpty", {}, {{"dtype", dtype}});
  return b.Op("SequenceConstruct", {items.begin(), items.end()});
}

Value StackOf(Builder& b, Value sequence) {
  const Node split = sequence.producer();
  if (!split.Is("SplitToSequence")) {
    const std::optional<Values> items = ItemsOf(b, sequence);
    if (!items || items->empty()) DeclineUnknown(sequence);
    return Stack(b, *items, 0);
  }
  Value x = split.input(0);
  const int64_t axis = AxisOfSplit(split);
  if (split.input(1)) {
    const Value count = LengthOf(b, sequence);
    x = b.Reshape(x, {b.ShapeOf(x, 0, axis), count, b.SizeOf(x, axis) / b.Max(count, 1),
                      b.ShapeOf(x, axis + 1)});
  } else if (split.GetInt("keepdims", 1) != 0) {
    x = b.Unsqueeze(x, {axis + 1});
  }
  return b.MoveAxis(x, axis, 0);
}

Value FromStack(Builder& b, Value stack) {
  return b.Op("SplitToSequence", {stack}, {{"keepdims", 0}});
}

Value Stack(Builder& b, const Values& items, int64_t axis) {
  Operands parts;
  for (Value item : items) parts.emplace_back(b.Unsqueeze(item, {axis}));
  return b.Concat(parts, axis);
}

Value MergeAxes(Builder& b, Value x, int64_t axis) {
  return b.Reshape(x, {b.ShapeOf(x, 0, axis), b.SizeOf(x, axis) * b.SizeOf(x, axis + 1),
                       b.ShapeOf(x, axis + 2)});
}

}  // namespace onnxmend::sequences
