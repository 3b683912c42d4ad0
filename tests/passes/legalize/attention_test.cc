// With queries of zeros and one-hot values, a result shows the weight of each key. `./dev
// node-tests` has ONNX's own values for every form.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

constexpr double kThird = 1.0 / 3;
const Feeds kOneHot = {{"q", Floats({1, 1, 2, 3}, {0})},
                       {"k", Floats({1, 1, 3, 3}, {1})},
                       {"v", Floats({1, 1, 3, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1})}};

TEST_CASE("Attention follows the corrected standard on every target", "[attention]") {
  struct Case {
    int opset;
    std::string call;
    std::vector<double> weights;
  };
  const Case c = GENERATE(values<Case>({
      {24, "<is_causal = 1> (q, k, v, , , , count)", {.5, .5, 0, kThird, kThird, kThird}},
      {23, "(q, k, v, rows)", {0, 0, 0, .5, 0, .5}},
      {23, "<is_causal = 1> (q, k, v, late)", {0, 0, 0, 0, 1, 0}},
      {23, "<softcap = 2.0> (q, k, v, late)", {0, .5, .5, 0, .5, .5}},
      {24, "(q, k, v, short)", {0, 1, 0, 0, 1, 0}},
      {25, "<left_window_size = 0, right_window_size = 1> (q, k, v)", {.5, .5, 0, 0, .5, .5}},
  }));
  const std::string target = GENERATE("onnxruntime-1.24", "tensorrt-8.6", "tensorrt");
  CAPTURE(c.call, target);
  const Model model = Parse(c.opset, fmt::format(R"(
    g (float[b, 1, 2, 3] q, float[b, 1, 3, 3] k, float[b, 1, 3, 3] v) => (float[b, 1, 2, 3] y)
      <int64[1] count = {{3}}, bool[2, 3] rows = {{0, 0, 0, 1, 0, 1}}, bool[2, 3] late = {{0, 1, 1, 0, 1, 1}}, bool[2, 2] short = {{0, 1, 0, 1}}> {{
      y = Attention {} }})",
                                                 c.call));
  CheckOutputs(Repair(model, For(target)).model, kOneHot, {Floats({1, 1, 2, 3}, c.weights)});
}

TEST_CASE("Attention keeps its kernel where that can be made right", "[attention]") {
  const Model masked = Parse(23, R"(
    g (float[b, s, 8] q, float[b, t, 8] k, bool[b, 1, s, t] mask) => (float[b, s, 8] y) {
      y = Attention <q_num_heads = 2, kv_num_heads = 2> (q, k, k, mask) })");
  const Mended mended = Repair(masked);
  CHECK(mended.Count("Attention") == 1);
  CheckSameOutputs(Repair(masked, {.opset = 17}).model, mended.model,
                   {{{"b", 3}, {"s", 4}, {"t", 2}}, {{"b", 4}, {"s", 2}, {"t", 1}}});
  CHECK_THAT(masked, HasNoBlockers("onnxruntime-1.28"));
  CHECK_THAT(Parse(25, R"(g (float[b, 2, s, 4] q) => (float[b, 2, s, 4] y) {
               y = Attention <left_window_size = 2> (q, q, q) })"),
             HasNoBlockers("onnxruntime-1.32"));
}

TEST_CASE("spelt-out Attention equals the kernel with grouped heads and a cache", "[attention]") {
  const Model model = Parse(23, R"(
    g (float[b, s, 8] q, float[b, s, 4] k, float[b, s, 6] v, float[b, 2, p, 2] pk, float[b, 2, p, 3] pv)
        => (float[?, ?, ?] y, float[?, ?, ?, ?] nk, float[?, ?, ?, ?] nv) {
      y, nk, nv = Attention <q_num_heads = 4, kv_num_heads = 2, is_causal = 1, scale = 0.3> (q, k, v, , pk, pv) })");
  const Mended mended = Repair(model, For("tensorrt-8.6"));
  CHECK(mended.Count("Attention") == 0);
  CheckSameOutputs(model, mended.model,
                   {{{"b", 1}, {"s", 1}, {"p", 4}}, {{"b", 2}, {"s", 3}, {"p", 2}}});
}

TEST_CASE("unidirectional MultiHeadAttention equals the kernel at any number of keys",
          "[attention]") {
  const Model model = Parse(17, R"(
    g (float[b, s, 4] q, float[b, t, 4] k, float[b, t, 4] v) => (float[b, s, 4] y) {
      y = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, k, v) })",
                            R"("com.microsoft": 1)");
  CheckSameOutputs(model, Repair(model, For("tensorrt-8.6")).model,
                   {{{"b", 2}, {"s", 3}, {"t", 7}},
                    {{"b", 1}, {"s", 1}, {"t", 3}},
                    {{"b", 1}, {"s", 4}, {"t", 2}}});
}

TEST_CASE("RotaryEmbedding's shared angles are given to each sample", "[attention]") {
  const Model model = Parse(
      23,
      GENERATE(
          R"(g (float[b, 2, s, 4] x, float[1, s, 2] c, float[1, s, 2] n) => (float[b, 2, s, 4] y) { y = RotaryEmbedding (x, c, n) })",
          R"(g (float[b, s, 8] x, float[3, 2] c, float[3, 2] n, int64[1, s] p) => (float[b, s, 8] y) {
           y = RotaryEmbedding <num_heads = 2> (x, c, n, p) })"));
  CHECK_FALSE(TryRun(model, RandomFeeds(model, {{"b", 3}, {"s", 2}})));
  const Mended mended = Repair(model);
  CHECK(mended.Count("RotaryEmbedding") == 1);
  CheckSameOutputs(Repair(model, {.opset = 17}).model, mended.model,
                   {{{"b", 3}, {"s", 2}}, {{"b", 1}, {"s", 3}}});
}

}  // namespace
}  // namespace onnxmend::testing
