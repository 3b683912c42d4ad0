// Operators that find elements: those that are not zero, the distinct ones, places in an order.
#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"
#include "passes/aten/reduction.h"
#include "passes/aten/sorting.h"

namespace onnxmend::aten {
namespace {

// One row for each axis, and one for a scalar.
Value Coordinates(Builder& b, Value x) {
  return b.Op("NonZero", {b.Cast(AtLeast1D(b, x), DType::kBool)});
}

Outcome Nonzero(Builder& b, const Arguments& args) {
  const Value places = b.Transpose(Coordinates(b, args["self"]), {1, 0});
  return RankOf(args["self"]) == 0 ? b.Slice(places, 1, 0, 0) : places;
}

Outcome NonzeroByAxis(Builder& b, const Arguments& args) {
  const Value coordinates = Coordinates(b, args["self"]);
  Values rows;
  for (int64_t i = 0; i < RankOf(AtLeast1D(b, args["self"])); ++i)
    rows.push_back(b.Gather(coordinates, i, 0));
  return ListResult(b, args.node(), rows);
}

struct Groups {
  Value values;
  // For each element, its group.
  Value inverse;
  Value counts;
};

// Runs of equal slices along an axis. As in PyTorch, no NaN equals another.
Groups Runs(Builder& b, Value x, int64_t axis) {
  const Value length = b.SizeOf(x, axis);
  const Value places = b.Arange(length);
  Value differs = ~b.Equal(x, b.Gather(x, b.Max(places - 1, 0), axis));
  Ints others = Iota(0, RankOf(x));
  others.erase(others.begin() + AxisOf(x, axis));
  if (!others.empty()) differs = Reduction(b, differs, others).Any(differs);
  const Value is_start = differs | b.Equal(places, 0);
  const Value starts = b.Gather(b.Op("NonZero", {is_start}), 0, 0);
  const Value ends = b.Slice(b.Vector({starts, length}), 0, 1, INT64_MAX);
  return {b.Gather(x, starts, axis), b.Op("CumSum", {b.Cast(is_start, DType::kInt64), 0}) - 1,
          ends - starts};
}

Groups DistinctSlices(Builder& b, Value x, Attributes attributes) {
  const Value wide = IsFloat(TypeOf(x)) ? x : b.Cast(x, DType::kInt64);
  const Values found = b.MultiOp(4, "Unique", {wide}, std::move(attributes));
  return {b.CastLike(found[0], x), found[2], found[3]};
}

Groups DistinctElements(Builder& b, Value vector) {
  if (!IsFloat(TypeOf(vector))) return DistinctSlices(b, vector, {});
  // What Unique makes of a NaN is open, and ONNX Runtime counts it as some other number.
  const Sorted sorted = Sort(b, vector, 0);
  Groups runs = Runs(b, sorted.values, 0);
  runs.inverse = b.Op("ScatterElements", {runs.inverse, sorted.places, runs.inverse});
  return runs;
}

// PyTorch gives an empty tensor for what was not asked for.
Values OfElements(Builder& b, const Arguments& args, const Groups& groups) {
  const Value none = b.Cast(Ints(), DType::kInt64);
  const bool has_counts = args.Bool("return_counts");
  return {groups.values,
          args.Bool("return_inverse") ? b.Reshape(groups.inverse, {b.ShapeOf(args["self"])}) : none,
          has_counts ? groups.counts : none};
}

Values OfSlices(const Groups& groups) { return {groups.values, groups.inverse, groups.counts}; }

Outcome Unique(Builder& b, const Arguments& args) {
  return OfElements(b, args, DistinctElements(b, b.Reshape(args["self"], {-1})));
}

Outcome UniqueDim(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return OfSlices(DistinctSlices(b, x, {{"axis", AxisOf(x, args.Int("dim"))}}));
}

Outcome UniqueConsecutive(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  if (args.Has("dim") && (RankOf(x) > 1 || args.Int("dim") != 0))
    return OfSlices(Runs(b, x, args.Int("dim")));
  return OfElements(b, args, Runs(b, b.Reshape(x, {-1}), 0));
}

// PyTorch's own bisection, so that a NaN ends up where it does there.
Value Search(Builder& b, const Arguments& args, Value sequence, bool right) {
  const Values both = b.Promote({sequence, args["self"]});
  const Value sorted = WidenInteger(b, both[0]);
  const Value x = WidenInteger(b, both[1]);
  const Value length = b.SizeOf(sorted, -1);
  const auto halve = [&](Value /*unused*/, const Values& range) {
    const Value middle = (range[0] + range[1]) / 2;
    const Value place = b.Min(middle, length - 1);
    const Value pivot = RankOf(sorted) == 1
                            ? b.Gather(sorted, place, 0)
                            : b.Op("GatherElements", {sorted, place}, {{"axis", -1}});
    const Value is_below = right ? pivot > x : pivot >= x;
    // Once the range is empty, both ends are at the middle and stay there.
    return Values{b.Where(is_below, range[0], b.Min(middle + 1, range[1])),
                  b.Where(is_below, middle, range[1])};
  };
  const Value shape = b.ShapeOf(x);
  const Values range = ForPowersOfTwo(
      b, length + 1, {b.Full({shape}, 0, DType::kInt64), b.Full({shape}, length, DType::kInt64)},
      halve);
  return b.Cast(range[0], args.Bool("out_int32") ? DType::kInt32 : DType::kInt64);
}

Outcome SearchSorted(Builder& b, const Arguments& args) {
  Value sequence = args["sorted_sequence"];
  if (args.Has("sorter"))
    sequence = b.Op("GatherElements", {sequence, args["sorter"]}, {{"axis", -1}});
  const bool right = args.Has("side") ? args.String("side") == "right" : args.Bool("right");
  return Search(b, args, sequence, right);
}

Outcome Bucketize(Builder& b, const Arguments& args) {
  return Search(b, args, args["boundaries"], args.Bool("right"));
}

Outcome Bincount(Builder& b, const Arguments& args) {
  const Value bins = b.Cast(args["self"], DType::kInt64);
  const Value length = b.Reduce("ReduceMax", b.Vector({bins + 1, args["minlength"]}), {});
  Value weights = args["weights"];
  if (!weights) {
    weights = b.Full({b.ShapeOf(bins)}, 1, DType::kInt64);
  } else if (TypeOf(weights) != DType::kFloat32) {
    weights = b.Cast(weights, DType::kFloat64);
  }
  return b.Op("ScatterND", {b.Full({length}, 0, weights.dtype()), b.Unsqueeze(bins, {1}), weights},
              {{"reduction", "add"}});
}

}  // namespace

void AddSearching(Lowerings& lowerings) {
  lowerings.Add("nonzero(Tensor self)", Nonzero);
  lowerings.Add("nonzero_numpy(Tensor self)", NonzeroByAxis);
  lowerings.Add("where(Tensor self)", NonzeroByAxis);

  const std::string wanted = "bool return_inverse=False, bool return_counts=False";
  lowerings.Add("_unique2(Tensor self, bool sorted=True, " + wanted + ")", Unique);
  lowerings.Add("unique_dim(Tensor self, int dim, bool sorted=True, " + wanted + ")", UniqueDim,
                "the result is open if the input holds NaN");
  lowerings.Add("unique_consecutive(Tensor self, " + wanted + ", int? dim=None)",
                UniqueConsecutive);
  lowerings.Add("unique_dim_consecutive(Tensor self, int dim, " + wanted + ")",
                [](Builder& b, const Arguments& args) {
                  return OfSlices(Runs(b, args["self"], args.Int("dim")));
                });

  lowerings.Add(
      "searchsorted(Tensor sorted_sequence, Tensor self, bool out_int32=False, bool right=False, "
      "str? side=None, Tensor? sorter=None)",
      SearchSorted);
  lowerings.Add("bucketize(Tensor self, Tensor boundaries, bool out_int32=False, bool right=False)",
                Bucketize);
  lowerings.Add("bincount(Tensor self, Tensor? weights=None, int minlength=0)", Bincount);
}

}  // namespace onnxmend::aten
