// ONNX Runtime cannot run these models as they are. The oracle is the same model with the Casts
// that PyTorch or the standard implies, written out.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

struct Case {
  int opset;
  std::string_view signature;
  std::string_view broken;
  // For a case that is declined, a part of the reason.
  std::string_view expected;
};

Model Build(const Case& c, std::string_view body, int opset) {
  return Parse(opset, fmt::format("g {} {{ {} }}", c.signature, body));
}

Mended CheckRepair(const Case& c, const Options& options = {}, const Feeds& given = {}) {
  INFO(c.signature << ' ' << c.broken);
  const Model broken = Build(c, c.broken, c.opset);
  CHECK(Check(broken, options).value().blockers() > 0);
  Mended mended = Repair(broken, options);
  CheckSameOutputs(Build(c, c.expected, 17), mended.model, {{{"n", 1}}, {{"n", 6}}}, given);
  return mended;
}

TEST_CASE("left-out promotions follow PyTorch", "[types]") {
  const Case c = GENERATE(values<Case>({
      {11, "(int64[n] i, float[n] x) => (float[m] y)", "y = Concat <axis = 0> (i, x)",
       "f = Cast <to = 1> (i)  y = Concat <axis = 0> (f, x)"},
      {13, "(uint8[n] i) => (float[n] y) <int64 k = {256}>", "y = Div(i, k)",
       "f = Cast <to = 1> (i)  g = Cast <to = 1> (k)  y = Div(f, g)"},
      {13, "(float[n] x) => (float[n] y) <int64 k = {-1}>", "y = Mod(x, k)",
       "c = Ceil(x)  y = Sub(x, c)"},
      {13, "(float16[n] x) => (float16[n] y) <int64 once = {1}, bool go = {1}, float[1] k = {2}>",
       "y = Loop(once, go, x) <body = b (int64 i, bool c, float16[n] s) => (bool d, float16[n] o) "
       "{ d = Identity(c) o = Mul(s, k) }>",
       "y = Add(x, x)"},
      {13, "(int64[n] i) => (float[n] y)", "y = Sqrt(i)", "f = Cast <to = 1> (i)  y = Sqrt(f)"},
      {13, "(float[n] x) => (float[n] y) <double c = {0.3}>", "y = Mul(x, c)",
       "f = Cast <to = 1> (c)  y = Mul(x, f)"},
      {11, "(bool[n] a, bool[n] b) => (bool[n] y)", "y = Add(a, b)", "y = Or(a, b)"},
      {11, "(bool[n] a, bool[n] b) => (bool[n] y)", "y = Mul(a, b)", "y = And(a, b)"},
      {13, "(int64[n] i) => (int64[n] y)", "y = Floor(i)", "y = Identity(i)"},
      {13, "(bool[n] a) => (int64[n] y) <int64 axis = {0}>", "y = CumSum(a, axis)",
       "i = Cast <to = 7> (a)  y = CumSum(i, axis)"},
      {13, "(float[3] x, int32[n] k) => (float[n] y)", "f = Cast <to = 1> (k)  y = Gather(x, f)",
       "y = Gather(x, k)"},
      {13, "(uint8[n] m, float[n] x) => (float[n] y)", "z = Neg(x)  y = Where(m, x, z)",
       "z = Neg(x)  c = Cast <to = 9> (m)  y = Where(c, x, z)"},
      // Half converted: the model still returns float16, and 1e9 does not become infinite.
      {13, "(float16[n] x) => (float16[n] y) <float[1] c = {0.5}>", "y = Mul(x, c)",
       "f = Cast <to = 1> (x)  p = Mul(f, c)  y = Cast <to = 10> (p)"},
      {13, "(float16[n] x) => (float16[n] y) <float c = {1e9}>", "p = Mul(x, c)  y = Div(p, c)",
       "y = Identity(x)"},
  }));
  CheckRepair(c);
}

TEST_CASE("a missing kernel is supplied exactly", "[types]") {
  const Case c = GENERATE(values<Case>({
      {17, "(int64[n] a, int64[n] b) => (int64[n] y) <int64 zero = {0}>",
       "d = Sub(a, b)  y = Relu(d)", "d = Sub(a, b)  y = Max(d, zero)"},
      {13, "(bool[n] c, bool[n] a, bool[n] b) => (bool[n] y)", "y = Where(c, a, b)",
       "i = Cast <to = 6> (a)  j = Cast <to = 6> (b)  w = Where(c, i, j)  y = Cast <to = 9> (w)"},
      {14, "(int16[n, 4] a) => (int64[n, 1] y)", "y = ArgMax <axis = 1> (a)",
       "f = Cast <to = 1> (a)  y = ArgMax <axis = 1> (f)"},
      {17, "(float[n] x) => (float[n] y)",
       "h = Cast <to = 16> (x)  t = Tanh(h)  y = Cast <to = 1> (t)",
       "h = Cast <to = 16> (x)  f = Cast <to = 1> (h)  t = Tanh(f)  r = Cast <to = 16> (t)"
       "  y = Cast <to = 1> (r)"},
      {13, "(int64[n, 3] a, int64[2, 3] b, int64[2] c) => (int64[n, 2] y)",
       "y = Gemm <transB = 1, alpha = 2.0> (a, b, c)",
       "t = Transpose(b)  p = MatMul(a, t)  q = Add(p, p)  y = Add(q, c)"},
      {13, "(double[n] x) => (int64[1, m] y)", "r = Floor(x)  y = NonZero(r)",
       "r = Floor(x)  f = Cast <to = 1> (r)  y = NonZero(f)"},
      {14, "(int32[n, 3] a) => (int32[n, 3] y)", "y = Trilu(a)",
       "w = Cast <to = 7> (a)  t = Trilu(w)  y = Cast <to = 6> (t)"},
      // No float holds these integers.
      {13, "(int64[n] a) => (int64[m] y) <float[1] s = {2.0}, int64 big = {9007199254740993}>",
       "x = Add(a, big)  y = Resize(x, , s)",
       "i = Cast <to = 6> (a)  r = Resize(i, , s)  w = Cast <to = 7> (r)  y = Add(w, big)"},
      {13, "(double[n] x) => (double[n] y) <double one = {1}>", "y = Softplus(x)",
       "e = Exp(x)  s = Add(e, one)  y = Log(s)"},
      {13, "(double[n, 2, 3] x) => (double[n, 2, 1] y)", "y = GlobalMaxPool(x)",
       "y = ReduceMax <axes = [2]> (x)"},
  }));
  CheckRepair(c);
}

TEST_CASE("doubles are narrowed only under --assume float32", "[types]") {
  const Case c = {13, "(double[n] x) => (double[n] y)", "y = Erf(x)",
                  "f = Cast <to = 1> (x)  e = Erf(f)  y = Cast <to = 11> (e)"};
  CHECK(MendCopy(Build(c, c.broken, c.opset)).Declined("--assume float32"));
  CHECK(CheckRepair(c, {.assume = {"float32"}}).report.assumptions.size() == 1);
}

TEST_CASE("the kernels are those of the target's release", "[types]") {
  const Case c = {14, "(int8[n] a, int8[n] b) => (int8[n] y)", "y = Mul(a, b)", "y = Mul(a, b)"};
  CHECK(Repair(Build(c, c.broken, c.opset)).Count("Cast") == 0);
  const Feeds overflowing = {{"a", Tensor::FromInts(DType::kInt8, {2}, {100, -128})},
                             {"b", Tensor::FromInts(DType::kInt8, {2}, {3, -1})}};
  CHECK(CheckRepair(c, For("onnxruntime-1.16"), overflowing).Count("Cast") == 3);
}

TEST_CASE("a sequence or a carried value of another type is a blocker", "[types]") {
  const std::string nodes = GENERATE(
      "e = SequenceEmpty() s = SequenceInsert(e, i) c = ConcatFromSequence <axis = 0> (s) y = Cast "
      "<to = 1> (c)",
      "y = Loop(trips, go, i) <body = b (int64 k, bool c, int64[n] s) => (bool d, float[n] o) { d "
      "= Identity(c) o = Add(s, x) }>");
  const Model model =
      Parse(13, "g (int64[n] i, float[n] x, int64 trips, bool go) => (float[n] y) {" + nodes + "}");
  CHECK(MendCopy(model).Findings("wrong-type").size() == 1);
}

TEST_CASE("types are left alone where the meaning is in doubt", "[types]") {
  const Case c = GENERATE(values<Case>({
      {13, "(int64[n] a, int64[n] b) => (bool[n] y)", "y = And(a, b)", "bitwise or as logical"},
      {13, "(uint8[n] a, uint8[n] b) => (bool[n] y)", "y = And(a, b)", "bitwise or as logical"},
      {13, "(float[n] x, bool[n] m) => (float[n] y)", "y = Gather(x, m)", "meant as a mask"},
      {13, "(int64[2, 2] a) => (int64[2, 2] y)", "y = Gemm <alpha = 0.5> (a, a)", "rounded"},
      {13, "(uint64[n] a) => (int64[1] y)", "y = ArgMax(a)", "holds all its values"},
  }));
  CHECK(MendCopy(Build(c, c.broken, c.opset)).Declined(c.expected));
}

}  // namespace
}  // namespace onnxmend::testing
