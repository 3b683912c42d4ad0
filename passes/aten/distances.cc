// Distances and similarities between vectors.
#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"
#include "passes/aten/statistics.h"

namespace onnxmend::aten {
namespace {

// The p-norm along the last axis.
Value NormOfLastAxis(Builder& b, Value x, double p, bool keep_axis = false) {
  const Value length = Norm(b, x, p, Reduction(b, x, {-1}, keep_axis));
  // The largest of no differences is 0.
  return std::isinf(p) ? b.Max(length, 0) : length;
}

Value AllDistances(Builder& b, Value x, Value y, double p) {
  return NormOfLastAxis(b, b.Unsqueeze(x, {-2}) - b.Unsqueeze(y, {-3}), p);
}

// |x|^2 - 2xy + |y|^2 needs no memory for the differences, but loses digits where they are small.
Value DistancesByProduct(Builder& b, Value x, Value y) {
  // ONNX Runtime's MatMul fails to broadcast against an empty batch.
  x = b.Expand(x, {b.ShapeOf(y, 0, -2), 1, 1});
  const Value columns = b.MoveAxis(b.Expand(y, {b.ShapeOf(x, 0, -2), 1, 1}), -1, -2);
  const Value squares =
      b.Reduce("ReduceSumSquare", x, {-1}, true) + b.Reduce("ReduceSumSquare", columns, {-2}, true);
  return b.Op("Sqrt", {b.Max(squares - b.Op("MatMul", {x, columns}) * 2, 0)});
}

Outcome CrossDistances(Builder& b, const Arguments& args) {
  // PyTorch's compute modes. By default it takes the product for more than this many vectors.
  constexpr int64_t kAlwaysByProduct = 1;
  constexpr int64_t kNeverByProduct = 2;
  constexpr int64_t kMostWithoutProduct = 25;
  const Value x = args["x1"];
  const Value y = args["x2"];
  const double p = args.Float("p");
  const int64_t mode = args.Has("compute_mode") ? args.Int("compute_mode") : 0;
  if (p != 2 || mode == kNeverByProduct) return AllDistances(b, x, y, p);
  if (mode == kAlwaysByProduct) return DistancesByProduct(b, x, y);
  return b.If(
      b.Max(b.SizeOf(x, -2), b.SizeOf(y, -2)) > kMostWithoutProduct,
      [&] { return Values{DistancesByProduct(b, x, y)}; },
      [&] { return Values{AllDistances(b, x, y, p)}; });
}

// The pairs (i, j) with i < j, row by row.
Outcome DistancesWithin(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value rows = b.Arange(b.SizeOf(x, 0));
  const Value pairs = b.Op("NonZero", {b.Unsqueeze(rows, {1}) < rows});
  auto side = [&](int i) { return b.Gather(x, b.Gather(pairs, i, 0), 0); };
  return NormOfLastAxis(b, side(0) - side(1), args.Float("p"));
}

Outcome PairwiseDistance(Builder& b, const Arguments& args) {
  const Value difference = args["x1"] - args["x2"] + args["eps"];
  return NormOfLastAxis(b, difference, args.Float("p"), args.Bool("keepdim"));
}

Outcome CosineSimilarity(Builder& b, const Arguments& args) {
  Values both = BroadcastTogether(b, b.Promote({args["x1"], args["x2"]}));
  const DType dtype = TypeOf(both[0]);
  for (Value& x : both) x = Widen(b, AtLeast1D(b, x));
  const Ints axes = {args.Int("dim")};
  const Value eps = args["eps"];
  auto length = [&](Value x) { return b.Reduce("ReduceL2", x, axes, true); };
  // Older releases bound the product of the lengths, and later ones each length.
  if (args.PredatesTorch({1, 12})) {
    const Value divisor = b.Max(length(both[0]) * length(both[1]), eps);
    return b.Cast(b.Reduce("ReduceSum", both[0] * both[1] / divisor, axes), dtype);
  }
  for (Value& x : both) x = x / b.Max(length(x), eps);
  return b.Cast(b.Reduce("ReduceSum", both[0] * both[1], axes), dtype);
}

}  // namespace

void AddDistances(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"cdist", "_cdist_forward"},
              "(Tensor x1, Tensor x2, float p=2, int? compute_mode=None)", CrossDistances);
  lowerings.Add("_euclidean_dist(Tensor x1, Tensor x2)", [](Builder& b, const Arguments& args) {
    return DistancesByProduct(b, args["x1"], args["x2"]);
  });
  AddSynonyms(lowerings, {"pdist", "_pdist_forward"}, "(Tensor self, float p=2)", DistancesWithin);
  lowerings.Add(
      "pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False)",
      PairwiseDistance);
  lowerings.Add("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08)",
                CosineSimilarity);
}

}  // namespace onnxmend::aten
