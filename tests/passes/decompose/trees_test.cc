#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Three trees of uneven depth, with every kind of test. `prefix` is "class" or "target".
std::string RandomForest(unsigned seed, std::string_view prefix, int targets, double lowest) {
  std::mt19937 random(seed);
  std::map<std::string, std::vector<std::string>> lists;
  auto add = [&](const std::string& name, const auto& value) {
    lists[name].push_back(fmt::format("{}", value));
  };
  const std::array<const char*, 6> modes = {"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"};
  for (int tree = 0; tree < 3; ++tree) {
    const int branches = 1 + 2 * tree;
    for (int id = 0; id <= 2 * branches; ++id) {
      const bool is_leaf = id >= branches;
      add("nodes_treeids", tree);
      add("nodes_nodeids", id);
      add("nodes_featureids", is_leaf ? 0 : random() % 3);
      add("nodes_values", fmt::format("{}.0", random() % 3));
      add("nodes_modes",
          is_leaf ? "\"LEAF\"" : fmt::format("\"BRANCH_{}\"", modes.at(random() % 6)));
      add("nodes_truenodeids", is_leaf ? 0 : 2 * id + 1);
      add("nodes_falsenodeids", is_leaf ? 0 : 2 * id + 2);
      add("nodes_missing_value_tracks_true", random() % 2);
      for (int target = 0; is_leaf && target < targets; ++target) {
        if (seed % 2 == 1 && target != tree % targets) continue;
        add(fmt::format("{}_treeids", prefix), tree);
        add(fmt::format("{}_nodeids", prefix), id);
        add(fmt::format("{}_ids", prefix), target);
        add(fmt::format("{}_weights", prefix),
            fmt::format("{:.4f}", lowest + static_cast<double>(random() % 1000) / 3000));
      }
    }
  }
  std::string text;
  for (const auto& [name, list] : lists)
    text += fmt::format(", {} = [{}]", name, fmt::join(list, ", "));
  return text;
}

void CheckAgainstKernel(const Model& model, unsigned seed) {
  const Mended mended = Repair(model, For("tensorrt"));
  CHECK(mended.model.opset("ai.onnx.ml") == 0);
  std::mt19937 random(seed);
  for (const int64_t rows : {1, 60}) {
    std::vector<double> x(3 * rows);
    for (double& number : x) number = std::array<double, 6>{0, 1, 2, 0.5, -1, NAN}.at(random() % 6);
    CheckSameOutputs(model, mended.model, {{{"n", rows}}}, {{"x", Floats({rows, 3}, x)}});
  }
}

TEST_CASE("a tree regressor becomes gathers", "[trees][property]") {
  const unsigned seed = GENERATE(1, 2, 3, 4);
  const std::string aggregate = GENERATE("SUM", "AVERAGE", "MIN", "MAX");
  INFO(aggregate << ", seed " << seed);
  CheckAgainstKernel(Parse(17,
                           fmt::format(R"(g (float[n, 3] x) => (float[n, 2] y) {{
      y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 2, base_values = [1.0, -2.0], aggregate_function = "{}"{}> (x) }})",
                                       aggregate, RandomForest(seed, "target", 2, -0.2)),
                           R"("ai.onnx.ml": 3)"),
                     seed);
}

TEST_CASE("a tree classifier gives the same labels and scores", "[trees][property]") {
  const unsigned seed = GENERATE(1, 2);
  const auto [labels, transform, targets, lowest] =
      GENERATE(table<const char*, const char*, int, double>({{"7, 5, 9", "SOFTMAX", 3, -0.2},
                                                             {"7, 5, 9", "NONE", 3, 0},
                                                             {"4, 2", "LOGISTIC", 1, -0.2},
                                                             {"4, 2", "NONE", 1, 0}}));
  INFO(labels << " " << transform << ", seed " << seed);
  CheckAgainstKernel(
      Parse(17,
            fmt::format(R"(g (float[n, 3] x) => (int64[n] label, float[n, ?] y) {{
      label, y = ai.onnx.ml.TreeEnsembleClassifier <classlabels_int64s = [{}], post_transform = "{}"{}> (x) }})",
                        labels, transform, RandomForest(seed, "class", targets, lowest)),
            R"("ai.onnx.ml": 3)"),
      seed);
}

TEST_CASE("a class that could win without a vote is left", "[trees]") {
  const Model model = Parse(17,
                            fmt::format(R"(g (float[n, 3] x) => (int64[n] label, float[n, 3] y) {{
      label, y = ai.onnx.ml.TreeEnsembleClassifier <classlabels_int64s = [0, 1, 2]{}> (x) }})",
                                        RandomForest(2, "class", 2, -1)),
                            R"("ai.onnx.ml": 3)");
  CHECK(MendCopy(model, For("tensorrt")).Declined("without votes"));
}

TEST_CASE("TreeEnsemble is read too, and a tree that goes round is left", "[trees]") {
  auto model = [](int child) {
    return Parse(21,
                 fmt::format(R"(g (float[n, 3] x) => (float[n, 2] y) {{
      y = ai.onnx.ml.TreeEnsemble <n_targets = 2, tree_roots = [0], nodes_featureids = [0, 2], nodes_modes = uint8[2] {{0, 3}},
          nodes_splits = float[2] {{1, 0.5}}, nodes_truenodeids = [1, 0], nodes_trueleafs = [0, {}], nodes_falsenodeids = [2, 1],
          nodes_falseleafs = [1, 1], leaf_targetids = [0, 1, 1], leaf_weights = float[3] {{3, 4, 5}}> (x) }})",
                             child),
                 R"("ai.onnx.ml": 5)");
  };
  CheckAgainstKernel(model(1), 1);
  CHECK(MendCopy(model(0), For("tensorrt")).Declined("deeper than"));
}

}  // namespace
}  // namespace onnxmend::testing
