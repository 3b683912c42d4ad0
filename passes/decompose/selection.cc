// Operators that only pick or place elements.
#include <cmath>

#include "passes/decompose/decompositions.h"
#include "passes/decompose/while_loop.h"

namespace onnxmend::decompose {
namespace {

Value PlacesOf(Builder& b, Value mask) { return b.Gather(b.Op("NonZero", {mask}), 0, 0); }

// Without an axis, these operators work on the flattened tensor.
Value DataOf(Builder& b, Node node) {
  return node.FindAttribute("axis") ? node.input(0) : b.Reshape(node.input(0), {-1});
}

Outcome Compress(Node node, Builder& b) {
  const Value x = DataOf(b, node);
  const int64_t axis = node.GetInt("axis", 0);
  // ONNX Runtime ignores conditions beyond the data.
  return b.Gather(x, PlacesOf(b, b.Slice(node.input(1), 0, 0, b.SizeOf(x, axis))), axis);
}

// For each row of a matrix, the first row that equals it and how many do. One trip for each
// distinct row keeps the memory linear; sorting is no option, as TensorRT's TopK stops at 3840.
Values GroupEqualRows(Builder& b, Value rows) {
  const Value count = b.SizeOf(rows, 0);
  const Value positions = b.Arange(count);
  auto claim = [&](Value /*counter*/, Value /*condition*/, const Values& state) -> Values {
    const Value leader = state[2];
    const Value differs = ~b.Equal(rows, b.Gather(rows, leader, 0));
    const Value differences = b.Reduce("ReduceSum", b.Cast(differs, DType::kInt32), {1});
    // A row with NaN does not equal itself.
    const Value joins = b.Equal(differences, 0) | b.Equal(positions, leader);
    const Value members = b.Reduce("ReduceSum", b.Cast(joins, DType::kInt64), {});
    const Value sizes = b.Where(joins, members, state[1]);
    const Value next = b.Reduce("ReduceMin", b.Where(sizes > 0, count, positions), {});
    return {next < count, b.Where(joins, leader, state[0]), sizes, next};
  };
  const Value zeros = b.Full({count}, 0, DType::kInt64);
  return WhileLoop(b, count, b.Cast(Operand(true), DType::kBool),
                   {zeros, zeros, b.Cast(0, DType::kInt64)}, claim);
}

// How many of the distinct rows come before each, in lexicographic order.
Value RanksOf(Builder& b, Value rows) {
  const Value self = b.Unsqueeze(rows, {1});
  const Value width = b.SizeOf(rows, 1);
  auto first_column = [&](Value holds) {
    return b.Reduce("ReduceMin", b.Where(holds, b.Arange(width), width), {2});
  };
  const Value precedes = DimsOf(rows).at(1) == 1
                             ? b.Squeeze(rows < self, {2})
                             : first_column(rows < self) < first_column(rows > self);
  return b.Reduce("ReduceSum", b.Cast(precedes, DType::kInt64), {1});
}

Outcome Unique(Node node, Builder& b) {
  const Value x = DataOf(b, node);
  const int64_t axis = AxisOf(x, node.GetInt("axis", 0));
  Require(TypeOf(x) != DType::kString, "strings have no order in ONNX");
  Value rows = b.Op("Flatten", {b.MoveAxis(x, axis, 0)}, {{"axis", 1}});
  if (BitWidth(TypeOf(x)) < 32 && !IsFloat(TypeOf(x))) rows = b.Cast(rows, DType::kInt32);
  const Values groups = GroupEqualRows(b, rows);
  const Value leaders = groups[0];

  Value firsts = PlacesOf(b, b.Equal(leaders, b.Arange(b.SizeOf(rows, 0))));
  auto place = [&](Value into, Value at, Value values) {
    return b.Op("ScatterND", {into, b.Unsqueeze(at, {1}), values});
  };
  if (node.GetInt("sorted", 1) != 0)
    firsts = place(firsts, RanksOf(b, b.Gather(rows, firsts, 0)), firsts);
  const Value slots = place(leaders, firsts, b.Arange(b.SizeOf(firsts, 0)));
  return Values{b.Gather(x, firsts, axis), firsts, b.Gather(slots, leaders, 0),
                b.Gather(groups[1], firsts, 0)};
}

Outcome Hardmax(Node node, Builder& b) {
  const Value x = node.input(0);
  const bool flattens = node.opset() < 13;
  const Value y =
      flattens ? b.Op("Flatten", {x}, {{"axis", AxisOf(x, node.GetInt("axis", 1))}}) : x;
  const int64_t axis = AxisOf(y, flattens ? 1 : node.GetInt("axis", -1));
  // ArgMax takes no empty axis. Among equals it picks the first, so never this filler.
  Value filled = y;
  if (!Proven(AtLeast(DimsOf(y).at(axis), 1))) {
    const Operands sizes = {b.ShapeOf(y, 0, axis), 1, b.ShapeOf(y, axis + 1)};
    filled = b.Concat({y, b.Full(sizes, -INFINITY, TypeOf(y))}, axis);
  }
  const Value is_largest =
      b.Equal(b.Op("ArgMax", {filled}, {{"axis", axis}}), PositionsAlong(b, y, axis));
  return b.Reshape(b.CastLike(is_largest, x), {b.ShapeOf(x)});
}

Outcome EyeLike(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(RankOf(x) == 2, "its input is no matrix");
  return b.CastLike(b.Equal(PositionsAlong(b, x, 0) + node.GetInt("k", 0), PositionsAlong(b, x, 1)),
                    node.output());
}

Outcome TensorScatter(Node node, Builder& b) {
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const int64_t axis = AxisOf(cache, node.GetInt("axis", -2));
  Require(axis > 0, "it writes along the batch axis");
  Value places = PositionsAlong(b, update, axis);
  if (node.input(2)) places = places + b.Unsqueeze(node.input(2), Iota(1, RankOf(cache)));
  if (node.GetString("mode", "linear") == "circular")
    places = b.Op("Mod", {places, b.SizeOf(cache, axis)});
  return b.Op("ScatterElements", {cache, b.Expand(places, {b.ShapeOf(update)}), update},
              {{"axis", axis}});
}

}  // namespace

void AddSelection(Decompositions& table) {
  table["Compress"] = {Compress};
  table["EyeLike"] = {EyeLike, {rules::kStaticSize}};
  table["Hardmax"] = {Hardmax, {rules::kStaticSize}};
  table["TensorScatter"] = {TensorScatter};
  table["Unique"] = {Unique};
}

}  // namespace onnxmend::decompose
