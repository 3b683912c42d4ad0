#include "passes/conversions/fewer_axes.h"

namespace onnxmend::fewer_axes {
namespace {

// One axis for each group of neighbours.
Value Merged(Builder& b, Value x, const Values& sizes, const std::vector<Ints>& groups) {
  Operands merged;
  for (const Ints& group : groups) merged.emplace_back(ProductOf(b, sizes, group));
  return b.Reshape(x, merged);
}

Value Reshaped(Builder& b, Value x, const Values& sizes) {
  return b.Reshape(x, {sizes.begin(), sizes.end()});
}

// Axes that stay neighbours move as one. If that leaves too many, they move one at a time.
Outcome Transpose(Node node, Builder& b, int64_t limit) {
  Value x = node.input(0);
  Ints perm = Iota(0, RankOf(x));
  std::ranges::reverse(perm);
  perm = node.GetInts("perm", perm);
  Require(std::ranges::is_permutation(perm, Iota(0, RankOf(x))),
          "its perm is no order of its axes");
  const Values sizes = SizesOf(b, x);
  std::vector<Ints> wanted;
  for (const int64_t axis : perm) {
    if (wanted.empty() || wanted.back().back() + 1 != axis) wanted.emplace_back();
    wanted.back().push_back(axis);
  }
  std::vector<Ints> groups = wanted;
  std::ranges::sort(groups);
  auto place = [&](const Ints& group) { return std::ranges::find(groups, group) - groups.begin(); };
  auto joined = [&](int64_t from, int64_t to) {
    Ints axes;
    for (int64_t i = from; i < to; ++i) axes.insert(axes.end(), groups[i].begin(), groups[i].end());
    return axes;
  };
  const int64_t count = std::ssize(groups);
  if (count <= limit) {
    Ints order;
    for (const Ints& group : wanted) order.push_back(place(group));
    x = b.Transpose(Merged(b, x, sizes, groups), order);
  }
  for (int64_t to = 0; count > limit && to < count; ++to) {
    const int64_t from = place(wanted[to]);
    if (from == to) continue;
    x = Merged(b, x, sizes,
               {joined(0, to), joined(to, from), groups[from], joined(from + 1, count)});
    x = b.Transpose(x, {0, 2, 1, 3});
    std::rotate(groups.begin() + to, groups.begin() + from, groups.begin() + from + 1);
  }
  Values moved;
  for (const int64_t axis : perm) moved.push_back(sizes[axis]);
  return Reshaped(b, x, moved);
}

// An operand of a broadcast, with ones in front. Expand's second has only sizes.
struct Aligned {
  Shape dims;
  Values sizes;
};

Aligned Align(Node node, int input, Builder& b) {
  const Value x = node.input(input);
  const int64_t rank = RankOf(node.output());
  Aligned aligned;
  if (node.Is("Expand") && input == 1) {
    aligned.dims = x.facts().elements.value();
    aligned.sizes.resize(rank - aligned.dims.size(), b.Cast(1, DType::kInt64));
    for (const int64_t i : Iota(0, std::ssize(aligned.dims)))
      aligned.sizes.push_back(b.Gather(x, i, 0));
  } else {
    Require(!node.Is("MatMul") || RankOf(x) >= 2, "it multiplies by a vector");
    aligned = {x ? DimsOf(x) : Shape(), x ? SizesOf(b, x, rank) : Values()};
  }
  aligned.dims.insert(aligned.dims.begin(), rank - aligned.dims.size(), 1);
  return aligned;
}

// Neighbouring axes merge if each operand has both in full, or broadcasts along both.
Outcome Broadcasting(Node node, Builder& b, int64_t limit) {
  const Shape& result = DimsOf(node.output());
  const int64_t free = std::ssize(result) - (node.Is("MatMul") ? 2 : 0);
  std::vector<Aligned> operands;
  for (int i = 0; i < node.num_inputs(); ++i) operands.push_back(Align(node, i, b));
  auto can_merge = [&](int64_t first, int64_t second) {
    return second < free &&
           std::ranges::all_of(
               operands,
               [&](const Aligned& operand) {
                 const Shape& dims = operand.dims;
                 return (dims[first] == 1 && dims[second] == 1) ||
                        (dims[first] == result[first] && dims[second] == result[second]);
               });
  };
  std::vector<Ints> groups;
  for (const int64_t axis : Iota(0, std::ssize(result))) {
    auto fits = [&](int64_t other) { return can_merge(other, axis); };
    if (groups.empty() || !std::ranges::all_of(groups.back(), fits)) groups.emplace_back();
    groups.back().push_back(axis);
  }
  Require(std::ssize(groups) <= limit, "its operands broadcast along too many separate axes");

  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.Is("Expand") && i == 1) {
      Operands merged;
      for (const Ints& group : groups) merged.emplace_back(ProductOf(b, operands[i].sizes, group));
      inputs[i] = b.Vector(merged);
    } else if (inputs[i] && RankOf(inputs[i]) > 0) {
      inputs[i] = Merged(b, inputs[i], operands[i].sizes, groups);
    }
  }
  const Value merged = b.Recompute(node, inputs)[0];
  Values sizes;
  for (int64_t place = 0; const Ints& group : groups) {
    for (const int64_t axis : group) {
      const auto full =
          std::ranges::find(operands, result[axis], [&](const Aligned& o) { return o.dims[axis]; });
      Require(group.size() == 1 || full != operands.end(), "the size of its axis {} is not known",
              axis);
      sizes.push_back(group.size() == 1 ? b.SizeOf(merged, place) : full->sizes.at(axis));
    }
    ++place;
  }
  return Reshaped(b, merged, sizes);
}

// x as [before, axis, after].
Value Around(Builder& b, Value x, int64_t axis) {
  return Merged(b, x, SizesOf(b, x), {Iota(0, axis), {axis}, Iota(axis + 1, RankOf(x))});
}

Value Unfolded(Builder& b, Value result, Value x, int64_t axis, Value middle) {
  return b.Reshape(result, {b.ShapeOf(x, 0, axis), middle, b.ShapeOf(x, axis + 1)});
}

Outcome AlongAxis(Node node, Builder& b) {
  const Value x = node.input(0);
  const bool is_softmax = node.op_type().ends_with("max");
  Require(!is_softmax || node.opset() >= 13, "before opset 13 it joins its last axes");
  Require(!node.Is("TopK") || node.opset() >= 10, "its opset is too old");
  const std::optional<Ints> stated =
      node.Is("CumSum") ? node.input(1).ints()
                        : Ints{node.GetInt("axis", is_softmax || node.Is("TopK") ? -1 : 0)};
  Require(stated && stated->size() == 1, "its axis is not constant");
  const int64_t axis = AxisOf(x, stated->front());
  Values inputs = node.inputs();
  for (int i = 0; i < (node.Is("Concat") ? node.num_inputs() : 1); ++i)
    inputs[i] = Around(b, inputs[i], axis);
  if (node.Is("Gather")) inputs[1] = b.Reshape(inputs[1], {-1});
  if (node.Is("CumSum")) inputs[1] = b.Cast(1, DType::kInt64);
  Attributes attributes = node.attributes();
  std::erase_if(attributes,
                [](const Attribute& a) { return a.name() == "axis" || a.name() == "keepdims"; });
  if (!node.Is("CumSum")) attributes.emplace_back("axis", 1);
  Values results = b.OpAt(node.opset(), node.num_outputs(), node.op_type(),
                          {inputs.begin(), inputs.end()}, attributes);
  for (Value& result : results) {
    Value middle = node.Is("Gather") ? b.ShapeOf(node.input(1)) : b.ShapeOf(result, 1, 2);
    if (node.GetInt("keepdims", 1) == 0) middle = b.Vector({});
    result = Unfolded(b, result, x, axis, middle);
  }
  return results;
}

Outcome Slice(Node node, Builder& b) {
  Require(node.opset() >= 10, "its opset is too old");
  const std::optional<Ints> axes =
      node.input(3) ? node.input(3).ints() : Iota(0, node.input(1).static_shape().value().at(0));
  Require(axes.has_value(), "its axes are not constant");
  Value x = node.input(0);
  for (int64_t i = 0; const int64_t stated : *axes) {
    auto entry = [&](int input) {
      return node.input(input) ? b.Cast(b.Gather(node.input(input), Ints{i}, 0), DType::kInt64)
                               : Value();
    };
    const int64_t axis = AxisOf(x, stated);
    const Value cut = b.Op("Slice", {Around(b, x, axis), entry(1), entry(2), Ints{1}, entry(4)});
    x = Unfolded(b, cut, x, axis, b.ShapeOf(cut, 1, 2));
    ++i;
  }
  return x;
}

Outcome Reduce(Node node, Builder& b, int64_t limit) {
  const Value x = node.input(0);
  const std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  Require(axes && (!axes->empty() || node.GetInt("noop_with_empty_axes", 0) == 0),
          "it does not state its axes as constants");
  const Values sizes = SizesOf(b, x);
  std::vector<Ints> groups;
  Ints reduced;
  Values left;
  for (bool was_reduced = false; const int64_t axis : Iota(0, RankOf(x))) {
    const bool is_reduced = axes->empty() || std::ranges::any_of(*axes, [&](int64_t a) {
                              return AxisOf(x, a) == axis;
                            });
    if (std::exchange(was_reduced, is_reduced) != is_reduced || axis == 0) {
      if (is_reduced) reduced.push_back(std::ssize(groups));
      groups.emplace_back();
    }
    groups.back().push_back(axis);
    if (!is_reduced || node.GetInt("keepdims", 1) != 0)
      left.push_back(is_reduced ? b.Cast(1, DType::kInt64) : sizes[axis]);
  }
  Require(std::ssize(groups) <= limit, "it reduces too many separate axes");
  return Reshaped(b, b.Reduce(node.op_type(), Merged(b, x, sizes, groups), reduced), left);
}

// One axis at a time.
Outcome Pad(Node node, Builder& b) {
  Require(node.input(1) && !node.input(3), "its amounts are not an input for all axes");
  Value x = node.input(0);
  for (const int64_t axis : Iota(0, RankOf(x))) {
    const Value before = b.Gather(node.input(1), axis, 0);
    const Value after = b.Gather(node.input(1), axis + RankOf(x), 0);
    if (before.number() == 0.0 && after.number() == 0.0) continue;
    const Value padded = b.Recompute(
        node, {Around(b, x, axis), b.Vector({0, before, 0, 0, after, 0}), node.input(2)})[0];
    x = Unfolded(b, padded, x, axis, b.ShapeOf(padded, 1, 2));
  }
  return x;
}

Outcome Tile(Node node, Builder& b) {
  Value x = node.input(0);
  for (const int64_t axis : Iota(0, RankOf(x))) {
    const Value times = b.Gather(node.input(1), axis, 0);
    if (times.number() == 1.0) continue;
    const Value tiled = b.Op("Tile", {Around(b, x, axis), b.Vector({1, times, 1})});
    x = Unfolded(b, tiled, x, axis, b.ShapeOf(tiled, 1, 2));
  }
  return x;
}

}  // namespace

Values SizesOf(Builder& b, Value x, int64_t rank) {
  Values sizes(std::max<int64_t>(rank - RankOf(x), 0), b.Cast(1, DType::kInt64));
  for (const int64_t axis : Iota(0, RankOf(x))) sizes.push_back(b.SizeOf(x, axis));
  return sizes;
}

Value ProductOf(Builder& b, const Values& sizes, const Ints& axes) {
  Value product = b.Cast(1, DType::kInt64);
  for (const int64_t axis : axes) product = product * sizes.at(axis);
  return product;
}

Value ShapeOfView(Node view, Builder& b) {
  if (const std::optional<Ints> fixed = view.output().static_shape()) return b.Vector({*fixed});
  const Value x = view.input(0);
  const int64_t rank = RankOf(view.output());
  if (view.Is("Identity")) return b.ShapeOf(x);
  if (view.Is("Flatten")) {
    const int64_t stated = view.GetInt("axis", 1);
    const int64_t axis = stated < 0 ? stated + RankOf(x) : stated;
    const Values sizes = SizesOf(b, x);
    return b.Vector(
        {ProductOf(b, sizes, Iota(0, axis)), ProductOf(b, sizes, Iota(axis, RankOf(x)))});
  }
  if (view.Is("Reshape")) {
    Require(static_cast<bool>(view.input(1)), "its opset is too old");
    Value sizes = view.input(1);
    if (view.GetInt("allowzero", 0) == 0) {
      const Value copies = b.Slice(b.Vector({b.ShapeOf(x), Ints(rank, 1)}), 0, 0, rank);
      sizes = b.Where(b.Equal(sizes, 0), copies, sizes);
    }
    const Value others = b.Reduce("ReduceProd", b.Op("Abs", {sizes}), {0}, true);
    return b.Where(sizes < 0, b.CountOf(x) / b.Max(others, 1), sizes);
  }
  const std::optional<Ints> axes = view.GetIntsOrInput("axes", 1);
  Require(axes && !axes->empty(), "it does not state its axes as constants");
  const Value longer = view.Is("Squeeze") ? x : view.output();
  Ints picks;
  for (int64_t axis = 0, next = 0; axis < RankOf(longer); ++axis) {
    const bool is_named =
        std::ranges::any_of(*axes, [&](int64_t a) { return AxisOf(longer, a) == axis; });
    if (view.Is("Unsqueeze")) picks.push_back(is_named ? RankOf(x) : next++);
    if (view.Is("Squeeze") && !is_named) picks.push_back(axis);
  }
  return b.Gather(b.Vector({b.ShapeOf(x), 1}), picks, 0);
}

Outcome Compute(Node node, Builder& b, int64_t limit) {
  if (!node.schema() || !node.domain().empty() || FindSignatureError(node, *node.schema()))
    return NoMatch();
  if (node.Is("Transpose")) return Transpose(node, b, limit);
  if (node.Is("Slice")) return Slice(node, b);
  if (node.Is("Pad")) return Pad(node, b);
  if (node.Is("Tile")) return Tile(node, b);
  if (node.op_type().starts_with("Reduce")) return Reduce(node, b, limit);
  if (node.Is("Expand") || node.Is("MatMul") || HasTrait(node, OpTrait::kElementwise))
    return Broadcasting(node, b, limit);
  constexpr std::array kAlongOne = {"ArgMax",  "ArgMin",     "Concat",  "CumSum", "Gather",
                                    "Hardmax", "LogSoftmax", "Softmax", "Split",  "TopK"};
  Require(std::ranges::count(kAlongOne, node.op_type()) > 0,
          "no way is known to compute a {} with fewer axes; merge them in the source",
          node.op_type());
  return AlongAxis(node, b);
}

}  // namespace onnxmend::fewer_axes
