// Variances and vector norms.
#include "passes/aten/statistics.h"

#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

// In two passes, since the mean of the squares less the square of the mean cancels.
Value Variance(Builder& b, const Arguments& args, const Reduction& over) {
  const Value x = Widen(b, args["self"]);
  const Value deviation = x - over.Keeping().Mean(x);
  const Value correction = args.Has("correction") ? args["correction"] : b.CastLike(1, x);
  const Value freedom = b.CastLike(over.Count(x), x) - b.CastLike(correction, x);
  return over.Sum(deviation * deviation) / b.Max(freedom, 0);
}

void AddSpread(Lowerings& lowerings, const std::string& name, bool takes_root) {
  const auto reducer = [takes_root](Builder& b, const Arguments& args, const Reduction& over) {
    const Value x = args["self"];
    const Value variance = Variance(b, args, over);
    return Values{b.CastLike(takes_root ? b.Op("Sqrt", {variance}) : variance, x), over.Mean(x)};
  };
  // The older `bool unbiased` is a correction of 0 or 1.
  lowerings.Add(name + "(Tensor self, bool correction=True)", OverAll(reducer));
  lowerings.Add(name + "(Tensor self, int[1]? dim, Scalar? correction=None, bool keepdim=False)",
                OverDims(reducer));
}

Outcome NormOfSelf(Builder& b, const Arguments& args, const Reduction& over) {
  const Value x = b.Cast(args["self"], args.Type("dtype", TypeOf(args["self"])));
  return Norm(b, x, args.Has("p") ? args.Float("p") : 2, over);
}

Outcome FrobeniusNorm(Builder& b, const Arguments& args, const Reduction& over) {
  return Norm(b, args["self"], 2, over);
}

// The orders that need no singular values: the extreme sum of a column, or of a row.
Value MatrixNorm(Builder& b, const Arguments& args, const Ints& dims, std::optional<double> order) {
  const Value x = b.Cast(args["self"], args.Type("dtype", TypeOf(args["self"])));
  Require(dims.size() == 2, "a matrix has two axes");
  const Reduction both(b, x, dims, args.Bool("keepdim"));
  if (!order) return Norm(b, x, 2, both);
  Require(std::abs(*order) == 1 || std::isinf(*order), "this norm needs singular values");
  const Reduction lines(b, x, {dims[std::isinf(*order) ? 1 : 0]}, /*keep_axes=*/true);
  // The largest of no sums is 0.
  return b.Max(both.Extreme(Norm(b, x, 1, lines), *order > 0), 0);
}

Ints MatrixAxes(const Arguments& args) {
  return args.Has("dim") ? args.IntList("dim") : Ints{0, 1};
}

Outcome NamedMatrixNorm(Builder& b, const Arguments& args) {
  Require(args.String("p") == "fro", "this norm needs singular values");
  return MatrixNorm(b, args, MatrixAxes(args), std::nullopt);
}

Outcome VectorOrMatrixNorm(Builder& b, const Arguments& args) {
  const int64_t axes = args.Has("dim") ? std::ssize(args.IntList("dim")) : RankOf(args["self"]);
  if (!args.Has("p") || axes != 2) return OverDims(NormOfSelf)(b, args);
  return MatrixNorm(b, args, MatrixAxes(args), args.Float("p"));
}

Outcome Dist(Builder& b, const Arguments& args) {
  const Value difference = args["self"] - args["other"];
  return Norm(b, difference, args.Float("p"), Reduction(b, difference));
}

// Shrinks each slice along `dim` whose norm is too large.
Outcome Renorm(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  Require(RankOf(x) >= 2, "it needs a tensor of at least two axes");
  Ints others = Iota(0, RankOf(x));
  others.erase(others.begin() + AxisOf(x, args.Int("dim")));
  const Value norm = Norm(b, x, args.Float("p"), Reduction(b, x, others, /*keep_axes=*/true));
  const Value most = b.CastLike(args["maxnorm"], x);
  return x * b.Where(norm > most, most / (norm + 1e-7), 1);
}

}  // namespace

Value Norm(Builder& b, Value self, double order, const Reduction& over) {
  Require(IsFloat(TypeOf(self)), "{} has no norm", Name(self.dtype()));
  const Value x = Widen(b, self);
  const auto norm = [&] {
    if (order == 0) return over.Sum(b.CastLike(b.Cast(x, DType::kBool), x));
    if (order == 1) return over.Sum(Abs(b, x));
    if (order == 2) return over.Apply("ReduceL2", x);
    if (std::isinf(order)) return over.Extreme(Abs(b, x), order > 0);
    const Value sum = over.Sum(b.Op("Pow", {Abs(b, x), b.CastLike(order, x)}));
    return b.Op("Pow", {sum, b.CastLike(1 / order, x)});
  };
  return b.CastLike(norm(), self);
}

void AddStatistics(Lowerings& lowerings) {
  AddSpread(lowerings, "std", true);
  AddSpread(lowerings, "std_mean", true);
  AddSpread(lowerings, "var", false);
  AddSpread(lowerings, "var_mean", false);
  lowerings.Add("norm(Tensor self, Scalar? p=2, int? dtype=None)", OverAll(NormOfSelf));
  lowerings.Add("norm(Tensor self, Scalar? p, int[1] dim, bool keepdim=False, int? dtype=None)",
                OverDims(NormOfSelf));
  lowerings.Add(
      "linalg_vector_norm(Tensor self, Scalar p=2, int[1]? dim=None, bool keepdim=False, "
      "int? dtype=None)",
      OverDims(NormOfSelf));
  const std::string limits = "no matrix norm that needs singular values: 2, -2, nuc";
  const std::string rest = ", bool keepdim=False, int? dtype=None)";
  lowerings.Add("linalg_norm(Tensor self, Scalar? p=None, int[1]? dim=None" + rest,
                VectorOrMatrixNorm, limits);
  lowerings.Add("linalg_norm(Tensor self, str p, int[1]? dim=None" + rest, NamedMatrixNorm, limits);
  lowerings.Add("linalg_matrix_norm(Tensor self, Scalar p, int[] dim=[-2, -1]" + rest,
                VectorOrMatrixNorm, limits);
  lowerings.Add("linalg_matrix_norm(Tensor self, str p='fro', int[] dim=[-2, -1]" + rest,
                NamedMatrixNorm, limits);
  lowerings.Add("frobenius_norm(Tensor self, int[1] dim=[], bool keepdim=False)",
                OverDims(FrobeniusNorm));
  lowerings.Add("dist(Tensor self, Tensor other, Scalar p=2)", Dist);
  lowerings.Add("renorm(Tensor self, Scalar p, int dim, Scalar maxnorm)", Renorm);
}

}  // namespace onnxmend::aten
