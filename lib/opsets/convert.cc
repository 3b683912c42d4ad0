// Each goal is first tried on a copy. Going part of the way and back would leave operators
// decomposed for an opset that the model then does not have.
#include "lib/opsets/convert.h"

#include <algorithm>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/opsets/step.h"
#include "lib/rewrite/driver.h"
#include "lib/shapes/inference.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

struct Obstacle {
  Node node;
  // The opset nearest to the goal that it has a form in.
  int nearest;
  std::string reason;
};

using Obstacles = std::vector<Obstacle>;

int NearestOpset(Node node, int goal) {
  if (node.schema()->deprecated) return node.opset();
  if (node.schema()->since_version > goal) return node.schema()->since_version;
  goal = std::min(goal, kNewestOpset);
  while (!IsAt(node, goal)) --goal;
  return goal;
}

Obstacles NodesNotAt(const Model& model, int goal) {
  Refresh(model.impl());
  Obstacles obstacles;
  for (Node node : model.graph().AllNodes()) {
    if (IsAt(node, goal)) continue;
    obstacles.push_back({node, NearestOpset(node, goal), NotesOf(*node.impl()).decline_reason});
  }
  return obstacles;
}

Patterns StepsTowards(int goal) {
  return {{{}, "", [goal](Node node, Builder& b) { return StepTowards(node, b, goal); }}};
}

absl::StatusOr<Obstacles> ObstaclesOnCopy(const Model& model, const Options& options, int goal) {
  if (!model.has_functions() && NodesNotAt(model, goal).empty()) return Obstacles();
  Model copy = model.Clone();
  const std::vector<Node> nodes = model.graph().AllNodes();
  // A replacement inherits the origin, so one origin to a node leads back from it.
  std::vector<std::shared_ptr<const Origin>> origins;
  absl::flat_hash_map<const Origin*, Node> originals;
  for (size_t i = 0; Node node : copy.graph().AllNodes()) {
    node.impl()->origin = origins.emplace_back(std::make_shared<Origin>());
    originals[origins.back().get()] = nodes[i++];
  }
  const absl::StatusOr<bool> changed = ApplyPatterns(copy, {options, StepsTowards(goal)});
  if (!changed.ok()) return changed.status();

  Obstacles obstacles = NodesNotAt(copy, goal);
  for (Obstacle& obstacle : obstacles) {
    // Null for a node that came out of a local function.
    const Node original = originals[obstacle.node.impl()->origin.get()];
    if (original.op_type() != obstacle.node.op_type()) {
      obstacle.reason =
          fmt::format("it comes down to {}, and {}", obstacle.node.op_type(), obstacle.reason);
    }
    obstacle.node = original;
  }
  return obstacles;
}

// A node that can't go down outranks one that can't go up.
const Obstacle& Decisive(const Obstacles& obstacles, int goal) {
  const auto [lowest, highest] = std::ranges::minmax_element(obstacles, {}, &Obstacle::nearest);
  return highest->nearest > goal ? *highest : *lowest;
}

void Stamp(Model& model, int opset) {
  if (model.opset() != opset) ++model.impl().edits;
  for (Node node : model.graph().AllNodes()) {
    if (node.opset() == opset || !node.domain().empty() || !node.schema()) continue;
    ++model.impl().edits;
    if (node.impl()->well_formed) {
      // The schema is the same, so nothing needs inferring again.
      node.impl()->opset = opset;
    } else {
      node.SetOpset(opset);
    }
  }
  std::vector<OpsetImport>& imports = model.impl().imports;
  if (model.opset() == 0) imports.emplace_back();
  for (OpsetImport& import : imports) {
    if (IsDefaultDomain(import.domain)) import.version = opset;
  }
}

// Returns whether a node is blamed that was not before.
absl::StatusOr<bool> Blame(const Model& model, const Options& options) {
  const int demanded = options.opset.value_or(
      std::clamp(model.opset(), options.target.min_opset(), options.target.max_opset()));
  if (demanded == model.opset()) {
    for (Node node : model.graph().AllNodes()) node.impl()->bars_conversion = false;
    return false;
  }
  const absl::StatusOr<Obstacles> obstacles = ObstaclesOnCopy(model, options, demanded);
  if (!obstacles.ok()) return obstacles.status();
  bool is_news = false;
  for (const Obstacle& obstacle : *obstacles) {
    if (!obstacle.node) continue;
    is_news |= !std::exchange(obstacle.node.impl()->bars_conversion, true);
    NotesOf(*obstacle.node.impl()).decline_reason =
        fmt::format("it cannot be converted to opset {}: {}", demanded, obstacle.reason);
  }
  return is_news;
}

class Converter {
 public:
  explicit Converter(PassContext& context) : context_(context), model_(context.model()) {}

  absl::StatusOr<bool> Run(int wanted) {
    const Pattern raise{{}, "", StepTowardsItsTypes};
    if (absl::Status status = Apply({raise}); !status.ok()) return status;

    // A model of foreign nodes alone may import no opset at all.
    if (wanted == 0 && !NodesNotAt(model_, wanted).empty())
      wanted = std::min(Builder::kOpset, context_.options().highest_opset());
    std::set<int> tried;
    for (int goal = wanted;;) {
      tried.insert(goal);
      const absl::StatusOr<Obstacles> obstacles = Attempt(goal);
      if (!obstacles.ok()) return obstacles.status();
      if (obstacles->empty()) return Finish(goal);
      const Obstacle& obstacle = Decisive(*obstacles, goal);
      if (tried.contains(obstacle.nearest)) {
        return absl::FailedPreconditionError(fmt::format(
            "no one opset fits all nodes: the others need {}, but {} '{}' cannot go there: {}",
            goal, obstacle.node.op_type(), obstacle.node.name(), obstacle.reason));
      }
      goal = obstacle.nearest;
    }
  }

 private:
  absl::Status Apply(const Patterns& patterns) {
    const absl::StatusOr<bool> changed = context_.Apply(patterns);
    changed_ = changed_ || changed.value_or(false);
    return changed.status();
  }

  absl::StatusOr<Obstacles> Attempt(int goal) {
    // Local functions stay if the opset does.
    if (goal == model_.opset() && NodesNotAt(model_, goal).empty()) return Obstacles();
    absl::StatusOr<Obstacles> obstacles = ObstaclesOnCopy(model_, context_.options(), goal);
    if (!obstacles.ok() || !obstacles->empty()) return obstacles;
    if (absl::Status status = Apply(StepsTowards(goal)); !status.ok()) return status;
    return NodesNotAt(model_, goal);
  }

  absl::StatusOr<bool> Finish(int goal) {
    if (goal == 0) return changed_;
    if (goal != model_.opset())
      context_.Record(fmt::format("opset changed from {} to {}", model_.opset(), goal));
    Stamp(model_, goal);
    // The repairs get another turn, in which they may know a form for the nodes that are blamed.
    const absl::StatusOr<bool> blamed = Blame(model_, context_.options());
    return blamed.ok() ? *blamed || changed_ : blamed;
  }

  PassContext& context_;
  Model& model_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> ConvertToOpset(PassContext& context, int wanted) {
  return Converter(context).Run(wanted);
}

}  // namespace onnxmend
