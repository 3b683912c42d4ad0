// A model names its data files itself, so it must not be able to name any other file.
#include <sys/stat.h>

#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

const std::string kWeights(Floats({2}, {3, 4}).bytes());

// `more` is further entries, such as R"(, "offset": "4")".
std::string Reading(std::string_view location, std::string_view more = "") {
  return fmt::format(R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[2] x) => (float[2] y) <float[2] w = ["location": "{}"{}]> {{ y = Add(x, w) }})",
                     location, more);
}

std::string ErrorOf(const fs::path& path) { return std::string(Load(path).status().message()); }

TEST_CASE("a Hugging Face cache opens, and is left as it is", "[hostile][io]") {
  const Scratch scratch;
  const fs::path blobs = scratch / "models--a--b/blobs";
  const fs::path snapshot = scratch / "models--a--b/snapshots/0123/onnx";
  fs::create_directories(blobs);
  fs::create_directories(snapshot);
  WriteFile(blobs / "aaaa", Reading("model.onnx_data"));
  WriteFile(blobs / "bbbb", kWeights);
  fs::create_symlink("../../../blobs/aaaa", snapshot / "model.onnx");
  fs::create_symlink("../../../blobs/bbbb", snapshot / "model.onnx_data");

  REQUIRE(RunCommand({"fix", snapshot / "model.onnx", "-o", scratch / "out.onnx"}).status == 0);
  CheckOutputs(Load(scratch / "out.onnx").value(), {{"x", Floats({2}, {1, 1})}},
               {Floats({2}, {4, 5})});
  CHECK(ReadFile(blobs / "aaaa") == Reading("model.onnx_data"));
  CHECK(ReadFile(blobs / "bbbb") == kWeights);

  WriteFile(scratch / "models--a--b/private", kWeights);
  fs::remove(snapshot / "model.onnx_data");
  fs::create_symlink("../../../private", snapshot / "model.onnx_data");
  CHECK_THAT(ErrorOf(snapshot / "model.onnx"), ContainsSubstring("is a link out of"));
}

TEST_CASE("no spelling of a path or an offset leaves the model's own data", "[hostile][io]") {
  const Scratch scratch;
  fs::create_directories(scratch / "model/sub");
  fs::create_directories(scratch / "model2");
  for (const char* name : {"model/w", "model/sub/w", "model2/w"})
    WriteFile(scratch / name, kWeights);
  fs::create_directory_symlink("../model2", scratch / "model/neighbour");
  fs::create_symlink("circle", scratch / "model/circle");
  REQUIRE(mkfifo((scratch / "model/pipe").c_str(), 0600) == 0);

  struct Case {
    std::string location, more, error;
  };
  for (const auto& [location, more, error] : std::vector<Case>{
           {"./sub/w", "", ""},
           {"sub/../../model2/w", "", "outside the model's folder"},
           {"neighbour/w", "", "is a link out of"},
           {std::string("..\0/w", 5), "", "cannot load"},
           {"circle", "", "is missing"},
           {"pipe", "", "not a regular file"},
           {"sub", "", "not a regular file"},
           {"", "", "cannot load"},
           {"w", R"(, "offset": "9")", "too few"},
           {"w", R"(, "offset": "18446744073709551612")", "too few"},
           {"w", R"(, "offset": "4", "length": "18446744073709551615")", "too few"},
           {"w", R"(, "offset": "-4")", "cannot load"},
           {"w", R"(, "length": "4")", "needs 8 bytes"},
       }) {
    INFO(Printable(location) << more);
    WriteFile(scratch / "model/m.onnx", Reading(location, more));
    const std::string message = ErrorOf(scratch / "model/m.onnx");
    CHECK(message.empty() == error.empty());
    CHECK_THAT(message, ContainsSubstring(error));
  }
  CHECK_THAT(std::string(FromBytes(Reading("w")).status().message()),
             ContainsSubstring("from a path"));
}

}  // namespace
}  // namespace onnxmend::testing
