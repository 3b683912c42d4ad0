#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnxmend/analysis.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Model Small() {
  return Parse(
      17, R"(g (float[n, 3] x, int64 sr, float[n, 3] z) => (float[?, 3] y) <int64 fast = {16000}> {
    twice = Concat <axis = 0> (x, x)  head = Tanh(twice)  is = Equal(sr, fast)
    y = If(is) <then_branch = t () => (float[?, 3] p) { p = Neg(head) }, else_branch = e () => (float[?, 3] q) { q = Concat <axis = 0> (head, z) }> })");
}

std::string Interface(const Model& model) {
  std::string text;
  for (Value input : model.graph().inputs())
    text += fmt::format("{}: {}, ", input.name(), ToString(input.facts()));
  for (Value output : model.graph().outputs()) text += fmt::format("-> {} ", output.name());
  return text;
}

TEST_CASE("a cut has the types and symbolic shapes of its ends", "[edits]") {
  const Mended part = Repair(Small(), {.from_values = {"twice"}, .to_values = {"head"}});
  CHECK(Interface(part.model) == "twice: float[2*n, 3], -> head ");
  CHECK_THAT(part.report.ToText(),
             ContainsSubstring("'twice' made an input") && ContainsSubstring("input 'x' dropped"));
  CheckOutputs(part.model, {{"twice", Floats({1, 3}, {0, 1, 2})}},
               {Floats({1, 3}, {0, std::tanh(1), std::tanh(2)})});
  CHECK_THAT(Interface(Repair(Small(), {.add_outputs = {"head", "y"}}).model),
             Catch::Matchers::EndsWith("-> y -> head "));
}

TEST_CASE("the shape of an input that is cut off passes on to the new one", "[edits]") {
  const Options options = {
      .input_shapes = {"x=2x3"}, .from_values = {"twice"}, .to_values = {"head"}};
  CHECK(Interface(Repair(Small(), options).model) == "twice: float[4, 3], -> head ");
}

TEST_CASE("the halves of a detector give its outputs, wherever it is cut", "[edits][property]") {
  const Model original = Load(SourcePath("examples/models/faster_rcnn.onnx")).value();
  const Sample sample =
      ReadSamples(original, {}, {SourcePath("tests/data/faster_rcnn/0").string()}).value().at(0);
  const Model model = Repair(original).model;
  const std::vector<Node> nodes = model.graph().nodes();
  std::mt19937 random(GENERATE(1, 2, 3, 4, 5, 6, 7, 8));
  const std::string name(nodes[random() % nodes.size()].output().name());
  INFO(name);
  auto half = [&](const Options& options) {
    Model copy = model.Clone();
    CHECK(Mend(copy, options).value().blockers() == 0);
    return copy;
  };
  auto run = [](const Model& part, const Feeds& known) {
    Feeds feeds;
    for (Value input : part.graph().inputs()) {
      if (!input.initializer()) feeds.emplace(input.name(), known.at(std::string(input.name())));
    }
    return Run(part, feeds);
  };
  Feeds known = sample.inputs;
  known.emplace(name, run(half({.to_values = {name}}), known).at(0));
  const std::vector<Tensor> results = run(half({.from_values = {name}}), known);
  for (int i = 0; const Tensor& result : results)
    CheckClose(result, sample.expected.at(std::string(model.graph().output_name(i++)))[0], 1e-3);
}

TEST_CASE("a fixed input decides what follows from it", "[edits]") {
  const Mended mended = Repair(
      Small(), {.input_values = {GENERATE("sr=16000", " sr = 16000 ", "sr=1.6e4", "sr=[16000]")}});
  CHECK(mended.Count("If") == 0);
  Feeds feeds = RandomFeeds(Small(), {{"n", 2}}, {{"sr", Int64s({}, {16000})}});
  const std::vector<Tensor> expected = Run(Small(), feeds);
  feeds.erase("sr");
  CheckOutputs(mended.model, feeds, expected);
}

TEST_CASE("inputs and outputs take new names and types", "[edits]") {
  const Mended mended =
      Repair(Small(), {.rename = {"x=z", "z=x", "y=head"}, .retype = {"sr=INT32"}});
  CHECK(Interface(mended.model) == "z: float[n, 3], sr: int32[], x: float[n, 3], -> head ");
  const Feeds feeds = RandomFeeds(Small(), {{"n", 2}}, {{"sr", Int64s({}, {8000})}});
  CheckOutputs(
      mended.model,
      {{"z", feeds.at("x")}, {"x", feeds.at("z")}, {"sr", feeds.at("sr").Cast(DType::kInt32)}},
      Run(Small(), feeds));
  CHECK(Named(Repair(Small(), {.retype = {"y=fp16"}}).model, "y").dtype() == DType::kFloat16);
}

TEST_CASE("a faulty edit is an error that names the cause", "[edits]") {
  const auto [options, message] = GENERATE(table<Options, const char*>({
      {{.to_values = {"haed"}}, "no such value; the nearest: 'head'"},
      {{.from_values = {"p"}}, "inside the If that gives 'y'"},
      {{.input_values = {"s=1"}}, "no input 's'; the nearest: 'sr'"},
      {{.input_values = {"sr=0.5"}}, "int64 cannot hold 0.5"},
      {{.input_values = {"sr=1,2"}}, "holds 1 numbers, not 2"},
      {{.input_values = {"x=1"}}, "give --input-shape"},
      {{.rename = {"x=z"}}, "another input or output has that name"},
      {{.rename = {"x=a,z=b"}}, "once for each name"},
      {{.rename = {"x"}}, "NAME=VALUE"},
      {{.retype = {"x=real"}}, "must be one of float"},
      {{.avoid = {"tanh"}}, "nearest: 'Tanh'"},
  }));
  CHECK_THAT(Check(Small(), options).status().ToString(), ContainsSubstring(message));
}

TEST_CASE("avoiding repairs an operator, or one node, like any blocker", "[edits]") {
  const Model model =
      Parse(17, "g (float[n] x) => (float[n] y) { a = Softplus(x)  b = Softplus(a)  y = Sin(b) }");
  CHECK(Check(model, {.avoid = {"Softplus"}}).value().blockers() == 2);
  for (const auto& [name, left] : {std::pair{"Softplus", 0}, {"b", 1}}) {
    const Mended mended = Repair(model, {.avoid = {name}});
    CHECK(mended.Count("Softplus") == left);
    CheckSameOutputs(model, mended.model, {{{"n", 7}}});
  }
}

TEST_CASE("a blocker that stays comes with a next step", "[edits]") {
  const Model model =
      Parse(17, "g (int64[n] x) => (int64[?] y) { a = Neg(x)  u = Add(a, x)  y = Abs(u) }");
  const Options lacking = {
      .target = Target::FromProfile(
                    "format 1\nruntime mine\nextends onnxruntime\noperator Add Sub Sum refused\n")
                    .value()};
  CHECK_THAT(MendCopy(model, lacking).report.findings.at(0).next_step,
             ContainsSubstring("cut the result with --to 'a' and with --from 'u'"));
}

}  // namespace
}  // namespace onnxmend::testing
