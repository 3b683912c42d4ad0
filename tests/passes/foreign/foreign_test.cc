// What a user can do about a foreign node: ops, --keep, --define and --assume declared-shapes.
#include <algorithm>
#include <cmath>

#include <catch2/generators/catch_generators.hpp>
#include <onnx/defs/parser.h>

#include "passes/foreign/catalog.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model WithNodes(std::string_view nodes, int opset = 13) {
  return Parse(opset, fmt::format("g (float[n] x) => (float[n] y) {{ {} }}", nodes),
               R"("acme": 1, "org.pytorch._caffe2": 1, "com.microsoft": 1)");
}

std::string Function(std::string_view text, std::string_view domain = "acme") {
  return fmt::format(R"(<domain: "{}", opset_import: ["": 17, "acme": 1]> {})", domain, text) +
         "\n";
}

absl::StatusOr<Report> TryWith(std::string_view nodes, std::string_view definitions) {
  const Scratch scratch;
  WriteFile(scratch / "definitions", definitions);
  Model model = WithNodes(nodes);
  return Mend(model, {.define = {scratch / "definitions"}});
}

Mended MendWith(const Model& model, std::string_view definitions) {
  const Scratch scratch;
  WriteFile(scratch / "definitions", definitions);
  return MendCopy(model, {.define = {scratch / "definitions"}});
}

const Feeds kX = {{"x", Floats({2}, {-2, 3})}};

TEST_CASE("the example's unknown operator is repaired through --define", "[foreign]") {
  const Scratch scratch;
  std::vector<std::string> command = {"fix", SourcePath("examples/define/model.onnxtxt"), "-o",
                                      scratch / "out.onnx"};
  const Exit without = RunCommand(command);
  CHECK(without.status == 1);
  CHECK(without.out.find("--define FILE") != std::string::npos);

  command.insert(command.end(), {"--define", SourcePath("examples/define/snake.onnxtxt")});
  const Exit with = RunCommand(command);
  REQUIRE(with.status == 0);
  CHECK(with.out.find("acme::Snake replaced by its definition") != std::string::npos);
  auto snake = [](double x, double f) { return x + 0.5 * std::pow(std::sin(f * x), 2) / f; };
  CheckOutputs(Load(scratch / "out.onnx").value(), {{"x", Floats({1, 2, 2}, {1, -3, 0.5, 2})}},
               {Floats({1, 2, 2}, {snake(1, 1), 0, snake(0.5, 2), snake(2, 2)})});
}

TEST_CASE("definitions come as functions or models, in text or binary", "[foreign]") {
  const std::string function = Function("Twice (a) => (b) { b = Add (a, a) }");
  const std::string model =
      R"(<ir_version: 8, opset_import: ["": 17]> g (float a) => (float b) { b = Neg (a) })" +
      function;
  onnx::ModelProto proto;
  REQUIRE(onnx::OnnxParser::Parse(proto, model.c_str()).IsOK());
  for (const std::string& file :
       {function, model, proto.SerializeAsString(), proto.functions(0).SerializeAsString()}) {
    const Mended mended = MendWith(WithNodes("y = acme.Twice (x)"), file);
    CHECK(!mended.model.has_functions());
    CheckOutputs(mended.model, kX, {Floats({2}, {-4, 6})});
  }
}

TEST_CASE("a definition is matched, specialized and adapted to the model", "[foreign]") {
  const std::string leaky =
      "Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }";
  const std::string negate = " (a) => (b) { b = Neg (a) }";
  const auto [nodes, definitions, expected] =
      GENERATE_COPY(table<std::string, std::string, std::vector<double>>({
          {"t = acme.Leak (x)  y = acme.Leak <slope = 4.0> (t)", Function(leaky), {-4, 3}},
          // The first that fits, and one that calls another.
          {"y = acme.F (x, x)",
           Function("F" + negate) + Function("G" + negate) +
               Function("F (a, c) => (b) { t = acme.G (a)  b = Mul (t, c) }"),
           {-4, -9}},
          // Before the built-in lowering, and before the target's own kernel.
          {R"(y = ATen <operator = "pad"> (x))", Function("pad" + negate, "aten"), {2, -3}},
          {"y = org.pytorch._caffe2.CopyGPUToCPU (x)",
           Function("CopyGPUToCPU" + negate, "org.pytorch._caffe2"),
           {2, -3}},
          {"y = com.microsoft.Gelu (x)", Function("Gelu" + negate, "com.microsoft"), {2, -3}},
          // In the model's opset 11, axes are attributes.
          {"y = acme.F (x)",
           Function("F (a) => (b) { z = Constant <value_ints = [1]> ()  u = Unsqueeze (a, z)  m = "
                    "Mul (u, a) "
                    "b = ReduceSum <keepdims = 0> (m, z) }"),
           {-2, 3}},
          {R"(c = Constant <value = bool {1}> ()
          y = If (c) <then_branch = t () => (float[n] a) { a = acme.F (x) },
                      else_branch = e () => (float[n] b) { b = Abs (x) }>)",
           Function("F" + negate),
           {2, -3}},
      }));
  CAPTURE(nodes);
  const Mended mended = MendWith(WithNodes(nodes, 11), definitions);
  CHECK(mended.report.blockers() == 0);
  CHECK(mended.model.opset() == 11);
  CheckOutputs(mended.model, kX, {Floats({2}, expected)});
}

TEST_CASE("a definition that would change the node's meaning is not used", "[foreign]") {
  const auto [node, body, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"y = acme.F (x, x)", "b = Neg (a)", "takes 1 of its 2 inputs"},
      {"y = acme.F <gain = 2> (x)", "b = Neg (a)", "does not declare its attribute 'gain'"},
      {"z, y = acme.F (x)", "b = Neg (a)", "its output 1 is used"},
      {"y = acme.F (x)", "b = Add (a)", "has a wrong Add"},
      {"y = acme.F (x)", "b = acme.G (a)", "no lowering for acme::G"},
  }));
  CAPTURE(node, body);
  CHECK(MendWith(WithNodes(node), Function("F (a) => (b) {" + body + "}")).Declined(reason));
}

TEST_CASE("definitions in two files must not call each other without end", "[foreign]") {
  const Scratch scratch;
  WriteFile(scratch / "f", Function("F (a) => (b) { b = acme.G (a) }"));
  WriteFile(scratch / "g", Function("G (a) => (b) { t = acme.F (a)  b = acme.F (t) }"));
  CHECK(MendCopy(WithNodes("y = acme.F (x)"), {.define = {scratch / "f", scratch / "g"}})
            .Declined("the definition of acme::F calls itself"));
}

TEST_CASE("a file that holds no definitions is an error", "[foreign]") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"", "cannot read definitions"},
      {"def snake(x): return x", "not ONNX syntax"},
      {"\x0a\xff\xff\x01", "cannot read definitions"},
      {R"(<domain: "acme"> F (a) => (b) { b = Neg (a) })", "imports no opset"},
      {Function("F (a) => (b) { b = Neg (nobody) }"), "nobody"},
  }));
  const absl::Status status = TryWith("y = acme.F (x)", text).status();
  INFO(status.ToString());
  CHECK(status.code() == absl::StatusCode::kInvalidArgument);
  CHECK(status.message().find(message) != std::string::npos);
}

TEST_CASE("the option --keep leaves a node, known or not, with a warning", "[foreign]") {
  const Model model = WithNodes("t = acme.F (x)  y = org.pytorch._caffe2.CopyGPUToCPU (t)");
  const std::string known =
      GENERATE("_caffe2::CopyGPUToCPU", "org.pytorch._caffe2::CopyGPUToCPU", "_caffe2::*");
  const Mended mended = Repair(model, {.keep = {"acme::F", known}});
  CHECK(mended.Count("F") == 1);
  CHECK(mended.Count("CopyGPUToCPU") == 1);
  CHECK(mended.Findings("kept-operator").size() == 2);

  CHECK(MendCopy(model, {.keep = {"other::F"}}).Declined("--keep acme::F"));
  Model copy = model.Clone();
  CHECK(Mend(copy, {.keep = {"F"}}).status().code() == absl::StatusCode::kInvalidArgument);
}

TEST_CASE("what follows an unknown operator is repaired only if its shapes are trusted",
          "[foreign]") {
  const Model model = Parse(13, R"(
    g (float[n, 4] x, float[n] scores) => (int64[k] y, int64 rank) <float[n, 4] boxes, double iou = {0.5}> {
      boxes = acme.Refine (x)
      y = torchvision.nms (boxes, scores, iou)
      sizes = Shape (boxes)
      rank = Size (sizes)
    })",
                            R"("acme": 1, "torchvision": 1)");

  const Mended wary = MendCopy(model);
  CHECK(wary.Findings("foreign-operator").size() == 2);
  CHECK(wary.Count("Size") == 1);
  CHECK(
      wary.Declined("the rank of 'boxes' is not known; repair what computes it first, or let "
                    "--assume declared-shapes"));

  const Mended trusting = Repair(model, {.assume = {"declared-shapes"}, .keep = {"acme::Refine"}});
  CHECK(trusting.Count("Refine") == 1);
  CHECK(trusting.Count("NonMaxSuppression") == 1);
  CHECK(trusting.model.graph().outputs()[1].number() == 2);
  CHECK(trusting.report.assumptions.size() == 1);
}

TEST_CASE("ops lists each signature with its limits", "[foreign]") {
  const Exit ops = RunCommand({"ops"});
  CHECK(ops.status == 0);
  CHECK(ops.out.find("\nmaskrcnn_benchmark::nms(Tensor dets, Tensor scores, float threshold)  # a "
                     "constant threshold above 0\n") != std::string::npos);
  CHECK(std::ranges::count(ops.out, '\n') == std::ssize(LoweredOperators()));
  INFO("regenerate it with `onnxmend ops --markdown > docs/operators.md`");
  CHECK((RunCommand({"ops", "--markdown"}).out == ReadFile(SourcePath("docs/operators.md"))));
}

}  // namespace
}  // namespace onnxmend::testing
