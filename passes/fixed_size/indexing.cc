// Gathers and scatters. An index in the padding reads entry 0, and writes to a spare one.
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

// A negative index counts from the true end.
Value FromFront(const Padder& p, Value indices, const Operands& counts, const Operands& lengths) {
  Builder& b = p.b;
  auto list = [&](const Operands& sizes) {
    return b.CastLike(sizes.size() == 1 ? sizes[0] : Operand(b.Vector(sizes)), indices);
  };
  if (RangeOf(p.node.input(1)).lowest < 0)
    indices = b.Where(indices < 0, indices + list(counts), indices);
  // A bound that is exceeded must not make the model fail.
  return p.ledger.has_bounds() ? b.Max(b.Min(indices, list(lengths) - 1), 0) : indices;
}

// For the axes of `data` from `first` on that one entry of the indices covers.
Padded IndicesInto(const Padder& p, const Padded& data, int64_t first, int64_t depth,
                   bool pads_data) {
  Padded indices = p.Input(1);
  Operands counts;
  Operands lengths;
  for (int64_t axis = first; axis < first + depth; ++axis) {
    counts.emplace_back(p.Count(data, axis));
    lengths.emplace_back(p.Length(data, axis));
    pads_data |= static_cast<bool>(data.counts.at(axis));
  }
  if (pads_data) indices.buffer = FromFront(p, indices.buffer, counts, lengths);
  return indices;
}

int64_t DepthOf(const Padder& p) {
  const std::optional<int64_t> depth = DimsOf(p.node.input(1)).back().constant();
  Require(depth.has_value(), "the length of its indices is not known");
  return *depth;
}

Outcome Gather(Padder& p) {
  Padded data = p.Input(0);
  const int64_t axis = AxisOf(data.buffer, p.node.GetInt("axis", 0));
  const Padded indices = IndicesInto(p, data, axis, 1, false);
  if (indices.IsPaddedFrom(0)) data.buffer = p.Readable(data.buffer, axis, indices.buffer);
  Values& counts = data.counts;
  counts.insert(counts.erase(counts.begin() + axis), indices.counts.begin(), indices.counts.end());
  return p.Finish({p.b.Gather(data.buffer, p.Masked(indices, 0), axis), counts});
}

Outcome GatherND(Padder& p) {
  if (p.node.GetInt("batch_dims", 0) != 0) return NoMatch();
  Padded data = p.Input(0);
  const int64_t depth = DepthOf(p);
  const Padded indices = IndicesInto(p, data, 0, depth, false);
  for (int64_t axis = 0; axis < depth && indices.IsPaddedFrom(0); ++axis)
    data.buffer = p.Readable(data.buffer, axis, indices.buffer);
  Values counts(indices.counts.begin(), indices.counts.end() - 1);
  counts.insert(counts.end(), data.counts.begin() + depth, data.counts.end());
  return p.Finish({p.b.Op("GatherND", {data.buffer, p.Masked(indices, 0)}), counts});
}

// Beside `along`, the indices may be no longer than the data.
void KeepWithin(const Padder& p, Padded& indices, Padded& data, int64_t along) {
  for (int64_t axis = 0; axis < RankOf(data.buffer); ++axis) {
    const Value length = p.Length(data, axis);
    if (axis == along) continue;
    if (indices.counts.at(axis)) {
      indices.buffer = p.b.Slice(indices.buffer, axis, 0, length);
    } else if (data.counts[axis]) {
      data.buffer = p.Fit(data.buffer, axis, p.Most(length, p.Length(indices, axis)));
    }
  }
}

Outcome GatherElements(Padder& p) {
  Padded data = p.Input(0);
  const int64_t axis = AxisOf(data.buffer, p.node.GetInt("axis", 0));
  Padded indices = IndicesInto(p, data, axis, 1, false);
  KeepWithin(p, indices, data, axis);
  if (indices.IsPaddedFrom(0)) data.buffer = p.Readable(data.buffer, axis, indices.buffer);
  return p.Finish({p.b.Recompute(p.node, {data.buffer, p.Masked(indices, 0)})[0], indices.counts});
}

// `scatter` gets the data with a spare entry along the axis, and that entry's position.
Outcome WithSpare(Padder& p, const Padded& data, int64_t axis,
                  const std::function<Value(Value, Value)>& scatter) {
  const Value length = p.Length(data, axis);
  const Value written = scatter(p.Fit(data.buffer, axis, length + 1), length);
  return p.Finish({p.b.Slice(written, axis, 0, length), data.counts});
}

Outcome ScatterND(Padder& p) {
  Builder& b = p.b;
  Padded data = p.Input(0);
  Padded updates = p.Input(2);
  const int64_t depth = DepthOf(p);
  Padded indices = IndicesInto(p, data, 0, depth, true);
  const int64_t outer = RankOf(indices.buffer) - 1;
  for (int64_t axis = 0; axis < outer; ++axis) p.Align({{&indices, axis}, {&updates, axis}});
  for (int64_t axis = depth; axis < RankOf(data.buffer); ++axis)
    p.Align({{&data, axis}, {&updates, axis - depth + outer}});
  if (!indices.IsPaddedFrom(0))
    return p.Finish(
        {b.Recompute(p.node, {data.buffer, indices.buffer, updates.buffer})[0], data.counts});
  return WithSpare(p, data, 0, [&](Value roomy, Value spare) {
    const Value places = p.Masked(indices, b.Vector({spare, Ints(depth - 1, 0)}));
    return b.Recompute(p.node, {roomy, places, updates.buffer})[0];
  });
}

// The indices before an Expand that repeats each for a whole row, or null.
Value RowIndices(Node scatter) {
  const Node expand = scatter.input(1).producer();
  const Value rows = expand.input(0);
  if (!expand.Is("Expand") || scatter.GetInt("axis", 0) != 0 || rows.rank() <= 1 ||
      rows.rank() != expand.output().rank())
    return {};
  const Shape& shape = DimsOf(expand.output());
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (DimsOf(rows)[axis] != 1 || DimsOf(scatter.input(0)).at(axis) != shape[axis]) return {};
  }
  return DimsOf(rows)[0] == shape[0] ? rows : Value();
}

Outcome ScatterElements(Padder& p) {
  Builder& b = p.b;
  Padded data = p.Input(0);
  Padded updates = p.Input(2);
  const int64_t along = AxisOf(data.buffer, p.node.GetInt("axis", 0));
  Padded indices = IndicesInto(p, data, along, 1, true);
  KeepWithin(p, indices, data, along);
  for (int64_t axis = 0; axis < RankOf(data.buffer); ++axis)
    p.Align({{&indices, axis}, {&updates, axis}});
  auto write = [&](Value into, Value spare) {
    return b.Recompute(p.node, {into, p.Masked(indices, spare), updates.buffer})[0];
  };
  // What is written into the data's own padding does no harm.
  bool needs_spare =
      static_cast<bool>(indices.counts[along]) || !Proven(AtLeast(DimsOf(data.buffer)[along], 1));
  for (int64_t axis = 0; axis < RankOf(data.buffer); ++axis) {
    needs_spare |=
        indices.counts[axis] && DimOf(indices.counts[axis]) != DimOf(p.Count(data, axis));
  }
  if (needs_spare) return WithSpare(p, data, along, write);
  return p.Finish({write(data.buffer, p.Scalar(0)), data.counts});
}

}  // namespace

Outcome ScatterRows(Node node, Builder& b) {
  const Value rows = RowIndices(node);
  if (!IsSizedByData(rows) || node.GetString("reduction", "none") != "none") return NoMatch();
  const Value indices = b.Cast(b.Squeeze(rows, Iota(2, RankOf(rows))), DType::kInt64);
  return b.Op("ScatterND", {node.input(0), indices, node.input(2)});
}

void AddIndexing(Rules& rules) {
  rules["Gather"] = Gather;
  rules["GatherElements"] = GatherElements;
  rules["GatherND"] = GatherND;
  rules["Scatter"] = rules["ScatterElements"] = ScatterElements;
  rules["ScatterND"] = ScatterND;
}

}  // namespace onnxmend::fixed_size
