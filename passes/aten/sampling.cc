// Sampling at the points of a grid, and cutting images into patches and back.
#include <array>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

Outcome GridSampler(Builder& b, const Arguments& args) {
  static constexpr std::array kModes = {"bilinear", "nearest", "bicubic"};
  static constexpr std::array kPaddings = {"zeros", "border", "reflection"};
  const int64_t mode = args.Int("interpolation_mode");
  const int64_t padding = args.Int("padding_mode");
  Require(mode >= 0 && mode < 3 && padding >= 0 && padding < 3, "its modes are not known");
  Value x = args["input"];
  // ONNX Runtime divides by zero when it reflects between corners that coincide. An axis of size 1
  // gives the same samples when it is doubled.
  if (padding == 2 && args.Bool("align_corners")) x = b.Expand(x, {b.Max(b.ShapeOf(x, 2), 2)});
  const Operands inputs = {x, b.CastLike(args["grid"], x)};
  Attributes attributes = {{"padding_mode", kPaddings.at(padding)},
                           {"align_corners", args.Bool("align_corners")}};
  // The default mode changed its name in opset 20, which TensorRT has not followed.
  if (mode != 0) attributes.emplace_back("mode", kModes.at(mode));
  if (RankOf(x) == 4) return b.Op("GridSample", inputs, attributes);
  Require(RankOf(x) == 5 && mode != 2, "PyTorch has no such sampling at rank {}", RankOf(x));
  return b.OpAt(20, 1, "GridSample", inputs, attributes);
}

// Not an AffineGrid: with aligned corners, that does not put an axis of size 1 at 0.
Outcome AffineGrid(Builder& b, const Arguments& args) {
  const Value theta = args["theta"];
  const int64_t n = LengthOf(args["size"]) - 2;
  Require((n == 2 || n == 3) && RankOf(theta) == 3, "its grid is neither 2-D nor 3-D");
  const Values sizes = SizesOf(b, args, "size", n + 2);
  auto column = [&](int64_t i) { return b.Unsqueeze(b.Gather(theta, i, 2), Iota(1, n + 1)); };
  Value grid = column(n);
  for (int64_t axis = 1; axis <= n; ++axis) {
    const Value size = sizes[axis + 1];
    const Value extent = args.Bool("align_corners") ? b.Max(size - 1, 1) : size;
    const Value twice_offsets = Widen(b, b.Arange(size) * 2 - (size - 1));
    const Value coordinates = b.CastLike(twice_offsets / b.CastLike(extent, twice_offsets), theta);
    grid = grid + AlignTable(b, coordinates, grid, axis) * column(n - axis);
  }
  return grid;
}

Window PatchWindow(const Arguments& args) {
  const Ints padding = args.IntList("padding");
  Window window{args.IntList("kernel_size"), args.IntList("stride"), args.IntList("dilation"),
                padding, padding};
  window.Check();
  Require(window.rank() == 2, "its kernel does not have 2 axes");
  return window;
}

Outcome ImageToColumns(Builder& b, const Arguments& args) {
  const Ints batch = MissingBatch(args["self"], 4);
  const Value patches = Patches(b, b.Unsqueeze(args["self"], batch), PatchWindow(args));
  const Operands sizes = {b.SizeOf(patches, 0), SizeOfAxes(b, patches, 1, 4),
                          SizeOfAxes(b, patches, 4)};
  return b.Squeeze(b.Reshape(patches, sizes), batch);
}

Outcome ColumnsToImage(Builder& b, const Arguments& args) {
  const Ints batch = MissingBatch(args["self"], 3);
  const Window window = PatchWindow(args);
  Attributes attributes = window.ToAttributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "kernel_shape"; });
  const Value x = b.Unsqueeze(args["self"], batch);
  const bool is_bool = TypeOf(x) == DType::kBool;
  const Operands inputs = {is_bool ? b.Cast(x, DType::kFloat32) : x,
                           b.Vector({args["output_size"]}), window.kernel};
  return b.CastLike(b.Squeeze(b.OpAt(18, 1, "Col2Im", inputs, attributes).front(), batch), x);
}

}  // namespace

void AddSampling(Lowerings& lowerings) {
  // Before align_corners existed, corners were aligned.
  AddSynonyms(lowerings, {"grid_sampler", "grid_sampler_2d", "grid_sampler_3d"},
              "(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
              "bool align_corners=True)",
              GridSampler);
  lowerings.Add("affine_grid_generator(Tensor theta, int[] size, bool align_corners=True)",
                AffineGrid);

  const std::string window = "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride";
  // The second names are those of torch 1.1.
  AddSynonyms(lowerings, {"im2col", "thnn_im2col"}, "(Tensor self, " + window + ")",
              ImageToColumns);
  AddSynonyms(lowerings, {"col2im", "thnn_col2im"},
              "(Tensor self, int[2] output_size, " + window + ")", ColumnsToImage);
}

}  // namespace onnxmend::aten
