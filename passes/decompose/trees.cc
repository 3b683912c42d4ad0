// Tree ensembles. Every sample walks all trees at once, one level to a step, by looking up its
// place in tables of nodes. A leaf leads to itself.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace trees {
namespace {

// How a feature compares with a threshold: below, equal, above, or NaN.
using Turns = std::array<int64_t, 4>;

struct TreeNode {
  int64_t feature = 0;
  double threshold = 0;
  Turns next{};
  int64_t tree = 0;
  // Of a leaf: its targets, and what it gives each.
  std::vector<std::pair<int64_t, double>> votes;
};

struct Forest {
  std::vector<TreeNode> nodes;
  Ints roots;
  int64_t targets = 0;
};

// As TreeEnsemble numbers them.
constexpr std::array<std::string_view, 6> kModes = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                    "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };
enum Transform : uint8_t { kNone, kSoftmax, kLogistic };

Turns TurnsOf(int64_t mode, bool nan_is_true, int64_t if_true, int64_t if_false) {
  constexpr std::array<std::string_view, 6> kHolds = {"110", "100", "011", "001", "010", "101"};
  Require(mode >= 0 && mode < std::ssize(kHolds), "one of its nodes tests for membership of a set");
  auto turn = [&](size_t i) { return kHolds.at(mode)[i] == '1' ? if_true : if_false; };
  // NaN differs from everything.
  return {turn(0), turn(1), turn(2), nan_is_true || mode == 5 ? if_true : if_false};
}

int64_t PositionIn(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) - names.begin();
}

// From `name`, or from the tensor that stands in for it.
std::vector<double> Numbers(Node node, const std::string& name) {
  for (const std::string& spelling : {name, name + "_as_tensor"}) {
    if (const std::optional<Tensor> tensor = node.Get<Tensor>(spelling)) return tensor->floats();
  }
  const auto list = node.Get<std::vector<float>>(name).value_or(std::vector<float>());
  return {list.begin(), list.end()};
}

void RequireLengths(size_t length, std::initializer_list<size_t> others) {
  Require(length > 0 && std::ranges::count(others, length) == std::ssize(others),
          "its lists differ in length");
}

// `prefix` is "class" or "target".
Forest ReadByIds(Node node, const std::string& prefix, int64_t targets) {
  auto list = [&](const std::string& name) { return node.GetInts(name); };
  const Ints trees = list("nodes_treeids");
  const Ints ids = list("nodes_nodeids");
  const Ints features = list("nodes_featureids");
  const Ints yes = list("nodes_truenodeids");
  const Ints no = list("nodes_falsenodeids");
  const Ints nans = list("nodes_missing_value_tracks_true");
  const std::vector<double> thresholds = Numbers(node, "nodes_values");
  const auto modes = node.Get<std::vector<std::string>>("nodes_modes").value();
  RequireLengths(trees.size(), {ids.size(), features.size(), yes.size(), no.size(),
                                thresholds.size(), modes.size()});
  Forest forest = {std::vector<TreeNode>(trees.size()), {}, targets};
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> places;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    places[{trees[i], ids[i]}] = i;
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(i);
    forest.nodes[i].tree = std::ssize(forest.roots) - 1;
  }
  auto place = [&](int64_t tree, int64_t id) {
    Require(places.contains({tree, id}), "its tree {} has no node {}", tree, id);
    return places.at({tree, id});
  };
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    TreeNode& made = forest.nodes[i];
    made.next.fill(i);
    if (modes[i] == "LEAF") continue;
    made.feature = features[i];
    made.threshold = thresholds[i];
    made.next = TurnsOf(PositionIn(kModes, modes[i]), i < std::ssize(nans) && nans[i] != 0,
                        place(trees[i], yes[i]), place(trees[i], no[i]));
  }
  const Ints voters = list(prefix + "_treeids");
  const Ints leaves = list(prefix + "_nodeids");
  const Ints chosen = list(prefix + "_ids");
  const std::vector<double> weights = Numbers(node, prefix + "_weights");
  RequireLengths(voters.size(), {leaves.size(), chosen.size(), weights.size()});
  for (size_t i = 0; i < voters.size(); ++i)
    forest.nodes[place(voters[i], leaves[i])].votes.emplace_back(chosen[i], weights[i]);
  return forest;
}

// Trees may share nodes here, so each node is counted to no tree in particular.
Forest ReadByPlaces(Node node) {
  auto list = [&](const std::string& name) { return node.GetInts(name); };
  const Ints features = list("nodes_featureids");
  const std::array<Ints, 2> children = {list("nodes_truenodeids"), list("nodes_falsenodeids")};
  const std::array<Ints, 2> are_leaves = {list("nodes_trueleafs"), list("nodes_falseleafs")};
  const Ints nans = list("nodes_missing_value_tracks_true");
  const Ints chosen = list("leaf_targetids");
  const std::vector<double> modes = Numbers(node, "nodes_modes");
  const std::vector<double> thresholds = Numbers(node, "nodes_splits");
  const std::vector<double> weights = Numbers(node, "leaf_weights");
  RequireLengths(features.size(), {children[0].size(), children[1].size(), are_leaves[0].size(),
                                   are_leaves[1].size(), modes.size(), thresholds.size()});
  RequireLengths(chosen.size(), {weights.size()});
  Forest forest = {{}, list("tree_roots"), node.GetInt("n_targets", 0)};
  for (int64_t i = 0; i < std::ssize(features); ++i) {
    auto child = [&](size_t side) {
      return children.at(side)[i] + (are_leaves.at(side)[i] != 0 ? std::ssize(features) : 0);
    };
    const Turns turns = TurnsOf(static_cast<int64_t>(modes[i]),
                                i < std::ssize(nans) && nans[i] != 0, child(0), child(1));
    forest.nodes.push_back({features[i], thresholds[i], turns});
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int64_t self = std::ssize(forest.nodes);
    forest.nodes.push_back({0, 0, {self, self, self, self}, -1, {{chosen[i], weights[i]}}});
  }
  return forest;
}

int64_t DepthOf(const Forest& forest) {
  constexpr int64_t kDeepest = 512;
  Ints level = forest.roots;
  for (int64_t depth = 0;; ++depth) {
    Require(depth <= kDeepest, "one of its trees is deeper than {}", kDeepest);
    Ints below;
    for (const int64_t i : level) {
      Require(i >= 0 && i < std::ssize(forest.nodes), "it has no node {}", i);
      std::ranges::copy_if(forest.nodes[i].next, std::back_inserter(below),
                           [&](int64_t k) { return k != i; });
    }
    if (below.empty()) return depth;
    std::ranges::sort(below);
    level.assign(below.begin(), std::unique(below.begin(), below.end()));
  }
}

// [samples, trees]: where each walk ends.
Value Leaves(Builder& b, const Forest& forest, Value x) {
  const int64_t count = std::ssize(forest.nodes);
  Ints features;
  Ints turns;
  std::vector<double> thresholds;
  for (const TreeNode& node : forest.nodes) {
    features.push_back(node.feature);
    thresholds.push_back(node.threshold);
    turns.insert(turns.end(), node.next.begin(), node.next.end());
  }
  const Value feature_of = b.Constant(Tensor::FromInts(DType::kInt32, {count}, features));
  const Value threshold_of = b.Constant(Tensor::FromFloats(TypeOf(x), {count}, thresholds));
  const Value next = b.Constant(Tensor::FromInts(DType::kInt32, {4 * count}, turns));
  Value at =
      b.Expand(b.Cast(forest.roots, DType::kInt32), {b.SizeOf(x, 0), std::ssize(forest.roots)});
  for (int64_t left = DepthOf(forest); left > 0; --left) {
    const Value feature = b.Op("GatherElements", {x, b.Gather(feature_of, at, 0)}, {{"axis", 1}});
    const Value threshold = b.Gather(threshold_of, at, 0);
    auto count_if = [&](Value truth) { return b.Cast(truth, DType::kInt32); };
    // NaN is neither below nor above, so it alone gets all three.
    const Value turn = count_if(~(feature < threshold)) + count_if(~(feature <= threshold)) +
                       count_if(~b.Equal(feature, feature));
    at = b.Gather(next, at * 4 + turn, 0);
  }
  return at;
}

// [samples, targets]
Value Scores(Builder& b, const Forest& forest, Value x, int64_t aggregate) {
  Require(RankOf(x) == 1 || RankOf(x) == 2, "its input is no matrix");
  if (RankOf(x) == 1) x = b.Unsqueeze(x, {0});
  if (!IsFloat(TypeOf(x))) x = b.Cast(x, DType::kFloat32);
  const Value leaves = Leaves(b, forest, x);
  const int64_t count = std::ssize(forest.nodes);
  const int64_t trees = std::ssize(forest.roots);
  // Boosting gives each tree one target, and then one number to a leaf is enough.
  Ints target_of(trees, -1);
  bool is_narrow = aggregate == kSum || aggregate == kAverage;
  for (const TreeNode& node : forest.nodes) {
    for (const auto& [target, weight] : node.votes) {
      Require(target >= 0 && target < forest.targets, "it has no target {}", target);
      if (node.tree >= 0 && target_of[node.tree] < 0) target_of[node.tree] = target;
      is_narrow &= node.tree >= 0 && target_of[node.tree] == target;
    }
  }
  const int64_t width = is_narrow ? 1 : forest.targets;
  Require(forest.targets <= INT32_MAX / (is_narrow ? trees : count),
          "its table of leaves would be too large");
  const double unset = aggregate == kMin ? INFINITY : aggregate == kMax ? -INFINITY : 0;
  std::vector<double> table(count * width, unset);
  for (int64_t i = 0; i < count; ++i) {
    for (const auto& [target, weight] : forest.nodes[i].votes) {
      double& cell = table[i * width + (is_narrow ? 0 : target)];
      cell = aggregate == kMin   ? std::min(cell, weight)
             : aggregate == kMax ? std::max(cell, weight)
                                 : cell + weight;
    }
  }
  const Value votes = b.Gather(b.Constant(Tensor::FromFloats(
                                   TypeOf(x), is_narrow ? Ints{count} : Ints{count, width}, table)),
                               leaves, 0);
  if (unset != 0) {
    const Value extreme = b.Reduce(aggregate == kMin ? "ReduceMin" : "ReduceMax", votes, {1});
    return b.Where(b.Equal(extreme, unset), 0, extreme);
  }
  std::vector<double> choices(is_narrow ? trees * forest.targets : 0);
  for (int64_t tree = 0; is_narrow && tree < trees; ++tree)
    choices[tree * forest.targets + std::max<int64_t>(target_of[tree], 0)] = 1;
  const Value sum = is_narrow
                        ? b.Op("MatMul", {votes, b.Constant(Tensor::FromFloats(
                                                     TypeOf(x), {trees, forest.targets}, choices))})
                        : b.Reduce("ReduceSum", votes, {1});
  return aggregate == kAverage ? sum / trees : sum;
}

Value WithBase(Builder& b, Node node, Value scores) {
  const std::vector<double> base = Numbers(node, "base_values");
  if (base.empty()) return scores;
  Require(DimsOf(scores)[1] == std::ssize(base), "it has not one base value for each target");
  return scores + b.Constant(Tensor::FromFloats(TypeOf(scores), {std::ssize(base)}, base));
}

int64_t TransformOf(Node node) {
  constexpr std::array<std::string_view, 3> kNames = {"NONE", "SOFTMAX", "LOGISTIC"};
  return node.GetInt("post_transform",
                     PositionIn(kNames, node.GetString("post_transform", "NONE")));
}

Value Transformed(Builder& b, Node node, Value scores) {
  const int64_t transform = TransformOf(node);
  Require(transform >= kNone && transform <= kLogistic,
          "its post_transform is PROBIT or SOFTMAX_ZERO");
  Require(transform == kNone || DimsOf(scores)[1] != 1,
          "runtimes disagree on whether a single score is transformed");
  return transform == kNone ? scores
                            : b.Op(transform == kSoftmax ? "Softmax" : "Sigmoid", {scores});
}

Outcome Regressor(Node node, Builder& b) {
  constexpr std::array<std::string_view, 4> kNames = {"AVERAGE", "SUM", "MIN", "MAX"};
  const bool is_new = node.op_type() == "TreeEnsemble";
  const int64_t aggregate = node.GetInt(
      "aggregate_function", PositionIn(kNames, node.GetString("aggregate_function", "SUM")));
  Require(aggregate >= kAverage && aggregate <= kMax, "its aggregate_function is not known");
  const Forest forest =
      is_new ? ReadByPlaces(node) : ReadByIds(node, "target", node.GetInt("n_targets", 0));
  const Value scores = WithBase(b, node, Scores(b, forest, node.input(0), aggregate));
  return b.CastLike(Transformed(b, node, scores), node.output());
}

bool HasOnlyChances(Node node) {
  return std::ranges::all_of(Numbers(node, "class_weights"), [](double w) { return w >= 0; });
}

// Converters store only the second class's score, under the first one's number.
Values TwoClasses(Builder& b, Node node, const Ints& labels) {
  const Ints voted = node.GetInts("class_ids");
  Require(
      std::ranges::count(voted, 0) == std::ssize(voted) && Numbers(node, "base_values").size() < 2,
      "runtimes disagree on two classes that both have scores");
  const Value score =
      WithBase(b, node, Scores(b, ReadByIds(node, "class", 1), node.input(0), kSum));
  const bool is_chance = HasOnlyChances(node);
  const int64_t transform = TransformOf(node);
  Require(transform == kNone || (transform == kLogistic && !is_chance),
          "runtimes disagree on its post_transform for two classes");
  const Value both = b.Concat({is_chance ? 1 - score : -score, score}, 1);
  const Value wins = b.Squeeze(score, {1}) > (is_chance ? 0.5 : 0.0);
  return {b.Gather(b.Cast(labels, DType::kInt64), b.Cast(wins, DType::kInt64), 0),
          b.Cast(Transformed(b, node, both), DType::kFloat32)};
}

Outcome Classifier(Node node, Builder& b) {
  const Ints labels = node.GetInts("classlabels_int64s");
  Require(labels.size() >= 2, DeclineKind::kAdvised,
          "its labels are strings, or fewer than two; convert it with numbers as labels");
  if (labels.size() == 2) return TwoClasses(b, node, labels);
  const Ints voted = node.GetInts("class_ids");
  Require(!Numbers(node, "base_values").empty() || HasOnlyChances(node) ||
              absl::flat_hash_set<int64_t>(voted.begin(), voted.end()).size() == labels.size(),
          "runtimes disagree on whether a class without votes can win");
  const Forest forest = ReadByIds(node, "class", std::ssize(labels));
  const Value scores = WithBase(b, node, Scores(b, forest, node.input(0), kSum));
  const Value best = b.Op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}});
  return Values{b.Gather(b.Cast(labels, DType::kInt64), best, 0),
                b.Cast(Transformed(b, node, scores), DType::kFloat32)};
}

}  // namespace
}  // namespace trees

void AddTrees(Decompositions& table) {
  table["ai.onnx.ml::TreeEnsemble"] = {trees::Regressor};
  table["ai.onnx.ml::TreeEnsembleClassifier"] = {trees::Classifier};
  table["ai.onnx.ml::TreeEnsembleRegressor"] = {trees::Regressor};
}

}  // namespace onnxmend::decompose
