// Inverses, solutions and determinants. ONNX has only Det, so the rest is Gauss-Jordan elimination
// with partial pivoting, on all matrices of a batch at once.
#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

// Transforms and poses are this small. Larger matrices take a Loop.
constexpr int64_t kLargestUnrolled = 4;

Value IdentityLike(Builder& b, Value a) {
  const Value positions = b.Arange(b.SizeOf(a, -1));
  return b.Expand(b.CastLike(b.Equal(b.Unsqueeze(positions, {1}), positions), a), {b.ShapeOf(a)});
}

struct Elimination {
  // Its first columns become the identity.
  Value matrix;
  // [..., rows, 1]. Their product is the determinant.
  Value pivots;
};

Elimination ClearColumn(Builder& b, const Elimination& state, Value k) {
  Value m = state.matrix;
  const int64_t row_axis = AxisOf(m, -2);
  const Value at = b.Unsqueeze(k, {0});
  auto column = [&](Value x) { return b.Gather(x, at, row_axis + 1); };
  const Value rows = b.Unsqueeze(b.Arange(b.SizeOf(m, row_axis)), {1});
  const Value candidates = b.Where(rows < k, -1, b.Op("Abs", {column(m)}));
  const Value best = b.Op("ArgMax", {candidates}, {{"axis", row_axis}});
  const Value pivot_row =
      b.Op("GatherElements", {m, b.Expand(best, {b.SizeOf(m, -1)})}, {{"axis", row_axis}});
  m = b.Where(b.Equal(rows, best), b.Gather(m, at, row_axis), m);

  // A singular matrix has no inverse to get wrong, but its determinant must come out as 0.
  const Value pivot = column(pivot_row);
  const Value unit_row = pivot_row / b.Where(b.Equal(pivot, 0), 1, pivot);
  const Value is_current = b.Equal(rows, k);
  return {b.Where(is_current, unit_row, m - column(m) * unit_row),
          b.Where(is_current, b.Where(b.Equal(best, k), pivot, -pivot), state.pivots)};
}

Elimination Eliminate(Builder& b, Value m) {
  Require(IsFloat(TypeOf(m)), "its matrix is {}", Name(m.dtype()));
  const Value size = b.SizeOf(m, -2);
  Elimination state = {m, b.Full({b.ShapeOf(m, 0, -1), 1}, 1, TypeOf(m))};
  if (size.number() && *size.number() <= kLargestUnrolled) {
    for (const int64_t k : Iota(0, size.ints()->front())) {
      state = ClearColumn(b, state, b.Cast(k, DType::kInt64));
    }
    return state;
  }
  const Values last = b.Loop(size, {state.matrix, state.pivots}, [&](Value k, const Values& now) {
    const Elimination next = ClearColumn(b, {now[0], now[1]}, k);
    return Values{next.matrix, next.pivots};
  });
  return {last[0], last[1]};
}

// The x for which a x = y.
Value Solve(Builder& b, Value a, Value y) {
  a = b.Expand(a, {b.ShapeOf(y, 0, -2), 1, 1});
  y = b.Expand(y, {b.ShapeOf(a, 0, -2), 1, 1});
  const Value reduced = Eliminate(b, b.Concat({a, y}, AxisOf(a, -1))).matrix;
  return b.Slice(reduced, -1, b.SizeOf(a, -1), INT64_MAX);
}

Value Invert(Builder& b, Value a) {
  const Value reduced = Eliminate(b, b.Concat({a, IdentityLike(b, a)}, AxisOf(a, -1))).matrix;
  return b.Slice(reduced, -1, b.SizeOf(a, -1), INT64_MAX);
}

// PyTorch reads the right side as vectors if it has the matrices' shape without the last axis.
bool HoldsVectors(Value a, Value y) {
  if (RankOf(y) == 1) return true;
  if (RankOf(y) != RankOf(a) - 1) return false;
  Dim same = 1;
  for (const int64_t axis : Iota(0, RankOf(y)))
    same = Min(same, Equal(DimsOf(a).at(axis), DimsOf(y).at(axis)));
  Require(same.constant().has_value(), DeclineKind::kAdvised,
          "its sizes decide whether the right side holds vectors or matrices; give them with "
          "--input-shape");
  return Proven(same);
}

Outcome LinalgSolve(Builder& b, const Arguments& args) {
  const Value a = args["A"];
  const Value y = args["B"];
  auto flip = [&](Value x) { return b.MoveAxis(x, -1, -2); };
  if (!args.Bool("left")) return flip(Solve(b, flip(a), flip(y)));
  return HoldsVectors(a, y) ? b.Squeeze(Solve(b, a, b.Unsqueeze(y, {-1})), {-1}) : Solve(b, a, y);
}

// From the pivots, whose product may overflow where its logarithm doesn't.
Values SignAndLogDeterminant(Builder& b, Value a) {
  const Value pivots = Eliminate(b, a).pivots;
  return {b.Reduce("ReduceProd", b.Op("Sign", {pivots}), {-2, -1}),
          b.Reduce("ReduceSum", b.Op("Log", {b.Op("Abs", {pivots})}), {-2, -1})};
}

Outcome LogDeterminant(Builder& b, const Arguments& args) {
  const Values both = SignAndLogDeterminant(b, args["self"]);
  return both[1] + b.Op("Log", {both[0]});
}

Outcome MatrixPower(Builder& b, const Arguments& args) {
  const int64_t n = args.Int("n");
  if (n == 0) return IdentityLike(b, args["self"]);
  Value square = n < 0 ? Invert(b, args["self"]) : args["self"];
  Value power;
  for (int64_t rest = n; rest != 0; rest /= 2) {
    if (rest != n) square = b.Op("MatMul", {square, square});
    if (rest % 2 != 0) power = power ? b.Op("MatMul", {power, square}) : square;
  }
  return power;
}

}  // namespace

void AddLinearSystems(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"inverse", "linalg_inv"}, "(Tensor self)",
              [](Builder& b, const Arguments& args) { return Invert(b, args["self"]); });
  lowerings.Add("linalg_solve(Tensor A, Tensor B, bool left=True)", LinalgSolve,
                "known sizes if B has one axis fewer than A");
  AddSynonyms(lowerings, {"det", "linalg_det"}, "(Tensor self)",
              [](Builder& b, const Arguments& args) { return b.Op("Det", {args["self"]}); });
  AddSynonyms(
      lowerings, {"slogdet", "linalg_slogdet"}, "(Tensor self)",
      [](Builder& b, const Arguments& args) { return SignAndLogDeterminant(b, args["self"]); });
  lowerings.Add("logdet(Tensor self)", LogDeterminant);
  AddSynonyms(lowerings, {"matrix_power", "linalg_matrix_power"}, "(Tensor self, int n)",
              MatrixPower);
}

}  // namespace onnxmend::aten
