#include "passes/fuse/layout.h"

#include <algorithm>

#include "passes/fuse/fuser.h"

namespace onnxmend::fuse {
namespace {

using Runs = std::vector<Layout::Run>;

// Joins the runs that continue one another.
Runs Joined(const std::vector<Runs>& axes) {
  Runs all;
  for (const Runs& axis : axes) {
    for (const Layout::Run& run : axis) {
      if (!all.empty() && all.back().stride == run.size * run.stride) {
        all.back() = {all.back().size * run.size, run.stride};
      } else {
        all.push_back(run);
      }
    }
  }
  return all;
}

bool Divides(Dim part, Dim whole) { return part != 0 && FloorDiv(whole, part) * part == whole; }

// Deals the runs out to the axes of a new shape, from the last.
bool Regroup(Layout& layout, const Shape& shape) {
  Runs runs = Joined(layout.axes);
  layout.axes.assign(shape.size(), {});
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (Dim wanted = shape[axis]; wanted != 1;) {
      if (runs.empty()) return false;
      Layout::Run& run = runs.back();
      const Dim taken = Divides(wanted, run.size) ? wanted : run.size;
      if (!Divides(taken, wanted)) return false;
      layout.axes[axis].insert(layout.axes[axis].begin(), {taken, run.stride});
      wanted = FloorDiv(wanted, taken);
      run = {FloorDiv(run.size, taken), run.stride * taken};
      if (run.size == 1) runs.pop_back();
    }
  }
  return runs.empty();
}

bool Narrow(Layout& layout, int64_t axis, int64_t start, int64_t size) {
  const std::optional<Dim> stride = layout.StrideOf(static_cast<int>(axis));
  if (!stride) return false;
  layout.offset = layout.offset + *stride * start;
  layout.axes[axis] = size == 1 ? Runs() : Runs{{size, *stride}};
  return true;
}

// From the layout of the first input of the value's producer to that of the value.
bool Advance(Layout& layout, Value value) {
  const Node node = value.producer();
  const Value x = node.input(0);
  if (HasTrait(node, OpTrait::kView)) return Regroup(layout, DimsOf(value));
  if (const std::optional<Part> part = AsPart(value))
    return Narrow(layout, part->axis, part->start, part->size);
  if (node.Is("Transpose")) {
    const Ints perm = node.GetInts("perm");
    const std::vector<Runs> before = std::exchange(layout.axes, {});
    for (const int64_t axis : perm) layout.axes.push_back(before.at(AxisOf(x, axis)));
    return std::ssize(perm) == RankOf(x);
  }
  const std::optional<Ints> index = node.input(1).ints();
  if (!node.Is("Gather") || !index || index->size() != 1 || index->front() < 0) return false;
  return Narrow(layout, AxisOf(x, node.GetInt("axis", 0)), index->front(), 1) &&
         Regroup(layout, DimsOf(value));
}

Layout Trace(Value value, int steps) {
  const Node node = value.producer();
  double scale = 1;
  const Value unscaled = Unscaled(value, scale);
  const bool may_move = HasTrait(node, OpTrait::kView) || node.Is("Transpose") ||
                        node.Is("Gather") || node.Is("Slice") || node.Is("Split");
  if (steps > 0 && (unscaled || (may_move && node.input(0).rank()))) {
    Layout layout = Trace(unscaled ? unscaled : node.input(0), steps - 1);
    layout.scale *= scale;
    layout.path.push_back(value);
    if (unscaled || Advance(layout, value)) return layout;
  }
  Layout whole{.source = value, .axes = std::vector<Runs>(RankOf(value)), .path = {value}};
  Dim stride = 1;
  for (size_t axis = whole.axes.size(); axis-- > 0;) {
    const Dim size = DimsOf(value)[axis];
    if (size != 1) whole.axes[axis] = {{size, stride}};
    stride = stride * size;
  }
  return whole;
}

}  // namespace

std::optional<Dim> Layout::StrideOf(int axis) const {
  const Runs runs = Joined({axes.at(axis)});
  if (runs.size() > 1) return std::nullopt;
  return runs.empty() ? Dim(0) : runs[0].stride;
}

Layout LayoutOf(Value value) {
  constexpr int kFarthest = 16;
  return Trace(value, kFarthest);
}

Value Unscaled(Value value, double& scale) {
  Value x;
  Value number;
  if (!Match(value, m::AnyOf(m::Op("Mul", m::Capture(x), Scalar(number)),
                             m::Op("Div", m::Capture(x), Scalar(number)))) ||
      !x.rank() || x.rank() != value.rank())
    return {};
  scale = value.producer().Is("Mul") ? scale * *number.number() : scale / *number.number();
  return x;
}

}  // namespace onnxmend::fuse
