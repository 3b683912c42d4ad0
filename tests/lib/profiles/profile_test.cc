#include "lib/profiles/profile.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "lib/targets/legality.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kHead =
    "format 1\nruntime mine\nopsets 11-17\ntype * works\noperator * works\n";

Target Mine(std::string_view lines) {
  return ValueOrThrow(Target::FromProfile(fmt::format("{}{}", kHead, lines)));
}

TEST_CASE("a target is read as people type it", "[profiles]") {
  const auto [typed, name] =
      GENERATE(table<std::string, std::string>({{"onnxruntime-1.26.0", "onnxruntime-1.26"},
                                                {"ONNX Runtime 1.19.2", "onnxruntime-1.19"},
                                                {"onnxruntime==1.17.1", "onnxruntime-1.17"},
                                                {"ort", "onnxruntime-1.26"},
                                                {"TensorRT", "tensorrt-10.15"},
                                                {"tensorrt-10", "tensorrt-10.0"},
                                                {"tensorrt-8", "tensorrt-8.6"},
                                                {"tensorrt-8.6.1", "tensorrt-8.6"},
                                                {" TRT_10.3.0.26 ", "tensorrt-10.3"},
                                                {"tensorrt10.x", "tensorrt-10.0"},
                                                {"tensorrt-8-6", "tensorrt-8.6"},
                                                {"OpenVINO-v2025.4.1", "openvino-2025.4"}}));
  CHECK(ValueOrThrow(Target::Parse(typed)).name() == name);
}

TEST_CASE("a target that there is not is named", "[profiles]") {
  auto error = [](std::string_view typed) { return Target::Parse(typed).status().ToString(); };
  for (const char* typed : {"", "tensorrt-gtx", "tensorrt-ten", "tensorflow", "tensorrt-10.y"})
    CHECK_THAT(error(typed), ContainsSubstring("there is no target"));
  CHECK_THAT(error("tensorrt-7.2"), ContainsSubstring("the oldest tensorrt that is known is 8.6"));
  CHECK_THAT(error("missing.profile"), ContainsSubstring("'missing.profile': No such file"));
}

TEST_CASE("a release without a profile says which one stands in", "[profiles]") {
  const Model model = Parse(13, "g (float[2] x) => (float[2] y) { y = Neg(x) }");
  CHECK_THAT(Check(model, For("tensorrt-12.1")).value().ToText(),
             ContainsSubstring("no profile for tensorrt-12.1, so that of tensorrt-11.5 stands in"));
  CHECK(Check(model, For("tensorrt-10.7")).value().findings.empty());
}

TEST_CASE("the built-in profiles pass the checks of a user's", "[profiles]") {
  const std::string name = GENERATE("onnxruntime", "tensorrt", "openvino");
  const Target file =
      ValueOrThrow(Target::Parse(SourcePath("lib/profiles/data/" + name + ".profile").string()));
  CHECK(DescribeTargets(file) == DescribeTargets(Target::Parse(name).value()));
  for (const Target& release : KnownReleases()) CHECK(CheckRuleNames(release, {}).ok());
}

TEST_CASE("a fault in a profile is named with its line", "[profiles]") {
  const auto [line, fault] = GENERATE(table<std::string, std::string>(
      {{"operater Erf refused", "did you mean operator?"},
       {"operator Erff refused", "did you mean Erf?"},
       {"operator Erf", "expected names and then works"},
       {"operator Erf refused if", "expected a test"},
       {"operator Where refused if type=int65", "no element type 'int65'"},
       {"operator Pad refused if mod=wrap", "no attribute, input or type variable 'mod'"},
       {"operator Pad refused if rank>five", "expected a number"},
       {"operator Pad refused if pads=dynamic", "'pads' that can be dynamic"},
       {"operator * refused if mod=wrap", "no attribute, input or type variable 'mod'"},
       {"operator Erf-17 refused", "has the versions 9, 13"},
       {"operator Pad refused if rank>4 mode=wrap", "expected `and`, `or` or a comma"},
       {"operator Erf refused \"open", "quotes are not closed"},
       {"type flaot refused", "did you mean float?"},
       {"limit rank five", "expected a positive number"},
       {"limit rank", "takes a name and a value"},
       {"trait fast yes", "there is no trait 'fast'"},
       {"opsets 17-11", "a range such as 11-17"},
       {"source my guess", "`measured` or `read`"},
       {"extends tensorrt", "must come before"},
       {"format 2", "update onnxmend"}}));
  CHECK_THAT(Target::FromProfile(fmt::format("{}{}\n", kHead, line)).status().ToString(),
             ContainsSubstring("the profile:6: ") && ContainsSubstring(fault));
}

TEST_CASE("a misspelt rule is named with its line", "[profiles]") {
  const Model model = Parse(13, "g (float[2] x) => (float[2] y) { y = Neg(x) }");
  CHECK_THAT(Check(model, {Mine("rule wrap-pading refused")}).status().ToString(),
             ContainsSubstring(
                 "the profile:6: there is no rule 'wrap-pading'; did you mean wrap-padding?"));
}

TEST_CASE("a profile's file may be saved as editors save it", "[profiles]") {
  const Scratch scratch;
  WriteFile(scratch / "my board.txt",
            "\xEF\xBB\xBF# notes\r\nFormat: 1\r\nruntime\tboard\r\n\r\n  opsets 11-17 # so far\r\n"
            "operator ai.onnx::Erf, Cos,\r\n   Sin Refused\roperator Where refused if type = "
            "int64, int32");
  const Target target = ValueOrThrow(Target::Parse((scratch / "my board.txt").string()));
  CHECK(target.name() == "board");
  CHECK(target.runtime() == Runtime::kOther);
  for (const char* op : {"Erf", "Cos", "Sin"})
    CHECK(target.SupportOf(op) == TargetSupport::kRefused);
  CHECK(target.SupportOf("Tan") == TargetSupport::kUnknown);
  CHECK(target.SupportOf(DType::kFloat32) == TargetSupport::kUnknown);

  auto error = [&](std::string_view bytes) {
    WriteFile(scratch / "bad.profile", bytes);
    return Target::Parse((scratch / "bad.profile").string()).status().ToString();
  };
  CHECK_THAT(error("\xFF\xFE"
                   "f"),
             ContainsSubstring("UTF-16"));
  CHECK_THAT(error(""), ContainsSubstring("it is empty"));
  CHECK_THAT(error("\x08\x07\x12"), ContainsSubstring("bad.profile:1: it is no profile"));
  CHECK_THAT(error("format 1\nruntime a"), ContainsSubstring("add `opsets"));
  CHECK_THAT(error("format 1\nruntime a\nextends bad.profile"), ContainsSubstring("without end"));
}

TEST_CASE("a profile inherits from another, and a release from the one before", "[profiles]") {
  Registry registry;
  registry.AddTarget(R"(format 1
    runtime sibling
    extends tensorrt-10.3
    release 1.0
    operator NonZero RoiAlign refused
    release 1.4
    operator RoiAlign works
    limit rank none)");
  const Target old = registry.FindTarget("sibling-1.0").value();
  const Target newest = registry.FindTarget("Sibling").value();
  CHECK(newest.name() == "sibling-1.4");
  CHECK(newest.IsTensorRTBefore({10, 4}));
  CHECK((!old.Supports("RoiAlign") && newest.Supports("RoiAlign") && !newest.Supports("NonZero")));
  CHECK((old.LimitOf(TargetLimit::kRank) == 8 && !newest.LimitOf(TargetLimit::kRank)));
  CHECK(newest.Minds(rules::kInnerUint8));
  CHECK_FALSE(Target::Parse("sibling").ok());
}

TEST_CASE("a condition picks the nodes that it speaks of", "[profiles]") {
  const Model model = Parse(
      13, R"(g (float[n, 2] x, int64[4] p) => (float[?, ?] y) { y = Pad <mode = "edge"> (x, p) })");
  const auto [condition, rule] =
      GENERATE(table<std::string, std::string>({{"type=float16,float", "operator-type"},
                                                {"T!=floats", ""},
                                                {"mode=edge and rank<3", "operator-form"},
                                                {"mode=edge and rank>2", ""},
                                                {"mode='Edge' and rank>=2", "operator-form"},
                                                {"rank<=1", ""},
                                                {"mode=reflect or shapes=dynamic", "operator-form"},
                                                {"pads=computed", "computed-literal"},
                                                {"constant_value=computed", ""},
                                                {"opset=11", ""}}));
  const Report report = Check(model, {Mine("operator Pad misread if " + condition)}).value();
  INFO(condition << report.ToText());
  REQUIRE(report.findings.size() == (rule.empty() ? 0 : 1));
  for (const Finding& finding : report.findings) {
    CHECK(finding.rule == rule);
    CHECK(finding.severity == Severity::kMisread);
  }
}

TEST_CASE("an unknown operator is rewritten only into known ones", "[profiles]") {
  const Model model =
      Parse(14, "g (float[n] x) => (float[n] y) { r = Softplus(x)  y = Clip(r, , r) }");
  Model copy = model.Clone();
  const Report report = Mend(copy, For(SourcePath("tests/data/sparse.profile").string())).value();
  CHECK(report.blockers() == 0);
  CHECK_THAT(report.ToText(), ContainsSubstring("it is not known whether sparse has Softplus"));
  CHECK(FindNodes(copy, "Softplus").size() == 1);

  const Model clip = Parse(14, "g (float[n] x, float low) => (float[n] y) { y = Clip(x, low) }");
  const Mended mended = Repair(clip, For(SourcePath("tests/data/sparse.profile").string()));
  CHECK(mended.report.findings.empty());
  CHECK(mended.Count("Max") == 1);
  CheckSameOutputs(clip, mended.model, {{{"n", 9}}});
}

TEST_CASE("nothing is fused into an operator that the target may lack", "[profiles]") {
  const Model model = Parse(13, R"(g (float[n, 2] x) => (float[n, 1] y)
      <float[2, 1] w = {1, 2}, float[1] c = {3}> { p = MatMul(x, w)  y = Add(p, c) })");
  const Mended mended = Repair(model, {Mine("operator Gemm unknown")});
  CHECK(mended.report.findings.empty());
  CHECK(mended.Count("MatMul") == 1);
  CHECK(Repair(model, {Mine("")}).Count("Gemm") == 1);
}

TEST_CASE("a repair whose result the target refuses is not kept, and is listed", "[profiles]") {
  const Model model = Parse(13, "g (float[n] x) => (float[n] y) { y = Erf(x) }");
  const Options options = {Mine("operator Erf Tanh Sigmoid Exp refused")};
  const Mended mended = MendCopy(model, options);
  CHECK(mended.model.graph().nodes().size() == 1);
  for (const Report& report : {mended.report, Check(model, options).value()}) {
    REQUIRE(report.findings.size() == 1);
    REQUIRE(report.findings[0].tried.size() == 1);
    CHECK(report.findings[0].tried[0].kind == DeclineKind::kIllegalResult);
    CHECK_THAT(report.ToText(), ContainsSubstring("it would need a Tanh") &&
                                    ContainsSubstring("tried \"Erf decomposed\""));
    CHECK_THAT(report.ToJson(), ContainsSubstring(R"("repair": "Erf decomposed")"));
  }
}

TEST_CASE("a repair is kept if others can make its result legal", "[profiles]") {
  const Model model = Parse(20, "g (float[n] x) => (float[n] y) { y = Gelu(x) }");
  const Mended mended = Repair(model, {Mine("opsets 11-20\noperator Gelu Erf refused")});
  CHECK(mended.Count("Tanh") == 1);
  CheckSameOutputs(model, mended.model, {{{"n", 200}}});
  CHECK(MendCopy(model, {Mine("opsets 11-20\noperator Gelu Erf Tanh Sigmoid Exp refused")})
            .Count("Gelu") == 1);
}

}  // namespace
}  // namespace onnxmend::testing
