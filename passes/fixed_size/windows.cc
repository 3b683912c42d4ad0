// Slice and Resize. A Resize to the size of a box has no bound, but the window that a Slice then
// takes of it may have one. So each is a view, of which only the wanted positions are computed.
#include "passes/fixed_size/padder.h"
#include "passes/legalize/remedies.h"

namespace onnxmend::fixed_size {
namespace {

constexpr int kMostViewsInARow = 8;

// The `length` entries of an axis from `start` on, `step` apart.
struct Stretch {
  Value start;
  int64_t step = 1;
  // Null for all of an axis that is held in a buffer, or whose size does not depend on data.
  Value length;
};

struct View {
  Values sizes;
  // A length that each axis is known not to exceed, or null.
  Values limits;
  // Whether an axis has to be asked for by a Stretch.
  std::vector<bool> needs_run;
  std::function<Value(const std::vector<Stretch>&)> read;
};

Value PositionsOf(Builder& b, const Stretch& run) {
  return b.Arange(run.length) * run.step + run.start;
}

View ViewOfBuffer(const Padder& p, const Padded& x) {
  auto read = [&p, x](const std::vector<Stretch>& runs) {
    Value y = x.buffer;
    for (int64_t axis = 0; const Stretch& run : runs) {
      if (run.length) {
        y = DimOf(run.start) == 0 && run.step == 1 ? p.Fit(y, axis, run.length)
                                                   : p.Pick(y, axis, PositionsOf(p.b, run));
      }
      ++axis;
    }
    return y;
  };
  return {p.Counts(x), p.Counts({x.buffer, Values(x.counts.size())}),
          std::vector<bool>(x.counts.size()), read};
}

View ViewOf(const Padder& p, Node node, int depth);

View ViewOfInput(const Padder& p, Node node, int depth) {
  const Value x = node.input(0);
  const Node source = x.producer();
  const bool is_held = !IsSizedByData(x) || p.ledger.joins.contains(source);
  const bool is_view = source.Is("Slice") || source.Is("Resize") || source.Is("Squeeze") ||
                       (source.Is("Gather") && source.input(1).rank() == 0);
  return is_held || !is_view || depth >= kMostViewsInARow ? ViewOfBuffer(p, p.Of(x))
                                                          : ViewOf(p, source, depth + 1);
}

Value Clamped(const Padder& p, Value index, Value size, int64_t low, Value high) {
  if (DimOf(index).constant() >= INT32_MAX) return high;
  if (DimOf(index).constant() && *DimOf(index).constant() <= INT32_MIN) return p.Scalar(low);
  if (!Proven(AtLeast(DimOf(index), 0)))
    index = DimOf(index).constant() ? index + size : p.b.Where(index < 0, index + size, index);
  return p.Least(p.Most(index, low), high);
}

void SliceAxis(const Padder& p, View& view, int64_t axis, Value from, Value to, int64_t step) {
  Require(step != 0 && std::abs(step) < INT32_MAX, "its step is {}", step);
  Require(step > 0 || DimOf(to).constant() < INT32_MAX, "runtimes disagree on where it ends");
  const Value size = view.sizes[axis];
  const Value high = step > 0 ? size : size - 1;
  const Value start = Clamped(p, from, size, 0, high);
  const Value end = Clamped(p, to, size, step > 0 ? 0 : -1, high);
  const int64_t stride = std::abs(step);
  auto steps_in = [&](Value span) { return stride == 1 ? span : (span + (stride - 1)) / stride; };
  const Value span = DimOf(start) == 0 && step > 0 ? end : step > 0 ? end - start : start - end;
  view.sizes[axis] = steps_in(p.Most(span, 0));
  if (Value& limit = view.limits[axis]) {
    const bool skips = step > 0 && DimOf(from).constant() > 0;
    limit = steps_in(skips ? p.Most(limit - from, 0) : limit);
  }
  const bool is_plain = !view.needs_run[axis] && DimOf(size).follows_from_input_shapes() &&
                        DimOf(from).follows_from_input_shapes() &&
                        DimOf(to).follows_from_input_shapes();
  view.needs_run[axis] = !is_plain;
  const Value first = step > 0 && DimOf(from).constant() >= 0 ? from : start;
  view.read = [=, &p, inner = view.read](std::vector<Stretch> runs) {
    Stretch& run = runs[axis];
    if (!run.length) return p.b.Slice(inner(runs), axis, from, to, step);
    run = {DimOf(run.start) == 0 ? first : first + run.start * step, run.step * step, run.length};
    return inner(runs);
  };
}

View ViewOfSlice(const Padder& p, Node node, int depth) {
  View view = ViewOfInput(p, node, depth);
  auto list = [&](std::string_view name, int i) {
    return node.input(i) ? node.input(i) : p.b.Vector({node.GetInts(name)});
  };
  const Value starts = list("starts", 1);
  const Value ends = list("ends", 2);
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 3);
  Require(axes && (!node.input(4) || node.input(4).ints()), "its axes or steps are not constant");
  if (axes->empty()) axes = Iota(0, starts.static_shape().value().at(0));
  for (int64_t i = 0; i < std::ssize(*axes); ++i) {
    SliceAxis(p, view, AxisOf(node.input(0), (*axes)[i]), p.Entry(starts, i), p.Entry(ends, i),
              node.input(4) ? node.input(4).ints()->at(i) : 1);
  }
  return view;
}

View ViewOfResize(const Padder& p, Node node) {
  Builder& b = p.b;
  const Padded x = p.Of(node.input(0));
  Require(node.opset() >= 11 && !node.FindAttribute("axes") && node.GetInt("antialias", 0) == 0 &&
              node.GetString("keep_aspect_ratio_policy", "stretch") == "stretch" &&
              node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize",
          "there is no padded form of a Resize with these settings");
  const bool has_sizes = node.input(3) && node.input(3).shape() != Shape{0};
  View view = ViewOfBuffer(p, x);
  const Values from = view.sizes;
  std::vector<bool> is_scaled;
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    const Value scale = has_sizes ? Value() : b.Gather(p.Of(node.input(2)).buffer, axis, 0);
    Value size = has_sizes ? p.Most(p.Entry(node.input(3), axis), 0) : from[axis];
    is_scaled.push_back(has_sizes ? DimOf(size) != DimOf(from[axis]) : scale.number() != 1.0);
    if (!is_scaled.back()) continue;
    auto scaled = [&](Value length) { return p.Most(b.CastLike(length, scale) * scale, 0); };
    view.sizes[axis] = has_sizes ? size : scaled(size);
    view.limits[axis] = scale.constant() ? scaled(view.limits[axis]) : Value();
    view.needs_run[axis] = true;
  }
  view.read = [=, &p, held = view.read](std::vector<Stretch> runs) {
    legalize::ResizePart part = {{}, from, Values(from.size())};
    for (size_t axis = 0; axis < runs.size(); ++axis) {
      if (is_scaled[axis]) part.positions[axis] = PositionsOf(p.b, std::exchange(runs[axis], {}));
    }
    part.data = held(runs);
    return legalize::ResizePartly(node, p.b, part);
  };
  return view;
}

View WithoutAxis(const Padder& p, View view, int64_t axis, Value index) {
  const Value start = p.Scalar(index);
  const Stretch one = {Proven(AtLeast(DimOf(start), 0))
                           ? start
                           : p.b.Where(start < 0, start + view.sizes[axis], start),
                       1, p.Scalar(1)};
  view.sizes.erase(view.sizes.begin() + axis);
  view.limits.erase(view.limits.begin() + axis);
  view.needs_run.erase(view.needs_run.begin() + axis);
  view.read = [=, &p, inner = view.read](std::vector<Stretch> runs) {
    runs.push_back(one);
    std::rotate(runs.begin() + axis, runs.end() - 1, runs.end());
    return p.b.Squeeze(inner(runs), {axis});
  };
  return view;
}

View ViewOf(const Padder& p, Node node, int depth) {
  if (node.Is("Slice")) return ViewOfSlice(p, node, depth);
  if (node.Is("Resize")) return ViewOfResize(p, node);
  View view = ViewOfInput(p, node, depth);
  const Value x = node.input(0);
  if (node.Is("Gather"))
    return WithoutAxis(p, view, AxisOf(x, node.GetInt("axis", 0)), node.input(1));
  Ints axes = node.GetIntsOrInput("axes", 1).value();
  for (int64_t& axis : axes) axis = AxisOf(x, axis);
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) view = WithoutAxis(p, view, axis, p.Scalar(0));
  return view;
}

Outcome ReadView(Padder& p, const View& view) {
  std::vector<Stretch> runs(view.sizes.size());
  Values counts(runs.size());
  for (int64_t axis = 0; axis < std::ssize(runs); ++axis) {
    const Value size = view.sizes[axis];
    const bool is_whole = DimOf(size).follows_from_input_shapes();
    if (!is_whole) counts[axis] = size;
    if (!view.needs_run[axis]) continue;
    const Value clean = is_whole ? p.Compute(DimOf(size)) : Value();
    runs[axis] = {p.Scalar(0), 1,
                  clean ? clean : p.Bound(p.node.output(), axis, view.limits[axis])};
  }
  return p.Finish({view.read(runs), counts});
}

// The runtime's own kernel serves where only images or channels are padded.
Outcome Resize(Padder& p) {
  const Node node = p.node;
  const Padded x = p.Input(0);
  const Shape& before = DimsOf(node.input(0));
  Values inputs = {x.buffer};
  for (int i = 1; i < node.num_inputs(); ++i) inputs.push_back(p.Input(i).buffer);
  const bool has_sizes = node.input(3) && node.input(3).shape() != Shape{0};
  Operands lengths;
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    const Dim after = DimsOf(node.output()).at(axis);
    if (x.counts[axis] ? axis > 1 || after != before[axis] : !after.follows_from_input_shapes())
      return ReadView(p, ViewOf(p, node, 0));
    if (has_sizes && node.FindAttribute("axes")) continue;
    if (has_sizes)
      lengths.emplace_back(x.counts[axis] ? p.Length(x, axis) : p.Entry(node.input(3), axis));
  }
  if (!lengths.empty()) inputs[3] = p.b.Vector(lengths);
  return p.Finish({p.b.Recompute(node, inputs)[0], x.counts});
}

}  // namespace

void AddWindows(Rules& rules) {
  rules["Resize"] = rules["Upsample"] = Resize;
  rules["Slice"] = [](Padder& p) { return ReadView(p, ViewOf(p, p.node, 0)); };
}

}  // namespace onnxmend::fixed_size
