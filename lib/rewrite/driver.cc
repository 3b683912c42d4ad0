// Walks the nodes in order, so that facts can be brought up to date on the way. After a rewrite it
// steps back only to the first new node, which keeps the walk linear.
#include "lib/rewrite/driver.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "lib/ops/catalog.h"
#include "lib/rewrite/finalize.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// How many rewrites may build on one another in one walk.
constexpr int kMaxGenerations = 4 * kMaxNesting;

// Erases those of `nodes` that nothing reads, and then what only they read.
void EraseIfDead(std::vector<Node> nodes) {
  while (!nodes.empty()) {
    const Node node = nodes.back();
    nodes.pop_back();
    if (!node || node.is_erased()) continue;
    auto is_read = [](const ValueImpl* output) { return output && !output->readers.empty(); };
    if (std::ranges::any_of(node.impl()->outputs, is_read)) continue;
    if ((!node.schema() || !node.subgraphs().empty()) && HasEffects(node)) continue;
    for (Value input : node.inputs()) nodes.push_back(input.producer());
    for (Value input : CapturedValues(node)) nodes.push_back(input.producer());
    node.Erase();
  }
}

void EraseUnreadConstants(const Patch& patch) {
  auto& values = patch.model().values;
  for (size_t i = patch.first_value - 1; i < values.size(); ++i) {
    if (values[i].initializer && values[i].readers.empty() && !values[i].is_input)
      values[i].erased = true;
  }
}

void Discard(const Patch& patch) {
  if (patch.model().edits == patch.first_edit) return;
  // This includes the nodes of subgraphs that never got their holder.
  auto& nodes = patch.model().nodes;
  for (size_t i = nodes.size(); i-- > patch.first_node;) {
    NodeImpl& node = nodes[i];
    if (&node == node.graph->end) {
      Node(&node).SetInputs({});
    } else {
      Node(&node).Erase();
    }
  }
  EraseUnreadConstants(patch);
}

void CheckReplacement(Node root, const Values& values) {
  for (int i = 0; i < root.num_outputs(); ++i) {
    const Value old = root.output(i);
    if (old.use_count() == 0) continue;
    Require(i < std::ssize(values) && values[i], "its output {} is used, and cannot be computed",
            i);
    const Value now = values[i];
    Require(now.producer() != root, "it cannot be replaced by its own output");
    const bool typed = old.dtype() != DType::kUnknown && now.dtype() != DType::kUnknown;
    if ((typed && old.dtype() != now.dtype()) ||
        (old.rank() && now.rank() && old.rank() != now.rank())) {
      Decline("its replacement would be {}, not {}", ToString(now.facts()), ToString(old.facts()));
    }
  }
}

// An Identity that gives a graph its output would only have to be put back.
bool IsNeededAsOutput(Node root, const Values& values) {
  if (!root.Is("Identity") || !root.output().is_output() || values.empty() || !values[0])
    return false;
  return !CanServeAsOutput(*values[0].impl(), *root.graph().impl()) || values[0].is_output();
}

void Replace(const Patch& patch, const Values& values) {
  const Node root(&patch.root);
  bool inherited = false;
  for (int i = 0; i < std::min<int>(root.num_outputs(), static_cast<int>(values.size())); ++i) {
    if (!root.output(i) || !values[i]) continue;
    ValueImpl& old = *root.output(i).impl();
    ValueImpl& now = *values[i].impl();
    if (patch.IsNew(now)) {
      // A constant gets a node of its own before it becomes a graph's output.
      if (now.producer || (now.name.empty() && old.output_uses == 0)) now.name = old.name;
      if (old.declaration && !now.declaration && now.graph == old.graph && now.producer) {
        (now.declaration = old.declaration)->value = &now;
      }
      if (now.producer && !now.producer->named && !std::exchange(inherited, true)) {
        now.producer->writes_origin = patch.root.writes_origin;
        now.producer->named = patch.root.named;
        now.producer->name = patch.root.name;
      }
    }
    root.output(i).ReplaceAllUsesWith(values[i]);
  }
}

// Has the operators on Value build with it, until the result is destroyed.
auto MakeCurrent(Builder& builder) {
  ModelImpl& model = builder.patch().model();
  return absl::Cleanup(
      [&model, old = std::exchange(model.builder, &builder)] { model.builder = old; });
}

class Driver {
 public:
  explicit Driver(const Walk& walk) : walk_(walk) {
    const Patterns& patterns = walk.patterns;
    for (const Pattern& pattern : patterns) {
      for (const std::string& op_type : pattern.op_types) by_op_type_[op_type];
    }
    for (const Pattern& pattern : patterns) {
      for (const std::string& op_type : pattern.op_types) by_op_type_[op_type].push_back(&pattern);
      if (!pattern.op_types.empty()) continue;
      for_all_.push_back(&pattern);
      for (auto& [op_type, list] : by_op_type_) list.push_back(&pattern);
    }
  }

  void Visit(GraphImpl& graph) {
    for (NodeImpl* node = graph.first; node != graph.end && status_.ok();) {
      Prefetch(*node->next);
      if (node->stale) Refresh(*node);
      if (walk_.order == WalkOrder::kSubgraphsFirst) VisitSubgraphs(*node);
      if (NodeImpl* resume = Offer(*node)) {
        node = resume;
        continue;
      }
      if (walk_.order == WalkOrder::kHoldersFirst ||
          (walk_.order == WalkOrder::kHoldersOrNothing &&
           (!node->notes || node->notes->decline_reason.empty())))
        VisitSubgraphs(*node);
      node = node->next;
    }
  }

  absl::StatusOr<bool> result() const {
    return status_.ok() ? absl::StatusOr<bool>(changed_) : status_;
  }

 private:
  void VisitSubgraphs(NodeImpl& node) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = attribute.get<Graph>()) Visit(*subgraph->impl());
    }
    if (node.stale) Refresh(node);
  }

  const std::vector<const Pattern*>& PatternsFor(Node node) {
    if (by_op_type_.empty()) return for_all_;
    const std::vector<const Pattern*>* listed = nullptr;
    // A pointer is quicker to look up than a name.
    auto*& known = node.schema() ? by_schema_[node.schema()] : listed;
    if (!known) {
      const auto found = by_op_type_.find(OperatorKey(node));
      known = found != by_op_type_.end() ? &found->second : &for_all_;
    }
    return known != &for_all_ && FitsItsSignature(node) ? *known : for_all_;
  }

  // After a rewrite, returns the node to go on with.
  NodeImpl* Offer(NodeImpl& node) {
    for (const Pattern* pattern : PatternsFor(Node(&node))) {
      Patch patch(node, walk_.options);
      if (Try(*pattern, patch)) return Commit(*pattern, patch);
      Discard(patch);
    }
    // Not writing keeps the node's memory clean.
    if (node.generation != 0) node.generation = 0;
    return nullptr;
  }

  bool Try(const Pattern& pattern, Patch& patch) {
    const Node root(&patch.root);
    Builder builder(patch);
    const auto restore = MakeCurrent(builder);
    try {
      const Outcome outcome = CallPattern([&] { return pattern.rewrite(root, builder); });
      replaced_ = outcome.kind == Outcome::Kind::kReplaced;
      if (!replaced_) return outcome.kind == Outcome::Kind::kUpdated;
      CheckReplacement(root, outcome.values);
      if (IsNeededAsOutput(root, outcome.values)) return false;
      Replace(patch, outcome.values);
      return true;
    } catch (const Declined& declined) {
      NotesOf(patch.root).decline_reason = declined.what();
      NotesOf(patch.root).is_advised = declined.kind() == DeclineKind::kAdvised;
      if (declined.kind() == DeclineKind::kBug && walk_.on_bug) walk_.on_bug(root, declined.what());
    }
    return false;
  }

  NodeImpl* Commit(const Pattern& pattern, const Patch& patch) {
    NodeImpl& root = patch.root;
    changed_ = true;
    if (walk_.on_rewrite)
      walk_.on_rewrite(patch.description.empty() ? pattern.description : patch.description);
    if (++root.generation > kMaxGenerations) {
      status_ = absl::InternalError(fmt::format("the pattern \"{}\" rewrites {} '{}' without end",
                                                pattern.description, root.op_type, root.name));
    }
    root.notes.reset();
    root.bars_conversion = false;

    auto& nodes = patch.model().nodes;
    std::vector<Node> suspects;
    for (size_t i = patch.first_node; i < nodes.size(); ++i) {
      nodes[i].generation = root.generation;
      if (nodes[i].erased || &nodes[i] == nodes[i].graph->end) continue;
      if (nodes[i].may_learn_more) MarkStale(nodes[i]);
      suspects.emplace_back(&nodes[i]);
    }
    NodeImpl* resume = patch.First();
    if (replaced_) {
      for (Value input : Node(&root).inputs()) suspects.push_back(input.producer());
      for (Value input : CapturedValues(Node(&root))) suspects.push_back(input.producer());
      Node(&root).Erase();
    }
    EraseIfDead(std::move(suspects));
    EraseUnreadConstants(patch);
    while (resume->erased) resume = resume->next;
    return resume;
  }

  const Walk& walk_;
  absl::flat_hash_map<std::string, std::vector<const Pattern*>> by_op_type_;
  std::vector<const Pattern*> for_all_;
  absl::flat_hash_map<const Schema*, const std::vector<const Pattern*>*> by_schema_;
  absl::Status status_;
  bool changed_ = false;
  bool replaced_ = false;
};

}  // namespace

absl::StatusOr<bool> ApplyPatterns(Model& model, const Walk& walk) {
  Refresh(model.impl());
  auto may_match = [&](const Pattern& pattern) { return MayOccur(pattern.op_types, model); };
  if (std::ranges::none_of(walk.patterns, may_match)) return false;
  return ApplyPatterns(*model.impl().graph, walk);
}

absl::StatusOr<bool> ApplyPatterns(GraphImpl& graph, const Walk& walk) {
  Driver driver(walk);
  driver.Visit(graph);
  return driver.result();
}

Outcome CallPattern(absl::FunctionRef<Outcome()> pattern) {
  try {
    return pattern();
  } catch (const std::logic_error& error) {
    Decline(DeclineKind::kBug, "its operands do not fit together ({})", error.what());
  } catch (const std::bad_optional_access&) {
    Decline("too little is known about its operands");
  }
}

void Rehearse(Node node, const Options& options, const std::function<void(Node, Builder&)>& job) {
  Patch outer(*node.impl(), options);
  const absl::Cleanup discard = [&] { Discard(outer); };
  const Node copy = Builder(outer).Clone(node);
  Patch inner(*copy.impl(), options);
  Builder builder(inner);
  const auto restore = MakeCurrent(builder);
  job(copy, builder);
}

}  // namespace onnxmend
