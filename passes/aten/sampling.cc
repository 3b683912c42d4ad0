#include <array>

#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

Outcome GridSampler(Builder& b, const Arguments& args) {
  static constexpr std::array kModes = {"bilinear", "nearest", "bicubic"};
  static constexpr std::array kPaddings = {"zeros", "border", "reflection"};
  const Value x = args["input"];
  Require(RankOf(x) == 4, "only images are sampled, not volumes");
  return b.Op("GridSample", {x, b.CastLike(args["grid"], x)},
              {{"mode", kModes.at(args.Int("interpolation_mode"))},
               {"padding_mode", kPaddings.at(args.Int("padding_mode"))},
               {"align_corners", args.Bool("align_corners")}});
}

}  // namespace

void AddSampling(Lowerings& lowerings) {
  // Before the last argument existed, corners were aligned.
  lowerings.Add(
      "grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
      "bool align_corners=True)",
      GridSampler, "images only");
}

}  // namespace onnxmend::aten
