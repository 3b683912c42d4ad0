// Empty inputs, files that only look valid, and alarms that would be false.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("the lowered Hardmax takes an empty axis", "[decompose]") {
  const Model model =
      Parse(GENERATE(11, 17), "g (float[b, n] x) => (float[b, n] y) { y = Hardmax (x) }");
  const Mended mended = Repair(model, For("tensorrt-8.6"));
  CHECK(mended.Count("Hardmax") == 0);
  CheckSameOutputs(model, mended.model,
                   {{{"b", 2}, {"n", 0}}, {{"b", 0}, {"n", 3}}, {{"b", 3}, {"n", 4}}});
}

TEST_CASE("a Split that was only stamped with opset 18 gets its sizes", "[opsets]") {
  const std::string graph =
      "g (float[n, 2] x) => (float[?, 2] a, float[?, 2] b) { a, b = Split (x) }";
  const Model model = Parse(18, graph);
  CHECK_THAT(model, !HasNoBlockers());
  CheckSameOutputs(Parse(17, graph), Repair(model).model, {{{"n", 0}}, {{"n", 6}}});
  CHECK(
      MendCopy(
          Parse(
              18,
              "g (float[6] x) => (float[?] a, float[?] b) { a, b = Split <num_outputs = 3> (x) }"))
          .Declined("how many parts"));
}

TEST_CASE("a sequence of length 0 is copied by ReverseSequence", "[remedies]") {
  const Model model = Parse(17, R"(g (float[2, t] x, int64[2] n) => (float[2, t] y) {
    y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n) })");
  CheckOutputs(Repair(model).model,
               {{"x", Floats({2, 2}, {1, 2, 3, 4})}, {"n", Int64s({2}, {0, 2})}},
               {Floats({2, 2}, {1, 2, 4, 3})});
}

TEST_CASE("what ONNX Runtime runs in ONNX's own domain is no blocker there", "[foreign]") {
  const Model model = Parse(17, R"(g (float[n, 4] x, float[4] w) => (float[n, 4] y) {
    y = SimplifiedLayerNormalization <axis = -1, epsilon = 0.001> (x, w) })");
  CHECK_THAT(model, HasNoBlockers() && !HasNoBlockers("tensorrt"));
  CheckSameOutputs(model, Repair(model).model, {{{"n", 3}}});
}

TEST_CASE("a RoiAlign that was lowered as unaligned draws no warning", "[roi_align]") {
  auto exported = [](std::string_view call) {
    return FromText(
               fmt::format(
                   R"(<ir_version: 8, producer_name: "pytorch", opset_import: ["": 11, "torchvision": 1]>
      g (float[1, 2, 8, 8] x, float[n, 5] rois, float[n, 4] boxes, int64[n] images) => (float[n, 2, 2, 2] y)
        <float one = {{1}}, int64 two = {{2}}, bool no = {{0}}> {{ y = {} }})",
                   call))
        .value();
  };
  auto warns = [](const Model& model) {
    const Report report = Check(FromBytes(ToBytes(model).value()).value()).value();
    return std::ranges::count(report.findings, "roi-align-mode-lost", &Finding::rule) > 0;
  };
  CHECK_FALSE(
      warns(Repair(exported("torchvision.roi_align (x, rois, one, two, two, two, no)")).model));
  CHECK(warns(
      Repair(exported("RoiAlign <output_height = 2, output_width = 2> (x, boxes, images)")).model));
}

TEST_CASE("an input's shape is read as people type it", "[pin_inputs]") {
  auto pinned = [](const std::string& shape) -> std::string {
    Model model = Parse(17, "g (float[?, ?] x) => (float[?, ?] y) { y = Relu (x) }");
    const absl::StatusOr<Report> report = Mend(model, {.input_shapes = {"x=" + shape}});
    return report.ok() ? ToString(*model.graph().inputs()[0].shape())
                       : std::string(report.status().message());
  };
  for (const char* shape :
       {"1x4", "[1,4]", "(1, 4)", "1X4", "1.0x4", "1 x 4", "1×4", "'1x4'", "1*4", "1 4"})
    CHECK(pinned(shape) == "[1, 4]");
  CHECK(pinned("max_batchx4") == "[max_batch, 4]");
  CHECK(pinned("HxW") == "[H, W]");
  CHECK(pinned("max_batch,max_length") == "[max_batch, max_length]");
  using Catch::Matchers::ContainsSubstring;
  CHECK_THAT(pinned("max_batchxlength"), ContainsSubstring("with commas"));
  CHECK_THAT(pinned("1.5x4"), ContainsSubstring("1.5 is not a size"));
  CHECK_THAT(pinned("-1x4"), ContainsSubstring("? leaves"));
  CHECK_THAT(pinned("[1,4"), ContainsSubstring("brackets"));
}

TEST_CASE("a misspelt operator is no proof of its absence", "[matchers]") {
  const Model model =
      Parse(17, "g (float[n] x) => (float[n] y) { y = acme.Wobble (x) }", R"("acme": 1)");
  CHECK(CorrectOperatorName(model, "ScaterND") == "ScatterND");
  CHECK(CorrectOperatorName(model, "aten::leaky_rleu") == "aten::leaky_relu");
  CHECK(CorrectOperatorName(model, "acme::Woble") == "acme::Wobble");
  CHECK_THROWS_WITH(HasNoOperator("NonZer").match(model),
                    Catch::Matchers::ContainsSubstring("NonZero?"));
  CHECK_THAT(model,
             HasNoOperator("nonzero") && HasNoOperator("ATen") && HasNoOperator("mine::Snake"));
}

}  // namespace
}  // namespace onnxmend::testing
