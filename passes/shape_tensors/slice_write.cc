// Exporters turn x[:, 2:4] = y into a ScatterND with one coordinate for every element written.
#include <algorithm>

#include "passes/shape_tensors/scatters.h"

namespace onnxmend::shape_tensors {
namespace {

constexpr int kMostSteps = 16;

// An integer tensor that counts up from `start` along one axis and repeats along all others.
struct Ramp {
  Dim start;
  // Counted from the last axis, which broadcasting keeps. Nothing if all elements are `start`.
  std::optional<int64_t> axis;
};

// Reads every `stride`-th element of the tensor, from `offset` on, as a tensor of `shape`.
std::optional<Ramp> ScanRamp(const Tensor& tensor, const Ints& shape, int64_t offset,
                             int64_t stride) {
  const int64_t count = tensor.size() / stride;
  if (count == 0) return std::nullopt;
  auto at = [&](int64_t i) { return tensor.IntAt(offset + i * stride); };
  Ramp ramp{at(0), std::nullopt};
  int64_t period = 1;
  int64_t length = 1;
  for (int64_t axis = std::ssize(shape), step = 1; axis-- > 0; step *= shape[axis]) {
    if (shape[axis] == 1 || at(step) == at(0)) continue;
    ramp.axis = axis - std::ssize(shape);
    period = step;
    length = shape[axis];
  }
  if (at(0) > INT64_MAX - length) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) {
    if (at(i) != at(0) + i / period % length) return std::nullopt;
  }
  return ramp;
}

std::optional<Dim> OneElement(Value value) {
  const auto& elements = value.facts().elements;
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

// Where `axis` of `from` lies in `to`, if the two differ only in axes of one.
std::optional<int64_t> FollowAxis(const Shape& from, const Shape& to, int64_t axis) {
  std::optional<int64_t> found;
  int64_t j = std::ssize(to) - 1;
  for (int64_t i = std::ssize(from) - 1; i >= 0; --i) {
    if (from[i] == 1) continue;
    while (j >= 0 && to[j] == 1) --j;
    if (j < 0 || to[j] != from[i]) return std::nullopt;
    if (i - std::ssize(from) == axis) found = j - std::ssize(to);
    --j;
  }
  return found;
}

std::optional<Ramp> FindRamp(Value value, int steps = 0) {
  if (!value.rank() || steps == kMostSteps) return std::nullopt;
  if (value.constant()) return ScanRamp(*value.constant(), value.constant()->shape(), 0, 1);
  if (const std::optional<Dim> only = OneElement(value)) return Ramp{*only, std::nullopt};
  const Node node = value.producer();
  if (node.Is("Range")) {
    const std::optional<Dim> start = OneElement(node.input(0));
    return start && node.input(2).number() == 1.0 ? std::optional(Ramp{*start, -1}) : std::nullopt;
  }

  const bool is_view = node.Is("Reshape") || node.Is("Unsqueeze") || node.Is("Squeeze");
  if (!is_view && !node.Is("Expand") && !node.Is("Slice")) return std::nullopt;
  std::optional<Ramp> ramp = FindRamp(node.input(0), steps + 1);
  if (!ramp || !ramp->axis) return ramp;
  const Shape& from = DimsOf(node.input(0));
  if (node.Is("Expand")) {
    if (-*ramp->axis > std::min(RankOf(node.input(0)), RankOf(value))) return std::nullopt;
    return from.end()[*ramp->axis] == DimsOf(value).end()[*ramp->axis] ? ramp : std::nullopt;
  }
  if (is_view) {
    ramp->axis = FollowAxis(from, DimsOf(value), *ramp->axis);
    return ramp->axis ? ramp : std::nullopt;
  }
  const std::optional<Dim> start = OneElement(node.input(1));
  if (from.size() != 1 || !start || (node.input(4) && node.input(4).number() != 1.0))
    return std::nullopt;
  ramp->start =
      ramp->start + Select(AtLeast(*start, 0), Min(*start, from[0]), Max(*start + from[0], 0));
  return ramp;
}

std::optional<Ramp> FindColumn(Value indices, int64_t column, int64_t depth) {
  if (const std::optional<Tensor>& tensor = indices.constant()) {
    return ScanRamp(*tensor, {tensor->shape().begin(), tensor->shape().end() - 1}, column, depth);
  }
  const Node node = indices.producer();
  if (depth > 1) {
    if (!node.Is("Concat") || node.num_inputs() != depth ||
        AxisOf(indices, node.GetInt("axis", 0)) != RankOf(indices) - 1)
      return std::nullopt;
    indices = node.input(static_cast<int>(column));
    if (!indices.rank() || DimsOf(indices).at(AxisOf(indices, -1)) != 1) return std::nullopt;
  }
  std::optional<Ramp> ramp = FindRamp(indices);
  if (ramp && ramp->axis && ++*ramp->axis == 0) ramp->axis.reset();
  return ramp;
}

// The part of one axis that is written.
struct Span {
  Dim start;
  Dim length;
};

std::optional<std::vector<Span>> FindSpans(Value data, Value indices) {
  Shape grid = DimsOf(indices);
  const int64_t depth = grid.back().constant().value_or(0);
  grid.pop_back();
  if (depth == 0 || depth > RankOf(data)) return std::nullopt;
  std::vector<Span> spans;
  int64_t last_axis = -std::ssize(grid) - 1;
  for (int64_t column = 0; column < depth; ++column) {
    const std::optional<Ramp> ramp = FindColumn(indices, column, depth);
    if (!ramp || (ramp->axis && std::exchange(last_axis, *ramp->axis) >= *ramp->axis))
      return std::nullopt;
    Span span{ramp->start, ramp->axis ? std::exchange(grid.end()[*ramp->axis], 1) : 1};
    if (Proven(AtLeast(0, span.start + span.length)) && Proven(AtLeast(-1, span.start)))
      span.start = span.start + DimsOf(data).at(column);
    if (!Proven(AtLeast(span.start, 0))) return std::nullopt;
    spans.push_back(span);
  }
  // Any other axis would write the same place twice.
  return Product(grid) == 1 ? std::optional(spans) : std::nullopt;
}

}  // namespace

Outcome SliceWrite(Node scatter, Builder& b) {
  const Value data = scatter.input(0);
  const Value updates = scatter.input(2);
  if (scatter.GetString("reduction", "none") != "none" || !data.rank() ||
      scatter.input(1).rank().value_or(0) == 0)
    return NoMatch();
  const std::optional<std::vector<Span>> spans = FindSpans(data, scatter.input(1));
  if (!spans) return NoMatch();

  // From the outside in, cut down to the written block; then from the inside out, put it back.
  struct Cut {
    int64_t axis;
    Value before;
    Value after;
  };
  std::vector<Cut> cuts;
  Value block = data;
  for (int64_t axis = 0; axis < std::ssize(*spans); ++axis) {
    const auto [start, length] = (*spans)[axis];
    const Dim size = DimsOf(data).at(axis);
    if (length == size) continue;
    const Value from = b.Materialize({start}, scatter.inputs());
    const Value to = b.Materialize({start + length}, scatter.inputs());
    // An index out of range goes unnoticed if another axis makes the write empty.
    const bool is_sound = Proven(AtLeast(size, start + length)) ||
                          Proven(AtLeast(Product(DimsOf(scatter.input(1))), 1));
    if (!from || !to || !is_sound) return NoMatch();
    cuts.push_back({axis, start == 0 ? Value() : b.Slice(block, axis, 0, from),
                    start + length == size ? Value() : b.Slice(block, axis, to, INT32_MAX)});
    block = b.Slice(block, axis, from, to);
  }
  Shape block_shape = DimsOf(data);
  for (size_t axis = 0; axis < spans->size(); ++axis) block_shape[axis] = (*spans)[axis].length;
  const Value sizes = b.Materialize(block_shape, scatter.inputs());
  Value result = b.Reshape(updates, {sizes ? sizes : b.ShapeOf(block)});
  for (size_t i = cuts.size(); i-- > 0;) {
    Operands parts = {result};
    if (cuts[i].before) parts.insert(parts.begin(), cuts[i].before);
    if (cuts[i].after) parts.emplace_back(cuts[i].after);
    result = b.Concat(parts, cuts[i].axis);
  }
  return result;
}

}  // namespace onnxmend::shape_tensors
