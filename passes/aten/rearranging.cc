// Operators that repeat or reorder elements in a fixed pattern.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

Outcome Tile(Builder& b, const Arguments& args) {
  const Value repeats = args["repeats"];
  const int64_t count = LengthOf(repeats);
  if (count == 0) return args["self"];
  const Value x = RaiseRank(b, args["self"], count);
  return b.Op("Tile", {x, b.Vector({Ints(RankOf(x) - count, 1), repeats})});
}

// Each position, as often as its count says. The result's size depends on data, and NonZero is the
// way to say so that every runtime has.
Value RepeatPositions(Builder& b, Value counts, Value total) {
  const Value most = b.Reduce("ReduceMax", b.Vector({counts, 0}), {});
  const Value is_copy = b.Arange(most) < b.Unsqueeze(b.Cast(counts, DType::kInt64), {1});
  const Value positions = b.Gather(b.Op("NonZero", {is_copy}), 0, 0);
  return total ? b.Reshape(positions, {total}) : positions;
}

Outcome RepeatInterleave(Builder& b, const Arguments& args) {
  const Value x = args.Has("dim") ? RaiseRank(b, args["self"], 1) : Ravel(b, args["self"]);
  const int64_t axis = args.Has("dim") ? AxisOf(x, args.Int("dim")) : 0;
  const Value repeats = args["repeats"];
  if (Product(DimsOf(repeats)) != 1) {
    const Value counts = b.Expand(repeats, {b.SizeOf(x, axis)});
    return b.Gather(x, RepeatPositions(b, counts, args["output_size"]), axis);
  }
  const Value copies =
      b.Expand(b.Unsqueeze(x, {axis + 1}), {repeats, Ints(RankOf(x) - axis - 1, 1)});
  return MergeAxes(b, copies, axis, axis + 1);
}

Value Flip(Builder& b, Value x, const Ints& dims) {
  if (RankOf(x) == 0) return x;
  for (const int64_t dim : dims) x = b.Slice(x, dim, -1, -INT64_MAX, -1);
  return x;
}

Outcome Rotate(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Ints dims = args.IntList("dims");
  Require(dims.size() == 2, "it rotates in {} axes", dims.size());
  const int64_t turns = args.Int("k") & 3;
  if (turns % 2 == 0) return Flip(b, x, turns == 0 ? Ints() : dims);
  return MoveAxes(b, Flip(b, x, {dims[turns == 1 ? 1 : 0]}), dims, {dims[1], dims[0]});
}

Value RollAxis(Builder& b, Value x, int64_t axis, Value shift) {
  const Value size = b.SizeOf(x, axis);
  const Value period = b.Max(size, 1);
  const Value cut = b.Op("Mod", {-shift, period});
  if (cut.number() == 0.0) return x;
  if (cut.constant())
    return b.Concat({b.Slice(x, axis, cut, size), b.Slice(x, axis, 0, cut)}, axis);
  // Two slices of computed lengths would hide that the size stays the same.
  return b.Gather(x, b.Op("Mod", {b.Arange(size) + cut, period}), axis);
}

Outcome Roll(Builder& b, const Arguments& args) {
  Value x = args["self"];
  const Value shifts = args["shifts"];
  const Ints dims = args.IntList("dims");
  Require(LengthOf(shifts) == std::max<int64_t>(std::ssize(dims), 1),
          "it has {} shifts for {} axes", LengthOf(shifts), dims.size());
  if (dims.empty()) {
    return b.Reshape(RollAxis(b, Ravel(b, x), 0, b.Gather(shifts, 0, 0)), {b.ShapeOf(x)});
  }
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    x = RollAxis(b, x, AxisOf(x, dims[i]), b.Gather(shifts, i, 0));
  }
  return x;
}

Outcome Unfold(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value size = args["size"];
  if (RankOf(x) == 0) return b.Slice(Ravel(b, x), 0, 0, size);
  const int64_t axis = AxisOf(x, args.Int("dimension"));
  const int64_t step = args.Int("step");
  Require(step > 0, "its step is {}", step);
  const Value starts = b.Arange((b.SizeOf(x, axis) - size) / step + 1) * step;
  return b.MoveAxis(b.Gather(x, b.Unsqueeze(starts, {1}) + b.Arange(size), axis), axis + 1, -1);
}

// as_strided reads storage, whose layout a file does not record. Few tensors are sure to lie in
// row-major order: even elementwise operators inherit the strides of their operands.
bool IsRowMajor(Value x) {
  while (x.producer().Is("Reshape") || x.producer().Is("Flatten")) x = x.producer().input(0);
  return (x.is_input() && !x.initializer() && !x.graph().parent()) || x.producer().Is("Gemm");
}

Outcome AsStrided(Builder& b, const Arguments& args) {
  Require(!args.Has("storage_offset"), DeclineKind::kAdvised,
          "its offset counts from the start of a storage that the file does not describe; slice "
          "the tensor in its place, and export again");
  Require(IsRowMajor(args["self"]), DeclineKind::kAdvised,
          "it reads the storage of a tensor that may be a view, and the file does not hold its "
          "strides; use unfold or indexing in its place, and export again");
  const int64_t rank = LengthOf(args["size"]);
  Require(LengthOf(args["stride"]) == rank, "its sizes and strides differ in number");
  Value positions = b.Cast(0, DType::kInt64);
  for (const int64_t axis : Iota(0, rank)) {
    const Value steps =
        b.Arange(b.Gather(args["size"], axis, 0)) * b.Gather(args["stride"], axis, 0);
    positions = b.Unsqueeze(positions, {axis}) + steps;
  }
  return b.Gather(Ravel(b, args["self"]), positions, 0);
}

int64_t Factor(const Arguments& args, std::string_view name) {
  const int64_t factor = args.Int(name);
  Require(factor > 0 && factor < 1 << 15, "its argument '{}' is {}", name, factor);
  return factor;
}

Outcome PixelShuffle(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t r = Factor(args, "upscale_factor");
  if (RankOf(x) == 4 && IsFloat(TypeOf(x))) {
    return b.Op("DepthToSpace", {x}, {{"blocksize", r}, {"mode", "CRD"}});
  }
  const Value batch = b.ShapeOf(x, 0, -3);
  const Value channels = b.SizeOf(x, -3) / (r * r);
  const Value blocks = b.Reshape(x, {batch, channels, r, r, b.ShapeOf(x, -2)});
  return b.Reshape(MoveAxes(b, blocks, {-4, -3}, {-3, -1}),
                   {batch, channels, b.ShapeOf(x, -2) * r});
}

// SpaceToDepth orders the channels differently.
Outcome PixelUnshuffle(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t r = Factor(args, "downscale_factor");
  const Value height = b.SizeOf(x, -2) / r;
  const Value width = b.SizeOf(x, -1) / r;
  const Value blocks = b.Reshape(x, {b.ShapeOf(x, 0, -2), height, r, width, r});
  return b.Reshape(MoveAxes(b, blocks, {-3, -1}, {-4, -3}),
                   {b.ShapeOf(x, 0, -3), b.SizeOf(x, -3) * (r * r), height, width});
}

Outcome ChannelShuffle(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t groups = Factor(args, "groups");
  const Value grouped =
      b.Reshape(x, {b.SizeOf(x, 0), groups, b.SizeOf(x, 1) / groups, b.ShapeOf(x, 2)});
  return b.Reshape(b.MoveAxis(grouped, 1, 2), {b.ShapeOf(x)});
}

Values Grids(Builder& b, Values vectors) {
  const int64_t rank = std::ssize(vectors);
  Operands sizes;
  for (Value& vector : vectors) {
    vector = Ravel(b, vector);
    sizes.emplace_back(b.ShapeOf(vector));
  }
  for (const int64_t axis : Iota(0, rank)) {
    vectors[axis] = b.Expand(AlongAxis(b, vectors[axis], axis, rank), sizes);
  }
  return vectors;
}

Outcome Meshgrid(Builder& b, const Arguments& args, const std::string& indexing) {
  Require(indexing == "ij" || indexing == "xy", "its indexing '{}' is not known", indexing);
  Values tensors = TensorList(args, "tensors");
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  if (swaps) std::swap(tensors[0], tensors[1]);
  tensors = Grids(b, tensors);
  if (swaps) std::swap(tensors[0], tensors[1]);
  return ListResult(b, args.node(), tensors);
}

Outcome CartesianProduct(Builder& b, const Arguments& args) {
  const Values grids = Grids(b, TensorList(args, "tensors"));
  if (grids.size() == 1) return grids[0];
  Operands columns;
  for (Value grid : grids) columns.emplace_back(b.Reshape(grid, {-1, 1}));
  return b.Concat(columns, 1);
}

}  // namespace

void AddRearranging(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"repeat", "tile"}, "(Tensor self, int[] repeats)", Tile);
  lowerings.Add("repeat_interleave(Tensor self, Tensor repeats, int? dim, int? output_size=None)",
                RepeatInterleave);
  lowerings.Add("repeat_interleave(Tensor repeats, int? output_size=None)",
                [](Builder& b, const Arguments& args) {
                  const Value counts = args["repeats"];
                  return b.CastLike(RepeatPositions(b, counts, args["output_size"]), counts);
                });
  lowerings.Add("flip(Tensor self, int[1] dims)", [](Builder& b, const Arguments& args) {
    return Flip(b, args["self"], args.IntList("dims"));
  });
  lowerings.Add("flipud(Tensor self)",
                [](Builder& b, const Arguments& args) { return Flip(b, args["self"], {0}); });
  lowerings.Add("fliplr(Tensor self)",
                [](Builder& b, const Arguments& args) { return Flip(b, args["self"], {1}); });
  lowerings.Add("rot90(Tensor self, int k=1, int[] dims=[0, 1])", Rotate);
  lowerings.Add("roll(Tensor self, int[1] shifts, int[1] dims=[])", Roll);
  AddSynonyms(lowerings, {"unfold", "unfold_copy"},
              "(Tensor self, int dimension, int size, int step)", Unfold);
  AddSynonyms(lowerings, {"as_strided", "as_strided_copy"},
              "(Tensor self, int[] size, int[] stride, int? storage_offset=None)", AsStrided,
              "only of a model's input or a Gemm's result, and without an offset");
  lowerings.Add("pixel_shuffle(Tensor self, int upscale_factor)", PixelShuffle);
  lowerings.Add("pixel_unshuffle(Tensor self, int downscale_factor)", PixelUnshuffle);
  AddSynonyms(lowerings, {"channel_shuffle", "native_channel_shuffle"}, "(Tensor self, int groups)",
              ChannelShuffle);
  lowerings.Add("meshgrid(Tensor[] tensors)",
                [](Builder& b, const Arguments& args) { return Meshgrid(b, args, "ij"); });
  lowerings.Add("meshgrid(Tensor[] tensors, str indexing)", [](Builder& b, const Arguments& args) {
    return Meshgrid(b, args, args.String("indexing"));
  });
  lowerings.Add("cartesian_prod(Tensor[] tensors)", CartesianProduct);
}

}  // namespace onnxmend::aten
