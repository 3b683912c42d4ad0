// Opsets 28 and 29, which the oracle does not read. The values are worked out from the standard's
// formulas; `./dev node-tests` has ONNX's own.
#include <catch2/generators/catch_generators.hpp>

#include "lib/ops/libonnx.h"
#include "lib/ops/signature.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("the newest operators convert down and keep their values", "[opsets]") {
  struct Case {
    int opset;
    std::string nodes;
    std::vector<double> expected;
  };
  // x is [-2, -1, 0, 1, 2, 3, 4, 5], and i the same in int32.
  const Case c = GENERATE(values<Case>({
      {28, "r = Relu (x)", {0, 0, 0, 1, 2, 3, 4, 5}},
      {28,
       R"(m = Reshape (x, image)  r = SpaceToDepth <blocksize = 2, mode = "CRD"> (m))",
       {-2, -1, 0, 1, 2, 3, 4, 5}},
      {28,
       "m = Reshape (x, image)  r = SpaceToDepth <blocksize = 2> (m)",
       {-2, 2, -1, 3, 0, 4, 1, 5}},
      {28, "r = SwiGLU <alpha = 0.0> (x, x)", {2, .5, 0, .5, 2, 4.5, 8, 12.5}},
      {28, "r = Mod (x, three)", {1, 2, 0, 1, 2, 0, 1, 2}},
      {28,
       R"(n = Neg (i)  r = BitShift <direction = "RIGHT"> (n, i))",
       {0, 0, 0, -1, -1, -1, -1, -1}},
      {29, "s = Size (x)  h = Div (s, two)  r = HammingWindow (h)", {.08, .54, 1, .54}},
      {29, "m = Reshape (x, image)  r = Gemm <transA = 1> (m, column)", {-2, 1, 10, 13}},
      {29,
       R"(u = Slice (x, zero, end)  r = ScatterElements <reduction = "mean"> (x, places, u))",
       {-2, -1, 0, -2.0 / 3, 2, 3, 4, 5}},
      {29,
       R"(u = Slice (i, zero, end)  r = ScatterElements <reduction = "mean"> (i, places, u))",
       {-2, -1, 0, -1, 2, 3, 4, 5}},
      {29,
       "t = Mul (x, tiny)  e = Expm1 (t)  l = Log1p (e)  r = Div (l, tiny)",
       {-2, -1, 0, 1, 2, 3, 4, 5}},
      {29, "z = Sub (x, x)  l = LogCumSumExp (z)  r = Exp (l)", {1, 2, 3, 4, 5, 6, 7, 8}},
      {29, "a = Abs (x)  u = Cast <to = 2> (a)  r = Pack <bits = 4> (u)", {18, 16, 50, 84}},
      {29,
       "a = Abs (x)  u = Cast <to = 2> (a)  p = Pack <radix = 6, group_size = 3> (u)  s = Size (x) "
       " r = Unpack <radix = 6, group_size = 3> (p, s)",
       {2, 1, 0, 1, 2, 3, 4, 5}},
  }));
  CAPTURE(c.nodes);
  const Model model = Parse(c.opset, fmt::format(R"(
    g (float[n] x) => (float[m] y) <int64[4] image = {{1, -1, 2, 2}}, float three = {{3}}, float tiny = {{1e-9}}, int64 two = {{2}},
        float[2, 1] column = {{1, 2}}, int64[1] zero = {{0}}, int64[1] end = {{2}}, int64[2] places = {{3, 3}}, int64[1] flat = {{-1}}> {{
      i = Cast <to = 6> (x)  {}  f = Cast <to = 1> (r)  y = Reshape (f, flat) }})",
                                                 c.nodes));
  const Mended mended = Repair(model, For(GENERATE("onnxruntime-1.24", "onnxruntime-1.18")));
  CheckOutputs(mended.model, {{"x", Floats({8}, {-2, -1, 0, 1, 2, 3, 4, 5})}},
               {Floats({std::ssize(c.expected)}, c.expected)});
}

TEST_CASE("a HammingWindow keeps its coefficients on the way up and back", "[opsets]") {
  const Model model = Parse(17, "g (int64 n) => (float[?] y) { y = HammingWindow (n) }");
  Model raised = model.Clone();
  REQUIRE(Mend(raised, {.opset = 29}).ok());
  CHECK(FirstOf(raised, "HammingWindow").GetFloat("alpha", 0) == 25.0F / 46);
  CheckSameOutputs(model, Repair(raised, {.opset = 17}).model, {{}}, {{"n", Int64s({}, {6})}});
}

TEST_CASE("a release that reads opset 28 keeps it, and packed weights are reported", "[opsets]") {
  Model plain = Parse(28, "g (float[n] x) => (float[n] y) { y = Relu (x) }");
  CHECK(Mend(plain, For("onnxruntime-1.32")).value().blockers() == 0);
  CHECK(plain.opset() == 28);
  CHECK(MendCopy(Parse(29, R"(g (uint8[18] x) => (float[32] y) {
          y = DequantizePacked <format = "gguf:q4_0", shape = [32]> (x) })"))
            .Declined("export them as floats"));
}

TEST_CASE("the listed signatures are those of libonnx, where it has them", "[opsets]") {
  if (!LinkedSchema("Swish", 24)) SKIP("this libonnx is too old to compare with");
  int compared = 0;
  for (const std::string& op_type : ListedOperators()) {
    for (int opset = 1; opset <= 24; ++opset) {
      const ListedSignature listed = FindListedSignature("", op_type, opset);
      if (listed.since_version != opset) continue;
      INFO(listed.text);
      const Schema ours = ParseSchema(listed.text);
      const Schema theirs = LinkedSchema(op_type, opset).value();
      auto counts = [](const Schema& s) {
        return std::tuple(s.min_inputs, s.max_inputs, s.min_outputs, s.max_outputs, s.deprecated,
                          s.has_definition);
      };
      auto same_parameter = [](const Schema::Parameter& a, const Schema::Parameter& b) {
        auto tie = [](const auto& p) {
          return std::tie(p.name, p.type_variable, p.optional, p.variadic, p.homogeneous, p.dtypes,
                          p.takes_sequence, p.takes_tensor);
        };
        return tie(a) == tie(b);
      };
      auto same_attribute = [](const Schema::AttributeSpec& a, const Schema::AttributeSpec& b) {
        return std::tie(a.name, a.data_index, a.required, a.default_value) ==
               std::tie(b.name, b.data_index, b.required, b.default_value);
      };
      CHECK((counts(ours) == counts(theirs)));
      CHECK(std::ranges::equal(ours.inputs, theirs.inputs, same_parameter));
      CHECK(std::ranges::equal(ours.outputs, theirs.outputs, same_parameter));
      CHECK(std::ranges::equal(ours.attributes, theirs.attributes, same_attribute));
      ++compared;
    }
  }
  CHECK(compared > 500);
}

}  // namespace
}  // namespace onnxmend::testing
