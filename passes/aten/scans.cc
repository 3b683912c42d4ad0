// Cumulative operators, and differences. ONNX has only CumSum.
#include "passes/aten/scans.h"

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

Value InResultType(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return b.Cast(x, args.Type("dtype", IsFloat(TypeOf(x)) ? x.dtype() : DType::kInt64));
}

// As precise as PyTorch's running totals, and in a type that runtimes take.
Value AsAccumulator(Builder& b, Value x) {
  return AtLeast1D(b, IsFloat(x.dtype()) ? Widen(b, x) : WidenInteger(b, x));
}

Outcome CumSum(Builder& b, const Arguments& args) {
  const Value x = InResultType(b, args);
  return b.CastLike(ScalarIfLike(b, b.Op("CumSum", {AsAccumulator(b, x), args.Int("dim")}), x), x);
}

Value Accumulate(Builder& b, Value x, int64_t axis, Value (*combine)(Builder&, Value, Value)) {
  const Values totals =
      Scan(b, {AsAccumulator(b, x)}, axis, [&](const Values& before, const Values& after) {
        return Values{combine(b, before[0], after[0])};
      });
  return b.CastLike(ScalarIfLike(b, totals[0], x), x);
}

Outcome CumProd(Builder& b, const Arguments& args) {
  return Accumulate(b, InResultType(b, args), args.Int("dim"),
                    [](Builder&, Value x, Value y) { return x * y; });
}

Outcome LogCumSumExp(Builder& b, const Arguments& args) {
  return Accumulate(b, args["self"], args.Int("dim"), LogAddExp);
}

// Of equal elements the last one counts, and a NaN beats any number.
Values CumExtreme(Builder& b, const Arguments& args, bool largest) {
  const Value self = args["self"];
  const Value x = WidenInteger(b, AtLeast1D(b, self));
  const int64_t axis = args.Int("dim");
  const Values best =
      Scan(b, {x, Places(b, x, axis)}, axis, [&](const Values& before, const Values& after) {
        Value wins = largest ? after[0] >= before[0] : after[0] <= before[0];
        if (IsFloat(x.dtype())) wins = wins | IsNaN(b, after[0]);
        return Values{b.Where(wins, after[0], before[0]), b.Where(wins, after[1], before[1])};
      });
  return {b.CastLike(ScalarIfLike(b, best[0], self), self), ScalarIfLike(b, best[1], self)};
}

Outcome Diff(Builder& b, const Arguments& args) {
  constexpr int64_t kHighestOrder = 256;
  const int64_t order = args.Int("n");
  const int64_t axis = args.Int("dim");
  Require(order >= 0 && order <= kHighestOrder, "its order is not from 0 to {}", kHighestOrder);
  if (order == 0) return args["self"];
  Operands parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (args.Has(name)) parts.emplace_back(args[name]);
  }
  const Values promoted = b.Promote(parts);
  Value x = b.Concat({promoted.begin(), promoted.end()}, axis);
  for (int64_t i = 0; i < order; ++i) {
    const Value after = b.Slice(x, axis, 1, INT64_MAX);
    const Value before = b.Slice(x, axis, 0, -1);
    x = x.dtype() == DType::kBool ? b.Op("Xor", {after, before}) : after - before;
  }
  return x;
}

}  // namespace

// Hillis and Steele's scan: in each step, the stretch that an element has absorbed doubles.
Values Scan(Builder& b, const Values& state, int64_t axis,
            const std::function<Values(const Values&, const Values&)>& combine) {
  const Value length = b.SizeOf(state[0], axis);
  const Value places = b.Arange(length);
  return ForPowersOfTwo(b, length, state, [&](Value stride, const Values& after) {
    const Value sources = b.Max(places - stride, 0);
    const Value is_complete =
        AlongAxis(b, places < stride, AxisOf(state[0], axis), RankOf(state[0]));
    Values before;
    for (Value part : after) before.push_back(b.Gather(part, sources, axis));
    Values next = combine(before, after);
    for (size_t i = 0; i < next.size(); ++i) next[i] = b.Where(is_complete, after[i], next[i]);
    return next;
  });
}

Value Places(Builder& b, Value x, int64_t axis) {
  const Value places = b.Arange(b.SizeOf(x, axis));
  return b.Expand(AlongAxis(b, places, AxisOf(x, axis), RankOf(x)), {b.ShapeOf(x)});
}

void AddScans(Lowerings& lowerings) {
  lowerings.Add("cumsum(Tensor self, int dim, int? dtype=None)", CumSum);
  lowerings.Add("cumprod(Tensor self, int dim, int? dtype=None)", CumProd);
  lowerings.Add("cummax(Tensor self, int dim)",
                [](Builder& b, const Arguments& args) { return CumExtreme(b, args, true); });
  lowerings.Add("cummin(Tensor self, int dim)",
                [](Builder& b, const Arguments& args) { return CumExtreme(b, args, false); });
  lowerings.Add("logcumsumexp(Tensor self, int dim)", LogCumSumExp);
  lowerings.Add("diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None)",
                Diff);
}

}  // namespace onnxmend::aten
