#include <algorithm>

#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>
#include <onnx/onnx_pb.h>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::string kDetector = SourcePath("examples/models/faster_rcnn.onnx");

bool Holds(const std::string& text, std::string_view part) {
  UNSCOPED_INFO(text);
  return text.find(part) != std::string::npos;
}

Tensor ReadTensor(int data_set, std::string_view name) {
  onnx::TensorProto proto;
  REQUIRE(proto.ParseFromString(
      ReadFile(SourcePath(fmt::format("tests/data/faster_rcnn/{}/{}.pb", data_set, name)))));
  return Tensor::FromBytes(ToDType(proto.data_type()), {proto.dims().begin(), proto.dims().end()},
                           proto.raw_data());
}

TEST_CASE("fix turns a refused detector into one that detects what PyTorch does", "[cli]") {
  const Scratch scratch;
  const std::string target = GENERATE("onnxruntime", "tensorrt", "tensorrt-8.6");
  const Exit fix = RunCommand({"fix", kDetector, "-o", scratch / "out.onnx", "--target", target,
                               "--report", scratch / "r.json"});
  REQUIRE(fix.status == 0);
  CHECK(Holds(fix.out, "aten::nms lowered (2)"));
  CHECK(Holds(fix.out, "No known blocker"));
  const auto report = nlohmann::json::parse(ReadFile(scratch / "r.json"));
  CHECK(report["blockers"] == 0);
  CHECK(report["nodes_after"] < report["nodes_before"]);

  const Model model = Load(scratch / "out.onnx").value();
  CHECK(std::ranges::count(model.graph().AllNodes(), "If", &Node::op_type) == 0);
  for (const int set : {0, 1, 3}) {
    CheckOutputs(
        model, {{std::string(model.graph().inputs()[0].name()), ReadTensor(set, "input_0")}},
        {ReadTensor(set, "output_0"), ReadTensor(set, "output_1"), ReadTensor(set, "output_2")},
        1e-3);
  }
  CHECK(RunCommand({"check", scratch / "out.onnx", "--target", target}).status == 0);
}

TEST_CASE("check lists every blocker and whether fix repairs it", "[cli]") {
  const Exit check = RunCommand({"check", kDetector});
  CHECK(check.status == 1);
  CHECK(Holds(check.out, "(7; fix repairs this)"));
  CHECK(Holds(check.out, "'/model/transform/ATen'"));
  CHECK(Holds(RunCommand({"check", kDetector, "--skip", "lower-foreign"}).out,
              "(7; fix does not repair this)"));
  CHECK(RunCommand({"check", kDetector, "--quiet"}).out.empty());
}

TEST_CASE("fix writes its best model even when blockers remain", "[cli]") {
  const Scratch scratch;
  CHECK(RunCommand({"fix", kDetector, "-o", scratch / "out.onnx", "--passes",
                    "remove-no-ops,remove-dead-code"})
            .status == 1);
  CHECK(Load(scratch / "out.onnx").value().graph().AllNodes().size() <
        Load(kDetector).value().graph().AllNodes().size());
}

TEST_CASE("an error is one line and exit 2, and the output is untouched", "[cli]") {
  const Scratch scratch;
  const std::string whole = ReadFile(kDetector);
  WriteFile(scratch / "empty.onnx", "");
  WriteFile(scratch / "cut.onnx", whole.substr(0, whole.size() / 2));
  WriteFile(scratch / "page.onnx", "<!DOCTYPE html>\n<title>Not found</title>");
  WriteFile(scratch / "bad.onnxtxt", "<ir_version: 8>\ng (float x) => {");
  WriteFile(scratch / "out.onnx", "precious");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{scratch / "missing.onnx"}, "No such file"},
      {{scratch / "."}, "Is a directory"},
      {{scratch / "empty.onnx"}, "the file is empty"},
      {{scratch / "cut.onnx"}, "truncated"},
      {{scratch / "page.onnx"}, "an HTML page"},
      {{scratch / "bad.onnxtxt"}, "not ONNX syntax"},
      {{kDetector, "--target", "tensorflow"}, "no target 'tensorflow'"},
      {{kDetector, "--assume", "luck"}, "no assumption 'luck'"},
      {{kDetector, "--skip", "lunch"}, "no pass 'lunch'"},
      {{kDetector, "--roi-align", "sideways"}, "sideways"},
      {{kDetector, "--input-shape", "nobody=1x2"}, "no input of that name"},
      {{kDetector, "--input-shape", "image=4x8x8"}, "is fixed at 3"},
      {{kDetector, "--report", scratch / "out.onnx"}, "would overwrite"},
  };
  for (auto [arguments, cause] : cases) {
    arguments.insert(arguments.begin(), {"fix", "-o", scratch / "out.onnx"});
    const Exit fix = RunCommand(arguments);
    CHECK(fix.status == 2);
    CHECK(Holds(fix.err, cause));
    CHECK(std::ranges::count(fix.err, '\n') == 1);
    CHECK(ReadFile(scratch / "out.onnx") == "precious");
  }
  CHECK(
      Holds(RunCommand({"fix", kDetector, "-o", scratch / "no/folder.onnx"}).err, "cannot write"));
}

TEST_CASE("show prints symbolic shapes and marks blockers", "[cli]") {
  const Exit text =
      RunCommand({"show", kDetector, "--around", "/model/transform/ATen", "--radius", "1"});
  CHECK(Holds(text.out, "float[3, height, width]"));
  CHECK(Holds(text.out, "^ refused: "));
  CHECK_FALSE(Holds(text.out, "Conv"));

  const Exit dot = RunCommand({"show", kDetector, "--dot"});
  CHECK(dot.out.starts_with("digraph"));
  CHECK(Holds(dot.out, "color=red"));
  CHECK(RunCommand({"show", kDetector, "--around", "nothing"}).status == 2);
}

TEST_CASE("the command describes itself", "[cli]") {
  CHECK(RunCommand({"--version"}).out == fmt::format("onnxmend {}\n", LibraryVersion()));
  CHECK(Holds(RunCommand({"fix", "--help"}).out, "--roi-align"));
  CHECK(Holds(RunCommand({"passes"}).out, "unify-if-branches"));
  CHECK(RunCommand({}).status == 2);
}

}  // namespace
}  // namespace onnxmend::testing
