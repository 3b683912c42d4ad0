// Operators that write some of a tensor's elements. All but the masked ones become ScatterElements.
#include "passes/aten/scattering.h"

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

Value Write(Builder& b, Value x, const Updates& updates, const std::string& reduction = "") {
  Attributes attributes = {{"axis", updates.axis}};
  if (!reduction.empty()) attributes.emplace_back("reduction", reduction);
  const int opset = reduction == "min" || reduction == "max" ? 18 : Builder::kOpset;
  const Operands inputs = {x, updates.index, b.CastLike(updates.source, x)};
  return b.OpAt(opset, 1, "ScatterElements", inputs, attributes).front();
}

Updates Filled(Builder& b, const Updates& updates, int number, DType dtype) {
  return {updates.axis, updates.index, b.Full({b.ShapeOf(updates.index)}, number, dtype)};
}

Value Extreme(Builder& b, Value x, const Updates& updates, const std::string& reduction) {
  const Value extreme = Write(b, x, updates, reduction);
  if (!IsFloat(TypeOf(x))) return extreme;
  // A comparison may drop a NaN, which a sum keeps.
  auto only_nan = [&](Value y) { return b.Where(b.Op("IsNaN", {y}), y, 0); };
  return extreme +
         Write(b, only_nan(x), {updates.axis, updates.index, only_nan(updates.source)}, "add");
}

Value MeanOfUpdates(Builder& b, Value sum, const Updates& updates, bool include_self) {
  const DType dtype = IsFloat(TypeOf(sum)) ? DType::kFloat32 : DType::kInt64;
  const Value start = b.Full({b.ShapeOf(sum)}, Operand(include_self), dtype);
  const Value count =
      b.CastLike(b.Max(Write(b, start, Filled(b, updates, 1, dtype), "add"), 1), sum);
  // The mean of integers is rounded down.
  return (IsFloat(dtype) ? sum : sum - b.Op("Mod", {sum, count})) / count;
}

// How an operator combines its updates with what is there. Nothing overwrites.
struct Combination {
  std::string reduce;
  bool include_self = true;
};

Combination StatedCombination(const Arguments& args) {
  return {args.String("reduce"), args.Bool("include_self")};
}

Value Apply(Builder& b, Value self, const Updates& updates, const Combination& how) {
  const Value x = AtLeast1D(b, self);
  const Value written = how.reduce.empty()
                            ? Write(b, x, updates)
                            : ScatterReduce(b, x, updates, how.reduce, how.include_self);
  return RankOf(self) == 0 ? b.Squeeze(written, {0}) : written;
}

Value Scatter(Builder& b, const Arguments& args, const Combination& how) {
  const Value self = args["self"];
  const Value index = AtLeast1D(b, args["index"]);
  const int64_t rank = RankOf(index);
  // Only an empty index may have another rank.
  if (rank != RankOf(AtLeast1D(b, self))) return self;
  Value source = b.CastLike(args["src"], self);
  if (RankOf(source) == 0) {
    source = b.Full({b.ShapeOf(index)}, source, TypeOf(self));
  } else if (source.shape() != index.shape()) {
    source = b.Op("Slice", {source, Ints(rank), b.ShapeOf(index), Iota(0, rank)});
  }
  return Apply(b, self, {WrapDim(self, args.Int("dim")), index, source}, how);
}

Outcome ScatterCombining(Builder& b, const Arguments& args) {
  const std::string reduce = args.String("reduce");
  Require(reduce == "add" || reduce == "multiply", "its reduction '{}' is not known", reduce);
  return Scatter(b, args, {reduce == "add" ? "sum" : "prod"});
}

Value WriteSlices(Builder& b, const Arguments& args, Value index, Value source,
                  const Combination& how = {}) {
  const Value self = args["self"];
  const int64_t axis = WrapDim(self, args.Int("dim"));
  return Apply(b, self, Updates::OfSlices(b, axis, index, AtLeast1D(b, source)), how);
}

Outcome IndexAdd(Builder& b, const Arguments& args) {
  const Value source = args["source"] * b.CastLike(args["alpha"], args["source"]);
  return WriteSlices(b, args, args["index"], source, {"sum"});
}

Outcome IndexFill(Builder& b, const Arguments& args) {
  const Value x = AtLeast1D(b, args["self"]);
  const int64_t axis = AxisOf(x, args.Int("dim"));
  const Value index = b.Cast(Ravel(b, args["index"]), DType::kInt64);
  const Value marks =
      b.Op("ScatterND", {b.Full({b.SizeOf(x, axis)}, 0, DType::kFloat32), b.Unsqueeze(index, {1}),
                         b.Full({b.ShapeOf(index)}, 1, DType::kFloat32)});
  const Value filled =
      b.Where(AlongAxis(b, marks, axis, RankOf(x)), b.CastLike(args["value"], x), x);
  return b.Reshape(filled, {b.ShapeOf(args["self"])});
}

Outcome SliceScatter(Builder& b, const Arguments& args) {
  const Value all = b.Arange(b.SizeOf(args["self"], args.Int("dim")));
  return WriteSlices(b, args, SliceAsStated(b, all, 0, args), args["src"]);
}

Outcome SelectScatter(Builder& b, const Arguments& args) {
  return WriteSlices(b, args, args["index"], b.Unsqueeze(args["src"], {args.Int("dim")}));
}

Outcome Put(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const Updates updates = {0, Ravel(b, args["index"]), Ravel(b, args["source"])};
  return b.Reshape(Apply(b, Ravel(b, self), updates, {args.Bool("accumulate") ? "sum" : ""}),
                   {b.ShapeOf(self)});
}

// The n-th place under the mask takes the n-th element of the source. Counting them, in place of
// listing them, keeps every size independent of the data.
Outcome MaskedScatter(Builder& b, const Arguments& args) {
  const Values both = BroadcastTogether(b, {args["self"], b.Cast(args["mask"], DType::kBool)});
  const Value count = b.Op("CumSum", {b.Cast(Ravel(b, both[1]), DType::kInt64), 0});
  const Value source = b.Concat({Ints{0}, Ravel(b, b.CastLike(args["source"], both[0]))}, 0);
  return b.Where(both[1], b.Gather(source, b.Reshape(count, {b.ShapeOf(both[0])}), 0), both[0]);
}

}  // namespace

Updates Updates::OfSlices(Builder& b, int64_t axis, Value index, Value source) {
  const Value turned = AlongAxis(b, Ravel(b, index), axis, RankOf(source));
  return {axis, b.Expand(turned, {b.ShapeOf(source)}), source};
}

Value ScatterReduce(Builder& b, Value x, const Updates& updates, std::string_view reduce,
                    bool include_self) {
  // Booleans have no arithmetic, and ONNX Runtime does not accumulate in half precision.
  if (TypeOf(x) == DType::kBool || (IsFloat(x.dtype()) && BitWidth(x.dtype()) < 32)) {
    const Value wide = IsFloat(x.dtype()) ? Widen(b, x) : WidenInteger(b, x);
    return b.CastLike(ScatterReduce(b, wide, updates, reduce, include_self), x);
  }
  if (reduce == "amax" || reduce == "amin") {
    // Any of a place's updates is as good a start as a neutral value.
    const Value start = include_self ? x : Write(b, x, updates);
    return Extreme(b, start, updates, reduce == "amax" ? "max" : "min");
  }
  const bool multiplies = reduce == "prod";
  Require(multiplies || reduce == "sum" || reduce == "mean", "its reduction '{}' is not known",
          reduce);
  if (!include_self) x = Write(b, x, Filled(b, updates, multiplies ? 1 : 0, TypeOf(x)));
  const Value total = Write(b, x, updates, multiplies ? "mul" : "add");
  return reduce == "mean" ? MeanOfUpdates(b, total, updates, include_self) : total;
}

void AddScattering(Lowerings& lowerings) {
  const std::string elements = "(Tensor self, int dim, Tensor index, Tensor src";
  lowerings.Add("scatter" + elements + ")",
                [](Builder& b, const Arguments& args) { return Scatter(b, args, {}); });
  lowerings.Add("scatter" + elements + ", str reduce)", ScatterCombining);
  lowerings.Add("scatter_add" + elements + ")",
                [](Builder& b, const Arguments& args) { return Scatter(b, args, {"sum"}); });
  lowerings.Add(
      "scatter_reduce" + elements + ", str reduce, bool include_self=True)",
      [](Builder& b, const Arguments& args) { return Scatter(b, args, StatedCombination(args)); });

  const std::string slices = "(Tensor self, int dim, Tensor index, Tensor source";
  lowerings.Add("index_add" + slices + ", Scalar alpha=1)", IndexAdd);
  lowerings.Add("index_copy" + slices + ")", [](Builder& b, const Arguments& args) {
    return WriteSlices(b, args, args["index"], args["source"]);
  });
  lowerings.Add("index_reduce" + slices + ", str reduce, bool include_self=True)",
                [](Builder& b, const Arguments& args) {
                  return WriteSlices(b, args, args["index"], args["source"],
                                     StatedCombination(args));
                });
  lowerings.Add("index_fill(Tensor self, int dim, Tensor index, Tensor value)", IndexFill);
  lowerings.Add(
      "slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, "
      "int step=1)",
      SliceScatter);
  lowerings.Add("select_scatter(Tensor self, Tensor src, int dim, int index)", SelectScatter);
  lowerings.Add("put(Tensor self, Tensor index, Tensor source, bool accumulate=False)", Put);
  lowerings.Add("masked_scatter(Tensor self, Tensor mask, Tensor source)", MaskedScatter);
}

}  // namespace onnxmend::aten
