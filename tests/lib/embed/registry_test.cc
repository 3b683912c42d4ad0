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

TEST_CASE("an added operator is inferred and evaluated, for its registry alone", "[registry]") {
  Registry registry = BuiltinPasses();
  registry.AddOperator({.signature = "acme::Twice (x: T) -> (y: T) T: float",
                        .infer = [](ShapeInference& s) { s.SetShape({s.shape(0).at(0) * 2}); },
                        .evaluate =
                            [](Node, const std::vector<std::optional<Tensor>>& inputs) {
                              std::vector<double> values = inputs[0]->floats();
                              values.resize(2 * values.size(), 7);
                              return std::vector{Floats({std::ssize(values)}, values)};
                            }});
  const Model model = Parse(17, R"(g (float[n] x) => (float[?] y, float[?] z) <float[1] c = {3}> {
      y = acme.Twice(x)  z = acme.Twice(c) })",
                            R"("acme": 1)");
  CHECK_THAT(Show(model, {}, {}, registry).value(), ContainsSubstring("Twice(x) : float[2*n]"));
  CHECK_FALSE(Named(model, "y").rank());
  Model copy = model.Clone();
  CHECK(Mend(copy, {}, registry).value().blockers() == 1);
  CHECK(copy.graph().outputs()[1].constant() == Floats({2}, {3, 7}));
  CHECK_THROWS_WITH(registry.AddOperator({"acme::Bad (x: flaot) -> (y: float)"}),
                    ContainsSubstring("flaot"));
}

TEST_CASE("an added repair of a built-in rule goes first, under an added assumption",
          "[registry]") {
  Registry registry = BuiltinPasses();
  registry.AddAssumption({"small-inputs", "every input is near 0", true});
  registry.AddRepair(rules::kUnsupportedOperator, {"Mish"}, "Mish made linear",
                     [](Node node, Builder& b) {
                       Require(b.options().Assumes("small-inputs"), "its input may be large");
                       return node.input(0) * 0.6;
                     });
  const Model model = Parse(18, "g (float[n] x) => (float[n] y) { y = Mish(x) }");
  Model exact = model.Clone();
  CHECK(Mend(exact, For("tensorrt-8.6"), registry).value().blockers() == 0);
  CHECK(FindNodes(exact, "Tanh").size() == 1);
  Model linear = model.Clone();
  const Options assuming = For("tensorrt-8.6", {.assume = {"small-inputs"}});
  CHECK_THAT(Mend(linear, assuming, registry).value().ToText(),
             ContainsSubstring("Assumed: every input is near 0"));
  CHECK(linear.graph().nodes().size() == 1);
  CHECK_FALSE(Check(model, assuming).ok());
}

TEST_CASE("an edit in place is taken back if the node stays illegal", "[registry]") {
  Registry registry = BuiltinPasses();
  const RuleDef rule = {"steep",
                        "steep Elu",
                        {"Elu"},
                        [](Node node) -> std::optional<std::string> {
                          return node.GetFloat("alpha", 1) > 1 ? std::optional("it is steep")
                                                               : std::nullopt;
                        },
                        Severity::kRefused};
  registry.AddRepair(rule, "Elu made steeper", [](Node node, Builder& b) {
    node.SetInput(0, b.Op("Neg", {node.input(0)}));
    node.SetAttribute({"alpha", 9.0});
    return Updated();
  });
  const std::string text =
      R"(<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Elu <alpha = 2.0> (x) })";
  CHECK_THAT(FromText(text).value(), RewritesTo(text, {}, registry));
}

TEST_CASE("a pass can be put beside another, and takes its stage", "[registry]") {
  Registry registry = BuiltinPasses();
  std::vector<size_t> seen;
  auto counting = [&](std::string name) {
    return Pass{std::move(name), "", [&](PassContext& context) {
                  seen.push_back(FindNodes(context.model(), "ATen").size());
                  return false;
                }};
  };
  registry.AddPassAfter("lower-foreign", counting("after"));
  registry.AddPassBefore("lower-foreign", counting("before"));
  CHECK(registry.FindPass("before")->stage_name() == "lower");
  Model model = Parse(17, R"(g (float[2] x) => (float[2] y) { y = ATen <operator = "cos"> (x) })");
  REQUIRE(Mend(model, {}, registry).ok());
  CHECK((seen.at(0) == 1 && seen.at(1) == 0));
  CHECK_THROWS_WITH(registry.AddPassAfter("none", counting("lost")), ContainsSubstring("'none'"));
}

TEST_CASE("a logic_error declines in a user's pass, and is reported from one of ours",
          "[registry]") {
  Pass pass = PatternPass("mine", "",
                          {{{"Neg"}, "", [](Node node, Builder&) { return node.inputs().at(5); }}});
  pass.is_builtin = GENERATE(false, true);
  Registry registry;
  registry.AddPass(pass);
  const Report report =
      Check(Parse(17, "g (float[2] x) => (float[2] y) { y = Neg(x) }"), {}, registry).value();
  CHECK(std::ranges::count(report.findings, "internal-error", &Finding::rule) ==
        (pass.is_builtin ? 1 : 0));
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
