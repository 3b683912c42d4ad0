#include <array>
#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// `nodes` may read x, v, an index i in [0, 3), a flag, and some numbers. It computes y.
Model With(std::string_view nodes, int rank = 2) {
  std::string shape;
  for (int axis = 0; axis < rank; ++axis) shape += axis == 0 ? "?" : ", ?";
  return Parse(17, fmt::format(R"(
    g (float[n, w] x, float[w] v, int64 i, bool flag) => (float[{}] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 back = {{-1}}, bool yes = {{1}},
         int64[1] first = {{0}}> {{
      shape = Shape(x)
      count = Gather(shape, zero)
      {}
    }})",
                               shape, nodes));
}

struct Case {
  const char* name;
  int rank;
  // That are left.
  int loops;
  const char* nodes;
};

constexpr auto kCases = std::to_array<Case>({
    {"edits at fixed places", 2, 0, R"(
      e = SequenceEmpty()  a = SequenceInsert(e, x)  m = Neg(x)  c = SequenceInsert(a, m, zero)
      xx = Concat <axis = 0> (x, x)  d = SequenceInsert(c, xx, back)  f = SequenceErase(d)
      y = ConcatFromSequence <axis = -2> (f))"},
    {"pieces of one size, the last shorter", 2, 0, R"(
      s = SplitToSequence(x, two)  p = SequenceAt(s, back)
      l = SequenceLength(s)  f = Cast <to = 1> (l)  y = Mul(p, f))"},
    {"pieces of computed sizes, picked at run time", 2, 0, R"(
      c = Unsqueeze(count, first)  rest = Sub(c, two)  ones = Constant <value_ints = [1, 1]> ()
      sizes = Concat <axis = 0> (rest, ones)  s = SplitToSequence(x, sizes)  y = SequenceAt(s, i))"},
    {"columns joined end to end", 1, 0, R"(
      s = SplitToSequence <axis = 1, keepdims = 0> (x)  y = ConcatFromSequence <axis = -1> (s))"},
    {"rows joined along another axis", 2, 0, R"(
      s = SplitToSequence(x, one)  y = ConcatFromSequence <axis = 1> (s))"},
    {"rows stacked last", 3, 0, R"(
      s = SplitToSequence(x)  y = ConcatFromSequence <axis = -1, new_axis = 1> (s))"},
    {"unlike items picked at run time", 2, 0, R"(
      t = Transpose(x)  u = Unsqueeze(v, first)  s = SequenceConstruct(x, t, u)
      j = Sub(back, i)  y = SequenceAt(s, j))"},
    {"edits of a list whose length varies", 2, 0, R"(
      s = SplitToSequence <keepdims = 0> (x)  a = SequenceInsert(s, v, i)  r = SequenceErase(a, one)
      y = ConcatFromSequence <axis = 0, new_axis = 1> (r))"},
    {"two appends a trip after a first item, or no trip", 2, 1, R"(
      start = SequenceConstruct(v)
      s, last = Loop(i, yes, start, v) <body = b (int64 t, bool c, seq(float[?]) l, float[w] h)
          => (bool c2, seq(float[?]) l3, float[w] h2) {
        c2 = Identity(c)  row = Gather(x, t)  h2 = Add(h, row)
        l2 = SequenceInsert(l, h2)  l3 = SequenceInsert(l2, row) }>
      all = ConcatFromSequence <axis = 0, new_axis = 1> (s)  y = Add(all, last))"},
    {"appends until a break", 1, 1, R"(
      start = SequenceEmpty()
      s = Loop(count, yes, start) <body = b (int64 t, bool c, seq(float[?]) l) => (bool c2, seq(float[?]) l2) {
        c2 = Less(t, i)  row = Gather(x, t)  l2 = SequenceInsert(l, row) }>
      y = ConcatFromSequence <axis = 0> (s))"},
    {"a list of states", 2, 1, R"(
      start = SequenceConstruct(x, x)
      s = Loop(count, , start) <body = b (int64 t, bool c, seq(float[?, ?]) l) => (bool c2, seq(float[?, ?]) l2) {
        c2 = Identity(c)  p = SequenceAt(l, zero)  q = SequenceAt(l, one)  sum = Add(p, q)
        l2 = SequenceConstruct(q, sum) }>
      y = SequenceAt(s, back))"},
    {"items that grow, over a fixed number of trips", 1, 0, R"(
      start = SequenceConstruct(v)
      s = Loop(two, yes, start) <body = b (int64 t, bool c, seq(float[?]) l) => (bool c2, seq(float[?]) l2) {
        c2 = Identity(c)  p = SequenceAt(l, back)  q = Concat <axis = 0> (p, v)  l2 = SequenceInsert(l, q) }>
      y = ConcatFromSequence <axis = 0> (s))"},
    {"a map over rows", 2, 1, R"(
      s = SplitToSequence <keepdims = 0> (x)
      m = SequenceMap(s, v) <body = b (float[?] p, float[?] q) => (float[?] r) { r = Mul(p, q) }>
      y = ConcatFromSequence <axis = 1, new_axis = 1> (m))"},
    {"lists from an If", 2, 0, R"(
      s = If(flag) <then_branch = t () => (seq(float[?, ?]) p) { m = Neg(x)  p = SequenceConstruct(x, m) },
                    else_branch = e () => (seq(float[?, ?]) q) { a = Abs(x)  q = SequenceConstruct(a, x) }>
      y = ConcatFromSequence <axis = 1> (s))"},
    {"an Optional that one branch leaves empty", 2, 0, R"(
      o = If(flag) <then_branch = t () => (optional(float[?, ?]) p) { p = Optional <type = float[?, ?]> () },
                    else_branch = e () => (optional(float[?, ?]) q) { a = Abs(x)  q = Optional(a) }>
      has = OptionalHasElement(o)
      y = If(has) <then_branch = t2 () => (float[?, ?] r) { r = OptionalGetElement(o) },
                   else_branch = e2 () => (float[?, ?] u) { u = Neg(x) }>)"},
});

TEST_CASE("sequences and Optionals become tensors", "[sequences]") {
  const Case c = GENERATE(from_range(kCases));
  INFO(c.name);
  const Model model = With(c.nodes, c.rank);
  const Mended mended = MendCopy(model, For("tensorrt-8.6"));

  INFO(mended.report.ToText());
  for (Node node : mended.model.graph().AllNodes()) {
    for (Value output : node.outputs())
      CHECK((output.facts().kind == ValueKind::kTensor && !output.facts().has_element));
  }
  CHECK(mended.Count("Loop") == c.loops);
  for (const int64_t i : {0, 1, 2}) {
    CheckSameOutputs(model, mended.model, {{{"n", 3}, {"w", 1}}, {{"n", 6}, {"w", 4}}},
                     {{"i", Int64s({}, {i})}, {"flag", Bools({}, {i % 2})}});
  }
}

// A random nest of appends, Ifs and Loops that grows the list `from`.
class Appends {
 public:
  explicit Appends(unsigned seed) : random_(seed) {}

  std::string Grow(std::string from, const std::string& to, const std::string& counter, int depth) {
    std::string nodes;
    for (int left = static_cast<int>(random_() % 2); left >= 0; --left) {
      const std::string k = std::to_string(next_++);
      const std::string result = left == 0 ? to : "l" + k;
      const unsigned kind = depth == 0 ? 0 : random_() % 4 + (depth == 3 ? 2 : 0);
      if (kind == 0) {
        nodes += fmt::format(
            "f{0} = Cast <to = 1> ({1})  g{0} = Constant <value_float = {0}.0> ()  h{0} = Mul(v, "
            "g{0})  "
            "item{0} = Add(h{0}, f{0})  {2} = SequenceInsert({3}, item{0})\n",
            k, counter, result, from);
      } else if (kind % 2 == 1) {
        const std::string then = Grow(from, "p" + k, counter, depth - 1);
        const std::string otherwise = random_() % 2 == 0
                                          ? fmt::format("q{} = Identity({})", k, from)
                                          : Grow(from, "q" + k, counter, depth - 1);
        nodes += fmt::format(
            "c{0} = Less({1}, i)  {2} = If(c{0}) <then_branch = t{0} () => (seq(float[w]) p{0}) {{ "
            "{3} }},"
            " else_branch = e{0} () => (seq(float[w]) q{0}) {{ {4} }}>\n",
            k, counter, result, then, otherwise);
      } else {
        const char* trips = random_() % 2 == 0 ? "count" : "i";
        nodes += fmt::format(
            "{1} = Loop({2}, yes, {3}) <body = b{0} (int64 t{0}, bool c{0}, seq(float[w]) a{0}) => "
            "(bool d{0}, seq(float[w]) z{0}) {{"
            " d{0} = Identity(c{0})  {4} }}>\n",
            k, result, trips, from, Grow("a" + k, "z" + k, "t" + k, depth - 1));
      }
      from = result;
    }
    return nodes;
  }

 private:
  std::mt19937 random_;
  int next_ = 0;
};

TEST_CASE("appends under Ifs and in nested Loops become tensors", "[sequences]") {
  const unsigned seed = GENERATE(range(0U, 16U));
  const std::string start =
      seed % 2 == 0 ? "start = SequenceEmpty()\n" : "start = SequenceConstruct(v)\n";
  const std::string nodes =
      start + Appends(seed).Grow("start", "grown", "one", 3) +
      "s = SequenceInsert(grown, v)  y = ConcatFromSequence <axis = 0, new_axis = 1> (s)";
  INFO(nodes);
  const Model model = With(nodes);
  const Mended mended = Repair(model, For(seed % 4 < 2 ? "tensorrt-8.6" : "tensorrt"));
  for (Node node : mended.model.graph().AllNodes()) {
    for (Value output : node.outputs()) CHECK(output.facts().kind == ValueKind::kTensor);
  }
  for (const int64_t i : {0, 1, 2}) {
    CheckSameOutputs(model, mended.model, {{{"n", 0}, {"w", 2}}, {{"n", 3}, {"w", 4}}},
                     {{"i", Int64s({}, {i})}});
  }
}

TEST_CASE("stacking proves nothing of the tensors that were not appended", "[sequences]") {
  auto appending = [](std::string_view start, std::string_view step) {
    return Parse(17, fmt::format(R"(
      g (float[k, a, 2] x, float[a, 2] u, float[b, 2] v, int64 i, bool flag) => (float[?, ?, 2] y) <bool yes = {{1}}> {{
        start = {}
        s = Loop(i, yes, start) <body = body (int64 t, bool c, seq(float[?, 2]) l) => (bool d, seq(float[?, 2]) m) {{
          d = Identity(c)  m = {} }}>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (s) }})",
                                 start, step));
  };
  const Model guarded = appending("SequenceConstruct(u)", R"(If(flag) <
      then_branch = t1 () => (seq(float[?, 2]) p) { p = SequenceInsert(l, v) },
      else_branch = e1 () => (seq(float[?, 2]) q) { q = Identity(l) }>)");
  const Mended left = MendCopy(guarded, For("tensorrt"));
  CHECK(left.report.blockers() > 0);
  CheckSameOutputs(guarded, left.model, {{{"k", 1}, {"a", 0}, {"b", 3}}},
                   {{"i", Int64s({}, {2})}, {"flag", Bools({}, {0})}});

  const Model split = appending("SplitToSequence <keepdims = 0> (x)", "SequenceInsert(l, v)");
  const Mended mended = Repair(split, For("tensorrt"));
  CheckSameOutputs(split, mended.model, {{{"k", 0}, {"a", 4}, {"b", 3}}}, {{"i", Int64s({}, {2})}});
  CheckSameOutputs(split, mended.model, {{{"k", 2}, {"a", 1}, {"b", 3}}}, {{"i", Int64s({}, {0})}});
}

TEST_CASE("ONNX Runtime keeps its sequences, unless the opset has none", "[sequences]") {
  const Model model = With(kCases[1].nodes);
  CHECK(Repair(model).Count("SplitToSequence") == 1);
  const Mended old = Repair(model, {.opset = 10});
  CHECK(old.model.opset() == 10);
  CheckSameOutputs(model, old.model, {{{"n", 5}, {"w", 2}}});
}

TEST_CASE("an append under a condition on the item's own size leaves a model that runs",
          "[sequences]") {
  const Model model = Parse(17, R"(
    g (float[n, w] x) => (float[?, ?, ?] y) <bool yes = {1}, int64 one = {1}, int64 zero = {0}> {
      sizes = Shape(x)  rows = Gather(sizes, zero)  start = SequenceConstruct(x)
      s = Loop(rows, yes, start) <body = b (int64 t, bool c, seq(float[?, ?]) l) => (bool c2, seq(float[?, ?]) l2) {
        c2 = Identity(c)  single = Equal(rows, one)
        l2 = If(single) <then_branch = t () => (seq(float[?, ?]) p) { p = SequenceInsert(l, x) },
                         else_branch = e () => (seq(float[?, ?]) q) { q = Identity(l) }> }>
      y = ConcatFromSequence <axis = 0, new_axis = 1> (s) })");
  CheckSameOutputs(model, MendCopy(model, For("tensorrt")).model,
                   {{{"n", 1}, {"w", 2}}, {{"n", 3}, {"w", 2}}, {{"n", 0}, {"w", 4}}});
}

TEST_CASE("a sequence that no tensor can stand for stays, with the reason", "[sequences]") {
  const Options options = For("tensorrt");
  CHECK(MendCopy(With(R"(
    start = SequenceEmpty()
    s = Loop(count, yes, start) <body = b (int64 t, bool c, seq(float[?]) l) => (bool c2, seq(float[?]) l2) {
      c2 = Identity(c)  end = Unsqueeze(t, first)  p = Slice(v, first, end)  l2 = SequenceInsert(l, p) }>
    y = ConcatFromSequence <axis = 0> (s))",
                      1),
                 options)
            .Declined("tensors of one shape"));
  CHECK(MendCopy(With(R"(
    s = If(flag) <then_branch = t () => (seq(float[?, ?]) p) { p = SequenceConstruct(x) },
                  else_branch = e () => (seq(float[?, ?]) q) { u = Unsqueeze(v, first)  q = SequenceConstruct(x, u) }>
    y = ConcatFromSequence <axis = 0> (s))"),
                 options)
            .Declined("depends on an If"));
  // The inner Loop's length follows the outer one's counter.
  CHECK(MendCopy(With(R"(
    start = SequenceEmpty()
    s = Loop(count, yes, start) <body = b (int64 t, bool c, seq(float[?]) l) => (bool c2, seq(float[?]) l2) {
      c2 = Identity(c)
      l2 = Loop(t, yes, l) <body = b2 (int64 u, bool d, seq(float[?]) m) => (bool d2, seq(float[?]) m2) {
        d2 = Identity(d)  m2 = SequenceInsert(m, v) }> }>
    y = ConcatFromSequence <axis = 0> (s))",
                      1),
                 options)
            .Declined("bounded number"));
  CHECK(MendCopy(With("s = SequenceConstruct(x, x)  y = SequenceAt(s, two)"), options)
            .Declined("outside a sequence of 2"));
  CHECK(MendCopy(Parse(17, "g (seq(float[2]) s, int64 i) => (float[2] y) { y = SequenceAt(s, i) }"),
                 options)
            .Declined("input of the model"));
  CHECK(
      MendCopy(Parse(17, "g (float[2] x) => (seq(float[1]) s) { s = SplitToSequence(x) }"), options)
          .Declined("output of the model"));
}

}  // namespace
}  // namespace onnxmend::testing
