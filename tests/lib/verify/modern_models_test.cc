#include <thread>

#include <absl/strings/str_replace.h>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// Against itself, and against a copy with `old` replaced.
void CheckIsJudged(const std::string& text, const std::string& old, const std::string& now) {
  const Runner runner = LoadOnnxRuntime().value();
  const Model model = Parse(17, text);
  const Verification same = Verify(model, model, runner).value();
  INFO(same.ToText());
  CHECK(same.verdict == Verdict::kEqual);
  CHECK(Verify(model, Parse(17, absl::StrReplaceAll(text, {{old, now}})), runner).value().verdict ==
        Verdict::kDifferent);
}

TEST_CASE("verify gives a decoder a mask that spans its cache", "[verify]") {
  CheckIsJudged(
      R"(g (float[b, t] new, float[b, 1, p] past, int64[b, all] mask) => (float[b, 1, ?] y)
      <int64[1] axis = {1}, float one = {1}, float low = {-3e38}> {
    u = Unsqueeze(new, axis)  keys = Concat <axis = 2> (past, u)  m = Unsqueeze(mask, axis)  f = Cast <to = 1> (m)
    off = Sub(one, f)  bias = Mul(off, low)  both = Concat <axis = 1> (keys, bias)  s = ReduceSum(both, axis)  y = Softmax(s) })",
      "(past, u)", "(u, past)");
}

TEST_CASE("verify finds a state's batch, and the rate that a branch asks for", "[verify]") {
  CheckIsJudged(
      R"(g (float[a, 512] x, float[2, c, 512] state, int64 sr) => (float[?, ?, 512] y) <int64 fast = {16000}, int64[1] first = {0}> {
    u = Unsqueeze(x, first)  all = Concat <axis = 0> (u, state)  is = Equal(sr, fast)
    y = If(is) <then_branch = t () => (float[?, ?, 512] p) { p = Tanh(all) }, else_branch = e () => (float[?, ?, 512] q) { q = Neg(all) }> })",
      "Tanh", "Sin");
}

TEST_CASE("verify judges a model that draws noise", "[verify]") {
  CheckIsJudged(
      "g (float[n, 3] x) => (float[n, 3] y) { r = RandomNormalLike <scale = 2.0> (x)  y = Add(x, "
      "r) }",
      "2.0", "3.0");
}

TEST_CASE("a whole output can be judged by its norm", "[verify]") {
  auto scaled = [](double by) {
    return Parse(
        17,
        fmt::format("g (float[9] x) => (float[9] y) <float k = {{{}}}> {{ y = Mul(x, k) }}", by));
  };
  const Runner runner = LoadOnnxRuntime().value();
  const Verification strict = Verify(scaled(-1), scaled(-1.01), runner).value();
  CHECK(strict.verdict == Verdict::kDifferent);
  CHECK(std::abs(strict.comparisons[0].norm_error - 0.01) < 1e-5);
  CHECK(strict.comparisons[0].cosine > 0.999999);
  CHECK(Verify(scaled(-1), scaled(-1.01), runner, {.norm_tol = 0.02}).value().verdict ==
        Verdict::kEqual);
  CHECK(Verify(scaled(-1), scaled(1), runner, {.norm_tol = 0.02}).value().comparisons[0].cosine <
        -0.999);
}

TEST_CASE("a runtime that hangs is given up on", "[verify]") {
  const Runner hanging = [](const std::filesystem::path& /*model*/) -> absl::StatusOr<Session> {
    std::this_thread::sleep_for(std::chrono::hours(1));
    return Session();
  };
  const Model model = Parse(17, "g (float[n] x) => (float[n] y) { y = Neg(x) }");
  CHECK_THAT(Verify(model, model, InOwnProcess(hanging, 0.1)).value().summary,
             ContainsSubstring("no answer in 0.1 s"));
}

}  // namespace
}  // namespace onnxmend::testing
