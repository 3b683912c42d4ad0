#include <algorithm>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Each is a damaged form of y = -Relu(x).
struct Damage {
  std::string_view rule;
  Severity on_onnxruntime;
  Severity on_tensorrt;
  std::string_view text;
};

using enum Severity;

// clang-format off
const std::vector<Damage> kDamages = {
    {"unsorted-nodes", kInvalid, kInvalid, "g (float[n] x) => (float[n] y) { y = Neg (r)  r = Relu (x) }"},
    {"duplicate-node-name", kRefused, kInvalid,
     "g (float[n] x) => (float[n] y) { [same] r = Relu (x)  [same] y = Neg (r) }"},
    {"duplicate-value-name", kRefused, kInvalid, "g (float[n] x) => (float[n] y) { y = Relu (x)  y = Neg (y) }"},
    {"duplicate-value-name", kRefused, kInvalid, R"(g (float[n] x) => (float[n] y) <float t = {0.0}> {
       r = Relu (x)  s = ReduceMax <keepdims = 0> (x)  c = Greater (s, t)
       y = If (c) <then_branch = a () => (float[n] r) { r = Neg (r) }, else_branch = b () => (float[n] q) { q = Abs (r) }> })"},
    {"unnamed-graph", kInvalid, kInvalid, R"("" (float[n] x) => (float[n] y) { r = Relu (x)  y = Neg (r) })"},
    {"missing-import", kRefused, kInvalid, R"(g (float[n] x) => (float[n] y) { r = local.F (x)  y = Neg (r) }
       <domain: "local", opset_import: ["": 13]> F (v) => (w) { w = Relu (v) })"},
    {"incomplete-interface", kInvalid, kInvalid, "g (float[n] x) => (float[] y) { r = Relu (x)  y = Neg (r) }"},
    {"incomplete-interface", kInvalid, kInvalid, "g (float[n] x) => (y) { r = Relu (x)  y = Neg (r) }"},
    {"declared-type", kRefused, kInvalid,
     "g (float[n] x) => (float[n] y) <float16[n] r> { r = Relu (x)  y = Neg (r) }"},
    {"declared-type", kRefused, kInvalid,
     "g (float[n] x) => (float[n] y) { r = Relu (x)  m = Neg (r)  y = Cast <to = 6> (m) }"},
    {"declared-shape", kInvalid, kInvalid, "g (float[n] x) => (float[n, 1] y) { r = Relu (x)  y = Neg (r) }"},
    {"shared-size-name", kMisread, kMisread, R"(g (float[dynamic] x) => (float[dynamic] y) <float[dynamic] twice> {
       twice = Concat <axis = 0> (x, x)  top = ReduceMax (twice)  low = Min (x, top)  r = Relu (low)  y = Neg (r) })"},
};
// clang-format on

std::optional<Finding> Find(const Report& report, std::string_view rule) {
  const auto found = std::ranges::find(report.findings, rule, &Finding::rule);
  return found == report.findings.end() ? std::nullopt : std::optional(*found);
}

TEST_CASE("a damaged structure is reported for each target, and repaired", "[structure]") {
  const Damage damage = GENERATE(from_range(kDamages));
  const Options options = For(GENERATE("onnxruntime", "tensorrt"));
  CAPTURE(damage.text, options.target.name());
  const Model model = Parse(13, damage.text);
  const Feeds feeds = {{"x", Floats({3}, {-1, 2, 3})}};

  const std::optional<Finding> finding = Find(Check(model, options).value(), damage.rule);
  REQUIRE(finding);
  CHECK(finding->repairable == true);
  if (options.target.IsOnnxRuntime()) {
    CHECK(finding->severity == damage.on_onnxruntime);
    CHECK(TryRun(model, feeds).has_value() == (damage.on_onnxruntime != kRefused));
  } else {
    CHECK(finding->severity == damage.on_tensorrt);
  }
  CheckOutputs(Repair(model, options).model, feeds, {Floats({3}, {0, -2, -3})});
}

TEST_CASE("an output is not cut down to its declared type", "[structure]") {
  const Mended mended = MendCopy(Parse(13, "g (float[n] x) => (int64[n] y) { y = Relu (x) }"));
  CHECK(mended.Findings("declared-type").size() == 1);
  CHECK_THAT(mended.model, HasNoOperator("Cast"));
}

TEST_CASE("a size's name goes only if it stands for sizes that may differ", "[structure]") {
  auto first_size = [](std::string_view sizes) {
    const Mended mended = Repair(Parse(
        13, fmt::format("g (float[{0}] x) => (float[{0}] y) {{ y = Transpose (x) }}", sizes)));
    return mended.model.graph().inputs()[0].declared_type().shape->front();
  };
  CHECK(first_size("height, width") == DeclaredType::Size("height"));
  CHECK(first_size("None") == DeclaredType::Size("None"));
  CHECK(first_size("None, None") == DeclaredType::Size("x_0"));
}

TEST_CASE("weights among the inputs are a warning, and go if nobody overrides them",
          "[structure]") {
  const Model model =
      Parse(13, "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add (x, w) }");

  const Mended kept = Repair(model);
  CHECK(kept.Findings("weights-as-inputs").size() == 1);
  CHECK(kept.model.graph().inputs().size() == 2);
  const Mended frozen =
      Repair(model, GENERATE(For("tensorrt"), Options{.assume = {"frozen-weights"}}));
  CHECK(frozen.report.findings.empty());
  CHECK(frozen.model.graph().inputs().size() == 1);
}

}  // namespace
}  // namespace onnxmend::testing
