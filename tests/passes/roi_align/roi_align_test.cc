#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

constexpr std::string_view kAligned = R"(, coordinate_transformation_mode = "half_pixel")";
constexpr std::string_view kUnaligned = R"(, coordinate_transformation_mode = "output_half_pixel")";

// The boxes are moved by `shift` pixels first. Half a cell is one pixel.
Model Pooler(int opset, std::string_view settings, double shift = 0) {
  return Parse(opset, fmt::format(R"(
    g (float[2, 3, h, w] x, float[n, 4] boxes, int64[n] images) => (float[n, 3, 2, 3] y) <float shift = {{{}}}> {{
      moved = Sub(boxes, shift)
      y = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5{}> (x, moved, images)
    }})",
                                  shift, settings));
}

// Ordinary boxes, one with bins of whole cells, one below a cell, one across the border, a flat
// one.
void CheckPoolsAlike(const Model& expected, const Model& actual, double tolerance = 1e-5) {
  const Feeds boxes = {{"boxes", Floats({5, 4}, {1.3, 2.1, 14.2, 9.7, 3, 1,  15, 9, 4.2, 4.4,
                                                 5.1, 4.9, -5,   -3,  6, 30, 2,  5, 9,   5})},
                       {"images", Int64s({5}, {0, 1, 1, 0, 1})}};
  CheckSameOutputs(expected, actual, {{{"h", 7}, {"w", 9}}, {{"h", 12}, {"w", 5}}}, boxes,
                   tolerance);
  CheckSameOutputs(expected, actual, {{{"h", 4}, {"w", 4}, {"n", 0}}});
}

TEST_CASE("the option --roi-align sets the mode whatever the file states", "[roi_align]") {
  const auto [opset, stated] = GENERATE(table<int, std::string_view>(
      {{10, ""}, {11, ""}, {16, ""}, {16, kAligned}, {17, kUnaligned}}));
  const bool aligned = GENERATE(true, false);
  const Mended mended =
      Repair(Pooler(opset, stated),
             {.roi_align = aligned ? RoiAlignMode::kAligned : RoiAlignMode::kUnaligned});

  CHECK(mended.model.opset() == (aligned ? std::max(opset, 16) : opset));
  CHECK(mended.report.assumptions.size() == 1);
  CheckPoolsAlike(Pooler(16, aligned ? kAligned : kUnaligned), mended.model);
}

TEST_CASE("only a shift of half a cell is taken for the exporter's", "[roi_align]") {
  const Options aligned = {.roi_align = RoiAlignMode::kAligned};
  CheckPoolsAlike(Pooler(16, kAligned), Repair(Pooler(GENERATE(11, 16), "", 1), aligned).model);
  CheckPoolsAlike(Pooler(16, kAligned, 3), Repair(Pooler(11, "", 3), aligned).model);
  CheckPoolsAlike(Pooler(11, "", 1), Repair(Pooler(11, "", 1)).model);
}

TEST_CASE("RoiAlign keeps its meaning and states its settings", "[roi_align]") {
  const int opset = GENERATE(10, 16);
  const Mended mended =
      Repair(Pooler(opset, GENERATE("", ", sampling_ratio = -1")), For("tensorrt-8.6"));

  const Node node = FirstOf(mended.model, "RoiAlign");
  CHECK(node.GetInt("sampling_ratio", 1) == 0);
  CHECK(node.GetString("coordinate_transformation_mode", "") == (opset == 16 ? "half_pixel" : ""));
  CheckPoolsAlike(Pooler(opset, ""), mended.model);
}

TEST_CASE("an opset raised for another node leaves RoiAlign unaligned", "[roi_align]") {
  const Mended mended = Repair(Parse(11, R"(
    g (float[1, 1, 4, 4] x, float[1, 4] boxes, int64[1] images, float[1, 1, 1, 2] grid) => (float[1, 1, 1, 1] y) <int64 zero = {0}> {
      pooled = RoiAlign(x, boxes, images)
      y = ATen <operator = "grid_sampler"> (pooled, grid, zero, zero, zero)
    })"));

  CHECK(mended.model.opset() == 16);
  CHECK(FirstOf(mended.model, "RoiAlign").GetString("coordinate_transformation_mode", "") ==
        "output_half_pixel");
}

TEST_CASE("aligned RoiAlign has a form below opset 16", "[roi_align]") {
  const Model original =
      Pooler(16, GENERATE("", ", sampling_ratio = 2", R"(, sampling_ratio = 2, mode = "max")"));
  const Mended mended = Repair(original, For("onnxruntime-1.10"));

  CHECK(mended.model.opset() == 15);
  // The coordinates are rounded in another order, which steep random images magnify.
  CheckPoolsAlike(original, mended.model, 1e-4);
}

TEST_CASE("a rebuilt RoiAlign is not aligned a second time", "[roi_align]") {
  const Model exported =
      FromText(R"(<ir_version: 6, opset_import: ["": 11], producer_name: "pytorch">
    g (float[2, 3, h, w] x, float[n, 4] boxes, int64[n] images) => (float[n, 3, 2, 3] y) {
      y = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5> (x, boxes, images)
    })")
          .value();
  Options options = For(GENERATE("onnxruntime", "tensorrt-8.6", "openvino"));
  options.opset = 11;
  options.roi_align = RoiAlignMode::kAligned;
  Model stored = FromBytes(ToBytes(Repair(exported, options).model).value()).value();

  CHECK(Repair(stored).Findings("roi-align-mode-lost").empty());
  options.opset = GENERATE(11, 16);
  CheckPoolsAlike(Pooler(16, kAligned), Repair(stored, options).model, 1e-4);
  CHECK(absl::IsInvalidArgument(Mend(stored, {.roi_align = RoiAlignMode::kUnaligned}).status()));
}

TEST_CASE("exports that may have lost `aligned` get a warning that names the option",
          "[roi_align]") {
  auto warnings = [](std::string_view producer, std::string_view mode, const Options& options) {
    const Model model =
        FromText(fmt::format(R"(<ir_version: 8, opset_import: ["": 16], producer_name: "{}">
      g (float[1, 1, 4, 4] x, float[n, 4] boxes, int64[n] images) => (float[n, 1, 1, 1] y) {{
        y = RoiAlign <sampling_ratio = 1{}> (x, boxes, images)
      }})",
                             producer, mode))
            .value();
    return Repair(model, options).Findings("roi-align-mode-lost");
  };
  REQUIRE(warnings("pytorch", "", {}).size() == 1);
  CHECK(warnings("pytorch", "", {})[0].detail.find("--roi-align unaligned") != std::string::npos);
  CHECK(warnings("pytorch", kAligned, {}).empty());
  CHECK(warnings("pytorch", "", {.roi_align = RoiAlignMode::kAligned}).empty());
  CHECK(warnings("another", "", {}).empty());
}

}  // namespace
}  // namespace onnxmend::testing
