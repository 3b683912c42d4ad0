// Sorting, and the elements that have a certain place in the order.
#include "passes/aten/sorting.h"

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"
#include "passes/aten/reduction.h"
#include "passes/aten/scans.h"

namespace onnxmend::aten {
namespace {

Value Pick(Builder& b, Value x, Value places, int64_t axis) {
  return b.Op("GatherElements", {x, places}, {{"axis", axis}});
}

// TopK has no place for NaN. It becomes infinity, and in its row infinity steps down to make room.
Value SortKey(Builder& b, Value x, int64_t axis) {
  if (!IsFloat(TypeOf(x))) return WidenInteger(b, x);
  x = Widen(b, x);
  const Value is_nan = IsNaN(b, x);
  const Value has_nan = Reduction(b, x, {axis}, /*keep_axes=*/true).Any(is_nan);
  const Value ceiling = Unless(b, b.CastLike(kInfinity, x), has_nan, LargestFinite(x.dtype()));
  return Unless(b, b.Min(x, ceiling), is_nan, kInfinity);
}

// ONNX Runtime's TopK divides by the number of rows before the axis, and dies if there are none.
// TensorRT sorts only along one of the last four axes.
bool SortsBestInFront(const Target& target, Value x, int64_t axis) {
  const Shape& dims = DimsOf(x);
  return !Proven(AtLeast(Product({dims.begin(), dims.begin() + axis}), 1)) &&
         std::ssize(dims) <= target.LimitOf(TargetLimit::kSortedAxes).value_or(INT64_MAX);
}

Sorted First(Builder& b, Value x, const Operand& count, int64_t dim, bool largest) {
  const int64_t axis = AxisOf(x, dim);
  const int64_t sorted_axis = SortsBestInFront(b.target(), x, axis) ? 0 : axis;
  const Values top =
      b.MultiOp(2, "TopK", {b.MoveAxis(SortKey(b, x, axis), axis, sorted_axis), b.Vector({count})},
                {{"axis", sorted_axis}, {"largest", largest}});
  const Value places = b.MoveAxis(top[1], sorted_axis, axis);
  if (IsFloat(x.dtype())) return {Pick(b, x, places, axis), places};
  return {b.CastLike(b.MoveAxis(top[0], sorted_axis, axis), x), places};
}

Values LikeSelf(Builder& b, const Sorted& sorted, Value self) {
  return {ScalarIfLike(b, sorted.values, self), ScalarIfLike(b, sorted.places, self)};
}

Values SortSelf(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  return LikeSelf(b, Sort(b, AtLeast1D(b, self), args.Int("dim"), args.Bool("descending")), self);
}

Outcome TopK(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  if (self.rank() == 0) return Values{self, b.Cast(0, DType::kInt64)};
  return LikeSelf(b, First(b, self, args["k"], args.Int("dim"), args.Bool("largest")), self);
}

// Gives the rank, for each row along the axis, of the element that is wanted.
using RankInRow = std::function<Value(Value sorted, int64_t axis)>;

Values OrderStatistic(Builder& b, Value self, int64_t dim, bool keep_axis, const RankInRow& rank) {
  const Value x = AtLeast1D(b, self);
  const int64_t axis = AxisOf(x, dim);
  const Sorted sorted = Sort(b, x, axis);
  const Value ranks = rank(sorted.values, axis);
  Values results = {sorted.values, sorted.places};
  for (Value& result : results) {
    result = ranks.rank() == 0 ? b.Gather(result, b.Vector({ranks}), axis)
                               : Pick(b, result, ranks, axis);
    if (!keep_axis || self.rank() == 0) result = b.Squeeze(result, {axis});
  }
  return results;
}

Value CountNumbers(Builder& b, Value x, int64_t axis) {
  if (!IsFloat(x.dtype())) return b.SizeOf(x, axis);
  return b.Reduce("ReduceSum", b.Cast(~IsNaN(b, x), DType::kInt64), {axis}, /*keep_axes=*/true);
}

// The lower of the two in the middle, or else the first NaN.
RankInRow MedianRank(Builder& b, bool skips_nan) {
  return [&b, skips_nan](Value x, int64_t axis) {
    const Value count = CountNumbers(b, x, axis);
    const Value middle = (count - 1) / 2;
    if (skips_nan || !IsFloat(x.dtype())) return middle;
    return b.Where(count < b.SizeOf(x, axis), count, middle);
  };
}

Value MedianOfAll(Builder& b, Value self, bool skips_nan) {
  const Value sorted = Sort(b, b.Reshape(self, {-1}), 0).values;
  // This last element is reached only if there is no other.
  const Value of_nothing =
      IsFloat(self.dtype()) ? b.CastLike(kNaN, self) : b.CastLike(INT64_MIN, self);
  const Value padded = b.Concat({sorted, b.Unsqueeze(of_nothing, {0})}, 0);
  return b.Gather(padded, b.Reshape(MedianRank(b, skips_nan)(sorted, 0), {}), 0);
}

Outcome KthValue(Builder& b, const Arguments& args) {
  return OrderStatistic(b, args["self"], args.Int("dim"), args.Bool("keepdim"),
                        [&](Value, int64_t) { return args["k"] - 1; });
}

// The end of the first of the longest runs of equal elements.
Outcome Mode(Builder& b, const Arguments& args) {
  const auto rank = [&](Value sorted, int64_t axis) {
    const Value places = Places(b, sorted, axis);
    const Value previous = Pick(b, sorted, b.Max(places - 1, 0), axis);
    const Values starts = Scan(b, {b.Where(b.Equal(sorted, previous), 0, places)}, axis,
                               [&](const Values& before, const Values& after) {
                                 return Values{b.Max(before[0], after[0])};
                               });
    return b.Op("ArgMax", {places - starts[0]}, {{"axis", axis}});
  };
  return OrderStatistic(b, args["self"], args.Int("dim"), args.Bool("keepdim"), rank);
}

// `position` lies between places in the rows of `sorted`, along its last axis.
Value Interpolate(Builder& b, Value sorted, Value position, const std::string& how) {
  const auto at = [&](const char* rounding) {
    return Pick(b, sorted, b.Cast(b.Op(rounding, {position}), DType::kInt64), -1);
  };
  if (how == "lower") return at("Floor");
  if (how == "higher") return at("Ceil");
  if (how == "nearest") return at("Round");
  Require(how == "linear" || how == "midpoint", "'{}' is no interpolation", how);
  const Value weight =
      how == "linear" ? position - b.Op("Floor", {position}) : b.CastLike(0.5, position);
  return Lerp(b, at("Floor"), at("Ceil"), weight);
}

Value Quantile(Builder& b, const Arguments& args, bool skips_nan) {
  const Value self = args["self"];
  Require(IsFloat(TypeOf(self)), "{} has no quantiles", Name(self.dtype()));
  const bool is_whole = !args.Has("dim") || RankOf(self) == 0;
  const Value rows = is_whole ? b.Reshape(self, {-1}) : b.MoveAxis(self, args.Int("dim"), -1);
  const Value last = b.CastLike(b.Max(CountNumbers(b, rows, -1) - 1, 0), self);
  Value position = last * AtLeast1D(b, b.CastLike(args["q"], self));
  if (!skips_nan) {
    const Value has_nan = Reduction(b, rows, {-1}, /*keep_axes=*/true).Any(IsNaN(b, rows));
    position = Unless(b, position, has_nan, b.SizeOf(rows, -1) - 1);
  }
  Value result = Interpolate(b, Sort(b, rows, -1).values, position, args.String("interpolation"));
  if (args.Bool("keepdim"))
    result =
        b.Unsqueeze(result, is_whole ? Iota(0, RankOf(self)) : Ints{AxisOf(self, args.Int("dim"))});
  return RankOf(args["q"]) == 0 ? b.Squeeze(result, {RankOf(result) - 1})
                                : b.MoveAxis(result, -1, 0);
}

}  // namespace

Sorted Sort(Builder& b, Value x, int64_t axis, bool descending) {
  return First(b, x, b.SizeOf(x, axis), axis, descending);
}

void AddSorting(Lowerings& lowerings) {
  const std::string limits = "in a row with NaN, infinity ties with the largest finite number";
  for (const std::string parameters :
       {"(Tensor self, int dim=-1, bool descending=False)",
        "(Tensor self, bool? stable, int dim=-1, bool descending=False)"}) {
    lowerings.Add("sort" + parameters, SortSelf, limits);
    lowerings.Add(
        "argsort" + parameters,
        [](Builder& b, const Arguments& args) { return SortSelf(b, args)[1]; }, limits);
  }
  lowerings.Add(
      "msort(Tensor self)",
      [](Builder& b, const Arguments& args) {
        return ScalarIfLike(b, Sort(b, AtLeast1D(b, args["self"]), 0).values, args["self"]);
      },
      limits);
  lowerings.Add("topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True)", TopK,
                limits);
  lowerings.Add("kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False)", KthValue, limits);
  lowerings.Add("mode(Tensor self, int dim=-1, bool keepdim=False)", Mode,
                "the result is open if the input holds NaN");

  for (const bool skips_nan : {false, true}) {
    const std::string prefix = skips_nan ? "nan" : "";
    lowerings.Add(prefix + "median(Tensor self)", [skips_nan](Builder& b, const Arguments& args) {
      return MedianOfAll(b, args["self"], skips_nan);
    });
    lowerings.Add(prefix + "median(Tensor self, int dim, bool keepdim=False)",
                  [skips_nan](Builder& b, const Arguments& args) {
                    return OrderStatistic(b, args["self"], args.Int("dim"), args.Bool("keepdim"),
                                          MedianRank(b, skips_nan));
                  });
    lowerings.Add(
        prefix +
            "quantile(Tensor self, Tensor q, int? dim=None, bool keepdim=False, "
            "str interpolation='linear')",
        [skips_nan](Builder& b, const Arguments& args) { return Quantile(b, args, skips_nan); });
  }
}

}  // namespace onnxmend::aten
