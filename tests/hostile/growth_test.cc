// What could grow faster than the model has a budget. bench/scaling.py measures the time.
#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// {0} is the link's number, and {1} the next.
std::string Links(int count, std::string_view link) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(link), i, i + 1);
  return text;
}

std::string IfLink(std::string_view condition, std::string_view then) {
  return fmt::format(
      "v{{1}} = If({}) <then_branch = t () => (float[] t{{0}}) {{{{ t{{0}} = {} }}}}, "
      "else_branch = e () => (float[] e{{0}}) {{{{ e{{0}} = Cos(v{{0}}) }}}}> ",
      condition, then);
}

Model UnevenIfs(int count) {
  return Parse(17, fmt::format("g (float[n, 4] v0{}) => (float y) <int64[1] zero = {{0}}> {{ {} y "
                               "= ReduceSum <keepdims = 0> (v{}) }}",
                               Links(count, ", bool c{0}"),
                               Links(count, IfLink("c{0}", "Unsqueeze(v{0}, zero)")), count));
}

TEST_CASE("a few uneven Ifs in a row are evened out, and many are reported", "[hostile]") {
  const Model few = UnevenIfs(5);
  CheckSameOutputs(few, Repair(few, For("tensorrt-8.6")).model, {{{"n", 1}}, {{"n", 3}}});

  const Model many = UnevenIfs(24);
  const Mended mended = MendCopy(many, For("tensorrt-8.6"));
  CHECK(mended.Declined("would copy too many nodes"));
  CHECK(mended.report.nodes_after < 64 * mended.report.nodes_before);
  CheckSameOutputs(many, mended.model, {{{"n", 2}}});
}

TEST_CASE("a search that is cut short says so, and leaves some of the budget for each If",
          "[hostile]") {
  constexpr int kCount = 120;
  const Model model = Parse(
      17,
      fmt::format(
          R"(g (float[n, 4] v0, bool flag, float[n, 1] x) => (float[?, 4] v{}, float[?, ?] y) {{ {}
           r = If(flag) <then_branch = t () => (float[] a) {{ a = Flatten <axis = 0> (x) }},
                         else_branch = e () => (float[] b) {{ b = ReduceSum <keepdims = 0> (x) }}>
           y = Transpose <perm = [1, 0]> (r) }})",
          kCount, Links(kCount, IfLink("flag", "Concat <axis = 0> (v{0}, v{0})"))));
  const Mended mended = MendCopy(model, For("tensorrt-8.6"));
  CHECK(mended.Declined("were not all searched"));
  CHECK(mended.Count("If") == kCount);
}

TEST_CASE("a change that wanders through a Loop's carried values leaves true facts", "[hostile]") {
  const int count = GENERATE(3, 7, 40);
  const Model model =
      Parse(17, fmt::format(
                    R"(g (float[n, 4] x, int64 trips) => (float[] y) <bool yes = {{1}}> {{
           {}y = Loop(trips, yes{}) <body = b (int64 i, bool go, {}float[] a{}) => (bool go2, float[] b0{}) {{
             go2 = Identity(go) b0 = Concat <axis = 0> (a0, x) {} }}> }})",
                    Links(count, "r{0}, "), Links(count + 1, ", x"), Links(count, "float[] a{0}, "),
                    count, Links(count, ", float[] b{1}"), Links(count, "b{1} = Neg(a{0}) ")));
  const Value y = model.graph().output(0);
  REQUIRE(y.rank() == 2);
  CHECK(y.dtype() == DType::kFloat32);
  CHECK(y.shape()->front() != model.graph().input(0).shape()->front());
}

TEST_CASE("sizes stay right past the budget for expressions", "[hostile]") {
  constexpr int kCount = 400;
  const Model model = Parse(
      17, fmt::format(
              "g (float[n] x) => (float[?] y) <int64[1] two = {{2}}, int64[1] four = {{4}}> {{ s0 "
              "= Shape(x) {} y = ConstantOfShape(s{}) }}",
              Links(kCount, "d{0} = Div(s{0}, two) m{0} = Mod(s{0}, four) s{1} = Add(d{0}, m{0}) "),
              kCount));
  CheckSameOutputs(model, Repair(model).model, {{{"n", 0}}, {{"n", 7}}, {{"n", 1000}}});
}

TEST_CASE("fills are merged only if their values are equal", "[hostile]") {
  const std::string fills = Links(40,
                                  "c{0} = ConstantOfShape <value = float[1] {{{0}}}> (s) d{0} = "
                                  "ConstantOfShape <value = float[1] {{{0}}}> (s) ");
  const Model model = Parse(
      17, fmt::format(
              "g (float[n] x) => (float[?] y) {{ s = Shape(x) {} y = Concat <axis = 0> (x{}) }}",
              fills, Links(40, ", c{0}, d{0}")));
  const Mended mended = Repair(model);
  CHECK(mended.Count("ConstantOfShape") == 40);
  CheckSameOutputs(model, mended.model, {{{"n", 2}}});
}

TEST_CASE("a graph of megabytes is written whole, with its weights in their places", "[hostile]") {
  const std::string name(20'000, 'v');
  std::string nodes;
  for (int i = 0; i < 150; ++i) {
    nodes += fmt::format(
        "c{0} = Constant <value = float[1] {{{0}}}> () {2}{1} = Add({2}{0}, c{0}) {3}{0} = "
        "Sin(c{0}) ",
        i, i + 1, name, std::string(i * 50 + 1, 's'));
  }
  const Model model = Parse(
      17,
      fmt::format("g (float[1] {0}0) => (float[1] {0}150) {{ {1} }}", name,
                  nodes + Links(3000, fmt::format("{}{{0}} = Neg(c1) ", std::string(400, 'n')))));
  CheckOutputs(model, {{name + "0", Floats({1}, {5})}}, {Floats({1}, {5 + 149 * 75})});
}

}  // namespace
}  // namespace onnxmend::testing
