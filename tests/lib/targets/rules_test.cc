#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "lib/rewrite/findings.h"
#include "lib/targets/legality.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// The severity of the rule's first finding, or "none".
std::string_view Verdict(const Model& model, std::string_view target, std::string_view rule) {
  Options options =
      For(target.ends_with(".profile") ? SourcePath(target).string() : std::string(target),
          {.keep = {"acme::Kept"}});
  if (rule == "requested-opset") options.opset = 13;
  options.fixed_size = rule == "data-dependent-size";
  // Only an attempt to convert shows this one.
  const bool needs_trial = rule == "unconvertible-node";
  for (const Finding& finding :
       needs_trial ? Check(model, options).value().findings : Diagnose(model, options)) {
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

// clang-format off
const std::vector<Case> kCases = {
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
    {"fused-quantized-product", "opencv", "refused", "openvino", "none", 13, "(int8[1, 1] x) => (float[1, 1] y) <float s = {2}, int32[1] c = {3}> { a = DequantizeLinear(x, s)  bias = DequantizeLinear(c, s)  y = Gemm(a, a, bias) }"},
    {"data-dependent-size", "onnxruntime", "refused", "tensorrt", "refused", 13, "(bool[2] x) => (int64[1, ?] y) { y = NonZero(x) }"},
    {"foreign-operator", "onnxruntime", "refused", "tensorrt", "refused", 13, "(float[2] x) => (float[2] y) { y = acme.Snake(x) }"},
    {"foreign-operator", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }"},
    {"tolerated-operator", "onnxruntime", "warning", "tensorrt", "none", 13, "(float[2] x) => (float[2] y) { y = LayerNormalization(x, x) }"},
    {"kept-operator", "onnxruntime", "warning", "tensorrt", "warning", 13, "(float[2] x) => (float[2] y) { y = acme.Kept(x) }"},
    {"malformed-node", "onnxruntime", "refused", "tensorrt", "refused", 13, "(float[2] x) => (float[2] y) { y = Neg(x, x) }"},
    {"malformed-node", "onnxruntime", "refused", "tensorrt", "none", 13, "(float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x, x, x) }"},
    {"wrong-type", "onnxruntime", "refused", "tensorrt", "refused", 13, "(float[2] x, int64[2] i) => (float[2] y) { y = Add(x, i) }"},
    {"impossible-shape", "onnxruntime", "refused", "tensorrt", "refused", 13, "(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }"},
    {"split-count", "onnxruntime", "refused", "tensorrt", "refused", 18, "(float[2] x) => (float[1] y) { y, z = Split(x) }"},
    {"unknown-opset", "onnxruntime", "refused", "tensorrt", "refused", 99, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
    {"too-new", "tensorrt-8.6", "warning", "tensorrt", "none", 18, "(float[2] x) => (float[2] y) { y = Mish(x) }"},
    {"operator-type", "openvino-2025.4", "refused", "onnxruntime", "none", 19, "(string[2] x) => (bool[2] y) { y = Equal(x, x) }"},
    {"computed-literal", "tensorrt-10.6", "refused", "tensorrt-10.7", "none", 13, "(float[2] x) => (float[1, 2] y) <int64[1] z = {0}> { a = Abs(z)  y = Unsqueeze(x, a) }"},
    {"operator-form", "onnxruntime", "refused", "tensorrt", "none", 20, "(float[1, 1, 2] x, float[1, 2, 1] g) => (float[1, 1, 2] y) { y = GridSample(x, g) }"},
    {"not-in-profile", "tests/data/sparse.profile", "warning", "onnxruntime", "none", 13, "(float[2] x) => (float[2] y) { y = Cos(x) }"},
    {"stand-in-profile", "tensorrt-9.3", "warning", "tensorrt-10.3", "none", 13, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
    {"local-functions", "tensorrt-8.6", "refused", "tensorrt", "none", 13, R"((float[2] x) => (float[2] y) { y = acme.F(x) } <domain: "acme", opset_import: ["": 13]> F (v) => (w) { w = Neg(v) })"},
    {"old-opset", "onnxruntime", "warning", "tensorrt", "none", 6, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
    {"ml-opset", "onnxruntime-1.16", "refused", "onnxruntime-1.17", "none", 13, "(float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }"},
    {"ir-version", "onnxruntime-1.17", "refused", "onnxruntime-1.18", "none", 19, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
    {"duplicate-node-name", "onnxruntime", "refused", "tensorrt", "invalid", 13, "(float[2] x) => (float[2] y) { [a] r = Neg(x)  [a] y = Neg(r) }"},
    {"duplicate-value-name", "onnxruntime", "refused", "tensorrt", "invalid", 13, "(float[2] x) => (float[2] y) { y = Neg(x)  y = Neg(y) }"},
    {"declared-type", "onnxruntime", "refused", "tensorrt", "invalid", 13, "(float[2] x) => (double[2] y) { y = Neg(x) }"},
    {"missing-import", "onnxruntime", "refused", "tensorrt", "invalid", 13, "(float[2] x) => (float[2] y) { y = other.F(x) }"},
    {"unsorted-nodes", "onnxruntime", "invalid", "tensorrt", "invalid", 13, "(float[2] x) => (float[2] y) { y = Neg(r)  r = Neg(x) }"},
    {"unnamed-graph", "onnxruntime", "invalid", "tensorrt", "invalid", 13, R"("" (float[2] x) => (float[2] y) { y = Neg(x) })"},
    {"incomplete-interface", "onnxruntime", "invalid", "tensorrt", "invalid", 13, "(float[2] x) => (float[] y) { y = Neg(x) }"},
    {"declared-shape", "onnxruntime", "invalid", "tensorrt", "invalid", 13, "(float[2] x) => (float[3] y) { y = Neg(x) }"},
    {"withdrawn-operator", "onnxruntime", "invalid", "tensorrt", "invalid", 13, "(float[2] x, int64[2] i) => (float[2] y) { y = Scatter(x, i, x) }"},
    {"shared-size-name", "onnxruntime", "misread", "tensorrt", "misread", 13, "(float[dynamic] x) => (float[dynamic] y) <float[dynamic] t> { t = Concat <axis = 0> (x, x)  m = ReduceMax(t)  y = Min(x, m) }"},
    {"placeholder-size-name", "onnxruntime", "warning", "tensorrt", "warning", 13, "(float[None, None] x) => (int64 y) { y = Size(x) }"},
    {"weights-as-inputs", "onnxruntime", "warning", "tensorrt", "warning", 13, "(float[2] x = {1, 2}) => (float[2] y) { y = Neg(x) }"},
    {"if-types", "onnxruntime", "refused", "tensorrt", "refused", 13, "(bool c, float[2] x) => (float[2] y) { y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (int64[2] q) { q = Cast <to = 7> (x) }> }"},
    {"uneven-if-before-11", "onnxruntime", "warning", "tensorrt", "warning", 10, "(bool c, float[2] x, float[3] z) => (float[?] y) { y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[3] q) { q = Neg(z) }> }"},
    {"uneven-if", "tensorrt-10.10", "refused", "tensorrt-10.11", "none", 13, "(bool c, float[2] x, float[3] z) => (float[?] y) { y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[3] q) { q = Neg(z) }> }"},
    {"maybe-uneven-if", "tensorrt", "warning", "onnxruntime", "none", 13, "(bool c, float[2] x, float[] z) => (float[?] y) { y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[] q) { q = Neg(z) }> }"},
    {"branch-output-names", "tensorrt", "refused", "onnxruntime", "none", 13, "(bool c, float[2] x) => (float[2] y) { y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[2] p) { p = Abs(x) }> }"},
    {"growing-loop", "tensorrt", "refused", "onnxruntime", "none", 13, "(int64 n, float[1] x) => (float[?] y) { y = Loop(n, , x) <body = b (int64 t, bool k, float[?] a) => (bool k2, float[?] s) { k2 = Identity(k)  s = Concat <axis = 0> (a, x) }> }"},
    {"dynamic-scan", "tensorrt", "refused", "onnxruntime", "none", 13, "(int64 n, bool c, float[1] x) => (float[?, 1] y) { y = Loop(n, c) <body = b (int64 t, bool k) => (bool k2, float[1] s) { k2 = Less(t, n)  s = Neg(x) }> }"},
    {"uncounted-scan", "tensorrt", "misread", "onnxruntime", "none", 13, R"((int64 n, bool c, float[1] x) => (float[?, 1] y) { y = Loop("", c) <body = b (int64 t, bool k) => (bool k2, float[1] s) { k2 = Less(t, n)  s = Neg(x) }> })"},
    {"implicit-sampling-ratio", "tensorrt", "misread", "onnxruntime", "none", 16, "(float[1, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (float[?, ?, ?, ?] y) { y = RoiAlign(x, r, i) }"},
    {"negative-sampling-ratio", "onnxruntime", "refused", "tensorrt", "refused", 16, "(float[1, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (float[?, ?, ?, ?] y) { y = RoiAlign <sampling_ratio = -1> (x, r, i) }"},
    {"roi-align-max", "onnxruntime", "warning", "tensorrt", "warning", 16, R"((float[1, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (float[?, ?, ?, ?] y) { y = RoiAlign <mode = "max"> (x, r, i) })"},
    {"roi-align-mode-lost", "onnxruntime", "warning", "tensorrt", "warning", 11, "(float[1, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (float[?, ?, ?, ?] y) { y = RoiAlign(x, r, i) }"},
    {"empty-boxes", "openvino", "misread", "onnxruntime", "none", 16, "(float[1, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (float[?, ?, ?, ?] y) { y = RoiAlign(x, r, i) }"},
    {"implicit-score-threshold", "tensorrt-11.1", "misread", "tensorrt-11.2", "warning", 13, "(float[1, n, 4] b, float[1, 1, n] s) => (int64[?, 3] y) { y = NonMaxSuppression(b, s) }"},
    {"dilated-pool", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) { y = MaxPool <kernel_shape = [2, 2], dilations = [2, 2]> (x) }"},
    {"max-pool-indices", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) { y, i = MaxPool <kernel_shape = [2, 2]> (x) }"},
    {"ceil-mode-inference", "onnxruntime", "refused", "tensorrt", "none", 13, "(float[1, 1, 5] x, float[1, 1, 3] z) => (float[1, 1, 3] y) { p = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)  y = Add(p, z) }"},
    {"ceil-mode-last-window", "tensorrt", "warning", "onnxruntime", "none", 22, "(float[1, 1, 5] x) => (float[1, 1, 3] y) { y = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x) }"},
    {"ceil-mode-divisor", "tensorrt", "warning", "onnxruntime", "none", 22, "(float[1, 1, 4] x) => (float[1, 1, 2] y) { y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1> (x) }"},
    {"pytorch-pooling", "onnxruntime", "warning", "tensorrt", "warning", 13, "(float[1, 1, 4] x) => (float[1, 1, 2] y) { y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1> (x) }"},
    {"shape-tensor", "tensorrt-10.3", "refused", "tensorrt-10.4", "none", 13, "(int64[2] s, int64[2] i) => (float[?, ?] y) { g = GatherElements(s, i)  y = ConstantOfShape(g) }"},
    {"data-dependent-scatter", "tensorrt-8.6", "warning", "tensorrt", "none", 13, "(float[4] x, float[k] u) => (float[4] y) { n = NonZero(x)  i = Transpose(n)  y = ScatterND(x, i, u) }"},
    {"racing-scatter", "onnxruntime", "warning", "tensorrt", "none", 16, R"((float[2] x, int64[2, 1] i) => (float[2] y) { y = ScatterND <reduction = "add"> (x, i, x) })"},
    {"ignored-reduction", "tensorrt-8.6", "misread", "tensorrt", "none", 16, R"((float[2] x, int64[2, 1] i) => (float[2] y) { y = ScatterND <reduction = "add"> (x, i, x) })"},
    {"empty-reversal", "onnxruntime-1.27", "misread", "onnxruntime-1.28", "none", 13, "(float[2, 2] x, int64[2] l) => (float[2, 2] y) { y = ReverseSequence(x, l) }"},
    {"reference-kernel", "tensorrt", "warning", "onnxruntime", "none", 13, "(double[2] x) => (double[2] y) { y = Tan(x) }"},
    {"half-softmax", "onnxruntime-1.16", "refused", "onnxruntime-1.17", "none", 18, "(float16[2] x) => (float16[2] y) { y = Softmax(x) }"},
    {"attention-softcap", "onnxruntime-1.26", "misread", "onnxruntime-1.27", "none", 23, "(float[1, 1, 4, 4] x, bool[4, 4] m, int64[1] k) => (float[?, ?, ?, ?] y) { y = Attention <softcap = 2.0> (x, x, x, m) }"},
    {"attention-padded-keys", "onnxruntime-1.27", "misread", "onnxruntime-1.28", "none", 24, "(float[1, 1, 4, 4] x, bool[4, 4] m, int64[1] k) => (float[?, ?, ?, ?] y) { y = Attention <is_causal = 1> (x, x, x, , , , k) }"},
    {"attention-window", "onnxruntime-1.31", "refused", "onnxruntime-1.32", "none", 25, "(float[1, 1, 4, 4] x, bool[4, 4] m, int64[1] k) => (float[?, ?, ?, ?] y) { y = Attention <left_window_size = 1> (x, x, x) }"},
    {"attention-short-mask", "onnxruntime", "refused", "tensorrt", "warning", 24, "(float[1, 1, 4, 4] x, bool[4, 3] m, int64[1] k) => (float[?, ?, ?, ?] y) { y = Attention(x, x, x, m) }"},
    {"attention-hidden-row", "onnxruntime-1.27", "misread", "onnxruntime-1.28", "none", 23, "(float[1, 1, 4, 4] x, bool[4, 4] m, int64[1] k) => (float[?, ?, ?, ?] y) { y = Attention(x, x, x, m) }"},
    {"shared-angles", "onnxruntime", "refused", "openvino", "none", 23, "(float[2, 1, 4, 4] x, float[1, 4, 2] c) => (float[?, ?, ?, ?] y) { y = RotaryEmbedding(x, c, c) }"},
    {"fused-padding", "onnxruntime-1.31", "misread", "onnxruntime-1.32", "none", 13, "(float[1, 1, 4] x) => (float[1, 1, 5] y) <int64[6] a = {0, 0, 1, 0, 0, 1}> { p = Pad(x, a)  y = MaxPool <kernel_shape = [2]> (p) }"},
    {"fused-half-normalization", "onnxruntime-1.27", "refused", "onnxruntime-1.28", "none", 17, "(float[2, 4] f, float16[2, 4] h, float16[4] g) => (float16[2, 4] y) <float16 two = {16384}, float16 e = {168}> {  p = Pow(h, two)  v = ReduceMean <axes = [-1]> (p)  s = Add(v, e)  r = Sqrt(s)  d = Div(h, r)  y = Mul(d, g) }"},
    {"fused-normalization-cast", "onnxruntime-1.20", "refused", "onnxruntime-1.19", "none", 17, "(float[2, 4] f, float16[2, 4] h, float16[4] g) => (float16[2, 4] y) <float16 two = {16384}, float16 e = {168}> { x = Cast <to = 10> (f)  m = ReduceMean <axes = [-1]> (x)  c = Sub(x, m)  p = Pow(c, two)  v = ReduceMean <axes = [-1]> (p)  s = Add(v, e)  r = Sqrt(s)  d = Div(c, r)  n = Mul(d, g)  y = Add(n, g) }"},
    {"fused-relu-clip", "onnxruntime", "refused", "tensorrt", "none", 14, "(int32[2] x) => (int32[2] y) <int32 low = {1}> { r = Relu(x)  y = Clip(r, low) }"},
    {"fused-reciprocal", "onnxruntime", "misread", "tensorrt", "none", 13, "(int32[2] x) => (int32[2] y) <int32 one = {1}> { r = Div(one, x)  y = Mul(r, x) }"},
    {"dropped-expand", "onnxruntime", "misread", "tensorrt", "none", 13, "(float[1] x) => (float[0] y) <int64[1] s = {0}> { y = Expand(x, s) }"},
    {"fused-transpose", "onnxruntime", "misread", "tensorrt", "none", 13, "(float[2, 2] x, float[2] v) => (float[2] y) { t = Transpose(x)  y = MatMul(t, v) }"},
    {"inner-uint8", "tensorrt", "refused", "onnxruntime", "none", 14, "(uint8[2] x) => (uint8[2] y) { y = Add(x, x) }"},
    {"narrowed-double", "tensorrt", "warning", "onnxruntime", "none", 13, "(double[2] x) => (double[2] y) { y = Neg(x) }"},
    {"resize-coordinates", "tensorrt", "refused", "onnxruntime", "none", 19, R"((float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 2}> { y = Resize <coordinate_transformation_mode = "half_pixel_symmetric"> (x, , s) })"},
    {"resize-antialias", "tensorrt", "refused", "openvino", "misread", 18, R"((float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 2}> { y = Resize <mode = "linear", antialias = 1> (x, , s) })"},
    {"resize-aspect", "tensorrt", "refused", "openvino", "misread", 18, R"((float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 2}> { y = Resize <keep_aspect_ratio_policy = "not_larger"> (x, , s) })"},
    {"resize-outer-axes", "tensorrt", "refused", "onnxruntime-1.16", "none", 13, R"((float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) <float[4] s = {2, 1, 1, 1}> { y = Resize <mode = "linear"> (x, , s) })"},
    {"resize-exclude-outside", "openvino", "misread", "onnxruntime", "none", 13, R"((float[1, 1, 4, 4] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 2}> { y = Resize <mode = "cubic", exclude_outside = 1> (x, , s) })"},
    {"unsorted-top-k", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[4] x) => (float[2] y) <int64[1] k = {2}> { y, i = TopK <sorted = 0> (x, k) }"},
    {"scatter-extent", "tensorrt", "refused", "onnxruntime", "none", 13, "(float[2] x, int64[3] i, float[3] u) => (float[2] y) { y = ScatterElements(x, i, u) }"},
    {"einsum-equation", "tensorrt-8.6", "refused", "tensorrt", "none", 13, R"((float[2, 2] x) => (float[2] y) { y = Einsum <equation = "ii->i"> (x) })"},
    {"integer-power", "tensorrt-10.7", "refused", "tensorrt-10.8", "none", 13, "(float[2] x, int32 e) => (float[2] y) { y = Pow(x, e) }"},
    {"recurrent-activations", "tensorrt", "refused", "onnxruntime", "none", 14, R"((float[1, 1, 1] x, float[1, 4, 1] w, float[1, 3] p, float[2, 1, 1] u) => (float[?, ?, ?, ?] y) { y = RNN <hidden_size = 1, direction = "bidirectional", activations = ["Tanh", "Relu"]> (x, u, u) })"},
    {"recurrent-layout", "onnxruntime", "refused", "tensorrt", "misread", 14, "(float[1, 1, 1] x, float[1, 4, 1] w, float[1, 3] p, float[2, 1, 1] u) => (float[?, ?, ?, ?] y) { y = LSTM <hidden_size = 1, layout = 1> (x, w, w) }"},
    {"peepholes", "openvino", "misread", "onnxruntime", "none", 14, "(float[1, 1, 1] x, float[1, 4, 1] w, float[1, 3] p, float[2, 1, 1] u) => (float[?, ?, ?, ?] y) { y = LSTM <hidden_size = 1> (x, w, w, , , , , p) }"},
    {"training-mode", "openvino-2025.4", "refused", "openvino", "none", 13, "(float[2] x) => (float[2] y) <bool yes = {1}> { y = Dropout(x, , yes) }"},
    {"shape-range", "tensorrt-8.6", "misread", "tensorrt", "none", 15, "(float[2, 2] x) => (int64[1] y) { y = Shape <start = 1> (x) }"},
    {"empty-reduction", "tensorrt-8.6", "misread", "tensorrt", "none", 13, "(float[2] x) => (float[2] y) { y = ReduceSum <noop_with_empty_axes = 1> (x) }"},
    {"rankless-input", "openvino", "refused", "onnxruntime", "none", 13, "(float[] x) => (int64 y) { y = Size(x) }"},
    {"pad-axes", "openvino-2025.4", "misread", "openvino", "none", 18, "(float[2] x, int64[2] p) => (float[?] y) <int64[1] a = {0}> { y = Pad(x, p, , a) }"},
    {"dft-one-sided", "openvino", "misread", "onnxruntime", "none", 17, "(float[1, 4, 1] x) => (float[1, 3, 2] y) { y = DFT <onesided = 1> (x) }"},
    {"dft-axis", "openvino", "misread", "onnxruntime", "none", 20, "(float[1, 4, 4, 1] x) => (float[1, 4, 4, 2] y) { y = DFT(x) }"},
    {"blocked-dequantization", "openvino-2025.4", "warning", "openvino", "none", 21, "(int8[1, 4, 1] x, float[1, 2, 1] s) => (float[1, 4, 1] y) { y = DequantizeLinear <block_size = 2> (x, s) }"},
    {"fused-division", "openvino", "misread", "onnxruntime", "none", 13, "(int64[2] x, int64 d) => (int64[1] y) { m = ReduceMax(x)  y = Div(m, d) }"},
    {"integer-relu", "openvino", "misread", "onnxruntime", "none", 14, "(int32[2] x) => (int32[2] y) { y = Relu(x) }"},
    {"allow-zero", "openvino-2025.4", "warning", "openvino", "none", 14, "(float[n] x, int64[1] s) => (float[?] y) { y = Reshape <allowzero = 1> (x, s) }"},
    {"shared-output", "openvino-2025.4", "warning", "openvino", "none", 13, "(float[n] x) => (int64[1] y, int64[1] z) { y = Shape(x)  z = Neg(y) }"},
    {"col2im-rank", "openvino", "refused", "onnxruntime", "none", 18, "(float[1, 2, 3] x) => (float[1, 1, 4] y) <int64[1] s = {4}, int64[1] k = {2}> { y = Col2Im(x, s, k) }"},
    {"requested-opset", "onnxruntime", "refused", "tensorrt", "refused", 12, "(float[2] x) => (float[2] y) { y = Neg(x) }"},
    {"unconvertible-node", "onnxruntime-1.16", "refused", "onnxruntime", "none", 20, "(string[2] x) => (string[2] y) { y = StringConcat(x, x) }"},
    {"returned-state", "opencv", "refused", "onnxruntime", "none", 13, "(float[n, 4] x) => (float[n, 4] y) <bool yes = {1}, int64 three = {3}, int64[1] one = {1}> { y = Loop(three, yes, x) <body = b (int64 i, bool go, float[n, 4] h) => (bool on, float[n, 4] next) { on = Identity(go)  next = Add(h, x) }>  }"},
    {"vector-counter", "opencv", "misread", "onnxruntime", "none", 13, "(float[n, 4] x) => (float[n, 4] y) <bool yes = {1}, int64 three = {3}, int64[1] one = {1}> { r = Loop(three, yes, x) <body = b (int64 i, bool go, float[n, 4] h) => (bool on, float[n, 4] next) { on = Identity(go)  row = Gather(x, i)  next = Add(h, row) }> y = Abs(r) }"},
    {"fused-bias", "opencv", "refused", "onnxruntime", "none", 13, "(float[n, 3, 2] x) => (float[n, 3, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[1, 1, 2] b = {5, 6}> { p = MatMul(x, w)  y = Add(p, b) }"},
    {"fused-tanh-gelu", "opencv", "refused", "onnxruntime", "none", 13, "(float[n] x) => (float[n] y) <float c = {0.044715}, float k = {0.797885}, float one = {1}, float half = {0.5}> { a = Mul(c, x)  b = Mul(x, a)  u = Mul(x, b)  s = Add(x, u)  i = Mul(k, s)  t = Tanh(i)  p = Add(one, t)  q = Mul(half, p)  y = Mul(x, q) }"},
    {"fused-celu", "opencv", "refused", "onnxruntime", "none", 13, "(float[n] x) => (float[n] y) <float a = {2}> { d = Div(x, a)  e = Elu(d)  y = Mul(a, e) }"},
    {"fused-softplus", "opencv", "misread", "onnxruntime", "none", 13, "(float[n] x) => (float[n] y) <float c = {2}> { e = Exp(x)  s = Add(e, c)  y = Log(s) }"},
    {"empty-half-output", "opencv", "misread", "onnxruntime", "none", 13, "(float16[4] x) => (float16[?] y) { at = NonZero(x)  row = Transpose(at)  y = GatherND(x, row) }"},
    {"scatter-room", "opencv", "refused", "onnxruntime", "none", 13, "(float[n] x, int64[m] i, float[m] u) => (float[n] y) { y = ScatterElements(x, i, u) }"},
    {"state-in-branch", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float[n, 1, 4] x, bool c, float[1, 4, 4] w) => (float[?, ?, ?] y) { y = If(c) <then_branch = a () => (float[?, ?, ?] p) { all, p = RNN <hidden_size = 4> (x, w, w) }, else_branch = b () => (float[?, ?, ?] q) { q = Neg(x) }> }"},
    {"nested-if", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float[n, 1, 4] x, bool c, float[1, 4, 4] w) => (float[?, ?, ?] y) { y = If(c) <then_branch = a () => (float[?, ?, ?] p) { m = ReduceMax <keepdims = 0> (x)  d = Cast <to = 9> (m)  p = If(d) <then_branch = t () => (float[?, ?, ?] u) { u = Abs(x) }, else_branch = e () => (float[?, ?, ?] v) { v = Relu(x) }> }, else_branch = b () => (float[?, ?, ?] q) { q = Neg(x) }> }"},
    {"counter-as-bound", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float[n, 4] x) => (float[n, 4] y) <bool yes = {1}, int64 three = {3}, int64[1] one = {1}> { r = Loop(three, yes, x) <body = b (int64 i, bool go, float[n, 4] h) => (bool on, float[n, 4] next) { on = Identity(go)  from = Reshape(i, one)  to = Add(from, one)  column = Slice(x, from, to, one)  next = Add(h, column) }> y = Abs(r) }"},
    {"shape-tensor-rank", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float[n, 4] x) => (float[?, ?] y) <bool[2, 2] d = {1, 0, 0, 1}, int64 zero = {0}, int64[1] axes = {1}> { s = Shape(x)  t = Where(d, s, zero)  r = ReduceSum <keepdims = 0> (t, axes)  y = ConstantOfShape(r) }"},
    {"float-size-input", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float l) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> { c = Cast <to = 7> (l)  y = Range(zero, c, one) }"},
    {"resize-after-recurrence", "tensorrt-rtx", "refused", "onnxruntime", "none", 13, "(float[n, 1, 4] x, float[1, 4, 4] w) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 1, 2}> { r = RNN <hidden_size = 4> (x, w, w)  y = Resize(r, , s) }"},
    {"untyped-body", "openvino", "refused", "onnxruntime", "none", 13, "(float[3, 4] x, float[4] s) => (float[4] y) { y = Scan(s, x) <num_scan_inputs = 1, body = b (h, row) => (next) { next = Add(h, row) }> }"},
    {"empty-constant", "openvino", "misread", "onnxruntime", "none", 13, "() => (float[0] y) { y = Constant <value = float[0] {}> () }"},
    {"fused-is-nan", "openvino", "misread", "onnxruntime", "none", 13, "(float[4] x, float b) => (float[4] y) { r = Neg(x)  bad = IsInf(r)  y = Where(bad, b, r) }"},
    {"dynamic-input", "tests/data/rigid.profile", "refused", "onnxruntime", "none", 13, "(float[n] x) => (float[n] y) { y = Neg(x) }"},
    {"interface-type", "tests/data/rigid.profile", "refused", "onnxruntime", "none", 13, "(int16[2] x) => (float[2] y) { y = Cast <to = 1> (x) }"},
};
// clang-format on

TEST_CASE("each rule holds for the releases that it is known for", "[targets]") {
  const Case c = GENERATE(from_range(kCases));
  INFO(c.rule << ": " << c.graph);
  const std::string text = fmt::format(
      R"(<ir_version: {}, producer_name: "pytorch", opset_import: ["": {}, "acme": 1, "com.microsoft": 1, "ai.onnx.ml": 4]> {} {})",
      c.opset < 19 ? 8 : 10, c.opset, c.graph.starts_with('(') ? "g" : "", c.graph);
  const Model model = ValueOrThrow(FromText(text));
  CHECK(Verdict(model, c.target, c.rule) == c.verdict);
  CHECK(Verdict(model, c.other_target, c.rule) == c.other_verdict);
}

TEST_CASE("every rule has a case above in which it fires", "[targets]") {
  for (const RuleDef& rule : BuiltinRules()) {
    INFO(rule.id);
    CHECK(std::ranges::any_of(
        kCases, [&](const Case& c) { return c.rule == rule.id && c.verdict != "none"; }));
  }
}

TEST_CASE("every built-in repair names a rule that there is", "[targets]") {
  const Registry registry = BuiltinPasses();
  for (const Pass& pass : registry.passes()) {
    for (const RepairDef& repair : pass.repairs) {
      for (const std::string& id : repair.rules)
        CHECK(std::ranges::count(BuiltinRules(), id, &RuleDef::id) == 1);
    }
  }
}

TEST_CASE("every rule holds for some release", "[targets]") {
  const std::string table = DescribeTargets();
  for (const RuleDef& rule : BuiltinRules()) {
    INFO(rule.id);
    // Only the prober turns this one on, for runtimes that we have no profile of.
    const bool is_for_others = rule.id == "dynamic-input";
    CHECK((table.find("| `" + rule.id + "` |") == std::string::npos) == is_for_others);
  }
  CHECK(table.find("| tensorrt 10.6-10.14 | 9-22 | any |") != std::string::npos);
  CHECK(DescribeTargets(Target()).find("NvInfer.h") == std::string::npos);
}

TEST_CASE("the manual lists every rule with its message", "[targets]") {
  INFO("replace the end of docs/targets.md by the output of `onnxmend targets`");
  CHECK(ReadFile(SourcePath("docs/targets.md")).ends_with(DescribeTargets()));
}

}  // namespace
}  // namespace onnxmend::testing
