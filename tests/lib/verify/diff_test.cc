#include "onnxmend/diff.h"

#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kBase =
    R"(g (float[n, 3] x) => (float[n, 3] y) <float[3, 3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}, float k = {2}> {
    a = MatMul(x, w)  b = Tanh(a)  c = Mul(b, k)  d = Softmax <axis = 1> (c)  y = Sin(d) })";

TEST_CASE("diff ignores inner names", "[diff]") {
  const Model model = Load(SourcePath("examples/models/faster_rcnn.onnx")).value();
  const Model renamed = model.Clone();
  for (int count = 0; Node node : renamed.graph().AllNodes()) {
    for (Value output : node.outputs()) {
      if (output && !output.is_output()) output.SetName(fmt::format("other{}", count++));
    }
  }
  const Scratch scratch;
  REQUIRE(Save(renamed, scratch / "renamed.onnx").ok());
  const Exit same = RunCommand(
      {"diff", SourcePath("examples/models/faster_rcnn.onnx"), scratch / "renamed.onnx"});
  CHECK(same.status == 0);
  CHECK(same.out.empty());
  REQUIRE(Save(Repair(model).model, scratch / "mended.onnx").ok());
  const Exit other =
      RunCommand({"diff", scratch / "renamed.onnx", scratch / "mended.onnx", "--json"});
  CHECK(other.status == 1);
  CHECK_THAT(other.out, ContainsSubstring(R"("same": false)"));
}

TEST_CASE("diff sees a function's defaults, and takes NaN for itself", "[diff]") {
  auto model = [](std::string_view slope) {
    return Parse(17,
                 fmt::format(R"(g (float[2] x) => (float[2] y) {{ y = mine.f(x) }}
        <domain: "mine", opset_import: ["": 17]> f <slope: float = {}> (a) => (b) {{ b = LeakyRelu <alpha: float = @slope> (a) }})",
                             slope),
                 R"("mine": 1)");
  };
  CHECK(!Diff(model("0.1"), model("0.9")).value().is_same());
  const Model leaky = Parse(17, "g (float[2] x) => (float[2] y) { y = LeakyRelu(x) }");
  FirstOf(leaky, "LeakyRelu").SetAttribute({"alpha", NAN});
  CHECK(Diff(leaky, leaky.Clone()).value().is_same());
}

TEST_CASE("diff names the one place that has changed", "[diff]") {
  const auto [old, now, message] = GENERATE(table<const char*, const char*, const char*>({
      {"Tanh(a)", "Relu(a)", "Tanh 'b' -> Relu 'b'"},
      {"b = Tanh(a)", "e = Neg(a)  b = Tanh(e)", "the second model has Neg 'e' before Tanh 'b'"},
      {"b = Tanh(a)  c = Mul(b,", "c = Mul(a,", "only the first model has Tanh 'b'"},
      {"axis = 1", "axis = 0", "has another 'axis'"},
      {"{2}", "{3}", "the constant float 2 -> the constant float 3"},
      {"8, 9", "8, 0", "'w': 1 of 9 differ"},
      {"(float[n, 3] x)", "(float[1, 3] x)", "input 'x': float[n, 3] -> float[1, 3]"},
  }));
  const ModelDiff diff =
      Diff(Parse(17, kBase), Parse(17, absl::StrReplaceAll(kBase, {{old, now}}))).value();
  CHECK_THAT(diff.ToText(), ContainsSubstring(message));
  CHECK(diff.places.size() + diff.weights.size() + diff.interface.size() == 1);
  CHECK(Diff(Parse(17, kBase), Parse(18, kBase)).value().opsets.at(0) == "ai.onnx: 17 -> 18");
}

}  // namespace
}  // namespace onnxmend::testing
