#include "passes/sequences/rows.h"

#include "onnxmend/analysis.h"
#include "onnxmend/match.h"
#include "passes/sequences/contents.h"

namespace onnxmend::sequences {
namespace {

// What FromRows made it of, if it has a mask.
std::optional<Rows> MaskedRows(Value sequence) {
  Rows rows;
  const Node split = sequence.producer();
  if (!Match(sequence, m::Op("SplitToSequence",
                             m::Op("Compress", m::Capture(rows.stack), m::Capture(rows.is_item)))))
    return std::nullopt;
  const bool is_ours =
      !split.input(1) && split.GetInt("axis", 0) == 0 && split.GetInt("keepdims", 1) == 0 &&
      split.input(0).producer().Get<int64_t>("axis") == 0 && rows.stack.rank() >= 1 &&
      rows.is_item.shape() == Shape{DimsOf(rows.stack)[0]};
  return is_ours ? std::optional(rows) : std::nullopt;
}

Value MaskOf(Builder& b, const Rows& rows) {
  return rows.is_item ? rows.is_item
                      : b.Full({b.SizeOf(rows.stack, 0)}, Operand(true), DType::kBool);
}

}  // namespace

bool IsMasked(Value sequence) { return MaskedRows(sequence).has_value(); }

Rows RowsOf(Builder& b, Value sequence) {
  if (FixedLength(sequence) == 0) return {};
  const std::optional<Rows> masked = MaskedRows(sequence);
  return masked ? *masked : Rows{StackOf(b, sequence)};
}

Value FromRows(Builder& b, const Rows& rows, DType dtype) {
  if (!rows.stack) return FromItems(b, {}, dtype);
  if (!rows.is_item) return FromStack(b, rows.stack);
  return FromStack(b, b.Op("Compress", {rows.stack, rows.is_item}, {{"axis", 0}}));
}

Dim CapacityOf(Value sequence) {
  const std::optional<Rows> masked = MaskedRows(sequence);
  return masked ? DimsOf(masked->stack)[0] : sequence.facts().length.value();
}

void RequireShapeOf(Value sequence, const Rows& rows) {
  if (!rows.is_item) return;
  const Shape& sizes = DimsOf(rows.stack);
  Require(Shape(sizes.begin() + 1, sizes.end()) == sequence.shape(),
          "the tensors that it may append differ in shape from the others");
}

Rows Appended(Builder& b, const Rows& head, const Rows& tail) {
  if (!head.stack || !tail.stack) return head.stack ? head : tail;
  // After no trip, a Loop's stacked result has 0 for each size that is no number.
  auto has_rows = [](const Rows& rows) { return Proven(AtLeast(DimsOf(rows.stack).at(0), 1)); };
  auto sizes_of = [&](const Rows& rows, Value if_empty) {
    return b.Where(b.SizeOf(rows.stack, 0) > 0, b.ShapeOf(rows.stack, 1), if_empty);
  };
  const Value sizes =
      has_rows(head) || has_rows(tail)
          ? b.ShapeOf((has_rows(head) ? head : tail).stack, 1)
          : sizes_of(head,
                     sizes_of(tail, b.Max(b.ShapeOf(head.stack, 1), b.ShapeOf(tail.stack, 1))));
  auto whole = [&](const Rows& rows) {
    return has_rows(rows) ? rows.stack : b.Reshape(rows.stack, {b.SizeOf(rows.stack, 0), sizes});
  };
  return {b.Concat({whole(head), whole(tail)}, 0),
          head.is_item || tail.is_item ? b.Concat({MaskOf(b, head), MaskOf(b, tail)}, 0) : Value()};
}

Value ItemShape(Builder& b, Value sequence, Node holder) {
  return HasAlikeItems(sequence) ? b.Materialize(*sequence.shape(), CapturedValues(holder))
                                 : Value();
}

Rows Padded(Builder& b, const Rows& rows, Value item_shape, Value capacity, DType dtype) {
  const Value count = rows.stack ? capacity - b.SizeOf(rows.stack, 0) : capacity;
  const Rows padding = {b.Full({count, item_shape}, 0, dtype),
                        b.Full({count}, Operand(false), DType::kBool)};
  if (!rows.stack) return padding;
  Rows all = {b.Reshape(rows.stack, {b.SizeOf(rows.stack, 0), item_shape}), MaskOf(b, rows)};
  if (count.number() != 0.0)
    all = {b.Concat({all.stack, padding.stack}, 0), b.Concat({all.is_item, padding.is_item}, 0)};
  // So that both branches of an If state their sizes alike.
  return {b.Reshape(all.stack, {capacity, item_shape}), b.Reshape(all.is_item, {capacity})};
}

}  // namespace onnxmend::sequences
