// Lowerings and rules that a user adds.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Registry With(Lowering lowering) {
  Registry registry = BuiltinPasses();
  registry.AddLowering(std::move(lowering));
  return registry;
}

Value Scale(Builder& /*unused*/, const Arguments& args) {
  Require(args.Float("by") != 0, "its factor is zero");
  return args["x"] * args["by"];
}

Model Scaling(std::string_view call) {
  return Parse(
      17, fmt::format("g (float[2] x) => (float[2] y) <float three = {{3}}> {{ y = {} }}", call),
      R"("acme": 1)");
}

TEST_CASE("an added lowering gets its arguments from inputs, attributes and defaults",
          "[registry]") {
  const Registry registry = With({"acme::Scale(Tensor x, float by=3)", Scale});
  for (const char* call : {"acme.Scale(x, three)", "acme.Scale <by = 3.0> (x)", "acme.Scale(x)"}) {
    Model model = Scaling(call);
    CHECK(Mend(model, {}, registry).value().blockers() == 0);
    CheckOutputs(model, {{"x", Floats({2}, {1, -2})}}, {Floats({2}, {3, -6})});
  }
  CHECK_THAT(Check(Scaling("acme.Scale <by = 0.0> (x)"), {}, registry).value().ToText(),
             ContainsSubstring("its factor is zero"));
  CHECK_THAT(Check(Scaling("acme.Scale <bias = 1.0> (x)"), {}, registry).value().ToText(),
             ContainsSubstring("do not fit"));
}

TEST_CASE("an added lowering goes before the built-in one, for its registry alone", "[registry]") {
  const std::string header =
      R"(<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y))";
  const Model model = FromText(header + R"({ y = ATen <operator = "cos"> (x) })").value();
  auto sine = [](Builder& b, const Arguments& args) { return b.Op("Sin", {args["self"]}); };
  CHECK_THAT(model, RewritesTo(header + "{ y = Sin(x) }", {}, With({"cos(Tensor self)", sine})));
  CHECK_THAT(model, RewritesTo(header + "{ y = Cos(x) }"));
}

TEST_CASE("a signature that does not parse is an error", "[registry]") {
  const absl::Status status =
      Check(Scaling("acme.Scale(x)"), {}, With({"acme::Scale(Tensr x)", Scale})).status();
  CHECK_THAT(status.ToString(), ContainsSubstring("Tensr"));
}

TEST_CASE("an added rule is reported, and one that lacks a fact is silent", "[registry]") {
  Registry registry = BuiltinPasses();
  registry.AddRule({.id = "matrix-sine",
                    .title = "Sin of a matrix",
                    .op_types = {"Sin"},
                    .check = [](Node node, const Options&) -> std::optional<std::string> {
                      if (RankOf(node.input(0)) < 2) return std::nullopt;
                      return "it has two axes";
                    }});
  const Model model = Parse(
      17, R"(g (float[2, 2] m, float[2] v, float[] u) => (float[2, 2] a, float[2] b, float[] c) {
      a = Sin(m)  b = Sin(v)  c = Sin(u) })");
  std::vector<Finding> findings = Check(model, {}, registry).value().findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.rule != "matrix-sine"; });
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].node == "a");
  CHECK(findings[0].repairable == false);
  CHECK_THAT(Show(model, {}, {}, registry).value(), ContainsSubstring("it has two axes"));
}

TEST_CASE("an added rule may name a foreign operator", "[registry]") {
  Registry registry = BuiltinPasses();
  registry.AddRule({.id = "no-snake",
                    .op_types = {GENERATE("Snake", "acme::Snake")},
                    .check = [](Node, const Options&) { return "it bites"; }});
  const Model model =
      Parse(17, "g (float[2] x) => (float[2] y) { y = acme.Snake(x) }", R"("acme": 1)");
  CHECK_THAT(Check(model, {}, registry).value().ToText(), ContainsSubstring("it bites"));
}

}  // namespace
}  // namespace onnxmend::testing
