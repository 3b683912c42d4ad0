// That each matcher fails when it should, and says where.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string Text(std::string_view body) {
  return fmt::format(R"(<ir_version: 8, opset_import: ["": 17, "org.pytorch.aten": 1]>
      g (float[6, n] x, float[6, n] z, bool c) => (float[] y) {{ {} }})",
                     body);
}

Model Of(std::string_view body) { return FromText(Text(body)).value(); }

std::string FailureOf(const ModelMatcher& matcher, const Model& model) {
  return matcher.match(model) ? "it matches" : matcher.describe();
}

constexpr std::string_view kHiddenElu = R"(y = If(c) <
    then_branch = t () => (float[] a) { a = org.pytorch.aten.ATen <operator = "elu"> (x) },
    else_branch = e () => (float[] b) { b = Sin(x) }>)";

TEST_CASE("HasNoBlockers names the node and the rule", "[matchers]") {
  CHECK_THAT(FailureOf(HasNoBlockers("tensorrt"), Of(kHiddenElu)),
             ContainsSubstring("ATen 'a'") && ContainsSubstring("not standard ONNX"));
  CHECK_THROWS_WITH(HasNoBlockers("tensort"), ContainsSubstring("tensort"));
}

TEST_CASE("HasNoOperator takes each spelling, and looks inside", "[matchers]") {
  for (const char* name : {"ATen", "aten::elu", "org.pytorch.aten::ATen"})
    CHECK_THAT(FailureOf(HasNoOperator(name), Of(kHiddenElu)), ContainsSubstring("is node 'a'"));
  for (const char* name : {"Sin", "::Sin", "ai.onnx::Sin"})
    CHECK_THAT(Of(kHiddenElu), !HasNoOperator(name));
  for (const char* name : {"elu", "aten.elu", "aten"})
    CHECK_THAT(Of(kHiddenElu), !HasNoOperator(name));
  for (const char* name : {"onnx::If", "ai.onnx.If", "if"})
    CHECK_THAT(Of(kHiddenElu), !HasNoOperator(name));
  CHECK_THAT(Of(kHiddenElu), HasNoOperator("aten::relu") && HasNoOperator("Cos"));

  const Model calls = Parse(17, R"(g (float[n] x) => (float[n] y) { y = local.F(x) }
      <domain: "local", opset_import: ["": 17]> F (v) => (r) { r = Cos(v) })",
                            R"("local": 1)");
  CHECK_THAT(calls, !HasNoOperator("Cos"));
}

TEST_CASE("HasSameOutputsAs names the first value that differs", "[matchers]") {
  const ModelMatcher matcher = HasSameOutputsAs(Of("a = Sin(x)  y = Add(a, z)"));
  CHECK_THAT(Of("a = Sin(x)  y = Add(z, a)"), matcher);
  CHECK_THAT(FailureOf(matcher, Of("a = Cos(x)  y = Add(a, z)")), ContainsSubstring("'a'"));
  CHECK_THROWS_WITH(HasSameOutputsAs(Of(kHiddenElu)).match(Of(kHiddenElu)),
                    ContainsSubstring("Could not tell"));
}

TEST_CASE("graphs are the same whatever their names, order and spelling", "[matchers]") {
  const Model a =
      Of("s = Sin(x)  k = Constant <value_float = 2.0> ()  t = LeakyRelu(z)  y = Sum(s, t, k)");
  const Model b =
      Of("q = LeakyRelu <alpha = 0.01> (z)  p = Sin(x)  two = Constant <value = float {2}> ()  y = "
         "Sum(p, q, two)");
  CHECK(FindGraphDifference(a, b) == std::nullopt);
  CHECK(FindGraphDifference(Of(kHiddenElu), Of(kHiddenElu)) == std::nullopt);
}

TEST_CASE("RewritesTo names what differs", "[matchers]") {
  const auto [actual, expected, message] = GENERATE(table<const char*, const char*, const char*>({
      {"y = Sin(x)", "y = Cos(x)", "is output 0 of Sin 'y', not output 0 of Cos 'y'"},
      {"y = Sub(x, z)", "y = Sub(z, x)", "input 0 of Sub 'y' is the input 'x'"},
      {"y = Elu <alpha = 2.0> (x)", "y = Elu(x)", "'alpha' of Elu 'y' has another value"},
      {"y = Transpose(x)", "y = Transpose <perm = [0, 1]> (x)", "is missing"},
      {"k = Constant <value_float = 2.0> ()  y = Mul(x, k)",
       "k = Constant <value_float = 3.0> ()  y = Mul(x, k)", "float 2, not the constant float 3"},
      {"y, b = Split(x)", "y, b, d = Split(x)", "has 2 outputs, not 3"},
      {"a = Sin(x)  y = Add(a, a)", "a = Sin(x)  b = Sin(x)  y = Add(a, b)", "input 1 of Add"},
      {"a = Sin(x)  b = Sin(x)  y = Add(a, b)", "a = Sin(x)  y = Add(a, a)", "input 1 of Add"},
      {"a = Cos(x)  y = Sin(x)", "y = Sin(x)", "2 nodes, not 1"},
  }));
  const Options untouched = {.passes = std::vector<std::string>()};
  CHECK_THAT(FailureOf(RewritesTo(Text(expected), untouched), Of(actual)),
             ContainsSubstring(message));
  CHECK_THAT(Of(actual), RewritesTo(Text(actual), untouched));
}

}  // namespace
}  // namespace onnxmend::testing
