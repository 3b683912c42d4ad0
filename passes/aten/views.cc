// Operators that give the same elements another shape, or their axes another order.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

Outcome View(Builder& b, const Arguments& args) { return b.Reshape(args["self"], {args["size"]}); }

Outcome ViewAs(Builder& b, const Arguments& args) {
  return b.Reshape(args["self"], {b.ShapeOf(args["other"])});
}

Outcome Flatten(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t first = args.Int("start_dim");
  const int64_t last = args.Int("end_dim");
  if (first == 0 && last == -1) return Ravel(b, x);
  return MergeAxes(b, x, WrapDim(x, first), WrapDim(x, last));
}

Outcome Unflatten(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t axis = AxisOf(x, args.Int("dim"));
  Value sizes = args["sizes"];
  // A -1 is worked out from this axis alone, as the others may be empty.
  Value others = b.Cast(1, DType::kInt64);
  for (const int64_t i : Iota(0, LengthOf(sizes)))
    others = others * b.Max(b.Gather(sizes, i, 0), 1);
  sizes = b.Where(sizes < 0, b.SizeOf(x, axis) / others, sizes);
  return b.Reshape(x, {b.ShapeOf(x, 0, axis), sizes, b.ShapeOf(x, axis + 1)});
}

// PyTorch leaves an axis whose size is not 1. Where that is open it takes an If, as it does in the
// exporters' own translation, for the control-flow passes to settle.
Outcome SqueezeAxes(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  if (RankOf(self) == 0) return self;
  Ints axes = args.IntList("dim");
  for (int64_t& axis : axes) axis = AxisOf(self, axis);
  std::ranges::sort(axes, std::greater());
  Value x = self;
  for (const int64_t axis : axes) {
    x = b.If(
             b.Equal(b.SizeOf(self, axis), 1), [&] { return Values{b.Squeeze(x, {axis})}; },
             [&] { return Values{b.Op("Identity", {x})}; })
            .front();
  }
  return x;
}

Outcome SqueezeAll(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  if (!x.shape()) return b.Op("Squeeze", {x});
  Ints axes;
  for (const int64_t axis : Iota(0, RankOf(x))) {
    const Dim is_one = Equal(DimsOf(x).at(axis), 1);
    if (!is_one.constant()) return b.Op("Squeeze", {x});
    if (Proven(is_one)) axes.push_back(axis);
  }
  return b.Squeeze(x, axes);
}

Outcome Expand(Builder& b, const Arguments& args) {
  // PyTorch keeps an axis with -1, and ONNX with 1.
  const Value size = args["size"];
  return b.Expand(args["self"], {b.Where(size < 0, 1, size)});
}

Outcome Permute(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return MoveAxes(b, x, args.IntList("dims"), Iota(0, RankOf(x)));
}

Value SwapAxes(Builder& b, Value x, int64_t first, int64_t second) {
  if (WrapDim(x, first) == WrapDim(x, second)) return x;
  return MoveAxes(b, x, {first, second}, {second, first});
}

Outcome ReverseAxes(Builder& b, const Arguments& args) {
  Ints perm = Iota(0, RankOf(args["self"]));
  std::ranges::reverse(perm);
  return b.Transpose(args["self"], perm);
}

Outcome TransposeMatrices(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return RankOf(x) == 0 ? x : SwapAxes(b, x, -2, -1);
}

void AddReshaping(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"view", "view_copy", "_unsafe_view", "reshape"},
              "(Tensor self, int[] size)", View, "no view as another type");
  lowerings.Add("_reshape_alias(Tensor self, int[] size, int[] stride)", View);
  AddSynonyms(lowerings, {"view_as", "reshape_as"}, "(Tensor self, Tensor other)", ViewAs);
  lowerings.Add("flatten(Tensor self, int start_dim=0, int end_dim=-1)", Flatten);
  lowerings.Add("unflatten(Tensor self, int dim, int[] sizes, Any names=None)", Unflatten);
  lowerings.Add("ravel(Tensor self)",
                [](Builder& b, const Arguments& args) { return Ravel(b, args["self"]); });
  AddSynonyms(lowerings, {"squeeze", "squeeze_copy"}, "(Tensor self)", SqueezeAll);
  AddSynonyms(lowerings, {"squeeze", "squeeze_copy"}, "(Tensor self, int[1] dim)", SqueezeAxes);
  AddSynonyms(lowerings, {"unsqueeze", "unsqueeze_copy"}, "(Tensor self, int dim)",
              [](Builder& b, const Arguments& args) {
                return b.Unsqueeze(args["self"], {args.Int("dim")});
              });
}

void AddBroadcasting(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"expand", "expand_copy", "broadcast_to"},
              "(Tensor self, int[] size, bool implicit=False)", Expand);
  lowerings.Add("expand_as(Tensor self, Tensor other)", [](Builder& b, const Arguments& args) {
    return b.Expand(args["self"], {b.ShapeOf(args["other"])});
  });
  lowerings.Add("broadcast_tensors(Tensor[] tensors)", [](Builder& b, const Arguments& args) {
    return ListResult(b, args.node(), BroadcastTogether(b, TensorList(args, "tensors")));
  });
}

void AddTransposing(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"permute", "permute_copy"}, "(Tensor self, int[] dims)", Permute);
  AddSynonyms(lowerings, {"transpose", "transpose_copy", "swapaxes", "swapdims"},
              "(Tensor self, int dim0, int dim1)", [](Builder& b, const Arguments& args) {
                return SwapAxes(b, args["self"], args.Int("dim0"), args.Int("dim1"));
              });
  AddSynonyms(
      lowerings, {"movedim", "moveaxis"}, "(Tensor self, int[1] source, int[1] destination)",
      [](Builder& b, const Arguments& args) {
        return MoveAxes(b, args["self"], args.IntList("source"), args.IntList("destination"));
      });
  AddSynonyms(lowerings, {"t", "t_copy", "numpy_T", "matrix_H"}, "(Tensor self)", ReverseAxes);
  AddSynonyms(lowerings, {"mT", "mH", "adjoint"}, "(Tensor self)", TransposeMatrices);
}

}  // namespace

void AddViews(Lowerings& lowerings) {
  AddReshaping(lowerings);
  AddBroadcasting(lowerings);
  AddTransposing(lowerings);
}

}  // namespace onnxmend::aten
