#include "onnxmend/reduce.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// A runtime that refuses `second`, or only a `second` that reads a `first`. It insists on valid
// models.
ReduceOptions Refusing(const std::string& second, const std::string& first = "") {
  return {.test = [=](const std::filesystem::path& path) -> std::optional<std::string> {
    const Model model = Load(path).value();
    CHECK(CheckerComplaint(model).empty());
    for (Node node : FindNodes(model, second)) {
      auto is_first = [&](Value input) { return input.producer().Is(first); };
      if (first.empty() || std::ranges::any_of(node.inputs(), is_first)) return "refused";
    }
    return std::nullopt;
  }};
}

TEST_CASE("a detector is reduced to the node or the pair that is refused", "[reduce]") {
  const Model model = Repair(Load(SourcePath("examples/models/faster_rcnn.onnx")).value()).model;
  const auto [second, first] = GENERATE(table<std::string, std::string>(
      {{"RoiAlign", ""}, {"TopK", ""}, {"Relu", "Conv"}, {"Softmax", "Gemm"}}));
  const Reduction result = Reduce(model, Refusing(second, first)).value();
  CHECK(result.nodes_after == (first.empty() ? 1 : 2));
  CHECK(result.tries < 30);
  CHECK(ToBytes(result.model).value().size() < 10'000);
  CHECK_THAT(result.ToText(), ContainsSubstring(second));
}

TEST_CASE("reduce enters subgraphs, takes out middle nodes, and finds the way round", "[reduce]") {
  const Model model = Parse(17, R"(g (float[n] x, bool c) => (float[n] y) { a = Neg(x)
      b = If(c) <then_branch = t () => (float[n] p) { p = Sin(a) }, else_branch = e () => (float[n] q) { m = Abs(a)  r = Softplus(m)  q = Cos(r) }>
      d = Tanh(b)  e = Exp(d)  f = Sin(e)  y = Relu(f) })");
  const Reduction inner = Reduce(model, Refusing("Softplus")).value();
  CHECK(inner.nodes_after == 1);
  CHECK(inner.workaround == "--target onnxruntime-1.26 --avoid Softplus");

  CHECK(Reduce(model, Refusing("Tanh", "If")).value().nodes_after == 2);

  const ReduceOptions on_a_path = {
      .test = [](const std::filesystem::path& path) -> std::optional<std::string> {
        const Model part = Load(path).value();
        for (Node node : FindNodes(part, "Relu")) {
          while (node && !node.Is("Tanh")) node = node.input(0).producer();
          if (node) return "refused";
        }
        return std::nullopt;
      }};
  CHECK(Reduce(model, on_a_path).value().nodes_after == 2);
  CHECK(absl::IsFailedPrecondition(Reduce(model, Refusing("Conv")).status()));
}

TEST_CASE("a runtime that miscomputes is fed what really flowed", "[reduce]") {
  const Model model = Parse(
      17,
      R"(g (float[4] x) => (float[4] y) <float far = {500}> { a = Add(x, far)  b = Sqrt(a)  c = Sin(b)  y = Neg(c) })");
  const Runner right = LoadOnnxRuntime().value();
  // Its Sqrt is wrong, but only above any random input.
  const Runner wrong = [&](const std::filesystem::path& path) {
    Model changed = Load(path).value();
    Registry registry;
    registry.AddPass(PatternPass("break", "", {{{"Sqrt"}, "", [](Node node, Builder& b) {
                                                  return b.Op("Pow",
                                                              {b.Min(node.input(0), 100), 0.5});
                                                }}}));
    REQUIRE(Mend(changed, {}, registry).ok());
    REQUIRE(Save(changed, path).ok());
    return right(path);
  };
  const Reduction result = Reduce(model, {.runtime = wrong, .reference = right}).value();
  CHECK(result.nodes_after == 1);
  CHECK(result.inputs.at("a").FloatAt(0) > 400);
  CHECK_THAT(result.failure, ContainsSubstring("other values"));
}

TEST_CASE("an anonymized model holds no name and no weight of the original", "[reduce]") {
  const Model model =
      Parse(17, R"(secret_graph (float[secret_size, 2] secret_x) => (float[secret_size, 2] secret_y)
      <float[2, 2] secret_w = {0.125, 0.25, 0.375, 0.75}> { [secret_node] secret_y = MatMul(secret_x, secret_w) })");
  ReduceOptions options = Refusing("MatMul");
  options.anonymize = true;
  auto check = [&](const Model& given) {
    const std::string bytes = ToBytes(given).value();
    CHECK(bytes.find("secret") == std::string::npos);
    CHECK(bytes.find(model.graph().initializers()[0].constant()->bytes().substr(0, 8)) ==
          std::string::npos);
  };
  options.on_try = [&](int, int64_t, const Model* smaller) {
    if (smaller) check(*smaller);
  };
  check(Reduce(model, options).value().model);
  const Model scaler = Parse(17,
                             "g (float[1] x) => (float[1] y) { y = ai.onnx.ml.Scaler <scale = "
                             "[2.0], offset = [1.0]> (x) }",
                             R"("ai.onnx.ml": 1)");
  CHECK_THAT(Reduce(scaler, options).status().ToString(), ContainsSubstring("cannot hide"));
}

TEST_CASE("the command reduces by exit status, by text and by time", "[reduce][cli]") {
  const Scratch scratch;
  const std::string model = scratch / "it's a model.onnx";
  const std::string small = scratch / "small.onnx";
  REQUIRE(Save(Parse(17, "g (float[n] x) => (float[n] y) { a = Neg(x)  b = Erf(a)  y = Cos(b) }"),
               model)
              .ok());
  auto reduce = [&](const std::string& command, std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"reduce", model, "-o", small, "--command", command});
    return RunCommand(more);
  };
  const std::string only_erf = "b = Erf(a)";
  CHECK_THAT(reduce(R"(sh -c '! grep -q Erf "$0"' {model})").out,
             ContainsSubstring(only_erf) && ContainsSubstring("3 -> 1 node"));
  CHECK(FindNodes(Load(small).value(), "Erf").size() == 1);
  CHECK_THAT(reduce("grep -a -o -e Erf -e Cos {model}", {"--match", "^E.f$"}).out,
             ContainsSubstring(only_erf));
  CHECK_THAT(
      reduce(R"(sh -c 'if grep -q Erf "$0"; then sleep 60; fi' {model})", {"--timeout", "0.5"}).out,
      ContainsSubstring("no end in 0.5 s") && ContainsSubstring(only_erf));
  CHECK_THAT(reduce("true {model}").err, ContainsSubstring("does not fail"));
  CHECK_THAT(reduce("false").err, ContainsSubstring("needs {model}"));
  CHECK_THAT(reduce("cat {model} | false").err, ContainsSubstring("needs a shell"));
  CHECK_THAT(reduce("no-such-program {model}").err,
             ContainsSubstring("cannot run 'no-such-program'"));
  CHECK(RunCommand({"reduce", model, "-o", model, "--command", "false {model}"}).status == 2);
}

}  // namespace
}  // namespace onnxmend::testing
