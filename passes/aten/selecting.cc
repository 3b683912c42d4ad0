// Operators that read some of a tensor's elements.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/scattering.h"

namespace onnxmend::aten {
namespace {

Outcome Narrow(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t dim = args.Int("dim");
  const Value start = b.Where(args["start"] < 0, args["start"] + b.SizeOf(x, dim), args["start"]);
  return b.Slice(x, dim, start, start + args["length"]);
}

Outcome Gather(Builder& b, const Arguments& args) {
  const Value x = RaiseRank(b, args["self"], 1);
  Value index = RaiseRank(b, args["index"], 1);
  if (TypeOf(index) != DType::kInt32) index = b.Cast(index, DType::kInt64);
  // Only an empty index may have another rank.
  if (RankOf(index) != RankOf(x))
    return b.Reshape(b.Slice(Ravel(b, x), 0, 0, 0), {b.ShapeOf(index)});
  const Value picked = b.Op("GatherElements", {x, index}, {{"axis", AxisOf(x, args.Int("dim"))}});
  return RankOf(args["index"]) == 0 ? b.Squeeze(picked, {0}) : picked;
}

Outcome TakeAlongDim(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value index = args["indices"];
  if (!args.Has("dim")) return b.Gather(Ravel(b, x), Ravel(b, index), 0);
  const int64_t axis = AxisOf(x, args.Int("dim"));
  auto broadcast = [&](Value y, Value other) {
    return b.Expand(y, {b.ShapeOf(other, 0, axis), 1, b.ShapeOf(other, axis + 1)});
  };
  return b.Op("GatherElements", {broadcast(x, index), broadcast(index, x)}, {{"axis", axis}});
}

Outcome IndexSelect(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return x.rank() == 0 ? x : b.Gather(x, Ravel(b, args["index"]), args.Int("dim"));
}

Outcome MaskedSelect(Builder& b, const Arguments& args) {
  const Values both = BroadcastTogether(b, {args["self"], b.Cast(args["mask"], DType::kBool)});
  return b.Gather(Ravel(b, both[0]), b.Gather(b.Op("NonZero", {Ravel(b, both[1])}), 0, 0), 0);
}

// A comparison, as OneHot needs a constant depth in TensorRT and may not compute a size there.
Outcome OneHot(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  Value classes = args["num_classes"];
  if (classes.number() == -1.0) {
    classes = b.Reduce("ReduceMax", x, {}) + 1;
  } else if ((classes < 0).number() != 0.0) {
    classes =
        b.Where(classes < 0, b.Reduce("ReduceMax", b.Vector({Ravel(b, x), 0}), {}) + 1, classes);
  }
  return b.Cast(b.Equal(b.Unsqueeze(x, {-1}), b.Arange(classes)), DType::kInt64);
}

}  // namespace

Value SliceAsStated(Builder& b, Value x, int64_t axis, const Arguments& args) {
  const Operand start = args.Has("start") ? Operand(args["start"]) : 0;
  const Operand end = args.Has("end") ? Operand(args["end"]) : INT64_MAX;
  if (!args["step"].constant()) {
    return b.Op("Slice",
                {x, b.Vector({start}), b.Vector({end}), Ints{axis}, b.Vector({args["step"]})});
  }
  Require(args.Int("step") > 0, "its step is {}", args.Int("step"));
  return b.Slice(x, axis, start, end, args.Int("step"));
}

void AddSelecting(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"slice", "slice_copy"},
              "(Tensor self, int dim=0, int? start=None, int? end=None, int step=1)",
              [](Builder& b, const Arguments& args) {
                return SliceAsStated(b, args["self"], args.Int("dim"), args);
              });
  AddSynonyms(lowerings, {"select", "select_copy"}, "(Tensor self, int dim, int index)",
              [](Builder& b, const Arguments& args) {
                return b.Gather(args["self"], args["index"], args.Int("dim"));
              });
  AddSynonyms(lowerings, {"narrow", "narrow_copy"}, "(Tensor self, int dim, int start, int length)",
              Narrow);
  lowerings.Add("gather(Tensor self, int dim, Tensor index, bool sparse_grad=False)", Gather);
  lowerings.Add("take(Tensor self, Tensor index)", [](Builder& b, const Arguments& args) {
    return b.Gather(Ravel(b, args["self"]), args["index"], 0);
  });
  lowerings.Add("take_along_dim(Tensor self, Tensor indices, int? dim=None)", TakeAlongDim);
  lowerings.Add("index_select(Tensor self, int dim, Tensor index)", IndexSelect);
  lowerings.Add("masked_select(Tensor self, Tensor mask)", MaskedSelect);
  lowerings.Add("one_hot(Tensor self, int num_classes=-1)", OneHot);
}

}  // namespace onnxmend::aten
