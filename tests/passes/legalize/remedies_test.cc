// ONNX Runtime runs these models before and after, though the repairs are for other targets.
#include <algorithm>

#include <catch2/generators/catch_generators.hpp>

#include "lib/rewrite/findings.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

struct Case {
  std::string_view target;
  std::string_view rule;
  int opset;
  std::string graph;
};

Mended CheckRemedy(const Case& c, const Feeds& given = {}, std::string_view oracle = "") {
  INFO(c.rule << ": " << c.graph);
  const Model model = Parse(c.opset, "g " + c.graph);
  CHECK(std::ranges::count(Diagnose(model, For(c.target)), c.rule, &Finding::rule) > 0);
  Mended mended = Repair(model, For(c.target));
  CHECK(mended.Findings(c.rule).empty());
  CheckSameOutputs(oracle.empty() ? model.Clone() : Parse(c.opset, fmt::format("g {}", oracle)),
                   mended.model, {{{"n", 2}}, {{"n", 7}}}, given, 1e-4);
  return mended;
}

TEST_CASE("what a target refuses or misreads is written in terms that it reads", "[remedies]") {
  CheckRemedy(GENERATE(values<Case>({
      {"tensorrt-8.6", "shape-range", 15,
       "(float[2, n, 3] x) => (int64[1] y) { y = Shape <start = -2, end = 2> (x) }"},
      {"tensorrt-8.6", "empty-reduction", 13,
       "(float[n] x) => (float[n] y) { y = ReduceSum <noop_with_empty_axes = 1> (x) }"},
      {"tensorrt", "grid-sample-mode", 20,
       R"((float[1, 1, n, 3] x, float[1, 2, 2, 2] g) => (float[1, 1, 2, 2] y) { y = GridSample <mode = "linear"> (x, g) })"},
      {"openvino-2025.4", "grid-sample-mode", 20,
       R"((float[1, 1, n, 3] x, float[1, 2, 2, 2] g) => (float[1, 1, 2, 2] y) { y = GridSample <mode = "cubic"> (x, g) })"},
      {"openvino-2025.4", "pad-axes", 18,
       "(float[n, 2] x) => (float[n, 5] y) <int64[2] p = {1, 2}, int64[1] a = {-1}> { y = Pad(x, "
       "p, , a) }"},
      {"openvino", "fused-division", 13,
       "(int64[n, 4] x) => (int64[n, 1] y) <int64 a = {-5}, int64 b = {2}, int64[1] one = {1}> {"
       " s = ReduceSum(x, one)  p = Add(s, a)  q = Div(p, b)  y = Mul(q, b) }"},
      {"openvino", "integer-relu", 14,
       "(int32[n] a, int32[n] b) => (int32[n] y) { d = Sub(a, b)  y = Relu(d) }"},
      {"onnxruntime-1.16", "half-softmax", 18,
       "(float16[n] x) => (float16[n] y) { y = Softmax(x) }"},
      {"tensorrt", "unsorted-top-k", 13,
       "(float[n] x) => (float[1] y) <int64[1] k = {2}> { v, i = TopK <sorted = 0> (x, k)  y = "
       "ReduceSum(v) }"},
      {"tensorrt", "scatter-extent", 13,
       "(float[n, 3] x, int64[n, 5] i) => (float[n, 3] y) <int64 two = {2}> {"
       " j = Sub(i, two)  u = Cast <to = 1> (j)  y = ScatterElements <axis = 1> (x, j, u) }"},
      {"tensorrt-8.6", "integer-power", 13,
       "(float[n] x, int64[n] i) => (float[n] y) { y = Pow(x, i) }"},
      {"tensorrt-10.9", "integer-power", 13,
       "(int64[n] i) => (int64[n] y) <int64 e = {13}> { y = Pow(i, e) }"},
      {"tensorrt", "recurrent-activations", 14,
       R"((float[n, 2, 3] x, float[2, 2, 3] w, float[2, 2, 2] r, float[2, 2, 2] h) => (float[n, 2, 2, 2] y, float[2, 2, 2] z) {
          y, z = RNN <hidden_size = 2, direction = "bidirectional", activations = ["Tanh", "Sigmoid"]> (x, w, r, , , h) })"},
      {"tensorrt", "training-mode", 15,
       "(float[n, 2, 3] x, float[2] s, float[2] b, float[2] m, float[2] v) => (float[n, 2, 3] y, "
       "float[2] p, float[2] q) {"
       " m1 = Abs(m)  v1 = Abs(v)  y, p, q = BatchNormalization <training_mode = 1> (x, s, b, m1, "
       "v1) }"},
      {"tensorrt", "branch-output-names", 13,
       "(bool c, float[n] x) => (float[n] y) { y = If(c) <then_branch = a () => (float[n] r) { r = "
       "Neg(x) },"
       " else_branch = b () => (float[n] r) { r = Abs(x) }> }"},
      {"tensorrt", "inner-uint8", 14,
       "(uint8[n] a, uint8[n] b) => (uint8[n] y, float[n] z) { d = Sub(a, b)  p = Mul(d, d)  y = "
       "Max(p, d)  z = Cast <to = 1> (d) }"},
      {"tensorrt", "inner-uint8", 14,
       "(uint8[n, 3] x) => (uint8[3, n] y, uint8[3, n] z) { y = Transpose(x)  z = Identity(y) }"},
  })));
}

TEST_CASE("Einsum loses what TensorRT cannot read", "[remedies]") {
  const auto [inputs, result, equation] = GENERATE(table<std::string, std::string, std::string>({
      {"float[n, 3] a, float[3, 2] b", "float[2, n]", "aB,BZ->Za"},
      {"float[2, n, 3] a, float[3, 2] b", "float[2, n, 2]", "...i, ij -> ...j"},
      {"float[n, 2, n] a, float[2] b", "float[n]", "iji,j->i"},
      {"float[1, 3] a, float[n, 3] b", "float[n]", "ij,ij->i"},
  }));
  CheckRemedy({"tensorrt-8.6", "einsum-equation", 13,
               fmt::format(R"(({}) => ({} y) {{ y = Einsum <equation = "{}"> (a, b) }})", inputs,
                           result, equation)});
}

TEST_CASE("Resize becomes weighted sums", "[remedies]") {
  const auto [rule, settings, inputs] = GENERATE(table<std::string, std::string, std::string>({
      {"resize-antialias", R"(mode = "linear", antialias = 1)", ", , sizes"},
      {"resize-antialias", R"(mode = "cubic", antialias = 1, exclude_outside = 1)", ", scales"},
      {"resize-aspect", R"(mode = "linear", keep_aspect_ratio_policy = "not_smaller")",
       ", , sizes"},
      {"resize-aspect", R"(keep_aspect_ratio_policy = "not_larger")", ", , sizes"},
      {"resize-coordinates",
       R"(mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric")", ", scales"},
      {"resize-coordinates",
       R"(mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize", extrapolation_value = 9.0)",
       "roi, , sizes"},
  }));
  const Mended mended = CheckRemedy({"tensorrt", rule, 19,
                                     fmt::format(R"(
    (float[1, 2, n, 9] x) => (float[1, 2, ?, ?] y)
    <int64[2] sizes = {{3, 4}}, float[2] scales = {{1.7, 0.4}}, float[4] roi = {{0.1, 0.3, 0.8, 1.2}}> {{
      y = Resize <axes = [2, 3], {}> (x, {})
    }})",
                                                 settings, inputs)});
  CHECK_THAT(mended.model, HasNoOperator("Resize"));
}

TEST_CASE("a Resize of outer axes gets them last", "[remedies]") {
  const std::string signature = "(float[n, 3, 2, 2] x) => (float[?, ?, 2, 2] y)";
  CheckRemedy(
      {"tensorrt", "resize-outer-axes", 13,
       signature + R"(<float[4] s = {2, 1.5, 1, 1}> { y = Resize <mode = "cubic"> (x, , s) })"},
      {}, signature + R"(<float[4] s = {1, 1, 2, 1.5}> {
    t = Transpose <perm = [2, 3, 0, 1]> (x)  r = Resize <mode = "cubic"> (t, , s)
    y = Transpose <perm = [2, 3, 0, 1]> (r) })");
}

TEST_CASE("a recurrent layer with the batch first is transposed, for every target", "[remedies]") {
  const std::string signature =
      "(float[2, n, 3] x, float[1, 8, 3] w, float[1, 8, 2] r, float[2, 1, 2] h) => (float[2, n, 1, "
      "2] y, float[2, 1, 2] z)";
  CheckRemedy({GENERATE("onnxruntime", "tensorrt", "openvino-2025.4"), "recurrent-layout", 14,
               signature + "{ y, z = LSTM <hidden_size = 2, layout = 1> (x, w, r, , , h, h) }"},
              {}, signature + R"({
    t = Transpose <perm = [1, 0, 2]> (x)  k = Transpose <perm = [1, 0, 2]> (h)
    all, last = LSTM <hidden_size = 2> (t, w, r, , , k, k)
    y = Transpose <perm = [2, 0, 1, 3]> (all)  z = Transpose <perm = [1, 0, 2]> (last) })");
}

TEST_CASE("a counting while loop gets its trip count", "[remedies]") {
  auto loop = [](std::string_view trips, std::string_view step) {
    return fmt::format(
        R"((int64 from, int64 to, int64 most, bool go) => (int64[?] y) <int64 one = {{1}}> {{
      last, y = Loop({}, go, from) <body = b (int64 t, bool c, int64 i) => (bool more, int64 next, int64 item) {{
        next = Add(i, {})  more = Less(next, to)  item = Mul(i, i)
      }}> }})",
        trips, step);
  };
  const auto [from, to] = GENERATE(table<int64_t, int64_t>({{-1, 2}, {4, 2}, {0, 9}}));
  const Feeds feeds = {{"from", Int64s({}, {from})},
                       {"to", Int64s({}, {to})},
                       {"most", Int64s({}, {5})},
                       {"go", Bools({}, {GENERATE(0, 1)})}};
  CheckRemedy({"tensorrt", "uncounted-scan", 13, loop(R"("")", "one")}, feeds);
  CheckRemedy({"tensorrt", "dynamic-scan", 13, loop("most", "one")}, feeds);
  CHECK(MendCopy(Parse(13, "g " + loop("most", "i")), For("tensorrt")).Declined("number of trips"));
}

TEST_CASE("boxes without area stay zero for OpenVINO", "[remedies]") {
  const Mended mended =
      CheckRemedy({"openvino", "empty-boxes", 16,
                   "(float[3, 2, n, 5] x, float[3, 4] b, int64[3] i) => (float[3, 2, 1, 1] y) { y "
                   "= RoiAlign(x, b, i) }"},
                  {{"b", Floats({3, 4}, {0, 0, 3, 2, 1, 0, 1, 2, 1, 1, 1.1, 1.1})}});
  CHECK(mended.Count("Where") == 1);
}

TEST_CASE("a run of nodes moves to float as a whole", "[remedies]") {
  const Model doubles = Parse(13, R"(g (double[n] x) => (double[n] y) <double c = {0.1}> {
    a = Mul(x, c)  s = Sin(a)  y = Add(s, a) })");
  CHECK(Repair(doubles, For("tensorrt")).Findings("narrowed-double").size() == 1);
  const Mended narrowed = Repair(doubles, For("tensorrt", {.assume = {"float32"}}));
  CHECK(narrowed.Count("Cast") == 2);
  CHECK(narrowed.report.findings.empty());
  CheckSameOutputs(doubles, narrowed.model, {{{"n", 5}}});

  const Mended widened = CheckRemedy({"tensorrt-8.6", "unsupported-type", 13,
                                      "(float[n] x) => (float[n] y) { h = Cast <to = 16> (x)  t = "
                                      "Tanh(h)  y = Cast <to = 1> (t) }"},
                                     {}, "(float[n] x) => (float[n] y) { y = Tanh(x) }");
  CHECK_THAT(widened.model, HasNoOperator("Cast"));
}

}  // namespace
}  // namespace onnxmend::testing
