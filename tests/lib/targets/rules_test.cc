#include <catch2/generators/catch_generators.hpp>

#include "lib/rewrite/findings.h"
#include "lib/targets/legality.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// The severity of the rule's first finding, or "none".
std::string_view Verdict(const Model& model, std::string_view target, std::string_view rule) {
  for (const Finding& finding : Diagnose(model, For(target))) {
    if (finding.rule == rule) return Name(finding.severity);
  }
  return "none";
}

// Two targets that take the same model differently, on both sides of a boundary where there is one.
struct Case {
  std::string_view rule;
  std::string_view target, verdict;
  std::string_view other_target, other_verdict;
  int opset;
  std::string_view graph;
};

TEST_CASE("each rule holds for the releases that it is known for", "[targets]") {
  // clang-format off
  const Case c = GENERATE(values<Case>({
      {"missing-kernel", "onnxruntime-1.26", "refused", "onnxruntime-1.30", "none", 13, "(double[2] x) => (double[2] y) { y = Cos(x) }"},
      {"missing-kernel", "onnxruntime-1.16", "refused", "onnxruntime-1.40", "warning", 13, "(double[2] x) => (double[2] y) { y = Erf(x) }"},
      {"unsupported-operator", "tensorrt-10.3", "refused", "tensorrt-10.4", "none", 17, "(int64 n) => (float[?] y) { y = HannWindow(n) }"},
      {"unsupported-operator", "openvino", "refused", "openvino-2027.0", "warning", 13, "(float[2, 2] x) => (float y) { y = Det(x) }"},
      {"unsupported-operator", "tensorrt", "refused", "openvino", "none", 13, "(float[2] x) => (float[2] y) <int64 i = {0}> { s = SequenceConstruct(x)  y = SequenceAt(s, i) }"},
      {"opset", "onnxruntime-1.16", "refused", "tensorrt-8.6", "misread", 20, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
      {"opset", "onnxruntime", "none", "tensorrt", "misread", 6, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
      {"unsupported-type", "tensorrt", "refused", "openvino", "none", 13, "(int16[2] x) => (float[2] y) { y = Cast <to = 1> (x) }"},
      {"inner-uint8", "tensorrt", "none", "tensorrt-8.6", "none", 13, "(uint8[2] x) => (uint8[2] y) { f = Cast <to = 1> (x)  y = Cast <to = 2> (f) }"},
      {"quantized-type", "tensorrt", "refused", "onnxruntime", "none", 14, "(int8[2] x) => (int8[2] y) { y = Abs(x) }"},
      {"zero-point", "tensorrt", "refused", "openvino", "none", 13, "(int8[2] x) => (float[2] y) <float s = {2}, int8 z = {3}> { y = DequantizeLinear(x, s, z) }"},
      {"clamped-constant", "tensorrt-8.6", "misread", "tensorrt-10.0", "none", 13, "(int64[2] x) => (int64[2] y) <int64 c = {4294967296}> { y = Mod(x, c) }"},
      {"narrowed-int64", "tensorrt-8.6", "warning", "tensorrt-10.0", "none", 13, "(int64[2] x) => (int64[2] y) { y = Neg(x) }"},
      {"rank", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[1, 1, 1, 1, 1, 1, 1, 1, 1] x) => (int64 y) { y = Size(x) }"},
      {"volume", "tensorrt-8.6", "refused", "tensorrt-10.0", "none", 13, "(float[65536, 32768] x) => (int64 y) { y = Size(x) }"},
      {"large-k", "tensorrt", "refused", "openvino", "none", 13, "(float[n] x) => (float[?] y) <int64[1] k = {3841}> { y, i = TopK(x, k) }"},
      {"integer-top-k", "tensorrt-8.6", "warning", "tensorrt-10.0", "none", 13, "(int32[n] x) => (int32[?] y) <int64[1] k = {2}> { y, i = TopK(x, k) }"},
      {"ignored-seed", "tensorrt", "warning", "onnxruntime", "none", 13, "(float[2] x) => (float[2] y) { y = RandomNormalLike <seed = 1.0> (x) }"},
      {"suppression-limits", "tensorrt", "warning", "openvino", "none", 13, "(float[1, n, 4] b, float[1, 1, n] s) => (int64[?, 3] y) { y = NonMaxSuppression(b, s) }"},
      {"grid-sample-mode", "tensorrt-11.1", "misread", "tensorrt-11.2", "warning", 20, R"((float[1, 1, 2, 2] x) => (float[1, 1, 1, 2] y) { y = GridSample <mode = "linear"> (x, x) })"},
      {"grid-sample-rank", "tensorrt-11.1", "refused", "tensorrt-11.2", "none", 20, "(float[1, 1, 2, 2, 3] x) => (float[1, 1, 1, 2, 2] y) { y = GridSample(x, x) }"},
      {"refused-reduction", "tensorrt-10.8", "refused", "tensorrt-10.9", "none", 16, R"((float[2] x, int64[2, 1] i) => (float[2] y) { y = ScatterND <reduction = "none"> (x, i, x) })"},
      {"wrap-padding", "openvino", "refused", "openvino-2024.6", "warning", 19, R"((float[2] x, int64[2] p) => (float[?] y) { y = Pad <mode = "wrap"> (x, p) })"},
      {"coupled-gates", "tensorrt", "refused", "onnxruntime", "none", 14, "(float[1, 1, 1] x, float[1, 4, 1] w) => (float[1, 1, 1, 1] y) { y = LSTM <hidden_size = 1, input_forget = 1> (x, w, w) }"},
      {"normalization-outputs", "tensorrt", "refused", "onnxruntime", "none", 17, "(float[2] x) => (float[1] m) { y, m = LayerNormalization(x, x) }"},
      {"static-size", "tensorrt", "refused", "openvino", "none", 13, "(float[n, 2] x) => (float[n, 2] y) { y = Hardmax <axis = 0> (x) }"},
      {"exotic-constant", "tensorrt", "refused", "onnxruntime", "none", 13, R"(() => (string y) { y = Constant <value_string = "a"> () })"},
      {"partly-supported", "tensorrt-10.14", "refused", "tensorrt-11.0", "warning", 23, "(float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) { y = Attention <softcap = 2.0> (x, x, x) }"},
      {"shape-tensor-length", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[4] x, int64[n] s) => (int64 y) { r = Reshape(x, s)  y = Size(r) }"},
      {"dynamic-rank", "openvino", "refused", "tensorrt", "none", 13, "(float[n, 2] x) => (int64 y) { r = Squeeze(x)  y = Size(r) }"},
      {"maybe-shape-tensor", "tensorrt", "warning", "openvino", "none", 13, "(int64[2] i) => (float[?, ?] y) <int64 a = {0}> { s = CumSum(i, a)  y = ConstantOfShape(s) }"},
      {"shape-tensor-source", "tensorrt-8.6", "refused", "tensorrt-10.0", "none", 13, "(int64[65] i) => (float[?] y) { s = ReduceMax(i)  y = ConstantOfShape(s) }"},
  }));
  // clang-format on
  INFO(c.rule << ": " << c.graph);
  const Model model = Parse(c.opset, fmt::format("g {}", c.graph));
  CHECK(Verdict(model, c.target, c.rule) == c.verdict);
  CHECK(Verdict(model, c.other_target, c.rule) == c.other_verdict);
}

TEST_CASE("every rule has a source, and holds for some release", "[targets]") {
  for (const RuleDef& rule : BuiltinRules()) {
    INFO(rule.id);
    CHECK(DescribeTargets().find("| `" + rule.id + "` |") != std::string::npos);
  }
  CHECK(DescribeTargets().find("| tensorrt 10.6-10.14 | 9-22 | any |") != std::string::npos);
  CHECK(DescribeTargets(Target()).find("NvInfer.h") == std::string::npos);
}

TEST_CASE("the manual lists every rule with its message", "[targets]") {
  INFO("replace the end of docs/targets.md by the output of `onnxmend targets`");
  CHECK(ReadFile(SourcePath("docs/targets.md")).ends_with(DescribeTargets()));
}

}  // namespace
}  // namespace onnxmend::testing
