// Repairs for runtimes that we have not seen. Each case is a line of a profile, and a model that it
// speaks against.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Options Lacking(std::string_view statements) {
  return {ValueOrThrow(Target::FromProfile(
      fmt::format("format 1\nruntime odd\nextends onnxruntime\n{}\n", statements)))};
}

// `nodes` make `z`.
Model OddModel(std::string_view nodes) {
  return Parse(17, fmt::format(R"(
      g (float[n, 4, h, 6] x, float[4, 2, 3, 3] w, float[4] c, float[6] v, int64[2, 2] i, bool flag) => (float[?] y)
      <int64[1] flat = {{-1}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[2] inner = {{1, 3}}, int64 last = {{3}},
       int64 zero = {{0}}, int64 step = {{1}}, float half = {{0.5}}, bool yes = {{1}}, int8 origin = {{3}}> {{
    {}
    f = Cast <to = 1> (z)  y = Reshape(f, flat) }})",
                               nodes));
}

struct Lack {
  std::string_view statement;
  std::string_view nodes;
};

// clang-format off
const std::vector<Lack> kLacks = {
    {"Abs refused", "z = Abs(x)"},
    {"And Or Xor Not refused", "a = Less(x, half)  b = Less(v, x)  p = And(a, b)  q = Or(a, b)  r = Xor(p, q)  z = Not(r)"},
    {"Ceil refused", "z = Ceil(x)"},
    {"Floor refused", "z = Floor(x)"},
    {"Round refused", "z = Round(x)"},
    {"Cosh Sinh Tan refused", "a = Cosh(x)  b = Sinh(v)  h = Mul(x, half)  t = Tan(h)  z = Sum(a, b, t)"},
    {"Greater GreaterOrEqual LessOrEqual refused", "a = Greater(x, v)  b = GreaterOrEqual(x, x)  d = LessOrEqual(x, half)  p = And(a, b)  z = Xor(p, d)"},
    {"IsInf IsNaN refused", "r = Relu(x)  q = Div(v, r)  l = Log(x)  a = IsInf <detect_negative = 0> (q)  b = IsNaN(l)  z = Xor(a, b)"},
    {"MatMul refused if type=int64", "z = MatMul(i, i)"},
    {"Max Min Sum refused if operands>2", "a = Max(x, v, half)  b = Min(x, v, half)  z = Sum(a, b, x)"},
    {"Mod refused", "j = Neg(i)  z = Mod(j, last)"},
    {"Neg Sub Sign refused", "a = Neg(x)  b = Sub(a, v)  z = Sign(b)"},
    {"Pow Reciprocal refused", "p = Pow(x, last)  e = Exp(p)  s = Sqrt(e)  t = Add(s, half)  z = Reciprocal(t)"},
    {"Elu Selu Celu refused", "a = Elu <alpha = 0.3> (x)  b = Selu(a)  z = Celu <alpha = 2.0> (b)"},
    {"HardSigmoid HardSwish LeakyRelu Softsign refused", "a = HardSigmoid(x)  b = HardSwish(x)  l = LeakyRelu(x)  s = Softsign(x)  z = Sum(a, b, l, s)"},
    {"Relu Sigmoid ThresholdedRelu Shrink refused", "a = Relu(x)  b = Sigmoid(x)  l = ThresholdedRelu(x)  s = Shrink <bias = 0.2> (x)  z = Sum(a, b, l, s)"},
    {"Softmax LogSoftmax Tanh refused", "a = Softmax <axis = 1> (x)  b = LogSoftmax(x)  t = Tanh(x)  z = Sum(a, b, t)"},
    {"ConstantOfShape refused", "s = Shape(x)  z = ConstantOfShape <value = float[1] {2}> (s)"},
    {"Expand refused", "s = Shape(x)  o = ConstantOfShape <value = float[1] {2}> (s)  e = Expand(v, s)  z = Concat <axis = 0> (o, e)"},
    {"DepthToSpace refused", R"(z = DepthToSpace <blocksize = 2, mode = "CRD"> (x))"},
    {"Flatten Unsqueeze refused", "a = Flatten <axis = 2> (x)  b = Transpose(a)  u = Unsqueeze(b, one)  z = Softmax <axis = 0> (u)"},
    {"GatherElements refused", "m = Flatten(w)  z = GatherElements <axis = 1> (m, i)"},
    {"GatherND refused", "m = Flatten(w)  z = GatherND(m, i)"},
    {"OneHot refused", "values = Constant <value_floats = [-1.0, 2.0]> ()  z = OneHot <axis = 1> (i, last, values)"},
    {"Pad refused", R"(p = Constant <value_ints = [0, 0, 0, 2, 0, 1, 0, 1]> ()  z = Pad <mode = "reflect"> (x, p))"},
    {"Size refused", "s = Size(x)  z = Range(zero, s, last)"},
    {"Slice refused", "z = Slice(x, one, flat, flat, two)"},
    {"Split refused", "a, b = Split <axis = 1> (x)  z = Sub(a, b)"},
    {"Tile refused", "r = Constant <value_ints = [1, 2, 1, 3]> ()  z = Tile(x, r)"},
    {"Trilu refused", "z = Trilu <upper = 0> (x, step)"},
    {"ReduceL1 ReduceL2 ReduceMean ReduceLogSumExp ReduceSumSquare ReduceMin refused", "a = ReduceL1 <axes = [1]> (x)  b = ReduceL2 <axes = [2]> (x)  m = ReduceMean <axes = [3]> (x)  l = ReduceLogSumExp <axes = [1]> (x)  s = ReduceSumSquare <axes = [3]> (x)  o = ReduceMin <axes = [1]> (x)  z = Sum(a, b, m, l, s, o)"},
    {"ArgMax ArgMin refused", "r = Round(x)  a = ArgMax <axis = 1> (r)  b = ArgMin <axis = 3, select_last_index = 1> (r)  z = Add(a, b)"},
    {"LpNormalization GlobalLpPool refused", "a = LpNormalization <axis = 1> (x)  b = GlobalLpPool(x)  z = Add(a, b)"},
    {"BatchNormalization InstanceNormalization LRN refused", "e = Exp(c)  a = BatchNormalization(x, c, c, c, e)  b = InstanceNormalization(x, c, c)  l = LRN <size = 3> (x)  z = Sum(a, b, l)"},
    {"QuantizeLinear DequantizeLinear refused", "q = QuantizeLinear(x, half, origin)  z = DequantizeLinear(q, half, origin)"},
    {"GRU refused", "rows = Constant <value_ints = [-1, 2, 2]> ()  s = Reshape(x, rows)  k = Constant <value_ints = [1, 6, 2]> ()  p = Concat <axis = 0> (v, v)  u = Reshape(p, k)  z = GRU <hidden_size = 2> (s, u, u)"},
    {"LSTM refused", R"(rows = Constant <value_ints = [-1, 2, 1]> ()  s = Reshape(x, rows)  k = Constant <value_ints = [1, 4, 1]> ()  u = Reshape(c, k)  z = LSTM <hidden_size = 1, direction = "reverse"> (s, u, u))"},
    {"RoiAlign refused", "boxes = Constant <value = float[2, 4] {0.5, -1, 4, 2.5, 2, 0, 9, 1}> ()  at = Constant <value_ints = [0, 0]> ()  z = RoiAlign <output_height = 2, output_width = 3> (x, boxes, at)"},
    {"RoiAlign refused", "boxes = Constant <value = float[2, 4] {0.5, -1, 4, 2.5, 2, 0, 9, 1}> ()  at = Constant <value_ints = [0, 0]> ()  z = RoiAlign <output_height = 2, sampling_ratio = 2> (x, boxes, at)"},
    {"Softmax refused if along!=last", "z = Softmax <axis = 1> (x)"},
    {"Softmax refused if axis<0", "z = Softmax <axis = -2> (x)"},
    {"Softmax refused if rank<4", "z = Softmax(v)"},
    {"Add refused if rank>3", "z = Add(x, v)"},
    {"Add refused if broadcast=other", "z = Add(x, v)"},
    {"ReduceSum refused if keepdims=0", "z = ReduceSum <keepdims = 0> (x, inner)"},
    {"ArgMax refused if select_last_index=1", "r = Round(x)  z = ArgMax <axis = 3, select_last_index = 1> (r)"},
    {"CumSum refused if exclusive=1 or reverse=1", "z = CumSum <exclusive = 1, reverse = 1> (x, last)"},
    {"TopK refused if largest=0", "z, at = TopK <largest = 0> (x, two)"},
    {"Gather refused if indices<0", "j = Neg(i)  z = Gather <axis = 3> (x, j)"},
    {"MatMul refused if B.rank=1", "z = MatMul(x, v)"},
    {"Conv refused if group>1", "z = Conv <group = 2, pads = [1, 1, 1, 1]> (x, w, c)"},
    {"Conv refused if pads>0 or B!=absent", "z = Conv <group = 2, pads = [1, 1, 1, 1]> (x, w, c)"},
    {"Conv refused if strides>1", "z = Conv <group = 2, pads = [1, 1, 1, 1], strides = [2, 2]> (x, w)"},
    {"Conv refused if B=absent", "z = Conv <group = 2, pads = [1, 1, 1, 1]> (x, w)"},
    {"MaxPool refused if auto_pad=SAME_UPPER", R"(z = MaxPool <kernel_shape = [2, 3], auto_pad = "SAME_UPPER"> (x))"},
    {"If refused", "z = If(flag) <then_branch = t () => (float[] p) { p = Add(x, v) }, else_branch = e () => (float[] q) { q = Neg(x) }>"},
    {"Loop refused", "z = Loop(last, yes, x) <body = b (int64 t, bool go, float[] a) => (bool on, float[] a2) { on = Identity(go)  a2 = Mul(a, v) }>"},
    {"Loop refused if cond=absent", "z = Loop(last, , x) <body = b (int64 t, bool go, float[] a) => (bool on, float[] a2) { on = Identity(go)  a2 = Mul(a, v) }>"},
    {"Scan refused", "s, z = Scan(half, v) <num_scan_inputs = 1, body = b (float a, float e) => (float a2, float o) { a2 = Add(a, e)  o = Neg(a2) }>"},
};
// clang-format on

TEST_CASE("an operator or a form that a runtime lacks is said in others", "[forms]") {
  const Lack lack = GENERATE(from_range(kLacks));
  INFO(lack.statement);
  const Model model = OddModel(lack.nodes);
  const Options options = Lacking(fmt::format("operator {}", lack.statement));
  CHECK(Check(model, options).value().blockers() > 0);
  const Mended mended = Repair(model, options);
  for (const int64_t flag : {0, 1})
    CheckSameOutputs(model, mended.model, {{{"n", 1}, {"h", 1}}, {{"n", 3}, {"h", 5}}},
                     {{"flag", Bools({}, {flag})}, {"i", Int64s({2, 2}, {0, 2, 1, flag})}}, 1e-4);
}

TEST_CASE("an integer product goes through float only where no sum is rounded", "[forms]") {
  const Options options = Lacking("operator MatMul refused if type=int32,int64");
  const Model wide = Parse(17, "g (int64[2, 2] i) => (int64[2, 2] y) { y = MatMul(i, i) }");
  const Mended exact = Repair(wide, options);
  CHECK(exact.Count("MatMul") == 0);
  CheckSameOutputs(wide, exact.model, {{}}, {{"i", Int64s({2, 2}, {16777217, 3, -5, 1})}}, 0);
  const Model narrow = Parse(17, R"(g (int8[n, 200] a, int8[200, 2] b) => (int32[n, 2] y) {
      p = Cast <to = 6> (a)  q = Cast <to = 6> (b)  y = MatMul(p, q) })");
  CHECK(Repair(narrow, options).Count("MatMul") == 1);
  CheckSameOutputs(narrow, Repair(narrow, options).model, {{{"n", 3}}}, {}, 0);
}

TEST_CASE("control flow stays where writing it out would change what runs", "[forms]") {
  const Model guarded = Parse(17, R"(g (float[n] x, int64 at, bool safe) => (float y) {
      y = If(safe) <then_branch = t () => (float p) { p = Gather(x, at) },
                    else_branch = e () => (float q) { q = Constant <value = float {0}> () }> })");
  CHECK(MendCopy(guarded, Lacking("operator If refused")).Count("If") == 1);
  const Model endless = Parse(17, R"(g (float[n] x, int64 trips) => (float[n] y) {
      y = Loop(trips, , x) <body = b (int64 t, bool go, float[n] a) => (bool on, float[n] a2) {
        on = Identity(go)  a2 = Cos(a) }> })");
  CHECK(MendCopy(endless, Lacking("operator Loop refused")).Declined("constant number of trips"));
}

TEST_CASE("patterns that a runtime's optimizer fails on are written otherwise", "[forms]") {
  const auto [target, nodes] = GENERATE(table<std::string_view, std::string_view>({
      {"opencv", "d = Div(x, half)  e = Elu(d)  z = Mul(half, e)"},
      {"opencv", "e = Exp(x)  s = Add(e, half)  z = Log(s)"},
      {"openvino", "l = Log(x)  bad = IsNaN(l)  z = Where(bad, half, l)"},
      {"openvino", "r = Relu(x)  q = Div(half, r)  bad = IsInf(q)  z = Where(bad, half, q)"},
  }));
  INFO(nodes);
  const Model model = OddModel(nodes);
  CHECK(Check(model, For(target)).value().blockers() > 0);
  CheckSameOutputs(model, Repair(model, For(target)).model, {{{"n", 2}, {"h", 3}}});
}

}  // namespace
}  // namespace onnxmend::testing
