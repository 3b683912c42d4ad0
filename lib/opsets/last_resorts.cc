// What a later version added, spelt out with the means of the version before.
#include <algorithm>
#include <cmath>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

bool IsShortInteger(DType dtype) { return IsInteger(dtype) && BitWidth(dtype) <= 16; }

// The node's types, with `wide` wherever that of its first input stands.
TypeBinding WithFirstAs(DType wide, Node node) {
  TypeBinding types = TypesOf(node);
  for (auto& [variable, dtype] : types) {
    if (dtype == TypeOf(node.input(0))) dtype = wide;
  }
  return types;
}

// The Cast back wraps around as the narrow type would have.
Outcome InInt32(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  Require(IsShortInteger(dtype), "older opsets do not take {}", Name(dtype));
  return b.ComputeIn(node, WithFirstAs(DType::kInt32, node));
}

// Over no elements the result is an extreme of int32, whose sign is the answer.
Outcome ReduceBooleans(Node node, Builder& b) {
  Values inputs = node.inputs();
  inputs[0] = b.Cast(inputs[0], DType::kInt32);
  return b.OpAt(node.opset(), 1, node.op_type(), {inputs.begin(), inputs.end()},
                node.attributes())[0] > 0;
}

Outcome EqualByOrder(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value y = node.input(1);
  const Value same = ~((x < y) | (x > y));
  return IsFloat(TypeOf(x)) ? same & ~(b.Op("IsNaN", {x}) | b.Op("IsNaN", {y})) : same;
}

// Max, Min, Clip and Relu on integers.
Outcome SelectByOrder(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  Require(IsInteger(dtype), "older opsets do not take {}", Name(dtype));
  if (IsShortInteger(dtype)) return b.ComputeIn(node, WithFirstAs(DType::kInt32, node));
  Value x = node.input(0);
  if (node.Is("Relu")) return b.Max(x, 0);
  for (int i = 1; i < node.num_inputs(); ++i) {
    const Value other = node.input(i);
    const bool is_floor = node.Is("Max") || (node.Is("Clip") && i == 1);
    if (other) x = b.Where(is_floor ? x < other : x > other, other, x);
  }
  return x;
}

Outcome PowInOneType(Node node, Builder& b) {
  const Value base = node.input(0);
  const Value exponent = node.input(1);
  Require(TypeOf(base) != DType::kInt64, "older opsets do not take int64, and no float holds it");
  const std::optional<Tensor>& known = exponent.constant();
  const bool fits =
      IsFloat(TypeOf(base)) && known && known->Cast(TypeOf(base)).Cast(known->dtype()) == *known;
  const DType dtype = fits ? TypeOf(base) : DType::kFloat64;
  return b.CastLike(b.Op("Pow", {b.Cast(base, dtype), b.Cast(exponent, dtype)}), base);
}

Outcome LastIndexByReversing(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t axis = node.GetInt("axis", 0);
  const Value first = b.Op(node.op_type(), {b.Slice(x, axis, -1, INT64_MIN, -1)},
                           {{"axis", axis}, {"keepdims", node.GetInt("keepdims", 1)}});
  return b.SizeOf(x, axis) - 1 - first;
}

Outcome SmallestByNegating(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(IsFloat(TypeOf(x)), "older opsets do not take {}", Name(TypeOf(x)));
  const Values top = b.MultiOp(2, "TopK", {-x, node.input(1)}, {{"axis", node.GetInt("axis", -1)}});
  return Values{-top[0], top[1]};
}

// Older opsets read a size of 0 as "copy this axis of the input". That does no harm once the input
// is empty along those very axes, and it is empty if there are any.
Outcome ReshapeThroughEmptyAxes(Node node, Builder& b) {
  const Value sizes = node.input(1);
  Require(sizes.static_shape() && sizes.static_shape()->at(0) <= 64,
          "the rank of its result is not known");
  Ints column(sizes.static_shape()->at(0), 1);
  column.at(0) = -1;
  const Value occupied = b.Cast(b.Cast(sizes, DType::kBool), DType::kInt64);
  const Value x = b.Op("Expand", {b.Op("Reshape", {node.input(0), column}), occupied});
  return b.Op("Reshape", {x, sizes});
}

Outcome RangeByNonZero(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const DType wide = IsFloat(dtype) ? dtype : DType::kInt64;
  const Value start = b.Cast(node.input(0), wide);
  const Value delta = b.Cast(node.input(2), wide);
  const Value span = b.Cast(node.input(1), wide) - start;
  const Value count = IsFloat(dtype) ? b.Op("Ceil", {span / delta})
                                     : (span + (delta - b.Where(delta > 0, 1, -1))) / delta;
  const Value ones = b.Full({b.Max(count, 0)}, Operand(true), DType::kBool);
  return b.Cast(b.Cast(b.Squeeze(b.Op("NonZero", {ones}), {0}), wide) * delta + start, dtype);
}

Outcome TriluByMask(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value diagonals = b.Arange(b.SizeOf(x, -1)) - b.Unsqueeze(b.Arange(b.SizeOf(x, -2)), {1});
  const Value k = node.input(1) ? node.input(1) : b.Cast(0, DType::kInt64);
  const Value dropped = node.GetInt("upper", 1) != 0 ? diagonals < k : diagonals > k;
  return b.Where(dropped, b.CastLike(0, x), x);
}

Outcome FillByExpanding(Node node, Builder& b) {
  const Tensor zero = Tensor::FromFloats(DType::kFloat32, {}, {0});
  const Tensor fill = node.Get<Tensor>("value").value_or(zero);
  return b.Op("Expand", {b.Constant(fill.Reshaped({})), node.input(0)});
}

// The older mode has the block's position as the slower index among the channels.
Outcome DepthToSpaceByShuffling(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t block = node.GetInt("blocksize", 1);
  const Value channels = b.Reshape(b.Arange(b.SizeOf(x, 1)), {-1, block * block});
  const Value order = b.Reshape(b.Transpose(channels, {1, 0}), {-1});
  return b.Op("DepthToSpace", {b.Gather(x, order, 1)}, {{"blocksize", block}});
}

Outcome SliceByGathering(Node node, Builder& b) {
  Value x = node.input(0);
  const int64_t count = node.input(1).static_shape().value().at(0);
  Require(count <= RankOf(x), "it slices more axes than there are");
  const Ints axes = node.input(3) ? RequireInts(node.input(3), "axes") : Iota(0, count);
  const Ints steps = node.input(4) ? RequireInts(node.input(4), "steps") : Ints(count, 1);
  for (int64_t i = 0; i < count; ++i) {
    const Value size = b.SizeOf(x, axes.at(i));
    const bool descends = steps.at(i) < 0;
    auto bound = [&](int input, int64_t lowest) {
      const Value given = b.Cast(b.Gather(node.input(input), i, 0), DType::kInt64);
      const Value counted = b.Where(given < 0, b.Min(given, 0) + size, given);
      return b.Min(b.Max(counted, lowest), descends ? size - 1 : size);
    };
    x = b.Gather(x, b.Op("Range", {bound(1, 0), bound(2, descends ? -1 : 0), steps[i]}), axes[i]);
  }
  return x;
}

// Each index gets the coordinates of its batch in front.
Outcome GatherWithoutBatches(Node node, Builder& b) {
  const Value indices = node.input(1);
  const int64_t batches = node.GetInt("batch_dims", 0);
  const int64_t rank = RankOf(indices);
  Require(batches > 0 && batches < rank, "its batch_dims do not fit its indices");
  Operands columns;
  for (int64_t axis = 0; axis < batches; ++axis) {
    const Value places = b.Unsqueeze(b.Arange(b.SizeOf(indices, axis)), Iota(1, rank - axis));
    columns.emplace_back(b.Expand(places, {b.ShapeOf(indices, 0, rank - 1), 1}));
  }
  columns.emplace_back(indices);
  return b.Op("GatherND", {node.input(0), b.Concat(columns, rank - 1)});
}

Outcome SequenceFirst(Node node, Builder& b) {
  Require(node.GetInt("layout", 0) == 1, "older opsets have no such layout");
  Values inputs = node.inputs();
  // The data and the initial states.
  for (const int i : {0, 5, 6}) {
    if (node.input(i)) inputs[i] = b.Transpose(inputs[i], {1, 0, 2});
  }
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "layout"; });
  Values results =
      b.MultiOp(node.num_outputs(), node.op_type(), {inputs.begin(), inputs.end()}, attributes);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = b.Transpose(results[i], i == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
  return results;
}

Outcome RangeInFloat(Node node, Builder& b) {
  Require(ToDType(node.GetInt("stash_type", 1)) == DType::kFloat32,
          "older opsets have no stash_type");
  return InFloat(node, b);
}

}  // namespace

Outcome InFloat(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const bool fits =
      IsShortInteger(dtype) || dtype == DType::kBool || (IsFloat(dtype) && BitWidth(dtype) == 16);
  Require(fits, "older opsets do not take {}, and float does not hold it", Name(dtype));
  return b.ComputeIn(node, WithFirstAs(DType::kFloat32, node));
}

void AddLastResorts(Adapters& adapters) {
  AdapterTable& table = adapters.last_resort;
  table.Add({"Add", "Div", "Mul", "Sub"}, 14, InInt32);
  table.Add({"ArgMax", "ArgMin"}, 12, LastIndexByReversing);
  table.Add({"Clip", "Max", "Min"}, 12, SelectByOrder);
  table.Add({"ConstantOfShape"}, 9, FillByExpanding);
  table.Add({"DepthToSpace"}, 11, DepthToSpaceByShuffling);
  table.Add({"Equal"}, 11, EqualByOrder);
  table.Add({"GRU", "LSTM", "RNN"}, 14, SequenceFirst);
  table.Add({"GatherND"}, 12, GatherWithoutBatches);
  table.Add({"IsInf"}, 20, InFloat);
  table.Add({"MaxPool"}, 12, InFloat);
  table.Add({"Pad"}, 13, InFloat);
  table.Add({"Pow"}, 12, PowInOneType);
  table.Add({"Range"}, 11, RangeByNonZero);
  table.Add({"Range"}, 27, RangeInFloat);
  table.Add({"ReduceMax", "ReduceMin"}, 20, ReduceBooleans);
  table.Add({"Relu"}, 14, SelectByOrder);
  table.Add({"Reshape"}, 14, ReshapeThroughEmptyAxes);
  table.Add({"Slice"}, 10, SliceByGathering);
  table.Add({"TopK"}, 11, SmallestByNegating);
  table.Add({"Trilu"}, 14, TriluByMask);
}

}  // namespace onnxmend
