// Diagonals and triangles of matrices. They are selected, never multiplied by a mask, which would
// spread NaN and infinity.
#include <algorithm>
#include <cstdlib>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

// No axis is longer, and sums of such numbers don't overflow.
constexpr int64_t kLargestOffset = INT32_MAX;

int64_t Offset(const Arguments& args) {
  return std::clamp(args.Int("offset"), -kLargestOffset, kLargestOffset);
}

Ints Plane(const Arguments& args) { return {args.Int("dim1"), args.Int("dim2")}; }

// Of the last two axes.
Value TakeDiagonal(Builder& b, Value x, int64_t offset) {
  const int64_t last = AxisOf(x, -1);
  const Value corner =
      offset == 0 ? x : b.Slice(x, offset > 0 ? -1 : -2, std::abs(offset), INT64_MAX);
  const Value columns = b.SizeOf(corner, -1);
  const Value positions = b.Arange(b.Min(b.SizeOf(corner, -2), columns)) * (columns + 1);
  return b.Gather(MergeAxes(b, corner, last - 1, last), positions, last - 1);
}

// Matrices of these sizes with `values` on a diagonal, and `background` elsewhere.
Value PutDiagonal(Builder& b, Value values, int64_t offset, Value rows, Value columns,
                  Value background) {
  // Above the main diagonal the row tells which value is meant, and below it the column.
  const int64_t last = AxisOf(values, -1);
  const Value missing = (offset >= 0 ? rows : columns) - b.SizeOf(values, last);
  if (missing.number() != 0.0) {
    const Value zeros = b.Full({b.ShapeOf(values, 0, last), missing}, 0, TypeOf(values));
    values = b.Concat({values, zeros}, last);
  }
  const Value is_on = b.Equal(b.Unsqueeze(b.Arange(rows) + offset, {1}), b.Arange(columns));
  return b.Where(is_on, b.Unsqueeze(values, {offset >= 0 ? last + 1 : last}), background);
}

Value EmbedDiagonal(Builder& b, Value values, int64_t offset) {
  const Value size = b.SizeOf(values, -1) + std::abs(offset);
  return PutDiagonal(b, values, offset, size, size, b.CastLike(0, values));
}

Outcome Diagonal(Builder& b, const Arguments& args) {
  return TakeDiagonal(b, MoveAxes(b, args["self"], Plane(args), {-2, -1}), Offset(args));
}

Outcome DiagEmbed(Builder& b, const Arguments& args) {
  return MoveAxes(b, EmbedDiagonal(b, args["self"], Offset(args)), {-2, -1}, Plane(args));
}

Outcome Diag(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return RankOf(x) == 1 ? EmbedDiagonal(b, x, Offset(args)) : TakeDiagonal(b, x, Offset(args));
}

Outcome DiagonalScatter(Builder& b, const Arguments& args) {
  const Value x = MoveAxes(b, args["self"], Plane(args), {-2, -1});
  const Value written =
      PutDiagonal(b, b.CastLike(args["src"], x), Offset(args), b.SizeOf(x, -2), b.SizeOf(x, -1), x);
  return MoveAxes(b, written, {-2, -1}, Plane(args));
}

Outcome Trace(Builder& b, const Arguments& args) {
  const Value diagonal = TakeDiagonal(b, args["self"], 0);
  const DType dtype = IsFloat(TypeOf(diagonal)) ? TypeOf(diagonal) : DType::kInt64;
  return b.Reduce("ReduceSum", b.Cast(diagonal, dtype), {0});
}

Lower Triangle(bool upper) {
  return [upper](Builder& b, const Arguments& args) {
    return b.Op("Trilu", {args["self"], b.Cast(args["diagonal"], DType::kInt64)},
                {{"upper", upper}});
  };
}

}  // namespace

void AddDiagonals(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"diagonal", "diagonal_copy"},
              "(Tensor self, int offset=0, int dim1=0, int dim2=1)", Diagonal);
  lowerings.Add("linalg_diagonal(Tensor self, int offset=0, int dim1=-2, int dim2=-1)", Diagonal);
  lowerings.Add("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1)", DiagEmbed);
  lowerings.Add("diag(Tensor self, int offset=0)", Diag);
  lowerings.Add("diagflat(Tensor self, int offset=0)", [](Builder& b, const Arguments& args) {
    return EmbedDiagonal(b, Ravel(b, args["self"]), Offset(args));
  });
  lowerings.Add("diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1)",
                DiagonalScatter);
  lowerings.Add("trace(Tensor self)", Trace);
  lowerings.Add("tril(Tensor self, int diagonal=0)", Triangle(false));
  lowerings.Add("triu(Tensor self, int diagonal=0)", Triangle(true));
}

}  // namespace onnxmend::aten
