// Reductions in terms of each other.
#include <cmath>

#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

Value Opposite(Value x) {
  Require(IsFloat(TypeOf(x)) || (IsInteger(x.dtype()) && !IsUnsigned(x.dtype())),
          "its values have no sign");
  return IsFloat(x.dtype()) ? -x : -1 - x;
}

Outcome Reduction(Node node, Builder& b) {
  Value x = node.input(0);
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  Require(axes.has_value(), "its axes are not constant");
  if (axes->empty() && node.GetInt("noop_with_empty_axes", 0) == 0) axes = Iota(0, RankOf(x));
  const bool keeps = node.GetInt("keepdims", 1) != 0;
  auto over = [&](std::string_view op_type, Value y, bool keeps_axes) {
    return axes->empty() ? y : b.Reduce(op_type, y, *axes, keeps_axes);
  };
  auto sum = [&](Value y) { return over("ReduceSum", y, keeps); };
  if (node.Is("ReduceMin")) return Opposite(over("ReduceMax", Opposite(x), keeps));
  if (node.Is("ReduceMax")) return Opposite(over("ReduceMin", Opposite(x), keeps));
  if (node.Is("ReduceL1")) return sum(b.Op("Abs", {x}));
  if (node.Is("ReduceSumSquare")) return sum(x * x);

  Require(IsFloat(TypeOf(x)) || node.Is("ReduceMean"),
          "the standard does not say how integers are rounded");
  x = IsFloat(x.dtype()) ? b.Cast(x, WorkingFloat(x)) : x;
  Value result;
  if (node.Is("ReduceMean")) {
    Value count = b.Cast(1, DType::kInt64);
    for (const int64_t axis : *axes) count = count * b.SizeOf(x, axis);
    result = sum(x) / b.CastLike(count, x);
  } else if (node.Is("ReduceLogSumExp")) {
    // An infinite maximum would cancel to NaN.
    const Value largest = over("ReduceMax", x, true);
    const Value shift = b.Where(b.Op("Abs", {largest}) < INFINITY, largest, 0);
    result =
        b.Op("Log", {sum(b.Op("Exp", {x - shift}))}) + (keeps ? shift : b.Squeeze(shift, *axes));
  } else {
    result = node.Is("ReduceL2") ? b.Op("Sqrt", {sum(x * x)}) : b.Op("Log", {sum(x)});
  }
  return b.CastLike(result, node.input(0));
}

Outcome Extremum(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t axis = AxisOf(x, node.GetInt("axis", 0));
  const Value is_best =
      b.Equal(x, b.Reduce(node.Is("ArgMax") ? "ReduceMax" : "ReduceMin", x, {axis}, true));
  const bool takes_last = node.GetInt("select_last_index", 0) != 0;
  const Value other = takes_last ? b.Cast(0, DType::kInt64) : b.SizeOf(x, axis) - 1;
  return b.Reduce(takes_last ? "ReduceMax" : "ReduceMin",
                  b.Where(is_best, PositionsAlong(b, x, axis), other), {axis},
                  node.GetInt("keepdims", 1) != 0);
}

Value Norm(Builder& b, Value x, const Ints& axes, int64_t p) {
  Require(p >= 1, "its p is {}", p);
  if (p <= 2) return b.Reduce(p == 1 ? "ReduceL1" : "ReduceL2", x, axes, true);
  const Value powers = b.Op("Pow", {b.Op("Abs", {x}), b.CastLike(p, x)});
  return b.Op("Pow", {b.Reduce("ReduceSum", powers, axes, true),
                      b.CastLike(1.0 / static_cast<double>(p), x)});
}

Outcome GlobalLpPool(Node node, Builder& b) {
  const Value x = node.input(0);
  if (RankOf(x) < 3) return NoMatch();
  return b.CastLike(Norm(b, b.Cast(x, WorkingFloat(x)), Iota(2, RankOf(x)), node.GetInt("p", 2)),
                    x);
}

Outcome LpNormalization(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  const Value norm = Norm(b, x, {node.GetInt("axis", -1)}, node.GetInt("p", 2));
  return b.CastLike(x / b.Where(b.Equal(norm, 0), 1, norm), node.input(0));
}

}  // namespace

void AddReductions(Decompositions& table) {
  for (const char* name : {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                           "ReduceMean", "ReduceMin", "ReduceSumSquare"})
    table[name] = {Reduction};
  table["ArgMax"] = table["ArgMin"] = {Extremum};
  table["GlobalLpPool"] = {GlobalLpPool};
  table["LpNormalization"] = {LpNormalization};
}

}  // namespace onnxmend::decompose
