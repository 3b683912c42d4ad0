// Small files that ask for a lot, and what the fuzzer has found. Most of these fail by crashing or
// by never ending.
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kImports = R"(opset_import: ["": 17, "local": 1])";

// `step` for 0, 1, ..., with that number as {0} and the next as {1}.
std::string Repeat(int count, std::string_view step) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(step), i, i + 1) + '\n';
  return text;
}

// F<depth> calls the one below it `calls` times, and so on down.
std::string Functions(int depth, int calls) {
  const std::string head = fmt::format(R"(<domain: "local", {}>)", kImports);
  std::string text = fmt::format("g (float[n] x) => (float[n] y) {{ y = local.F{}(x) }}", depth);
  text += head + "F0 (v) => (r) { r = Sin(v) }";
  for (int i = 1; i <= depth; ++i) {
    text += fmt::format("{} F{} (v0) => (v{}) {{ {} }}", head, i, calls,
                        Repeat(calls, fmt::format("v{{1}} = local.F{}(v{{0}})", i - 1)));
  }
  return text;
}

// The innermost body returns `step` of a{0}.
std::string NestedLoops(int depth, std::string step = "Concat <axis = 0> (a{0}, a{0})") {
  return "g (float[n] a0, int64 t) => (float[] o0) {" +
         Repeat(depth,
                "o{0} = Loop(t, , a{0}) <body = b (int64 i{1}, bool c{1}, float[] a{1}) => (bool "
                "c{1}, float[] o{1}) {{") +
         fmt::format(fmt::runtime("o{0} = " + std::move(step)), depth) + Repeat(depth, "}}>") + "}";
}

// For every target the model is checked, shown and mended, and the result loads again. Returns the
// reports.
std::string Survive(const Model& model) {
  std::string reports;
  for (const char* target : {"onnxruntime", "tensorrt-8.6", "openvino"}) {
    INFO(target);
    const Options options = For(target, {.check_ir = true});
    CHECK(Show(model, {}, options).ok());
    Model copy = model.Clone();
    const absl::StatusOr<Report> report = Mend(copy, options);
    INFO(report.status().ToString());
    REQUIRE_FALSE(absl::IsInternal(report.status()));
    REQUIRE_FALSE(absl::IsResourceExhausted(report.status()));
    reports += report.ok() ? report->ToText() : report.status().ToString();
    if (report.ok()) CHECK(FromBytes(ToBytes(copy).value()).status() == absl::OkStatus());
  }
  return reports;
}

TEST_CASE("past a limit, loading refuses", "[hostile]") {
  const std::string calls = R"(g (float[n] x) => (float[n] y) { y = local.F)";
  const std::string head = fmt::format(R"(<domain: "local", {}>)", kImports);
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {Functions(40, 2), "would copy more than"},
           {Functions(3, 100), "would copy more than"},
           {Functions(65, 1), "functions nest more than 64 deep"},
           {NestedLoops(65), "subgraphs nest more than 64 deep"},
           {calls + "(x) }" + head + "F (v) => (r) { r = local.G(v) }" + head +
                "G (v) => (r) { r = local.F(v) }",
            "calls itself"},
           {calls + "<body = b () => (float[n] x) {}> (x) }" + head +
                "F <body> (v) => (r) { r = Neg(v) }",
            "takes a graph"},
           {"g () => (float[] w) <float[4294967296, 4294967296] w = {1}> {}", "too large"},
           {"g () => (float[] w) <float[0, 9223372036854775807] w = {}> {}", "too large"},
           {"g () => (float[] w) <float[1000000000000] w = {1}> {}", "but there are 4"},
           {"g () => (string[] w) <string[1000000000000] w = {\"a\"}> {}", "tensor 'w'"},
       }) {
    const absl::Status status =
        FromText(fmt::format("<ir_version: 8, {}> {}", kImports, text)).status();
    CHECK_THAT(std::string(status.message()), ContainsSubstring(error));
  }
}

TEST_CASE("what doubles at every step is not followed to the end", "[hostile]") {
  for (const std::string& graph : {
           "g () => (float[] v70) <float[1] v0 = {1}> {" +
               Repeat(70, "v{1} = Concat <axis = 0> (v{0}, v{0})") + "}",
           "g (int64[1, 1] v0) => (int64[] v40) {" + Repeat(40, "v{1} = Gather(v{0}, v{0})") + "}",
           "g () => (int64[] v40) <int64[1, 1] v0 = {0}> {" +
               Repeat(40, "v{1} = Gather(v{0}, v{0})") + "}",
           "g (float[n, m] v0) => (float[] v40) {" +
               Repeat(40,
                      "s{0} = Shape(v{0}) t{0} = Tile(v{0}, s{0}) u{0} = Transpose(t{0}) v{1} = "
                      "Concat <axis = 0> (t{0}, u{0})") +
               "}",
           "g (float[n] a, float[m] b) => (float[] y) { p0 = Shape(a) q0 = Shape(b)" +
               Repeat(40,
                      " r{0} = Max(p{0}, q{0}) s{0} = Mod(p{0}, q{0}) p{1} = Add(r{0}, s{0}) q{1} "
                      "= Div(r{0}, p{0})") +
               "y = ConstantOfShape(p40) }",
           NestedLoops(30),
           NestedLoops(30, "Cast <to = 7> (a{0})"),
           Functions(4, 2),
       }) {
    INFO(graph.substr(0, 120));
    const Model model = Parse(17, graph, R"("local": 1)");
    Survive(model);
    Model mended = model.Clone();
    REQUIRE(Mend(mended).ok());
    CHECK(ToBytes(mended)->size() < 8 * ToBytes(model)->size());
  }
}

TEST_CASE("a long chain of Pads is not taken for a rewrite without end", "[hostile]") {
  Model model = Parse(17,
                      "g (float[1, 1, n] v0) => (float[] y) <float[1, 1, 1] w = {2}, int64[6] p = "
                      "{0, 0, 1, 0, 0, 0}> {" +
                          Repeat(300, "v{1} = Pad(v{0}, p)") + "y = Conv(v300, w) }");
  REQUIRE(Mend(model).ok());
  CHECK(FindNodes(model, "Pad").empty());
}

struct Case {
  int opset;
  std::string_view graph;
  // What one of the reports says.
  std::string_view expected;
};

// clang-format off
constexpr auto kCases = std::to_array<Case>({
    // Arity, attributes and sizes that make no sense.
    {17, "g (float[2] x) => (float[2] y) { y = Add(x) }", "cannot have 1 inputs"},
    {17, "g (float[2] x) => (float[2] y) { y = Concat <axis = \"0\"> (x) }", "wrong type"},
    {17, "g (float[-5, 9223372036854775807, 4] x) => (float[] y) { y = Flatten(x) }", " for "},
    {17, "g (float[2, 2] x, int64[2, 9223372036854775807] i) => (float[] y) { y = GatherND <batch_dims = 1> (x, i) }", " for "},
    // A pattern looked at the other branch of the If around its node.
    {17, "g (float[n] x, bool c) => (float[] y) { y = If(c) <then_branch = 1, else_branch = e () => (float[] m) { m = ReduceMax(x) }> }", "wrong type"},
    {17, "g (float[n] x, bool c) => (float[] y) { y = If(c) <then_branch = t () => (float[] a, float[] b) { a = ReduceMin(x) b = Neg(x) }, else_branch = e () => () {}> }", "blocker"},
    // A weight that is declared with another rank.
    {17, "g (float[n] x, float w) => (float[] y) <float[1, 1] w = {2}> { y = Mul(x, w) }", " for "},
    // Counts that a lowering would build nodes or tables for.
    {17, "g (float[2000000000] x) => (float[] y) { y = ATen <operator = \"chunk\", chunks = 2000000000, dim = 0> (x) }", " for "},
    {17, "g (float[n] x) => (float[] y) { y = ATen <operator = \"diff\", n = 2000000000> (x) }", " for "},
    {17, "g (float[3, 3] x) => (float[] y) { y = ATen <operator = \"matrix_power\", n = 9223372036854775807> (x) }", " for "},
    // The search for an opset that takes its type counted up from this one, and wrapped around.
    {INT32_MAX, "g (string[n] x) => (string[n] y) { y = Relu(x) }", "opset"},
    // The search for an opset that fits all nodes counted down from this one.
    {INT32_MAX, "g (float[n, 3] x) => (float[] y) { a = Relu(x) y = ATen <operator = \"mish\"> (a) }", "opset"},
    // An input too many has no parameter in the schema, to ask whether it takes int32.
    {17, "g (uint8[3] x) => (float[] y) { y = RandomNormal <shape = [1]> (x) }", "RandomNormal"},
    // Coordinates without a last axis, in the computation of a size.
    {17, "g (float[n, m] x, int64 i, int64[1] v) => (float[] y) { s = Shape(x) t = ScatterND(s, i, v) y = Reshape(x, t) }", "ScatterND"},
    // A constant with an axis too long to be tracked has elements, but no static shape.
    {17, "g () => (int64 y) { c = Constant <value = int64[0, 1125899906842624] {}> () y = ReduceSum <keepdims = 0> (c) }", " for "},
    // Strings have no width, so any number of them fitted the budget.
    {17, "g () => (string[] y) <string[1] s = {\"a\"}, int64[1] n = {1000000000000}> { y = Expand(s, n) }", " for "},
    // Empty coordinates never run out.
    {17, "g (int64[1000000000000, 2] u) => (int64[2] y) <int64[2] d = {1, 2}, int64[1000000000000, 0] i = {}> { y = ScatterND(d, i, u) }", " for "},
    // An empty first part of another rank decided the axis.
    {17, "g () => (int64[2] y) <int64[0, 0, 0] e = {}, int64[2] d = {1, 2}> { y = Concat <axis = -1> (e, d) }", " for "},
    // A scalar kept the three elements that it was squeezed from.
    {17, "g (int64[3] x, int64 s, int64[1] a, bool c) => (int64 y) { y = If(c) <then_branch = t () => (int64 p) { p = Squeeze(x, a) }, else_branch = e () => (int64 q) { q = Neg(s) }> }", " for "},
    // The number of axes wraps around.
    {17, "g (float[2] x, int64[4294967295, 4294967296] a) => (float[] y) { y = Squeeze(x, a) }", " for "},
    // A sequence has a shape, but no rank.
    {17, "g (float[1, 1, 2] x) => (float[] y) { s = SequenceConstruct(x) y = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (s) }", " for "},
    // A branch returns an argument that the call omits.
    {17, "g (bool c) => (float[] y) { y = prim.F(c) } <domain: \"prim\", opset_import: [\"\": 17]> F (k, w) => (r) { r = If(k) <then_branch = t () => (float[] w) {}, else_branch = e () => (float[] w) {}> }", " for "},
    // A graph among the attributes that a lowering hands on to a new node.
    {17, "g (float[1, 1, 3, 3] x, float[1, 1, 1, 1] w) => (float[] y) { y = com.microsoft.NhwcConv <pads = s () => (float[] z) { z = Neg(x) }> (x, w) }", " for "},
    {13, "g (float[2, 2] x, float[2] s) => (float[] y) { y = LayerNormalization <operator = t () => (float[] z) { z = Neg(x) }> (x, s) }", " for "},
    {17, "g (float[2] x, float s) => (uint8[] y) { y = com.microsoft.QuantizeLinear <operator = t () => (float[] z) { z = Neg(x) }> (x, s) }", " for "},
    // A number of parts that is NaN.
    {17, "g (float[4] x) => (float[] y) <float z = {0}> { c = Div(z, z) y = ATen <operator = \"tensor_split\"> (x, c) }", " for "},
    // Missing inputs and branches, and numbers at the end of their range, in the general passes.
    {17, "g (bool c) => (bool y) { o = If(c) y = OptionalHasElement(o) }", " for "},
    {17, "g (float[n] x) => (int64 y) { s = SequenceErase() y = SequenceLength(s) }", " for "},
    {17, "g (float[n, 2] x) => (float[] y) { s = SplitToSequence <keepdims = 0> (x) y = ConcatFromSequence <axis = -9223372036854775808> (s) }", " for "},
    {17, "g (float[n] x, float[2] u) => (float[] y) <int64[2, 1] i = {9223372036854775807, 0}> { y = ScatterND(x, i, u) }", " for "},
    {17, "g (float[1, 1, n] x) => (float[] y) <float[1, 1, 1] w = {2}, float k = {3}> { c = Conv <body = b () => (float[] r) { r = Neg(x) }> (x, w) y = Mul(c, k) }", " for "},
    {17, "g () => (float[] y) <float[1125899906842624, 0] w = {}> { y = Transpose(w) }", " for "},
    // A graph in an attribute that the standard leaves to tools.
    {17, "g (float[1, 1, n] x) => (float[] y) <float[1, 1, 1] w = {2}, float k = {3}> { c = Conv <__body = b () => (float[] r) { r = Neg(x) }> (x, w) y = Mul(c, k) }", "cannot have an attribute"},
    {17, "g (uint8[1, 1, 3] x, uint8[1, 1, 1] w) => (int32[] y) { y = ConvInteger <__foo = b () => (uint8[] r) { r = Identity(x) }> (x, w) }", "cannot have an attribute"},
    // The standard's definition of this reads a value that it never makes.
    {27, "g (float[2, 1, 32] q, float[2, 4, 8, 8] past, float[2, 1, 4] beta) => (y, z) { y, z = LinearAttention <kv_num_heads = 4, q_num_heads = 4, update_rule = \"none\"> (q, q, q, past, q, beta) }", " for "},
    // Bodies with too few inputs or outputs.
    {17, "g (float[2] x) => (float[] y) { s = SequenceConstruct(x, x) m = SequenceMap <body = b () => () {}> (s) y = ConcatFromSequence <axis = 0> (m) }", " for "},
    {17, "g (float[n, 2] x) => (float[] y) { s = SplitToSequence(x) m = SequenceMap <body = b (float[] p, float[] q) => () {}> (s) y = ConcatFromSequence <axis = 0> (m) }", " for "},
    {17, "g (float[n, 2] x) => (float[] y) { y = Scan <num_scan_inputs = 3, scan_input_axes = [-1], body = b () => () {}> (x) }", " for "},
});
// clang-format on

TEST_CASE("a model that makes no sense is reported", "[hostile]") {
  for (const auto& [opset, graph, expected] : kCases) {
    INFO(graph);
    CHECK_THAT(Survive(Parse(opset, graph)), ContainsSubstring(std::string(expected)));
  }
}

}  // namespace
}  // namespace onnxmend::testing
