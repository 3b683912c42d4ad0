// Operators that move elements, in terms of Reshape, Transpose, Slice, Concat and Gather.
#include "passes/conversions/fewer_axes.h"
#include "passes/decompose/decompositions.h"
#include "passes/shape_tensors/rows.h"

namespace onnxmend::decompose {
namespace {

Outcome View(Node node, Builder& b) {
  return b.Reshape(node.input(0), {fewer_axes::ShapeOfView(node, b)});
}

Outcome Size(Node node, Builder& b) {
  const Value x = node.input(0);
  return fewer_axes::ProductOf(b, fewer_axes::SizesOf(b, x), Iota(0, RankOf(x)));
}

Outcome Split(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t axis = AxisOf(x, node.GetInt("axis", 0));
  const Value sizes =
      node.FindAttribute("split") ? b.Vector({node.GetInts("split")}) : node.input(1);
  const Value even = (b.SizeOf(x, axis) + (node.num_outputs() - 1)) / node.num_outputs();
  Values parts;
  Value start = b.Cast(0, DType::kInt64);
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Value end = start + (sizes ? b.Gather(sizes, i, 0) : even);
    parts.push_back(b.Slice(x, axis, std::exchange(start, end), end));
  }
  return parts;
}

Outcome Slice(Node node, Builder& b) {
  Require(node.opset() >= 10, "its opset is too old");
  const int64_t count = node.input(1).static_shape().value().at(0);
  const std::optional<Ints> axes = node.input(3) ? node.input(3).ints() : Iota(0, count);
  const std::optional<Ints> steps = node.input(4) ? node.input(4).ints() : Ints(count, 1);
  Require(axes && steps, "its axes or steps are not constant");
  Value x = node.input(0);
  for (const int64_t i : Iota(0, count)) {
    const int64_t step = steps->at(i);
    const Value size = b.SizeOf(x, axes->at(i));
    auto bound = [&](int input, int64_t least) {
      const Value stated = b.Cast(b.Gather(node.input(input), i, 0), DType::kInt64);
      const Value near = b.Min(b.Max(stated, -INT32_MAX), INT32_MAX);
      return b.Min(b.Max(b.Where(near < 0, near + size, near), least), step > 0 ? size : size - 1);
    };
    x = b.Gather(x, b.Op("Range", {bound(1, 0), bound(2, step > 0 ? 0 : -1), step}), axes->at(i));
  }
  return x;
}

Outcome Tile(Node node, Builder& b) {
  Value x = node.input(0);
  for (const int64_t axis : Iota(0, RankOf(x))) {
    const Value times = b.Gather(node.input(1), axis, 0);
    if (times.number() == 1.0) continue;
    const Value size = b.SizeOf(x, axis);
    x = b.Gather(x, b.Op("Mod", {b.Arange(size * times), b.Max(size, 1)}), axis);
  }
  return x;
}

Outcome Expand(Node node, Builder& b) {
  const Value x = node.input(0);
  const bool is_truth = TypeOf(x) == DType::kBool;
  const Value ones = b.Op("ConstantOfShape", {node.input(1)},
                          {{"value", Tensor::FromFloats(x.dtype(), {1}, {1})}});
  return is_truth ? x & ones : x * ones;
}

Outcome ConstantOfShape(Node node, Builder& b) {
  const Tensor fill =
      node.Get<Tensor>("value").value_or(Tensor::FromFloats(DType::kFloat32, {1}, {0}));
  return b.Op("Expand", {b.Constant(fill.Reshaped({})), node.input(0)});
}

// Where each position of a padded axis reads from.
Value PaddedPositions(Builder& b, const std::string& mode, Value size, Value before, Value after) {
  // Negative amounts crop first, and the mode sees what is left.
  const Value left = size + b.Min(before, 0) + b.Min(after, 0);
  Value positions = b.Arange(size + before + after) - b.Max(before, 0);
  if (mode == "edge") {
    positions = b.Min(b.Max(positions, 0), left - 1);
  } else {
    Require(mode == "wrap" || mode == "reflect", "its mode '{}' is not known", mode);
    const Value period = b.Max(mode == "wrap" ? left : left * 2 - 2, 1);
    positions = b.Op("Mod", {positions, period});
    if (mode == "reflect") positions = b.Min(positions, period - positions);
  }
  return positions - b.Min(before, 0);
}

Outcome Pad(Node node, Builder& b) {
  Value x = node.input(0);
  const std::string mode = node.GetString("mode", "constant");
  const std::optional<Ints> axes = node.input(3) ? node.input(3).ints() : Iota(0, RankOf(x));
  Require(axes.has_value() && node.opset() >= 2, "its axes are not constant");
  const Value amounts = node.input(1) ? node.input(1) : b.Vector({node.GetInts("pads")});
  for (int64_t i = 0; i < std::ssize(*axes); ++i) {
    const int64_t axis = AxisOf(x, (*axes)[i]);
    const Value before = b.Gather(amounts, i, 0);
    const Value after = b.Gather(amounts, i + std::ssize(*axes), 0);
    const Value size = b.SizeOf(x, axis);
    if (before.number() == 0.0 && after.number() == 0.0) continue;
    if (mode != "constant") {
      x = b.Gather(x, PaddedPositions(b, mode, size, before, after), axis);
      continue;
    }
    const Value fill =
        node.input(2) ? b.Reshape(node.input(2), {}) : b.CastLike(node.GetFloat("value", 0), x);
    Operands parts;
    auto add_filler = [&](Value count) {
      if (count.number().value_or(1) > 0)
        parts.emplace_back(b.Full({b.ShapeOf(x, 0, axis), b.Max(count, 0), b.ShapeOf(x, axis + 1)},
                                  fill, TypeOf(x)));
    };
    add_filler(before);
    parts.emplace_back(x);
    add_filler(after);
    const Value start = b.Max(-before, 0);
    x = b.Slice(b.Concat(parts, axis), axis, start, start + size + before + after);
  }
  return x;
}

Outcome DepthToSpace(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t block = node.GetInt("blocksize", 0);
  Require(RankOf(x) == 4 && block >= 1 && block <= INT16_MAX, "it needs an image and a block size");
  const bool is_crd = node.GetString("mode", "DCR") == "CRD";
  const Values s = fewer_axes::SizesOf(b, x);
  if (node.Is("SpaceToDepth")) {
    const Value blocks = b.Reshape(x, {s[0], s[1], s[2] / block, block, s[3] / block, block});
    return b.Reshape(b.Transpose(blocks, is_crd ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4}),
                     {s[0], s[1] * (block * block), s[2] / block, s[3] / block});
  }
  const Value depth = s[1] / (block * block);
  const Value blocks = is_crd ? b.Reshape(x, {s[0], depth, block, block, s[2], s[3]})
                              : b.Reshape(x, {s[0], block, block, depth, s[2], s[3]});
  return b.Reshape(b.Transpose(blocks, is_crd ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 3, 4, 1, 5, 2}),
                   {s[0], depth, s[2] * block, s[3] * block});
}

Outcome Trilu(Node node, Builder& b) {
  const Value x = node.input(0);
  Value above = PositionsAlong(b, x, -1) - PositionsAlong(b, x, -2);
  if (node.input(1)) above = above - b.Reshape(node.input(1), {});
  return b.Where(node.GetInt("upper", 1) != 0 ? above > -1 : above < 1, x, b.CastLike(0, x));
}

Outcome ReverseSequence(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t time = AxisOf(x, node.GetInt("time_axis", 0));
  const Value lengths =
      b.Unsqueeze(node.input(1), Iota(1, RankOf(x) - AxisOf(x, node.GetInt("batch_axis", 1))));
  const Value steps = PositionsAlong(b, x, time);
  const Value sources = b.Where(steps < lengths, lengths - 1 - steps, steps);
  return b.Op("GatherElements", {x, b.Expand(sources, {b.ShapeOf(x)})}, {{"axis", time}});
}

Outcome OneHot(Node node, Builder& b) {
  const int64_t axis = AxisOf(node.output(), node.GetInt("axis", -1));
  const Value depth = b.Reshape(b.Cast(node.input(1), DType::kInt64), {});
  Value indices = b.Unsqueeze(b.Cast(node.input(0), DType::kInt64), {axis});
  if (node.opset() >= 11) indices = b.Where(indices < 0, indices + depth, indices);
  const Value classes = b.Unsqueeze(b.Arange(depth), Iota(1, RankOf(indices) - axis));
  return b.Gather(node.input(2), b.Cast(b.Equal(indices, classes), DType::kInt64), 0);
}

Outcome GatherRows(Node node, Builder& b) {
  const Value indices = node.input(1);
  if (const int64_t batch = node.GetInt("batch_dims", 0); batch > 0) {
    Operands coordinates;
    for (const int64_t axis : Iota(0, batch))
      coordinates.emplace_back(
          b.Expand(PositionsAlong(b, indices, axis), {b.ShapeOf(indices, 0, -1), 1}));
    coordinates.emplace_back(indices);
    return b.Op("GatherND", {node.input(0), b.Concat(coordinates, RankOf(indices) - 1)});
  }
  const shape_tensors::Rows rows = shape_tensors::AsRows(node, b);
  const Value sizes = node.Is("GatherND") ? b.ShapeOf(indices, 0, -1) : b.ShapeOf(indices);
  return b.Gather(rows.data, b.Reshape(rows.positions, {sizes}), 0);
}

// Each of the two scatters by the other.
Outcome Scatter(Node node, Builder& b) {
  if (b.target().ObjectsTo(node, "reduction")) return NoMatch();
  const auto [data, positions, updates] = shape_tensors::AsRows(node, b);
  Attributes attributes;
  if (const auto reduction = node.Get<std::string>("reduction"))
    attributes.emplace_back("reduction", *reduction);
  const int opset = std::max(node.opset(), 11);
  const Value written =
      node.Is("ScatterND")
          ? b.OpAt(opset, 1, "ScatterElements",
                   {data,
                    b.Expand(b.Unsqueeze(positions, Iota(1, RankOf(data))), {b.ShapeOf(updates)}),
                    updates},
                   attributes)[0]
          : b.OpAt(opset, 1, "ScatterND", {data, b.Unsqueeze(positions, {1}), updates},
                   attributes)[0];
  return b.Reshape(written, {b.ShapeOf(node.input(0))});
}

// In whole numbers, since a runtime that lacks a type of Range may still cast to it.
Outcome Range(Node node, Builder& b) {
  auto wide = [&](int i) {
    const Value x = node.input(i);
    return b.Cast(x, IsFloat(TypeOf(x)) ? WorkingFloat(x) : DType::kInt64);
  };
  if (!IsFloat(TypeOf(node.input(0))))
    return b.CastLike(b.Op("Range", {wide(0), wide(1), wide(2)}), node.input(0));
  const Value count = b.Max(b.Op("Ceil", {(wide(1) - wide(0)) / wide(2)}), 0);
  return b.CastLike(wide(0) + b.CastLike(b.Arange(count), count) * wide(2), node.input(0));
}

}  // namespace

void AddLayout(Decompositions& table) {
  table["ConstantOfShape"] = {ConstantOfShape};
  table["DepthToSpace"] = table["SpaceToDepth"] = {DepthToSpace};
  table["Expand"] = {Expand};
  table["Flatten"] = table["Squeeze"] = table["Unsqueeze"] = {View};
  table["GatherElements"] = table["GatherND"] = {GatherRows};
  table["OneHot"] = {OneHot};
  table["Pad"] = {Pad, {rules::kWrapPadding}};
  table["Range"] = {Range};
  table["ReverseSequence"] = {ReverseSequence};
  table["Scatter"] = table["ScatterElements"] = {Scatter, {rules::kScatterRoom}};
  table["ScatterND"] = {Scatter};
  table["Size"] = {Size};
  table["Slice"] = {Slice};
  table["Split"] = {Split};
  table["Tile"] = {Tile};
  table["Trilu"] = {Trilu};
}

}  // namespace onnxmend::decompose
