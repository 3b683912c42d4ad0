#include "onnxmend/plugin.h"

#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string Acme() { return BuildPath("examples/libacme.so"); }
std::string Vocoder() { return SourcePath("examples/define/model.onnxtxt"); }

TEST_CASE("a plugin adds a lowering, a rule and a pass", "[plugin]") {
  const Scratch scratch;
  const std::string out = scratch / "out.onnx";
  CHECK(RunCommand({"fix", Vocoder(), "-o", out, "-t", "tensorrt"}).status == 1);
  CHECK_THAT(RunCommand({"check", Vocoder(), "-t", "tensorrt", "--plugin", Acme()}).out,
             ContainsSubstring("Relu on Acme's board (1; fix repairs this)"));
  CHECK_THAT(RunCommand({"passes", "--plugin", Acme()}).out, ContainsSubstring("acme-relu"));
  CHECK(RunCommand({"fix", Vocoder(), "-o", out, "-t", "tensorrt", "--plugin", Acme(), "--skip",
                    "acme-relu"})
            .status == 1);

  const Exit fixed =
      RunCommand({"fix", Vocoder(), "-o", out, "-t", "tensorrt", "--plugin", Acme(), "--verify"});
  INFO(fixed.out << fixed.err);
  REQUIRE(fixed.status == 0);
  const Model model = Load(out).value();
  CHECK_THAT(model, HasNoOperator("Snake") && HasNoOperator("Relu"));
  // 1 + sin(1)^2 / 2, and 1 + sin(2)^2 / 4.
  CheckOutputs(model, {{"x", Floats({1, 2, 2}, {1, -1, 1, -1})}},
               {Floats({1, 2, 2}, {1.3540367, 0, 1.2067055, 0})});
}

TEST_CASE("a plugin adds a target, an operator, a rule and its repair", "[plugin]") {
  const Scratch scratch;
  const std::string board = BuildPath("examples/libboard.so");
  auto write = [&](std::string_view node) {
    const std::string graph =
        fmt::format("g (float[n, 2] x) => (float[n, 2] y) {{ y = {} }}", node);
    REQUIRE(Save(Parse(17, graph, R"("acme": 1)"), scratch / "in.onnx").ok());
  };
  auto check = [&] {
    return RunCommand({"check", scratch / "in.onnx", "-t", "board", "--plugin", board}).out;
  };
  write("acme.Cube(x, x)");
  CHECK_THAT(check(), ContainsSubstring("it cannot have 2 inputs"));
  write("acme.Cube(x)");
  CHECK_THAT(check(), ContainsSubstring("Cube of a matrix (1; fix repairs this)") &&
                          ContainsSubstring("expected a vector"));
  REQUIRE(RunCommand({"fix", scratch / "in.onnx", "-o", scratch / "out.onnx", "-t", "board",
                      "--plugin", board})
              .status == 0);

  const Model mended = Load(scratch / "out.onnx").value();
  CHECK(FirstOf(mended, "Cube").input(0).rank() == 1);
  WriteFile(
      scratch / "cube.onnxtxt",
      R"(<domain: "acme", opset_import: ["": 17]> Cube (x) => (y) { s = Mul(x, x)  y = Mul(s, x) })");
  CheckOutputs(Repair(mended, {.define = {scratch / "cube.onnxtxt"}}).model,
               {{"x", Floats({2, 2}, {1, 2, 3, -2})}}, {Floats({2, 2}, {1, 8, 27, -8})});
}

TEST_CASE("a plugin for another release is refused, and both are named", "[plugin]") {
  const Scratch scratch;
  std::string library = ReadFile(Acme());
  const size_t digest = library.find(ONNXMEND_HEADERS_DIGEST);
  REQUIRE(digest != std::string::npos);
  WriteFile(scratch / "old.so", library.replace(digest, 6, "older-"));

  const Exit exit =
      RunCommand({"fix", Vocoder(), "-o", scratch / "out.onnx", "--plugin", scratch / "old.so"});
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, ContainsSubstring("built for onnxmend " ONNXMEND_VERSION " (older-") &&
                           ContainsSubstring("this is " ONNXMEND_STAMP));
  CHECK(scratch.List() == std::vector<std::string>{"old.so"});
}

TEST_CASE("a file that is no plugin is named for what it is", "[plugin]") {
  auto error = [](const std::string& path) { return RunCommand({"passes", "--plugin", path}).err; };
  CHECK_THAT(error("missing.so"), ContainsSubstring("'missing.so': No such file"));
  CHECK_THAT(error(Vocoder()), ContainsSubstring("not a shared library"));
  CHECK_THAT(error(BuildPath("examples/custom_pass")),
             ContainsSubstring("does not use ONNXMEND_PLUGIN"));

  // The tests' program exports nothing.
  Registry registry;
  CHECK_THAT(LoadPlugin(Acme(), registry).ToString(), ContainsSubstring("does not export"));
}

}  // namespace
}  // namespace onnxmend::testing
