#include "passes/shape_tensors/rows.h"

#include <algorithm>

namespace onnxmend::shape_tensors {
namespace {

Value CountFromFront(Builder& b, Value index, Value size) {
  const std::optional<Ints> numbers = index.ints();
  if (numbers && std::ranges::all_of(*numbers, [](int64_t i) { return i >= 0; })) return index;
  return b.Where(index < 0, index + size, index);
}

// Merges the first `count` axes into one.
Value MergeLeading(Builder& b, Value x, int64_t count) {
  if (count == RankOf(x)) return b.Reshape(x, {-1});
  Value size = b.Cast(1, DType::kInt64);
  for (int64_t axis = 0; axis < count; ++axis) size = size * b.SizeOf(x, axis);
  return b.Reshape(x, {size, b.ShapeOf(x, count)});
}

}  // namespace

Rows AsRows(Node node, Builder& b) {
  const Value data = node.input(0);
  const Value indices = b.Cast(node.input(1), DType::kInt64);
  const bool by_coordinates = node.op_type().ends_with("ND");
  Require(node.GetInt("batch_dims", 0) == 0, "it has batch axes");
  const std::optional<int64_t> depth =
      by_coordinates ? DimsOf(indices).at(AxisOf(indices, -1)).constant() : RankOf(data);
  Require(depth > 0, "the number of axes that it indexes is not known");
  const int64_t outer_rank = RankOf(indices) - (by_coordinates ? 1 : 0);

  Value positions;
  for (int64_t axis = 0; axis < *depth; ++axis) {
    const Value size = b.SizeOf(data, axis);
    Value coordinate;
    if (by_coordinates) {
      coordinate = CountFromFront(b, b.Gather(indices, axis, outer_rank), size);
    } else if (axis == AxisOf(data, node.GetInt("axis", 0))) {
      coordinate = CountFromFront(b, indices, size);
    } else {
      coordinate = b.Unsqueeze(b.Arange(b.SizeOf(indices, axis)), Iota(1, *depth - axis));
    }
    positions = positions ? positions * size + coordinate : coordinate;
  }
  return {MergeLeading(b, data, *depth), b.Reshape(positions, {-1}),
          node.input(2) ? MergeLeading(b, node.input(2), outer_rank) : Value()};
}

Value Combine(Builder& b, const std::string& reduction, Value a, Value c) {
  if (reduction == "add") return a + c;
  if (reduction == "mul") return a * c;
  Require(reduction == "min" || reduction == "max", "its reduction '{}' is not known", reduction);
  return reduction == "min" ? b.Min(a, c) : b.Max(a, c);
}

Value CombineMatches(Builder& b, const std::string& reduction, Value into, Value matches,
                     Value updates) {
  Require(reduction != "mean", "a mean is not spelt out at this opset");
  const DType dtype = TypeOf(into);
  // The reductions have no kernels for narrow integers, whose wrap-around a Cast back keeps.
  const DType wide = IsFloat(dtype) || dtype == DType::kInt64 ? dtype : DType::kInt32;
  const Value start = b.Unsqueeze(b.Cast(into, wide), {1});
  // A selection and not a product with the mask, which would spread NaN and infinity.
  const bool has_neutral = reduction == "add" || reduction == "mul";
  const Value chosen =
      b.Where(b.Unsqueeze(matches, Iota(2, RankOf(into) + 1)), b.Cast(updates, wide),
              has_neutral ? Operand(reduction == "add" ? 0 : 1) : start);
  std::string op_type = reduction == "min" ? "ReduceMin" : "ReduceMax";
  if (has_neutral) op_type = reduction == "add" ? "ReduceSum" : "ReduceProd";
  return b.Cast(b.Reduce(op_type, b.Concat({start, chosen}, 1), {1}), dtype);
}

}  // namespace onnxmend::shape_tensors
