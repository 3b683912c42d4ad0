#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// "#" stands for the batch size, and "#2", "#3" and "#6" for its multiples.
Model AtBatch(int batch, std::string_view nodes, std::string_view constants) {
  const std::string text =
      fmt::format("g (float[#, 3, 4] x) => (y) <float[4, 4] w = {{{}}}, {}> {{ {} }}",
                  RandomList(16, -9, 9, 0.1), constants, nodes);
  auto times = [&](int factor) { return std::to_string(batch * factor); };
  return Parse(17,
               absl::StrReplaceAll(
                   text, {{"#2", times(2)}, {"#3", times(3)}, {"#6", times(6)}, {"#", times(1)}}));
}

TEST_CASE("a freed batch gives what an export at that batch gives", "[free-batch]") {
  const auto [nodes, constants] = GENERATE(table<const char*, const char*>({
      {"f = Reshape(x, s)  y = Softmax(f)", "int64[2] s = {#, 12}"},
      {"f = Reshape(x, s)  g = Gemm(f, w)  y = Reshape(g, t)",
       "int64[2] s = {#3, 4}, int64[3] t = {#, -1, 4}"},
      // As in PyTorch's multi-head attention: the batch merges with the heads, and then with the
      // tokens.
      {R"(t = Transpose <perm = [1, 0, 2]> (x)  h = Reshape(t, heads)  q = Transpose <perm = [1, 0, 2]> (h)
          k = Transpose <perm = [1, 2, 0]> (h)  a = MatMul(q, k)  v = MatMul(a, q)  u = Transpose <perm = [1, 0, 2]> (v)
          f = Reshape(u, rows)  g = Gemm(f, w)  r = Reshape(g, back)  y = Transpose <perm = [1, 0, 2]> (r))",
       "int64[3] heads = {3, #2, 2}, int64[2] rows = {#3, 4}, int64[3] back = {3, #, 4}"},
      {"e = Expand(token, s)  y = Concat <axis = 1> (e, x)",
       "float[1, 1, 4] token = {1, 2, 3, 4}, int64[3] s = {#, 1, 4}"},
      {"f = Reshape(x, s)  t = Tile(bias, r)  a = Add(f, t)  y = Reshape(a, back)",
       "int64[2] s = {#3, 4}, float[3, 1] bias = {1, 2, 3}, int64[2] r = {#, 1}, int64[3] back = "
       "{#, 3, 4}"},
      {"y = Resize <mode = \"linear\"> (x, , , s)", "int64[3] s = {#, 3, 8}"},
      {"t = Transpose <perm = [1, 0, 2]> (x)  h = ConstantOfShape(s)  v = Unsqueeze(w, first)  o, "
       "l = RNN <hidden_size = 4> (t, v, v, , , h)  y = Squeeze(l, first)",
       "int64[3] s = {1, #, 4}, int64[1] first = {0}"},
      {"f = Reshape(x, s)  r = Range(two, end, three)  y = Gather(f, r)",
       "int64[2] s = {#3, 4}, int64 two = {2}, int64 three = {3}, int64 end = {#3}"},
  }));
  const int baked = GENERATE(1, 5);
  INFO(nodes << " at " << baked);
  const Mended mended = Repair(AtBatch(baked, nodes, constants), {.free_batch = "N"});
  CHECK(mended.model.graph().inputs()[0].shape()->at(0).ToString() == "N");
  for (const int batch : {1, 2, 7}) {
    const Model expected = AtBatch(batch, nodes, constants);
    const Feeds feeds = RandomFeeds(expected, {});
    CheckOutputs(mended.model, feeds, Run(expected, feeds), 1e-4);
  }
}

TEST_CASE("an output that was made to the batch's size follows it", "[free-batch]") {
  const std::string nodes =
      GENERATE("s = Shape(x)  y = ConstantOfShape(s)", "u = Unsqueeze(x, one)  y = Squeeze(u)");
  const Mended mended = Repair(AtBatch(2, nodes, "int64[1] one = {1}"), {.free_batch = "N"});
  for (const int64_t batch : {1, 3})
    CHECK(Run(mended.model, RandomFeeds(mended.model, {{"N", batch}}))[0].shape() ==
          Ints{batch, 3, 4});
}

TEST_CASE("a model that mixes its samples is refused, with the node", "[free-batch]") {
  const std::string nodes = GENERATE(
      "bad = ReduceMean <axes = [0]> (x)  y = Sub(x, bad)",
      "bad = Softmax <axis = 0> (x)  y = Neg(bad)",
      "f = Flatten(x)  bad = ReduceMax <axes = [0]> (f)  y = Neg(bad)",
      "bad = Slice(x, zero, one, zero)  y = Neg(bad)",
      "bad = Concat <axis = 0> (x, x)  y = Neg(bad)", "bad = Gather(x, zero)  y = Neg(bad)",
      "f = Flatten(x)  t = Transpose(f)  bad = MatMul(f, t)  y = Neg(bad)");
  INFO(nodes);
  const Model model = AtBatch(GENERATE(1, 5), nodes, "int64[1] zero = {0}, int64[1] one = {1}");
  CHECK_THAT(Check(model, {.free_batch = "N"}).status().ToString(),
             ContainsSubstring(" 'bad': it mixes"));
}

TEST_CASE("constants that differ by sample, and a batch that is no number, are refused",
          "[free-batch]") {
  CHECK_THAT(Check(AtBatch(2, "y = Add(x, c)", "float[2, 1, 1] c = {1, 2}"), {.free_batch = "N"})
                 .status()
                 .ToString(),
             ContainsSubstring("'c' holds something else for each sample"));
  const Model dynamic = Parse(
      17, "g (float[n, t, 4] x) => (float[?, ?] y) <int64[2] s = {1, -1}> { y = Reshape(x, s) }");
  CHECK_THAT(Check(dynamic, {.free_batch = "N"}).status().ToString(),
             ContainsSubstring("--input-shape"));
}

TEST_CASE("a batch is freed beside a dynamic size, in every input that has it", "[free-batch]") {
  auto model = [](int batch) {
    return Parse(17,
                 fmt::format(R"(g (float[{0}, t, 4] x, float[{0}, t] mask) => (float[?, ?, 2, 2] y)
        <int64[1] batch = {{{0}}}, int64[2] heads = {{2, 2}}, int64[1] last = {{2}}> {{
      u = Unsqueeze(mask, last)  m = Mul(x, u)  length = Shape <start = 1, end = 2> (m)
      s = Concat <axis = 0> (batch, length, heads)  y = Reshape(m, s) }})",
                             batch));
  };
  const Feeds feeds = RandomFeeds(model(3), {{"t", 5}});
  CheckOutputs(Repair(model(1), {.free_batch = "N"}).model, feeds, Run(model(3), feeds));
}

}  // namespace
}  // namespace onnxmend::testing
