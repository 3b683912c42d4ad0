// RoiAlign-10 is torchvision's aligned=False. Opset 16 added the other mode and made it the
// default, and exporters have lost `aligned` in both directions.
#include <algorithm>
#include <cmath>

#include "onnxmend/roi_align_notes.h"
#include "passes/passes.h"
#include "passes/roi_align/without_modes.h"

namespace onnxmend {
namespace {

constexpr int kOpsetWithModes = 16;
constexpr std::string_view kMode = "coordinate_transformation_mode";

bool IsPartOfAligned(Node node) { return node.doc_string() == kPartOfAligned; }

bool IsEverywhere(Value value, double number) {
  if (!value.constant() || !IsFloat(value.dtype()) || value.constant()->size() == 0) return false;
  const double tolerance = std::abs(number) * (BitWidth(value.dtype()) == 16 ? 1e-3 : 1e-6);
  return std::ranges::all_of(value.constant()->floats(),
                             [&](double x) { return std::abs(x - number) <= tolerance; });
}

// Before opset 16, exporters imitated aligned=True by moving the boxes half a cell.
Value WithoutHalfCellShift(Builder& b, Value boxes, float scale, int depth = 0) {
  constexpr int kMostCopies = 256;
  const Node step = boxes.producer();
  if (step.Is("Cast") || step.Is("Identity")) {
    Require(depth < kMostCopies, "its boxes pass through more than {} Casts", kMostCopies);
    const Value inner = WithoutHalfCellShift(b, step.input(0), scale, depth + 1);
    return inner == step.input(0) ? boxes : b.CastLike(inner, boxes);
  }
  if (step.Is("Sub") && IsEverywhere(step.input(1), 0.5 / scale)) return step.input(0);
  for (const int i : {0, 1}) {
    if (step.Is("Add") && IsEverywhere(step.input(i), -0.5 / scale)) return step.input(1 - i);
  }
  return boxes;
}

Outcome SetMode(Node node, Builder& b) {
  if (IsPartOfAligned(node)) return NoMatch();
  const bool aligned = b.options().roi_align == RoiAlignMode::kAligned;
  const std::string mode = aligned ? "half_pixel" : "output_half_pixel";
  const std::string stated =
      node.GetString(kMode, node.opset() < kOpsetWithModes ? "output_half_pixel" : "half_pixel");
  const Value boxes =
      aligned ? WithoutHalfCellShift(b, node.input(1), node.GetFloat("spatial_scale", 1))
              : node.input(1);
  if (stated == mode && boxes == node.input(1)) return NoMatch();

  b.Describe(aligned ? "RoiAlign made aligned" : "RoiAlign made unaligned");
  node.SetInput(1, boxes);
  node.SetOpset(std::max(node.opset(), kOpsetWithModes));
  node.SetAttribute({std::string(kMode), mode});
  return Updated();
}

// Some symbolic functions write the mode at an opset that has none.
Outcome AdmitMode(Node node, Builder& /*unused*/) {
  if (!node.Is("RoiAlign") || node.opset() >= kOpsetWithModes || !node.FindAttribute(kMode))
    return NoMatch();
  node.SetOpset(kOpsetWithModes);
  return Updated();
}

Outcome SpellOut(Node node, Builder& /*unused*/) {
  // TensorRT and OpenVINO read an absent ratio as 1, and runtimes refuse torchvision's -1.
  const bool needs_ratio = node.GetInt("sampling_ratio", -1) < 0;
  const bool needs_mode = node.opset() >= kOpsetWithModes && !node.FindAttribute(kMode);
  if (!needs_ratio && !needs_mode) return NoMatch();
  if (needs_ratio) node.SetAttribute({"sampling_ratio", 0});
  if (needs_mode) node.SetAttribute({std::string(kMode), "half_pixel"});
  return Updated();
}

Outcome FlattenIndices(Node node, Builder& b) {
  const Value indices = node.input(2);
  if (indices.rank() != 2 || (*indices.shape())[1] != 1) return NoMatch();
  node.SetInput(2, b.Squeeze(indices, {1}));
  return Updated();
}

absl::StatusOr<bool> SetModes(PassContext& context) {
  const RoiAlignMode mode = context.options().roi_align;
  if (mode == RoiAlignMode::kUnaligned &&
      std::ranges::any_of(context.model().graph().AllNodes(), IsPartOfAligned)) {
    return absl::InvalidArgumentError(
        "an earlier repair rebuilt this model's RoiAlign as aligned, which cannot be undone; give "
        "--roi-align unaligned with the original file");
  }
  if (!context.model().MayContain("RoiAlign")) return false;
  Patterns patterns = {{{}, "RoiAlign raised to the opset of its mode", AdmitMode}};
  if (mode != RoiAlignMode::kAsStated) patterns.push_back({{"RoiAlign"}, "", SetMode});
  return context.Apply(patterns);
}

}  // namespace

Pass SetRoiAlignMode() {
  return {"set-roi-align-mode", "Applies --roi-align to the RoiAlign nodes of the file.", SetModes,
          Pass::Stage::kPrepare};
}

Pass NormalizeRoiAlign() {
  return RepairPass("normalize-roi-align",
                    "Writes out RoiAlign's mode and sampling ratio, so that all runtimes agree.",
                    {{{rules::kImplicitSamplingRatio, rules::kNegativeSamplingRatio}},
                     {{rules::kTooNew},
                      {"RoiAlign"},
                      "aligned RoiAlign rebuilt for an opset without modes",
                      AlignWithoutModes}},
                    {{{"RoiAlign"}, "RoiAlign's settings written out", SpellOut},
                     {{"RoiAlign"}, "RoiAlign's image indices made a vector", FlattenIndices}});
}

}  // namespace onnxmend
