// Operators that combine the entries of an axis. The padding is first set to what changes nothing.
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

Values WithBuffer(const Padder& p, Value buffer) {
  Values inputs = {buffer};
  for (int i = 1; i < p.node.num_inputs(); ++i) inputs.push_back(p.Input(i).buffer);
  return inputs;
}

Values CountsAfter(Node node, const Padded& x, const Ints& reduced) {
  Values counts;
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
    if (std::ranges::count(reduced, axis) == 0) {
      counts.push_back(x.counts[axis]);
    } else if (node.GetInt("keepdims", 1) != 0) {
      counts.emplace_back();
    }
  }
  return counts;
}

// A runtime may refuse to reduce nothing.
Value NotEmpty(const Padder& p, Padded x, const Ints& axes, const Operand& fill) {
  for (const int64_t axis : axes) {
    if (x.counts[axis]) x.buffer = p.Fit(x.buffer, axis, p.Most(p.Length(x, axis), 1));
  }
  return p.Masked(x, fill, axes);
}

Outcome Reduction(Padder& p) {
  const Node node = p.node;
  const Padded x = p.Input(0);
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  Require(axes.has_value(), "its axes are not constant");
  if (axes->empty() && node.GetInt("noop_with_empty_axes", 0) == 0)
    axes = Iota(0, RankOf(x.buffer));
  for (int64_t& axis : *axes) axis = AxisOf(x.buffer, axis);
  const Values counts = CountsAfter(node, x, *axes);
  if (node.Is("ReduceMean") &&
      std::ranges::any_of(*axes, [&](int64_t axis) { return static_cast<bool>(x.counts[axis]); })) {
    Value count = p.Scalar(1);
    for (const int64_t axis : *axes) count = count * p.Count(x, axis);
    const DType wide =
        PromoteTypes(TypeOf(x.buffer), IsFloat(TypeOf(x.buffer)) ? DType::kFloat32 : DType::kInt32);
    const Value sum = p.b.Reduce("ReduceSum", p.b.Cast(p.Masked(x, 0, axes), wide), *axes,
                                 node.GetInt("keepdims", 1) != 0);
    return p.Finish({p.b.CastLike(sum / p.b.Cast(p.Most(count, 1), wide), x.buffer), counts});
  }
  Operand fill = node.Is("ReduceProd") ? 1 : 0;
  if (node.Is("ReduceMax") || node.Is("ReduceMin") || node.Is("ReduceLogSumExp"))
    fill = Extreme(x.buffer, node.Is("ReduceMin"));
  Value result = p.b.Recompute(node, WithBuffer(p, p.Masked(x, fill, axes)))[0];
  // Kernels subtract the maximum, which gives NaN if all there is is padding.
  for (const int64_t axis : node.Is("ReduceLogSumExp") ? *axes : Ints()) {
    if (x.counts[axis]) result = p.b.Where(x.counts[axis] > 0, result, fill);
  }
  return p.Finish({result, counts});
}

Outcome ArgExtremum(Padder& p) {
  const Padded x = p.Input(0);
  const int64_t axis = AxisOf(x.buffer, p.node.GetInt("axis", 0));
  const Value masked = NotEmpty(p, x, {axis}, Extreme(x.buffer, p.node.Is("ArgMin")));
  Value found = p.b.Recompute(p.node, {masked})[0];
  if (x.counts[axis] && p.node.GetInt("select_last_index", 0) != 0)
    found = p.b.Min(found, x.counts[axis] - 1);
  return p.Finish({found, CountsAfter(p.node, x, {axis})});
}

Outcome Softmax(Padder& p) {
  const Padded x = p.Input(0);
  const bool flattens = p.node.opset() < 13;
  const int64_t axis = AxisOf(x.buffer, p.node.GetInt("axis", flattens ? 1 : -1));
  const Ints axes = Iota(axis, flattens ? RankOf(x.buffer) : axis + 1);
  return p.Finish({p.b.Recompute(p.node, {p.Masked(x, -INFINITY, axes)})[0], x.counts});
}

Outcome CumSum(Padder& p) {
  const Padded x = p.Input(0);
  const Value masked = p.node.GetInt("reverse", 0) != 0 ? p.Masked(x, 0) : x.buffer;
  return p.Finish({p.b.Recompute(p.node, WithBuffer(p, masked))[0], x.counts});
}

// Among equals the lower index comes first, so the padding comes last.
Outcome TopK(Padder& p) {
  const Node node = p.node;
  Padded x = p.Input(0);
  const int64_t axis = AxisOf(x.buffer, node.GetInt("axis", -1));
  const Value count = node.input(1) ? p.Entry(node.input(1), 0) : p.Scalar(node.GetInt("k", 0));
  const bool is_largest = node.GetInt("largest", 1) != 0;
  const bool is_whole = DimOf(count).follows_from_input_shapes();
  const Value length = is_whole ? count : p.Bound(node.output(), axis, p.Length(x, axis));
  if (is_whole && x.counts[axis])
    x.buffer = p.Fit(x.buffer, axis, p.Most(p.Length(x, axis), length));
  Values results = p.b.MultiOp(
      2, "TopK", {p.Masked(x, Extreme(x.buffer, !is_largest), Ints{axis}), p.b.Vector({length})},
      {{"axis", axis}, {"largest", is_largest}});
  x.counts[axis] = is_whole ? Value() : p.Least(p.Most(count, 0), p.Length(x, axis));
  for (const int i : {0, 1}) results[i] = p.Finish({results[i], x.counts}, node.output(i));
  return results;
}

}  // namespace

void AddReductions(Rules& rules) {
  for (const std::string& name : Reductions()) rules[name] = Reduction;
  rules["ArgMax"] = rules["ArgMin"] = ArgExtremum;
  rules["CumSum"] = CumSum;
  rules["Hardmax"] = rules["LogSoftmax"] = rules["Softmax"] = Softmax;
  rules["TopK"] = TopK;
}

}  // namespace onnxmend::fixed_size
