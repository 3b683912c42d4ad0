#include "onnxmend/fixed_size.h"

#include <random>

#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnxmend/analysis.h"
#include "onnxmend/verify.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Mended Padded(const Model& model, std::vector<std::string> bounds = {},
              std::string_view target = "onnxruntime") {
  Mended mended = Repair(model, For(target, {.fixed_size = true, .bounds = std::move(bounds)}));
  for (Node node : mended.model.graph().AllNodes()) {
    INFO(node.op_type() << " " << node.name());
    CHECK(std::ranges::none_of(node.outputs(), IsSizedByData));
  }
  return mended;
}

// The contract, spelt out apart from the code that `verify` uses.
void CheckCorner(const Tensor& padded, const Ints& shape, const Tensor& expected) {
  REQUIRE(shape == expected.shape());
  std::vector<double> corner;
  for (int64_t i = 0; i < padded.size(); ++i) {
    bool is_inside = true;
    int64_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0; rest /= padded.shape()[axis])
      is_inside &= rest % padded.shape()[axis] < shape[axis];
    if (is_inside) corner.push_back(padded.FloatAt(i));
    if (!is_inside && padded.FloatAt(i) != 0) FAIL("the padding holds " << padded.FloatAt(i));
  }
  REQUIRE(std::ssize(corner) == expected.size());
  if (!corner.empty())
    CheckClose(Tensor::FromFloats(padded.dtype(), shape, corner), expected, 1e-4);
}

// Returns false if the original does not run on these inputs.
bool Agrees(const Model& original, const Model& padded, const Feeds& feeds) {
  const std::optional<std::vector<Tensor>> expected = TryRun(original, feeds);
  if (!expected) return false;
  const Values outputs = padded.graph().outputs();
  for (const Optimizer optimizer : {Optimizer::kOff, Optimizer::kOn}) {
    const std::vector<Tensor> actual = Run(padded, feeds, optimizer);
    for (size_t i = 0; i < expected->size(); ++i) {
      const auto shape =
          std::ranges::find(outputs, std::string(outputs[i].name()) + "_shape", &Value::name);
      CheckCorner(
          actual[i],
          shape == outputs.end() ? actual[i].shape() : actual[shape - outputs.begin()].ints(),
          (*expected)[i]);
    }
  }
  return true;
}

// Each makes OUT, with three columns, of IN. A $ stands for a prefix of its own.
// clang-format off
const std::vector<std::string_view> kSteps = {
    "OUT = Tanh(IN)",
    "$m = ReduceMax <axes = [0]> (IN)  OUT = Sub(IN, $m)",
    "$m = ReduceMean <axes = [0]> (IN)  OUT = Add(IN, $m)",
    "$m = ReduceSum(IN)  $t = Sin($m)  OUT = Mul(IN, $t)",
    "$t = Tanh(IN)  $m = ReduceProd <axes = [0]> ($t)  $l = ReduceLogSumExp <axes = [0]> ($t)  OUT = Sum(IN, $m, $l)",
    "OUT = Softmax <axis = 0> (IN)",
    "$l = ReduceLogSumExp <axes = [0]> (IN)  $e = Exp($l)  $t = Tanh($e)  OUT = Concat <axis = 0> (IN, $t)",
    "OUT = CumSum <reverse = 1> (IN, zero)",
    "OUT = Concat <axis = 0> (IN, w, IN)",
    "OUT = Concat <axis = 0> (w, IN)",
    "OUT = Slice(IN, zeros, twos, zeros)",
    "OUT = Slice(IN, ones, lasts, zeros)",
    "OUT = Slice(IN, lasts, lows, zeros, lasts)",
    "OUT = Slice(IN, ones, highs, zeros, twos)",
    "$t = Transpose(IN)  OUT = Reshape($t, rows)",
    "$f = Reshape(IN, wide)  OUT = Transpose($f)",
    "$u = Unsqueeze(IN, zeros)  $p = Mul($u, cube)  $f = Flatten <axis = 2> ($p)  OUT = Sin($f)",
    "$t = Transpose(IN)  $g = MatMul($t, IN)  $s = Tanh($g)  OUT = MatMul(IN, $s)",
    "$t = Transpose(IN)  $g = MatMul(IN, $t)  $s = Softmax($g)  OUT = MatMul($s, IN)",
    "OUT = Gemm <transB = 1> (IN, w, bias)",
    "$c = Gather <axis = 1> (IN, zero)  $k = Greater($c, tenth)  OUT = Compress <axis = 0> (IN, $k)",
    "$k = Less(IN, tenth)  $n = NonZero($k)  $r = Gather($n, zero)  OUT = Gather(IN, $r)",
    "$k = Less(IN, tenth)  $n = NonZero($k)  $t = Transpose($n)  $e = GatherND(IN, $t)  $d = Cos($e)  OUT = ScatterND(IN, $t, $d)",
    "$s = Shape <end = 1> (IN)  $k = Min($s, twos)  OUT, $i = TopK <axis = 0> (IN, $k)",
    "$s = Shape <end = 1> (IN)  $v, $i = TopK <axis = 0, largest = 0> (IN, $s)  $g = GatherElements(IN, $i)  OUT = ScatterElements(IN, $i, $v)",
    "$s = Size(IN)  $r = Range(zero, $s, one)  $f = Cast <to = 1> ($r)  $m = Reshape($f, rows)  $c = Cos($m)  OUT = Add(IN, $c)",
    "$s = Shape(IN)  $e = Expand(bias, $s)  $o = ConstantOfShape <value = float[1] {2}> ($s)  OUT = Sum(IN, $e, $o)",
    "OUT = Pad(IN, around, tenth)",
    "OUT = Tile(IN, twice)",
    "$a, $b, $c = Split <axis = 1> (IN)  OUT = Concat <axis = 1> ($c, $a, $b)",
    "$s = Shape <end = 1> (IN)  $h = Div($s, twos)  $r = Sub($s, $h)  $z = Concat <axis = 0> ($h, $r)  $a, $b = Split(IN, $z)  OUT = Concat <axis = 0> ($b, $a)",
    "$x = Mul(IN, IN)  $y = Add($x, two)  $i = Cast <to = 7> ($y)  $q = Div(nine, $i)  OUT = Cast <to = 1> ($q)",
    "$p = Concat <axis = 0> (IN, w)  $l = Gather($p, lasts)  $a = ArgMax <axis = 0> ($p)  $f = Cast <to = 1> ($a)  OUT = Sum(IN, $l, $f)",
    "$t = Transpose(IN)  $u = Unsqueeze($t, zeros)  $c = Conv <pads = [2, 1], strides = [2], group = 3> ($u, cube)  $s = Squeeze($c, zeros)  OUT = Transpose($s)",
    "$p = Concat <axis = 0> (IN, w)  $t = Transpose($p)  $u = Unsqueeze($t, zeros)  $c = ConvTranspose <strides = [2], group = 3> ($u, cube)  $s = Squeeze($c, zeros)  OUT = Transpose($s)",
    R"($n = Size(IN)  $e = Equal($n, zero)
       OUT = If($e) <then_branch = t () => (float[?, 3] $p) { $p = Identity(w) }, else_branch = e () => (float[?, 3] $q) { $q = Neg(IN) }>)",
    R"($s = Shape(IN)  $n = Gather($s, zero)
       OUT = Loop($n, yes, w) <body = b (int64 $i, bool $c, float[?, 3] $l) => (bool $d, float[?, 3] $m) {
         $d = Identity($c)  $r = Gather(IN, $i)  $u = Unsqueeze($r, zeros)  $m = Concat <axis = 0> ($l, $u) }>)",
    R"($s = Shape(IN)  $n = Gather($s, zero)
       $z, OUT = Loop($n, yes, bias) <body = b (int64 $i, bool $c, float[3] $l) => (bool $d, float[3] $m, float[3] $o) {
         $d = Less($i, one)  $r = Gather(IN, $i)  $m = Add($l, $r)  $o = Sin($m) }>)",
    R"(OUT = Loop(trips, yes, IN) <body = b (int64 $i, bool $c, float[?, 3] $l) => (bool $d, float[?, 3] $m) {
         $d = Identity($c)  $r = Slice($l, ones, highs, zeros)  $m = Cos($r) }>)",
    R"(OUT = Loop(trips, yes, IN) <body = b (int64 $i, bool $c, float[?, 3] $l) => (bool $d, float[?, 3] $m) {
         $d = Identity($c)  $r = Slice(IN, zeros, twos, zeros)  $m = Concat <axis = 0> ($l, $r) }>)",
};
// clang-format on

Model Chain(const std::vector<size_t>& steps, bool by_nonzero) {
  std::string nodes = by_nonzero
                          ? "at = NonZero(keep)  list = Squeeze(at, zeros)  v0 = Gather(x, list)"
                          : "v0 = Compress <axis = 0> (x, keep)";
  for (size_t i = 0; i < steps.size(); ++i) {
    nodes += "\n" + absl::StrReplaceAll(kSteps[steps[i]], {{"IN", fmt::format("v{}", i)},
                                                           {"OUT", fmt::format("v{}", i + 1)},
                                                           {"$", fmt::format("s{}", i)}});
  }
  return Parse(17, fmt::format(R"(g (float[n, 3] x, bool[n] keep) => (float[?, 3] v{})
      <int64 zero = {{0}}, int64 one = {{1}}, int64 trips = {{2}}, int64 nine = {{9}}, float two = {{2}}, float tenth = {{0.13}},
       bool yes = {{1}}, int64[1] zeros = {{0}}, int64[1] ones = {{1}}, int64[1] twos = {{2}}, int64[1] lasts = {{-1}},
       int64[1] lows = {{-9999}}, int64[1] highs = {{9223372036854775807}}, int64[2] rows = {{-1, 3}}, int64[2] wide = {{3, -1}},
       int64[2] twice = {{2, 1}}, int64[4] around = {{1, 0, 2, 0}}, float[3] bias = {{0.3, -0.7, 0.9}},
       float[3, 3] w = {{0.5, -1, 0.2, 0.7, 0.1, -0.4, -0.9, 0.6, 0.8}},
       float[3, 1, 3] cube = {{0.5, -1, 0.2, 0.7, 0.1, -0.4, -0.9, 0.6, 0.8}}>
      {{ {} }})",
                               steps.size(), nodes));
}

// The rows that are dropped hold NaN and infinities.
int CountAgreements(const Model& model, std::mt19937& random) {
  const Mended mended = Padded(model);
  int agreed = 0;
  for (const auto& [rows, kept] : {std::pair{4, 0}, {4, 1}, {4, 4}, {6, 3}, {1, 1}}) {
    INFO(kept << " of " << rows << " rows");
    Ints keep(rows);
    std::fill_n(keep.begin(), kept, 1);
    std::ranges::shuffle(keep, random);
    std::vector<double> x;
    for (int i = 0; i < 3 * rows; ++i) {
      x.push_back(keep[i / 3] != 0 ? std::uniform_real_distribution(-2.0, 2.0)(random)
                                   : std::array<double, 3>{NAN, INFINITY, -INFINITY}[random() % 3]);
    }
    agreed += static_cast<int>(
        Agrees(model, mended.model, {{"x", Floats({rows, 3}, x)}, {"keep", Bools({rows}, keep)}}));
  }
  return agreed;
}

TEST_CASE("each operator keeps the padding out of its result", "[fixed-size]") {
  const size_t step = GENERATE(range<size_t>(0, kSteps.size()));
  INFO(kSteps[step]);
  std::mt19937 random(step);
  CHECK(CountAgreements(Chain({step}, step % 2 == 0), random) >= 4);
}

TEST_CASE("random chains after a mask give the original's values", "[fixed-size][property]") {
  const unsigned seed = GENERATE(range(0U, 60U));
  std::mt19937 random(seed);
  std::vector<size_t> steps(2 + random() % 3);
  for (size_t& step : steps) step = random() % kSteps.size();
  INFO(fmt::format("seed {}: steps {}", seed, fmt::join(steps, ", ")));
  CHECK(CountAgreements(Chain(steps, seed % 2 == 0), random) >= 1);
}

TEST_CASE("NonMaxSuppression picks the same boxes in the same order", "[fixed-size]") {
  const int centres = GENERATE(0, 1);
  const std::string settings = GENERATE("many, overlap", "few, overlap, least", "given, overlap");
  const Model model = Parse(13, fmt::format(R"(
      g (float[b, n, 4] boxes, float[b, c, n] scores, int64[1] given) => (int64[?, 3] y)
      <int64[1] many = {{9223372036854775807}}, int64[1] few = {{3}}, float[1] overlap = {{0.25}}, float[1] least = {{-1}}> {{
        corners = Round(boxes)  tied = Round(scores)
        y = NonMaxSuppression <center_point_box = {}> (corners, tied, {}) }})",
                                            centres, settings));
  const Mended mended = Padded(model);
  CHECK(mended.Count("NonMaxSuppression") == 0);
  for (const Sizes& sizes : std::vector<Sizes>{{{"b", 1}, {"c", 1}, {"n", 40}},
                                               {{"b", 3}, {"c", 2}, {"n", 25}},
                                               {{"b", 2}, {"c", 2}, {"n", 1}},
                                               {{"b", 1}, {"c", 2}, {"n", 0}}})
    CHECK(Agrees(model, mended.model, RandomFeeds(model, sizes, {{"given", Int64s({1}, {4})}})));
}

TEST_CASE("Unique and a NonZero of several axes are padded", "[fixed-size]") {
  const Model model = Parse(
      13,
      R"(g (int64[n, 2, m] x) => (int64[?] u, int64[?] first, int64[?] back, int64[?] times, int64[3, ?] at) {
      u, first, back, times = Unique(x)  at = NonZero(x) })");
  const Mended mended = Padded(model);
  for (const int64_t n : {1, 4})
    CHECK(Agrees(model, mended.model, RandomFeeds(model, {{"n", n}, {"m", 3}})));
}

constexpr std::string_view kSelection =
    R"(g (float[500, 4] boxes, float[500] scores) => (float[found, 4] y, int64[found] at)
    <float least = {1}, int64[1] zeros = {0}, int64[1] most = {200}> {
  good = Greater(scores, least)  all = NonZero(good)  list = Squeeze(all, zeros)
  at = Slice(list, zeros, most)  y = Gather(boxes, at) })";

TEST_CASE("outputs keep their places, and the report gives their bounds", "[fixed-size]") {
  const Mended mended = Padded(Parse(13, kSelection));
  std::vector<std::string_view> names;
  for (Value output : mended.model.graph().outputs()) names.push_back(output.name());
  CHECK(names == std::vector<std::string_view>{"y", "at", "y_shape", "at_shape"});
  CHECK_THAT(mended.report.ToText(), ContainsSubstring("Padded: 'y' to float[200, 4]"));
  CHECK_THAT(mended.report.ToJson(), ContainsSubstring(R"("shape_output": "at_shape")"));
  for (Node node : mended.model.graph().AllNodes()) CHECK(node.output().static_shape());
}

TEST_CASE("a given bound cuts all of that size, and says when it did", "[fixed-size]") {
  const Model model = Parse(13, kSelection);
  const Mended mended = Padded(model, {GENERATE("y=3", "at[0]=3", "found=3", " list = 3", "?1=3")});
  CHECK(mended.report.assumptions.size() == 1);
  CHECK(Named(mended.model, "y").static_shape() == Ints{3, 4});
  for (const int count : {0, 3, 4}) {
    std::vector<double> scores(500);
    std::fill_n(scores.begin() + 7, count, 2);
    const Feeds feeds = RandomFeeds(model, {}, {{"scores", Floats({500}, scores)}});
    CHECK(Run(mended.model, feeds).back().IntAt(0) == int(count > 3));
    if (count <= 3) CHECK(Agrees(model, mended.model, feeds));
  }
}

TEST_CASE("a faulty bound is an error that names it", "[fixed-size]") {
  auto error = [](const Options& options) {
    return Check(Parse(13, kSelection), options).status().ToString();
  };
  CHECK_THAT(error({.fixed_size = true, .bounds = {"z=3"}}),
             ContainsSubstring("named 'z'; some are y[0]"));
  CHECK_THAT(error({.fixed_size = true, .bounds = {"y=0"}}), ContainsSubstring("positive number"));
  CHECK_THAT(error({.bounds = {"y=3"}}), ContainsSubstring("--bound needs --fixed-size"));
  const Model taken = Parse(
      13,
      "g (bool[n] x) => (int64[1, ?] y, int64[2] y_shape) { y = NonZero(x)  y_shape = Shape(y) }");
  CHECK_THAT(Check(taken, {.fixed_size = true}).status().ToString(),
             ContainsSubstring("'y_shape'"));
}

TEST_CASE("a Resize to the size of a box needs a bound, inside a Loop too", "[fixed-size]") {
  const Model model = Parse(13, R"(g (float[1, 1, 4, 4] map, int64[n, 2] sides) => (int64[n, 1] y)
      <int64 zero = {0}, bool yes = {1}, int64[2] units = {1, 1}> {
    s = Shape(sides)  count = Gather(s, zero)
    y = Loop(count, yes) <body = b (int64 i, bool go) => (bool on, int64[1] peak) {
      on = Identity(go)  side = Gather(sides, i)  sizes = Concat <axis = 0> (units, side)
      large = Resize <mode = "cubic"> (map, , , sizes)  flat = Flatten(large)
      peak = ArgMax <axis = 1, keepdims = 0> (flat) }> })");
  CHECK(MendCopy(model, {.fixed_size = true})
            .Declined("give --bound 'large[2]=N' --bound 'large[3]=N'"));
  const Mended mended = Padded(model, {"large=9"});
  auto feeds = [&](const Ints& sides) {
    return RandomFeeds(model, {}, {{"sides", Int64s({2, 2}, sides)}});
  };
  CHECK(Agrees(model, mended.model, feeds({9, 2, 1, 7})));
  CHECK(Run(mended.model, feeds({9, 2, 1, 7})).back().IntAt(0) == 0);
  CHECK(Run(mended.model, feeds({3, 10, 1, 7})).back().IntAt(0) == 1);
}

TEST_CASE("a window of such a Resize needs none", "[fixed-size]") {
  const Model model = Parse(
      13,
      R"(g (float[1, 1, 4, 4] map, int64[2] side, int64[2] from, int64[2] to) => (float[1, 1, ?, ?] y)
      <int64[2] units = {1, 1}, int64[2] axes = {2, 3}, int64[2] zeros = {0, 0}, int64[2] most = {5, 6}> {
    sizes = Concat <axis = 0> (units, side)  large = Resize <mode = "linear"> (map, , , sizes)
    part = Slice(large, from, to, axes)  y = Slice(part, zeros, most, axes) })");
  const Mended mended = Padded(model);
  for (const Ints& n : {Ints{300, 7, 120, -5, 140, 6}, Ints{2, 9, 0, 3, 9, 1}}) {
    CHECK(Agrees(model, mended.model,
                 RandomFeeds(model, {},
                             {{"side", Int64s({2}, {n[0], n[1]})},
                              {"from", Int64s({2}, {n[2], n[3]})},
                              {"to", Int64s({2}, {n[4], n[5]})}})));
  }
}

TEST_CASE("what cannot be padded stays right, and the report says what to do", "[fixed-size]") {
  const Model huge = Parse(13, R"(g (bool[100000] keep, float[100000, 1] x) => (float[?, ?] y) {
      some = Compress <axis = 0> (x, keep)  row = Transpose(some)  y = Sub(some, row) })");
  CHECK(MendCopy(huge, {.fixed_size = true}).Declined("over 1 GiB; give --bound 'some[0]=N'"));
  CHECK(Named(Padded(huge, {"some[0]=10"}).model, "y").static_shape() == Ints{10, 10});

  const Model pooled = Parse(13, R"(g (bool[n] keep, float[1, 1, n] x) => (float[1, 1, ?] y) {
      some = Compress <axis = 2> (x, keep)  y = MaxPool <kernel_shape = [2]> (some) })");
  const Mended mended = MendCopy(pooled, {.fixed_size = true});
  CHECK(mended.Declined("no padded form of this MaxPool"));
  CheckSameOutputs(pooled, mended.model, {{{"n", 4}}}, {{"keep", Bools({4}, {1, 0, 1, 1})}});
}

TEST_CASE("a target without such sizes points to the option, and verify knows the contract",
          "[fixed-size]") {
  const Model model = Parse(13, kSelection);
  CHECK(MendCopy(model, For("tensorrt-rtx")).Declined("use --fixed-size"));
  const Mended mended = Padded(model, {}, "tensorrt-rtx");
  const Runner runner = LoadOnnxRuntime().value();
  const Verification same = Verify(model, mended.model, runner).value();
  CHECK(same.verdict == Verdict::kEqual);
  const Model other = Parse(13, absl::StrReplaceAll(kSelection, {{"{200}", "{20}"}}));
  CHECK(Verify(model, Padded(other).model, runner).value().verdict == Verdict::kDifferent);
  CHECK_THAT(Verify(model, Padded(model, {"y=2"}).model, runner).value().ToText(),
             ContainsSubstring("exceeds its --bound"));
}

}  // namespace
}  // namespace onnxmend::testing
