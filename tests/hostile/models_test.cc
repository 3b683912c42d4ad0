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

std::string NestedLoops(int depth) {
  return "g (float[n] a0, int64 t) => (float[] o0) {" +
         Repeat(depth,
                "o{0} = Loop(t, , a{0}) <body = b (int64 i{1}, bool c{1}, float[] a{1}) => (bool "
                "c{1}, float[] o{1}) {{") +
         fmt::format("o{0} = Concat <axis = 0> (a{0}, a{0})", depth) + Repeat(depth, "}}>") + "}";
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
