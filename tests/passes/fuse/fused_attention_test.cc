#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kAttentionSizes = {
    {{"n", 2}, {"m", 5}}, {{"n", 1}, {"m", 1}}, {{"n", 3}, {"m", 8}}};

// Each makes q and v, [n, 2, m, 4], and kt, [n, 2, 4, m].
const std::string kThreeLayers = R"(
    q0 = MatMul(x, wq) q1 = Add(q0, bias) k1 = MatMul(x, wk) v0 = MatMul(x, wv) v1 = Add(bias, v0)
    q2 = Reshape(q1, heads) k2 = Reshape(k1, heads) v2 = Reshape(v1, heads)
    q = Transpose <perm = [0, 2, 1, 3]> (q2) kt = Transpose <perm = [0, 2, 3, 1]> (k2)
    v = Transpose <perm = [0, 2, 1, 3]> (v2) )";
const std::string kOneLayer = R"(
    j = MatMul(x, wide) j1 = Reshape(j, thirds) j2 = Transpose <perm = [2, 0, 3, 1, 4]> (j1)
    q = Gather(j2, i0) k = Gather(j2, i1) v = Gather(j2, i2) kt = Transpose <perm = [0, 1, 3, 2]> (k) )";
const std::string kInterleaved = R"(
    j = MatMul(x, wide) j1 = Reshape(j, by_head) j2 = Transpose <perm = [0, 2, 1, 3]> (j1)
    k, q0, v = Split <axis = -1> (j2) q = Mul(q0, scale) kt = Transpose <perm = [0, 1, 3, 2]> (k) )";
const std::string kPositionsFirst = R"(
    t = Transpose <perm = [1, 0, 2]> (x) j = MatMul(t, wide) q1, k1, v1 = Split <axis = 2> (j)
    q2 = Reshape(q1, heads) k2 = Reshape(k1, heads) v2 = Reshape(v1, heads)
    q = Transpose <perm = [1, 2, 0, 3]> (q2) kt = Transpose <perm = [1, 2, 3, 0]> (k2)
    v = Transpose <perm = [1, 2, 0, 3]> (v2) )";
const std::string kNoLayer = R"(
    j = Reshape(x, heads) q = Transpose <perm = [0, 2, 1, 3]> (j) k = Sin(q) v = Cos(q)
    kt = Transpose <perm = [0, 1, 3, 2]> (k) )";

// From the scores s to the weights p.
const std::vector<std::string> kWeighings = {
    "p = Softmax(s)",
    "d = Div(s, scale) a = Add(d, by_key) p = Softmax <axis = 3> (a)",
    "a = Add(table, s) d = Mul(a, scale) e = Add(d, by_key) p = Softmax(e)",
    "d = Mul(scale, s) a = Where(seen, d, lowest) p = Softmax(a)",
    "h = Where(seen, nothing, lowest) a = Add(s, h) p = Softmax(a)",
    "a = Add(s, table) e = Where(seen, lowest, a) p = Softmax(e)",
    R"(h = Where(seen, nothing, never) a = Add(s, h) u = Softmax(a) bad = IsNaN(u)
       p = Where(bad, nothing, u))",
};

Model Attending(const std::string& projections, const std::string& weighing,
                const std::string& more_outputs = "") {
  return Parse(17,
               fmt::format(
                   R"(g (float[n, m, 8] x, float[n, 1, 1, m] by_key, float[2, m, 1] by_query,
            bool[n, 1, m, 1] asks, bool[n, 1, 1, m] answers)
         => (float[n, m, 8] y{})
      <float[8, 8] wq = {{{}}}, float[8, 8] wk = {{{}}}, float[8, 8] wv = {{{}}}, float[8, 24] wide = {{{}}},
       float[8] bias = {{{}}}, int64[4] heads = {{0, 0, 2, 4}}, int64[5] thirds = {{0, 0, 3, 2, 4}},
       int64[4] by_head = {{0, 0, 2, 12}}, int64[3] joined = {{0, 0, 8}}, int64 i0 = {{0}}, int64 i1 = {{1}},
       int64 i2 = {{2}}, int64[1] first = {{0}}, float scale = {{0.7}}, float nothing = {{0}}, float mild = {{-10}},
       float lowest = {{-3.4028234e38}}, float never = {{-inf}}> {{
        some = ReduceSum(by_key, first) table = Mul(by_query, some) seen = And(asks, answers)
        {} s = MatMul(q, kt) {} o = MatMul(p, v) o1 = Transpose <perm = [0, 2, 1, 3]> (o) y = Reshape(o1, joined) }})",
                   more_outputs, RandomList(64, -4, 4, 0.125, 1), RandomList(64, -4, 4, 0.125, 2),
                   RandomList(64, -4, 4, 0.125, 3), RandomList(192, -4, 4, 0.125, 4),
                   RandomList(8, -4, 4, 0.25), projections, weighing));
}

// In one of the runs a query sees no key.
void CheckSameAttention(const Model& model, const Model& fused) {
  CheckSameOutputs(model, fused, kAttentionSizes);
  CheckSameOutputs(
      model, fused, {{{"n", 1}, {"m", 3}}},
      {{"asks", Bools({1, 1, 3, 1}, {0, 1, 1})}, {"answers", Bools({1, 1, 1, 3}, {1, 0, 1})}});
}

TEST_CASE("attention and its projections become one of ONNX Runtime's operators", "[fuse]") {
  const std::string projections =
      GENERATE(kThreeLayers, kOneLayer, kInterleaved, kPositionsFirst, kNoLayer);
  const std::string weighing = GENERATE(from_range(kWeighings));
  CAPTURE(projections, weighing);
  const Model model = Attending(projections, weighing);
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count(projections == kNoLayer ? "MultiHeadAttention" : "Attention") == 1);
  CHECK(mended.Count("MatMul") + mended.Count("Softmax") == 0);
  CHECK(mended.model.opset() == 17);
  CheckSameAttention(model, mended.model);
}

TEST_CASE("other targets get the standard's Attention", "[fuse]") {
  const std::string weighing = GENERATE(from_range(kWeighings));
  CAPTURE(weighing);
  const Model model = Attending(kThreeLayers, weighing);
  const Mended mended = Repair(model, For("openvino", {.fuse = true}));
  CHECK(FirstOf(mended.model, "Attention").is_standard());
  CHECK(mended.Count("Softmax") == 0);
  CHECK(Repair(model, For("opencv", {.fuse = true})).Count("Softmax") == 1);
  CheckSameAttention(model, mended.model);
}

TEST_CASE("a projection that is read elsewhere is not computed twice", "[fuse]") {
  const Model model = Attending(kThreeLayers, kWeighings[1], ", float[n, 2, m, 4] v");
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count("MultiHeadAttention") == 1);
  CHECK(mended.Count("MatMul") == 3);
  CheckSameAttention(model, mended.model);
}

TEST_CASE("what only resembles attention stays", "[fuse]") {
  const auto [weighing, outputs] = GENERATE(table<std::string, std::string>({
      {"p = Softmax <axis = 2> (s)", ""},
      {"a = Where(seen, s, mild) p = Softmax(a)", ""},
      {"a = Mul(s, by_key) p = Softmax(a)", ""},
      {"a = Mul(s, mild) p = Softmax(a)", ""},
      {"a = Mul(s, nothing) p = Softmax(a)", ""},
      {"a = Tanh(s) p = Softmax(a)", ""},
      {"a = Sub(table, s) p = Softmax(a)", ""},
      {"p = Softmax(s)", ", float[n, 2, m, m] p"},
  }));
  CAPTURE(weighing, outputs);
  CHECK(Repair(Attending(kThreeLayers, weighing, outputs), {.fuse = true}).Count("Softmax") == 1);
}

TEST_CASE("attention stays where the model itself may leave it no sample or key", "[fuse]") {
  const std::string cut = GENERATE("Compress <axis = 0> (x, keep)", "Slice(x, one, end, zero)",
                                   "Slice(x, one, end, two)");
  CAPTURE(cut);
  const Model model = Parse(17, fmt::format(R"(
      g (float[n, 2, m, 4] x, bool[n] keep) => (float[?, 2, ?, 4] y)
      <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] end = {{9999999999}}> {{
        q = {} kt = Transpose <perm = [0, 1, 3, 2]> (q)
        s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, q) }})",
                                            cut));
  CHECK(Repair(model, {.fuse = true}).Count("Softmax") == 1);
}

TEST_CASE("masks follow the scores through a Reshape, and heads may lie in the batch", "[fuse]") {
  const std::string graph = GENERATE(
      R"(g (float[n, 6, 5, 4] x, float[2, 5, 5] a, float[3, 1, 5, 5] b) => (float[?, 2, 5, 4] y)
         <int64[4] flat = {-1, 2, 5, 4}, int64[5] apart = {-1, 3, 2, 5, 5}, int64[4] back = {-1, 2, 5, 5}> {
           q = Reshape(x, flat) kt = Transpose <perm = [0, 1, 3, 2]> (q) s = MatMul(q, kt) t = Add(s, a)
           u = Reshape(t, apart) w = Add(u, b) z = Reshape(w, back) p = Softmax(z) y = MatMul(p, q) })",
      R"(g (float[n, 3, 4] q, float[n, 4, m] kt, float[n, m, 6] v, float[m] a) => (float[n, 3, 6] y) {
           s = MatMul(q, kt) t = Add(s, a) p = Softmax(t) y = MatMul(p, v) })");
  CAPTURE(graph);
  const Model model = Parse(17, graph);
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count("MultiHeadAttention") == 1);
  CheckSameOutputs(model, mended.model, kAttentionSizes);
}

TEST_CASE("a mask may have more rows than there are queries", "[fuse]") {
  const Model model = Parse(17, R"(
      g (float[n, 2, s, 4] q, float[n, 2, 4, m] kt, float[n, 2, m, 4] v, float[n, 1, r, c] mask)
        => (float[n, 2, ?, 4] y) { s = MatMul(q, kt) t = Add(s, mask) p = Softmax(t) y = MatMul(p, v) })");
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count("MultiHeadAttention") == 1);
  for (const auto& [queries, rows, columns] : {std::array{3, 3, 5}, {1, 4, 5}, {3, 1, 1}})
    CheckSameOutputs(model, mended.model,
                     {{{"n", 2}, {"m", 5}, {"s", queries}, {"r", rows}, {"c", columns}}});
}

TEST_CASE("however a projection is cut into heads, the fusion computes the same",
          "[fuse][property]") {
  const unsigned seed = GENERATE(range(0U, 40U));
  std::mt19937 random(seed);
  // The wide layer's 24 columns are three parts, two heads and four entries, in any order.
  Ints order = {0, 1, 2};
  std::ranges::shuffle(order, random);
  const Ints lengths = {3, 2, 4};
  auto place = [&](int64_t role) { return 2 + (std::ranges::find(order, role) - order.begin()); };
  Ints parts = {0, 1, 2};
  std::ranges::shuffle(parts, random);
  const std::string projections = fmt::format(
      "cut = Constant <value_ints = [0, 0, {}, {}, {}]> () j = MatMul(x, wide) j1 = Reshape(j, "
      "cut) "
      "j2 = Transpose <perm = [{}, 0, {}, 1, {}]> (j1) q = Gather(j2, i{}) k = Gather(j2, i{}) v = "
      "Gather(j2, i{}) "
      "kt = Transpose <perm = [0, 1, 3, 2]> (k)",
      lengths[order[0]], lengths[order[1]], lengths[order[2]], place(0), place(1), place(2),
      parts[0], parts[1], parts[2]);
  CAPTURE(seed, projections);
  const Model model = Attending(projections, kWeighings[random() % kWeighings.size()]);
  const Mended mended = Repair(model, {.fuse = true});
  CHECK(mended.Count("Attention") == 1);
  CheckSameOutputs(model, mended.model, {kAttentionSizes[0]});
}

}  // namespace
}  // namespace onnxmend::testing
