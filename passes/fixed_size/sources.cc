// The operators at which a size begins to depend on data.
#include "passes/fixed_size/padder.h"
#include "passes/fixed_size/suppression.h"

namespace onnxmend::fixed_size {

// Each entry has a place of its own, so the scatter needs no spare one and has no race.
Padded Compact(const Padder& p, Value mask) {
  Builder& b = p.b;
  const Value length = b.SizeOf(mask, 0);
  const Value ones = b.Cast(mask, DType::kInt32);
  const Value so_far = b.Op("CumSum", {ones, b.Cast(0, DType::kInt32)});
  const Value count = b.Reduce("ReduceSum", ones, {0});
  const Value positions = b.Arange(length);
  const Value places = b.Where(mask, so_far - 1, b.Cast(positions, DType::kInt32) - so_far + count);
  return {b.Op("ScatterElements", {positions, places, positions}),
          {p.Least(p.Most(count, 0), length)}};
}

namespace {

// The buffer's order of the true entries is that of the tensor itself.
Outcome NonZero(Padder& p) {
  Builder& b = p.b;
  Padded x = p.Input(0);
  Require(!x.counts.empty(), "runtimes disagree on the NonZero of a scalar");
  if (TypeOf(x.buffer) != DType::kBool) x.buffer = ~b.Equal(x.buffer, 0);
  const Value total = b.CountOf(x.buffer);
  // Before it had Range, PyTorch wrote `arange` as a NonZero of ones.
  const bool finds_all = !x.IsPaddedFrom(0) && RangeOf(p.node.input(0)).lowest > 0;
  const Padded found = finds_all ? Padded{b.Arange(total), {total}}
                                 : Compact(p, b.Reshape(p.Masked(x, Operand(false)), {total}));
  Value rest = b.Slice(found.buffer, 0, 0, p.Bound(p.node.output(), 1, p.Length(found, 0)));
  Operands rows(x.counts.size());
  for (int64_t axis = std::ssize(x.counts) - 1; axis > 0; --axis) {
    const Value length = p.Most(p.Length(x, axis), 1);
    const Value outer = rest / length;
    rows[axis] = b.Unsqueeze(rest - outer * length, {0});
    rest = outer;
  }
  rows[0] = b.Unsqueeze(rest, {0});
  return p.Finish({b.Concat(rows, 0), {{}, found.counts[0]}});
}

Outcome Range(Padder& p) {
  Builder& b = p.b;
  auto scalar = [&](int i) { return b.Reshape(p.Input(i).buffer, {}); };
  const Value start = scalar(0);
  const Value step = scalar(2);
  const Value span = start.number() == 0.0 ? scalar(1) : scalar(1) - start;
  Value count = span;
  if (IsFloat(TypeOf(start))) {
    count = b.Op("Ceil", {span / step});
  } else if (step.number() != 1.0) {
    count = (span + step - b.Op("Sign", {step})) / step;
  }
  const Extent extent = p.ExtentOf(0, p.Scalar(count));
  return p.Finish({start + b.CastLike(b.Arange(extent.length), start) * step, {extent.count}});
}

// The counts and lengths that a list of sizes gives the last axes of the result.
Padded Blank(Padder& p, Value sizes, Operands& lengths) {
  const int64_t rank = p.Of(sizes).buffer.static_shape().value().at(0);
  Padded blank;
  for (int64_t i = 0; i < rank; ++i) {
    const Extent extent = p.ExtentOf(RankOf(p.node.output()) - rank + i, p.Entry(sizes, i));
    lengths.emplace_back(extent.length);
    blank.counts.push_back(extent.count);
  }
  return blank;
}

Outcome ConstantOfShape(Padder& p) {
  Operands lengths;
  Padded result = Blank(p, p.node.input(0), lengths);
  result.buffer = p.b.Recompute(p.node, {p.b.Vector(lengths)})[0];
  return p.Finish(result);
}

Outcome Expand(Padder& p) {
  Builder& b = p.b;
  Operands lengths;
  Padded goal = Blank(p, p.node.input(1), lengths);
  goal.buffer = b.Full(lengths, Operand(false), DType::kBool);
  Padded x = p.Input(0);
  const int64_t rank = RankOf(p.node.output());
  Values counts(rank);
  for (int64_t back = 1; back <= rank; ++back) {
    std::vector<std::pair<Padded*, int64_t>> axes;
    for (Padded* each : {&x, &goal}) {
      if (back <= std::ssize(each->counts)) axes.emplace_back(each, each->counts.size() - back);
    }
    const Extent extent = p.Broadcast(axes);
    counts[rank - back] = extent.count;
    const int64_t own = std::ssize(lengths) - back;
    if (extent.length && own >= 0) lengths[own] = extent.length;
  }
  return p.Finish({b.Expand(x.buffer, lengths), counts});
}

}  // namespace

void AddSources(Rules& rules) {
  rules["ConstantOfShape"] = ConstantOfShape;
  rules["Expand"] = Expand;
  rules["NonMaxSuppression"] = Suppress;
  rules["NonZero"] = NonZero;
  rules["Range"] = Range;
}

}  // namespace onnxmend::fixed_size
