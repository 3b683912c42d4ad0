// Operators that put tensors together or take them apart.
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

Outcome Transpose(Padder& p) {
  const Padded x = p.Input(0);
  Ints reversed = Iota(0, RankOf(x.buffer));
  std::ranges::reverse(reversed);
  Values counts;
  for (const int64_t axis : p.node.GetInts("perm", reversed)) counts.push_back(x.counts.at(axis));
  return p.Finish({p.b.Recompute(p.node, {x.buffer})[0], counts});
}

// A Gather skips the padding between the parts.
Outcome Concat(Padder& p) {
  Builder& b = p.b;
  std::vector<Padded> parts;
  for (Value input : p.node.inputs()) parts.push_back(p.Of(input));
  const int64_t along = AxisOf(parts[0].buffer, p.node.GetInt("axis", 0));
  Padded result = {{}, Values(parts[0].counts.size())};
  for (int64_t axis = 0; axis < std::ssize(result.counts); ++axis) {
    std::vector<std::pair<Padded*, int64_t>> axes;
    for (Padded& part : parts) axes.emplace_back(&part, axis);
    if (axis != along) result.counts[axis] = p.Align(axes).count;
  }
  Operands buffers;
  for (const Padded& part : parts) buffers.emplace_back(part.buffer);
  result.buffer = b.Concat(buffers, along);
  if (std::ranges::none_of(
          parts, [&](const Padded& part) { return static_cast<bool>(part.counts.at(along)); }))
    return p.Finish(result);

  const Value length = p.Bound(p.node.output(), along, p.Length(result, along));
  const Value positions = b.Arange(length);
  Value sources = positions;
  Value& end = result.counts[along];
  for (const Padded& part : parts) {
    end = end ? end + p.Count(part, along) : p.Count(part, along);
    if (!part.counts[along] || &part == &parts.back()) continue;
    sources = sources + b.Where(positions < end, 0, p.Length(part, along) - part.counts[along]);
  }
  result.buffer = sources == positions ? p.Fit(result.buffer, along, length)
                                       : p.Pick(result.buffer, along, sources);
  return p.Finish(result);
}

Outcome Split(Padder& p) {
  const Node node = p.node;
  const Padded x = p.Input(0);
  const int64_t axis = AxisOf(x.buffer, node.GetInt("axis", 0));
  auto is_whole = [&](Value y) { return !y || DimsOf(y).at(axis).follows_from_input_shapes(); };
  if (x.counts[axis] || !std::ranges::all_of(node.outputs(), is_whole)) return NoMatch();
  Values results = p.b.Recompute(node, {x.buffer, p.Input(1).buffer});
  for (int i = 0; i < std::ssize(results); ++i) {
    if (node.output(i)) results[i] = p.Finish({results[i], x.counts}, node.output(i));
  }
  return results;
}

Value SourcesOfPad(const Padder& p, Value shifted, Value count) {
  const std::string mode = p.node.GetString("mode", "constant");
  if (mode == "constant") return shifted;
  if (mode == "wrap") return p.b.Op("Mod", {shifted, p.Most(count, 1)});
  const Value last = count - 1;
  if (mode == "edge") return p.b.Min(shifted, last);
  return last - p.b.Op("Abs", {last - p.b.Op("Abs", {shifted})});
}

Outcome Pad(Padder& p) {
  Builder& b = p.b;
  const Node node = p.node;
  Padded x = p.Input(0);
  const int64_t rank = RankOf(x.buffer);
  const std::string mode = node.GetString("mode", "constant");
  const Ints axes = node.input(3) ? node.input(3).ints().value() : Iota(0, rank);
  const Value amounts = node.input(1) ? node.input(1) : b.Vector({node.GetInts("pads")});
  const bool has_fill = node.input(2) && node.input(2).shape() != Shape{0};
  const Value fill =
      has_fill ? b.Reshape(p.Input(2).buffer, {}) : b.CastLike(node.GetFloat("value", 0), x.buffer);
  Operands plain(2 * rank, 0);
  bool has_plain = false;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = AxisOf(x.buffer, axes[i]);
    const Value before = p.Entry(amounts, i);
    const Value after = p.Entry(amounts, i + std::ssize(axes));
    if (DimOf(before) == 0 && DimOf(after) == 0) continue;
    if (!x.counts[axis] && DimOf(before).follows_from_input_shapes() &&
        DimOf(after).follows_from_input_shapes()) {
      plain[axis] = before;
      plain[axis + rank] = after;
      has_plain = true;
      continue;
    }
    Require(mode == "constant" ||
                (Proven(AtLeast(DimOf(before), 0)) && Proven(AtLeast(DimOf(after), 0))),
            "it may both cut and repeat");
    const Value count = p.Count(x, axis);
    const Value size = count + before + after;
    const Value length = p.Bound(node.output(), axis);
    const Value shifted = b.Arange(length) - before;
    x.buffer = DimOf(before) == 0 && mode == "constant"
                   ? p.Fit(x.buffer, axis, length)
                   : p.Pick(x.buffer, axis, SourcesOfPad(p, shifted, count));
    if (mode == "constant") {
      const Value is_inside = (shifted > -1) & (shifted < count);
      x.buffer = b.Op("Where", {b.Unsqueeze(is_inside, Iota(1, rank - axis)), x.buffer, fill});
    }
    x.counts[axis] = p.Most(size, 0);
  }
  if (has_plain) {
    x.buffer = b.OpAt(mode == "wrap" ? 19 : Builder::kOpset, 1, "Pad",
                      {x.buffer, b.Vector(plain), fill}, {{"mode", mode}})[0];
  }
  return p.Finish(x);
}

Outcome OneHot(Padder& p) {
  const Padded x = p.Input(0);
  const Value depth = p.Entry(p.node.input(1), 0);
  if (!DimOf(depth).follows_from_input_shapes()) return NoMatch();
  Values counts = x.counts;
  counts.insert(counts.begin() + AxisOf(p.node.output(), p.node.GetInt("axis", -1)), Value());
  return p.Finish(
      {p.b.Recompute(p.node, {p.Masked(x, 0), p.Input(1).buffer, p.Input(2).buffer})[0], counts});
}

Outcome Tile(Padder& p) {
  Padded x = p.Input(0);
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
    const Value times = p.Entry(p.node.input(1), axis);
    if (DimOf(times) == 1) continue;
    const Value count = p.Count(x, axis);
    const Extent extent = p.ExtentOf(axis, count * times);
    x.buffer = p.Pick(x.buffer, axis, p.b.Op("Mod", {p.b.Arange(extent.length), p.Most(count, 1)}));
    x.counts[axis] = extent.count;
  }
  return p.Finish(x);
}

}  // namespace

void AddLayout(Rules& rules) {
  rules["Concat"] = Concat;
  rules["OneHot"] = OneHot;
  rules["Pad"] = Pad;
  rules["Split"] = Split;
  rules["Tile"] = Tile;
  rules["Transpose"] = Transpose;
}

}  // namespace onnxmend::fixed_size
