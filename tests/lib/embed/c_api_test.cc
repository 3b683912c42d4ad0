#include "onnxmend/c_api.h"

#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Result = std::unique_ptr<onnxmend_result, decltype(&onnxmend_free)>;

Result Fix(std::string_view bytes, const char* options = nullptr) {
  return {onnxmend_fix(bytes.data(), bytes.size(), options), onnxmend_free};
}

std::string ModelOf(const Result& result) {
  return {static_cast<const char*>(onnxmend_model(result.get())),
          onnxmend_model_size(result.get())};
}

std::string Detector() { return ReadFile(SourcePath("examples/models/faster_rcnn.onnx")); }

// All that `job` writes to standard output and standard error.
std::string PrintedBy(const std::function<void()>& job) {
  const Scratch scratch;
  std::fflush(nullptr);
  std::FILE* file = std::fopen((scratch / "printed").c_str(), "w");
  const int out = dup(STDOUT_FILENO);
  const int err = dup(STDERR_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  job();
  std::fflush(nullptr);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  close(out);
  close(err);
  std::fclose(file);
  return ReadFile(scratch / "printed");
}

TEST_CASE("the C API gives the bytes and the report of Mend", "[c]") {
  const Result result = Fix(Detector(), R"({"target": "tensorrt-8.6", "opset": 16, "skip": null})");
  Model model = FromBytes(Detector()).value();
  const Report report = Mend(model, For("tensorrt-8.6", {.opset = 16})).value();

  CHECK(onnxmend_status(result.get()) == ONNXMEND_NO_KNOWN_BLOCKER);
  CHECK(std::string(onnxmend_error(result.get())).empty());
  CHECK(onnxmend_report(result.get()) == report.ToJson());
  CHECK((ModelOf(result) == ToBytes(model).value()));
  CHECK(onnxmend_version() == LibraryVersion());
}

TEST_CASE("the C API fixes sizes, to a given bound", "[c]") {
  const Result result = Fix(Detector(), R"({"fixed_size": true, "bounds": ["boxes=7"]})");
  CHECK(onnxmend_status(result.get()) == ONNXMEND_NO_KNOWN_BLOCKER);
  CHECK(nlohmann::json::parse(onnxmend_report(result.get()))["padded_outputs"][0]["bound"] ==
        "float[<=7, 4]");
}

TEST_CASE("the C API fuses", "[c]") {
  const std::string bytes =
      ToBytes(Parse(17, "g (float[n] x) => (float[n] y) { s = Sigmoid(x)  y = Mul(x, s) }"))
          .value();
  CHECK_THAT(ModelOf(Fix(bytes, R"({"fuse": true})")), ContainsSubstring("QuickGelu"));
}

TEST_CASE("the C API edits, narrows, reduces and compares", "[c]") {
  const std::string bytes =
      ToBytes(Parse(17, "g (float[1, 2] x) => (float[1, 2] y) { a = Erf(x)  y = Neg(a) }")).value();
  const std::string edited = ModelOf(Fix(
      bytes, R"({"float16": true, "convert_io": true, "free_batch": "n", "to_values": ["a"]})"));
  const Result diff(onnxmend_diff(bytes.data(), bytes.size(), edited.data(), edited.size()),
                    onnxmend_free);
  CHECK(onnxmend_status(diff.get()) == 1);
  CHECK_THAT(onnxmend_report(diff.get()), ContainsSubstring("output 'a': none -> float16[n, 2]"));

  const Result small(onnxmend_reduce(bytes.data(), bytes.size(),
                                     R"({"command": "grep -a -o Erf {model}", "match": "Erf"})"),
                     onnxmend_free);
  CHECK(FromBytes(ModelOf(small)).value().graph().nodes().size() == 1);
  const Result faulty(onnxmend_reduce(bytes.data(), bytes.size(), R"({"command": 1})"),
                      onnxmend_free);
  CHECK_THAT(onnxmend_error(faulty.get()), ContainsSubstring("'command' does not take a number"));
}

TEST_CASE("the C API reports blockers that remain", "[c]") {
  const std::string bytes = Detector();
  const Result fixed = Fix(bytes, R"({"skip": ["lower-foreign"]})");
  CHECK(onnxmend_status(fixed.get()) == ONNXMEND_BLOCKERS_REMAIN);
  CHECK_THAT(FromBytes(ModelOf(fixed)).value(), !HasNoOperator("ATen"));

  const Result checked(onnxmend_check(bytes.data(), bytes.size(), nullptr), onnxmend_free);
  CHECK(onnxmend_status(checked.get()) == ONNXMEND_BLOCKERS_REMAIN);
  CHECK(nlohmann::json::parse(onnxmend_report(checked.get()))["findings"][0]["repairable"] == true);
  CHECK(ModelOf(checked).empty());
}

TEST_CASE("the C API names a bad option", "[c]") {
  const auto [options, message] = GENERATE(table<const char*, const char*>({
      {"target: tensorrt", "not a JSON object"},
      {"[]", "not a JSON object"},
      {R"({"targt": "tensorrt"})", "no option 'targt'"},
      {R"({"target": 8})", "'target' takes a string"},
      {R"({"target": "tvm"})", "tvm"},
      {R"({"opset": 4294967313})", "'opset' takes"},
      {R"({"opset": 1})", "no conversion to opset 1"},
      {R"({"roi_align": true})", "'aligned' or 'unaligned'"},
      {R"({"assume": "float32"})", "a list of strings"},
      {R"({"passes": [], "opset": 13})", "needs at least one pass"},
      {R"({"skip": ["pin-inputs"], "input_shapes": ["x=1"]})", "needs the pass pin-inputs"},
  }));
  const Result result = Fix(Detector(), options);
  CHECK(onnxmend_status(result.get()) == ONNXMEND_ERROR);
  CHECK_THAT(onnxmend_error(result.get()), ContainsSubstring(message));
  CHECK(ModelOf(result).empty());
}

TEST_CASE("the C API prints nothing, whatever it is given", "[c]") {
  REQUIRE(PrintedBy([] { std::fputs("seen", stderr); }) == "seen");
  const std::string whole = Detector();
  const std::string odd_name = R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[2, 2] x) => (float y) { y = LpPool <kernel_shape = [1], auto_pad = ")"
                               "\xFF"
                               R"("> (x) })";
  std::vector<int> statuses;
  const std::string printed = PrintedBy([&] {
    for (const std::string& bytes : {whole, whole.substr(0, 5000), std::string(), odd_name})
      statuses.push_back(onnxmend_status(Fix(bytes).get()));
    statuses.push_back(onnxmend_status(Fix({}).get()));
  });
  CHECK(printed.empty());
  CHECK(statuses == std::vector<int>{0, 2, 2, statuses[3], 2});
}

TEST_CASE("the C API takes a null result for an error", "[c]") {
  CHECK(onnxmend_status(nullptr) == ONNXMEND_ERROR);
  CHECK(std::string(onnxmend_error(nullptr)) == "out of memory");
  CHECK(onnxmend_model_size(nullptr) == 0);
  onnxmend_free(nullptr);
}

}  // namespace
}  // namespace onnxmend::testing
