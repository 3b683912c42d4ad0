// Files as users have them, and what is left of them when writing fails.
#include "tests/support/files.h"

#include <sys/resource.h>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

const std::string kDetector = SourcePath("examples/models/faster_rcnn.onnx");
const std::string kText =
    "<ir_version: 8, opset_import: [\"\": 17]>\ng (float[n] x) => (float[n] y) {\n  y = "
    "Neg(x)\n}\n";

TEST_CASE("a model is read by its content, whatever its name", "[cli][files]") {
  const Scratch scratch;
  const std::string name =
      GENERATE("MODEL.ONNX", "model", "m.txt", "m.OnnxTxt", "mod\xC3\xA8le 1 (copy).onnx");
  const std::string binary = ToBytes(FromText(kText).value()).value();
  std::string windows = "\xEF\xBB\xBF# saved by Notepad\r\n";
  for (const char c : kText) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& content : {binary, kText, windows}) {
    WriteFile(scratch / name, content);
    CHECK(ToBytes(Load(scratch / name).value()).value() == binary);
  }
}

TEST_CASE("another kind of file is told what it is", "[cli][files]") {
  using namespace std::string_literals;
  const auto [content, kind] = GENERATE(table<std::string, std::string>({
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"},
      {"\n\n<!doctype HTML><p>ir_version", "an HTML page"},
      {"PK\x03\x04\0\0archive/data.pkl"s, "PyTorch checkpoint"},
      {"\x80\x02\x8A\x0A", "pickle"},
      {"\x1F\x8B\x08", "gzip"},
      {"model.onnx" + std::string(247, '\0') + "ustar", "tar archive"},
      {"ftrt\0\0\0\0"s, "TensorRT engine"},
      {"\x07\0\0\0{\"a\":1}ftrt"s, "TensorRT engine"},
      {"\x10\x01\0\0\0\0\0\0{\"w\":"s, "safetensors"},
      {"\xFF\xFE<\0"s, "UTF-16"},
      {"<ir_version: 8> g (" + std::string(100000, '('), "nests too deep"},
  }));
  CHECK_THAT(std::string(FromBytes(content).status().message()), ContainsSubstring(kind));
}

TEST_CASE("a dash is standard input and output, and the report then goes to standard error",
          "[cli][files]") {
  const Scratch scratch;
  REQUIRE(RunCommand({"fix", kDetector, "-o", scratch / "out.onnx"}).status == 0);
  const Exit piped = RunCommand({"fix", "-", "-o", "-", "--time-passes"}, kDetector);

  CHECK(piped.status == 0);
  CHECK((piped.out == ReadFile(scratch / "out.onnx")));
  CHECK_THAT(piped.err,
             ContainsSubstring("No known blocker") && ContainsSubstring("  lower-foreign\n"));
  CHECK_THAT(RunCommand({"check", "-"}).err,
             ContainsSubstring("standard input: the file is empty"));
}

TEST_CASE("weights go out to a data file and back, also in place", "[cli][files]") {
  const Scratch scratch;
  const std::string path = scratch / "m.onnx";
  REQUIRE(RunCommand({"fix", kDetector, "-o", path}).status == 0);
  const Model expected = FromBytes(ReadFile(path)).value();
  const auto size = fs::file_size(path);

  for (int again = 0; again < 2; ++again) {
    REQUIRE(RunCommand({"fix", path, "-o", path, "--external-data"}).status == 0);
    CHECK(scratch.List() == std::vector<std::string>{"m.onnx", "m.onnx.data"});
    CHECK(fs::file_size(path) < size);
  }
  REQUIRE(RunCommand({"fix", path, "-o", scratch / "one.onnx", "--single-file"}).status == 0);
  CheckSameOutputs(expected, FromBytes(ReadFile(scratch / "one.onnx")).value(),
                   {{{"height", 64}, {"width", 80}}});
  CHECK(RunCommand({"fix", path, "-o", path, "--single-file", "--external-data"}).status == 2);
}

TEST_CASE("when space runs out, the old model stays whole and nothing is left behind",
          "[cli][files]") {
  const Scratch scratch;
  const std::string path = scratch / "m.onnx";
  const std::string layout = GENERATE("--single-file", "--external-data");
  REQUIRE(RunCommand({"fix", kDetector, "-o", path, "--passes", "none", layout}).status == 1);
  const std::string before = ToBytes(Load(path).value()).value();
  const std::vector<std::string> files = scratch.List();

  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small = {20000, old.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const Exit fix = RunCommand({"fix", path, "-o", path, layout});
  setrlimit(RLIMIT_FSIZE, &old);

  CHECK(fix.status == 2);
  CHECK_THAT(fix.err, ContainsSubstring("cannot write"));
  CHECK(scratch.List() == files);
  CHECK((ToBytes(Load(path).value()).value() == before));
}

TEST_CASE("at every moment of a save in place, the old or the new model is whole", "[cli][files]") {
  const Scratch scratch;
  const fs::path path = scratch / "m.onnx";
  REQUIRE(Save(Load(kDetector).value(), path, {WeightLayout::kExternalData}).ok());
  Model model = Load(path).value();
  const std::string before = ToBytes(model).value();
  REQUIRE(Mend(model).ok());
  REQUIRE(Save(model, scratch / "other.onnx").ok());
  const std::string after = ToBytes(Load(scratch / "other.onnx").value()).value();

  std::string seen;
  auto look = [&](uint64_t, uint64_t) {
    const std::string now = ToBytes(Load(path).value()).value();
    const char state = now == before ? 'o' : now == after ? 'n' : '?';
    if (!seen.ends_with(state)) seen += state;
  };
  REQUIRE(Save(model, path, {.progress = look}).ok());
  look(0, 0);
  CHECK(seen == "on");
}

}  // namespace
}  // namespace onnxmend::testing
