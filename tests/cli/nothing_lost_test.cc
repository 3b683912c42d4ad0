// What is left of users' files after a slip, an interruption or a full disk.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "lib/os/temporary.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

const fs::path kExport = SourcePath("examples/models/faster_rcnn.onnx");
const SaveOptions kOutside = {.weights = WeightLayout::kExternalData};

TEST_CASE("no report replaces a model or its data", "[cli][files]") {
  const Scratch scratch;
  REQUIRE(Save(Load(kExport).value(), scratch / "other", kOutside).ok());
  WriteFile(scratch / "text",
            R"(<ir_version: 8, opset_import: ["": 17]> g (float x) => (float x) {})");
  fs::copy_file(kExport, scratch / "a.onnx");
  for (const char* name : {"a.onnx", "other", "other.data", "text"}) {
    const std::string before = ReadFile(scratch / name);
    const Exit exit = RunCommand({"check", "--report", scratch / name, kExport});
    CHECK(exit.status == 2);
    CHECK_THAT(exit.err, ContainsSubstring("would overwrite"));
    CHECK((ReadFile(scratch / name) == before));
  }
  for (int run = 0; run < 2; ++run)
    CHECK(RunCommand({"check", "--report", scratch / "report", kExport}).status == 1);
}

TEST_CASE("a link is replaced in a Hugging Face cache, and written through elsewhere",
          "[cli][files]") {
  const Scratch scratch;
  const bool is_cache = GENERATE(true, false);
  const fs::path link =
      scratch / (is_cache ? "snapshots/abc/onnx/model.onnx" : "links/abc/onnx/model.onnx");
  fs::create_directories(link.parent_path());
  fs::create_directory(scratch / "blobs");
  fs::copy_file(kExport, scratch / "blobs/0f3a");
  fs::create_symlink("../../../blobs/0f3a", link);

  REQUIRE(RunCommand({"fix", link, "-o", link}).status == 0);
  CHECK_THAT(Load(link).value(), HasNoBlockers());
  CHECK(fs::is_symlink(link) == !is_cache);
  CHECK((ReadFile(scratch / "blobs/0f3a") == ReadFile(kExport)) == is_cache);
}

TEST_CASE("a save in place can be cut off at any time", "[files]") {
  const Scratch scratch;
  const fs::path path = scratch / "m.onnx";
  REQUIRE(Save(Load(kExport).value(), path, kOutside).ok());
  const Model model = Load(path).value();
  const std::vector<std::string> files = scratch.List();

  SECTION("no file ever has two links, which ONNX refuses") {
    SaveOptions options;
    options.progress = [&](uint64_t, uint64_t) {
      for (const std::string& name : scratch.List())
        REQUIRE(fs::hard_link_count(scratch / name) == 1);
    };
    REQUIRE(Save(model, path, options).ok());
  }
  SECTION("Ctrl-C leaves nothing behind") {
    const size_t temporaries = GENERATE(1, 2, 3, 4);
    const pid_t child = fork();
    if (child == 0) {
      std::signal(SIGINT, SIG_DFL);
      CleanUpWhenInterrupted();
      SaveOptions options;
      options.progress = [&](uint64_t, uint64_t) {
        if (scratch.List().size() == files.size() + temporaries && kill(getpid(), SIGINT) == 0)
          sleep(30);
      };
      _exit(Save(model, path, options).ok() ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGINT));
  }
  CHECK(scratch.List() == files);
  CHECK(!FindGraphDifference(Load(path).value(), model));
}

TEST_CASE("a full standard output does not hide that the model was written", "[cli][files]") {
  const Scratch scratch;
  const std::string line =
      fmt::format("'{}' fix '{}' -o '{}' {} >/dev/full 2>'{}'", BuildPath("onnxmend").string(),
                  kExport.string(), (scratch / "out.onnx").string(), GENERATE("", "--json"),
                  (scratch / "err").string());
  CHECK(std::system(line.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  CHECK_THAT(ReadFile(scratch / "err"), ContainsSubstring("the model was written"));
  CHECK(Load(scratch / "out.onnx").ok());
}

}  // namespace
}  // namespace onnxmend::testing
