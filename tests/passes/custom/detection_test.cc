#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model ParseCustom(int opset, std::string_view graph) {
  return Parse(opset, graph,
               R"("org.pytorch._caffe2": 1, "torchvision": 1, "maskrcnn_benchmark": 1, "mmcv": 1,
                  "mmdeploy": 1, "TRT": 1)");
}

Tensor Decode(const nlohmann::json& tensor) {
  static const std::map<std::string, DType> kTypes = {
      {"float", DType::kFloat32}, {"int32", DType::kInt32}, {"int64", DType::kInt64}};
  return Tensor::FromFloats(kTypes.at(tensor["type"].get<std::string>()),
                            tensor["shape"].get<Ints>(), tensor["data"].get<std::vector<double>>());
}

// tools/record_custom/ writes the files.
TEST_CASE("custom operators give what their libraries gave", "[custom]") {
  const std::string family = GENERATE("caffe2", "mmcv", "mmdeploy", "tensorrt", "torchvision");
  const auto [target, opset] =
      GENERATE(std::pair("onnxruntime-1.24", 11), std::pair("tensorrt-8.6", 17));
  const auto cases =
      nlohmann::json::parse(ReadFile(SourcePath("tests/data/custom/" + family + ".json")));
  REQUIRE(!cases.empty());
  for (const nlohmann::json& recorded : cases) {
    const auto graph = recorded["graph"].get<std::string>();
    INFO(target << ": " << graph);
    const Mended mended = MendCopy(ParseCustom(opset, graph), For(target));
    INFO(mended.report.ToText());
    CHECK(mended.report.blockers() == 0);
    if (mended.report.blockers() > 0) continue;
    const std::vector<Value> inputs = mended.model.graph().inputs();
    for (const nlohmann::json& run : recorded["runs"]) {
      Feeds feeds;
      for (size_t i = 0; i < inputs.size(); ++i) feeds.emplace(inputs[i].name(), Decode(run[0][i]));
      std::vector<Tensor> expected;
      for (const nlohmann::json& output : run[1]) expected.push_back(Decode(output));
      CheckOutputs(mended.model, feeds, expected);
    }
  }
}

// The IoU of the two boxes is 1/2, and 2/3 if both ends of a side count.
const Feeds kTie = {{"boxes", Floats({2, 4}, {0, 0, 2, 1, 0, 0, 1, 1})},
                    {"scores", Floats({2}, {-2, -1})}};

TEST_CASE("each nms treats a tie and orders its result as its library does", "[custom]") {
  const auto [name, threshold, assumption, kept] =
      GENERATE(table<std::string, double, std::string, Ints>({
          {"torchvision.nms", 0.5, "", {1, 0}},
          {"torchvision.nms", 0.49, "", {1}},
          {"torchvision.nms", 1.5, "", {1, 0}},
          {"nms", 0.6, "torchvision", {1, 0}},
          {"nms", 0.6, "maskrcnn-benchmark", {1}},
          {"maskrcnn_benchmark.nms", 2.0 / 3, "", {1}},
          {"maskrcnn_benchmark.nms", 0.67, "", {0, 1}},
      }));
  CAPTURE(name, threshold);
  Options options;
  if (!assumption.empty()) options.assume = {assumption};
  const Mended mended = Repair(ParseCustom(11, fmt::format(R"(
    g (float[n, 4] boxes, float[n] scores) => (int64[k] y) <double t = {{{}}}> {{
      y = {} (boxes, scores, t)
    }})",
                                                           threshold, name)),
                               options);
  CheckOutputs(mended.model, kTie, {Int64s({std::ssize(kept)}, kept)});
}

TEST_CASE("EfficientNMS counts a score or an IoU at its threshold as above it", "[custom]") {
  const Mended mended = Repair(ParseCustom(12, R"(
    g (float[1, 2, 4] boxes, float[1, 2, 1] scores) => (int32[1, 1] count) {
      count, b, s, c = TRT.EfficientNMS_TRT <score_threshold = 0.25, iou_threshold = 0.5,
          max_output_boxes = 5, plugin_version = "1"> (boxes, scores)
    })"));
  CheckOutputs(mended.model,
               {{"boxes", kTie.at("boxes").Reshaped({1, 2, 4})},
                {"scores", Floats({1, 2, 1}, {0.25, 0.25})}},
               {Tensor::FromInts(DType::kInt32, {1, 1}, {1})});
}

TEST_CASE("Caffe2's aliases and permutations only move data", "[custom]") {
  const Mended mended = Repair(ParseCustom(9, R"(
    g (float[n] x, int32[n] order) => (float[n] y) {
      a = org.pytorch._caffe2.AliasWithName <name = "data", is_backward = 0> (x)
      c = org.pytorch._caffe2.CopyCPUToGPU (a)
      y = org.pytorch._caffe2.BatchPermutation (c, order)
    })"));
  CHECK(mended.model.graph().nodes().size() == 1);
  CheckOutputs(
      mended.model,
      {{"x", Floats({3}, {5, 6, 7})}, {"order", Tensor::FromInts(DType::kInt32, {3}, {2, 0, 1})}},
      {Floats({3}, {7, 5, 6})});
}

TEST_CASE("mmcv's grid_sampler and ScatterND are the standard's", "[custom]") {
  const std::string_view graph = R"(
    g (float[1, 2, h, w] x, float[1, 3, 2, 2] grid, int64[1, 4] at, float[1] v) => (float[1, 2, 3, 2] y) {{
      s = {0}ScatterND (x, at, v)
      y = {0}{1} (s, grid)
    }})";
  const Model standard = Parse(
      16, fmt::format(
              fmt::runtime(graph), "",
              R"(GridSample <mode = "nearest", padding_mode = "reflection", align_corners = 1>)"));
  const Model custom = ParseCustom(
      11,
      fmt::format(fmt::runtime(graph), GENERATE("mmcv.", "mmdeploy."),
                  "grid_sampler <interpolation_mode = 1, padding_mode = 2, align_corners = 1>"));
  CheckSameOutputs(standard, Repair(custom).model, {{{"h", 2}, {"w", 2}}, {{"h", 5}, {"w", 3}}},
                   {{"at", Int64s({1, 4}, {0, 1, 0, 1})}});
}

TEST_CASE("a custom node that is not understood stays, with the reason", "[custom]") {
  const auto [node, reason] = GENERATE(table<std::string, std::string>({
      {"nms (boxes, scores, half)", "could be anyone's"},
      {"maskrcnn_benchmark.nms (boxes, scores, zero)", "boxes that do not touch"},
      {"torchvision.nms (rois, scores, half)", "it takes boxes [n, 4], not float[n, 5]"},
      {"torchvision.nms (boxes, scores)", "do not fit torchvision::nms("},
      {"mmcv.NonMaxSuppression <iou_threshold = 0.5, offset = 0, soft = 1> (boxes, scores)",
       "soft=..."},
      {"mmcv.NonMaxSuppression <iou_threshold = 0.5, offset = 2> (boxes, scores)",
       "neither 0 nor 1"},
      {"torchvision.ps_roi_pool (x, rois, half, zero, zero)", "cannot pool to 0 x 0"},
      {"mmcv.MMCVCornerPool <mode = 4> (x)", "its mode 4"},
      {R"(mmcv.MMCVDeformConv2d <stride = [0, 1], padding = [0, 0], dilation = [1, 1], groups = 1,
          deform_groups = 1> (x, x, x))",
       "out of range"},
      {R"(mmdeploy.MMCVMultiLevelRoiAlign <output_height = 1, output_width = 1, aligned = 1,
          featmap_strides = [4.0], sampling_ratio = 0, roi_scale_factor = 1.0, finest_scale = 56>
          (rois, x, x))",
       "2 levels and 1 strides"},
      {R"(ROIAlign_TRT <plugin_version = "2"> (x, boxes, scores))", "only version 1"},
      {"PyramidROIAlign_TRT <legacy = 1> (boxes, x, x, x, x)", "corners of its bins"},
      {R"(org.pytorch._caffe2.BBoxTransform <weights = [1.0], apply_scale = 1, rotated = 1>
          (rois, rois, rois))",
       "rotated"},
      {R"(org.pytorch._caffe2.BoxWithNMSLimit <score_thresh = 0.1, nms = 0.5, detections_per_im = 9,
          soft_nms_enabled = 1, soft_nms_method = "linear", soft_nms_sigma = 0.5,
          soft_nms_min_score_thres = 0.1> (boxes, boxes, scores))",
       "soft NMS"},
  }));
  CAPTURE(node);
  const Mended mended = MendCopy(ParseCustom(13, R"(
    g (float[1, 4, 6, 6] x, float[n, 4] boxes, float[n, 5] rois, float[n] scores) => (float y)
      <double half = {0.5}, int64 zero = {0}> { y = )" +
                                                     node + "}"));
  CHECK(mended.Findings("foreign-operator").size() == 1);
  CHECK(mended.Declined(reason));
  CHECK(mended.Declined(" --"));
}

}  // namespace
}  // namespace onnxmend::testing
