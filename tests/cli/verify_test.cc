#include <catch2/catch_test_macros.hpp>

#include "tests/support/files.h"

namespace onnxmend::testing {
namespace {

bool Holds(const std::string& text, std::string_view part) {
  UNSCOPED_INFO(text);
  return text.find(part) != std::string::npos;
}

TEST_CASE("verify exits with 0 if equal, 1 if different, and 2 if it cannot tell",
          "[cli][verify]") {
  const Scratch scratch;
  auto model = [&](const std::string& op_type) -> std::string {
    const std::string path = scratch / (op_type + ".onnxtxt");
    WriteFile(path, R"(<ir_version: 8, opset_import: ["" : 17]>
                       g (float[N, 3] x) => (float[N, 3] y) { y = )" +
                        op_type + "(x) }");
    return path;
  };
  const Exit same = RunCommand({"verify", model("Relu"), model("Relu")});
  CHECK(same.status == 0);
  CHECK(Holds(same.out, "abs error"));
  const Exit other = RunCommand({"verify", model("Relu"), model("Abs"), "--json"});
  CHECK(other.status == 1);
  CHECK(Holds(other.out, R"("verdict": "different")"));
  // They agree where nothing is negative.
  const std::string positive = SourcePath("tests/data/numpy/x.npy");
  CHECK(RunCommand({"verify", model("Relu"), model("Abs"), "--inputs", positive}).status == 0);
  CHECK(RunCommand({"verify", model("Unheard"), model("Abs")}).status == 2);

  const Exit fix =
      RunCommand({"fix", model("Unheard"), "-o", scratch / "out.onnx", "--verify", "-q"});
  CHECK(fix.status == 1);
  CHECK(Holds(fix.err, "not verified"));
}

TEST_CASE("fix --expect writes a model only if it gives the framework's outputs", "[cli][verify]") {
  const Scratch scratch;
  const std::string data = SourcePath("tests/data/faster_rcnn");
  auto fix = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(),
                     {"fix", SourcePath("examples/models/faster_rcnn.onnx"), "-o",
                      scratch / "out.onnx", "--report", scratch / "r.json"});
    return RunCommand(arguments);
  };
  const Exit wrong = fix({"--inputs", data + "/0", "--expect", data + "/1"});
  CHECK(wrong.status == 2);
  CHECK(Holds(wrong.err, "no model was written"));
  CHECK(scratch.List() == std::vector<std::string>{"r.json"});

  const Exit right = fix({"--expect", data});
  CHECK(right.status == 0);
  CHECK(Holds(right.out, "Equal to the expected outputs on 3 samples"));
  CHECK(Holds(ReadFile(scratch / "r.json"), R"("verdict": "equal")"));
  CHECK(std::filesystem::exists(scratch / "out.onnx"));
}

}  // namespace
}  // namespace onnxmend::testing
