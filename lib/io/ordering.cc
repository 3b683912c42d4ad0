#include "lib/io/ordering.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "lib/io/wire.h"

namespace onnxmend {
namespace {

// The nodes of `graph` whose outputs are read by `node` or by what it holds.
void CollectProducers(NodeImpl& node, const GraphImpl& graph, std::vector<NodeImpl*>& producers) {
  for (const NodeImpl::Input& input : node.inputs) {
    if (input.value && input.value->producer && input.value->graph == &graph) {
      producers.push_back(input.value->producer);
    }
  }
  for (Graph subgraph : Node(&node).subgraphs()) {
    for (NodeImpl* inner = subgraph.impl()->first; inner; inner = inner->next) {
      CollectProducers(*inner, graph, producers);
    }
  }
}

class CallChecker {
 public:
  struct Expansion {
    int64_t nodes = 0;
    int depth = 0;
    // Inlining copies a node once for each call that it lies under.
    int64_t copies = 0;
  };

  // A few lines of functions can stand for millions of nodes, so the limit grows with the file.
  explicit CallChecker(const ModelImpl& model)
      : most_copies_(100'000 + 256 * std::ssize(model.nodes)) {}

  Expansion Expand(const GraphImpl& graph, int depth) {
    Expansion total;
    for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
      auto add = [&](Expansion part) {
        total = {total.nodes + part.nodes, std::max(total.depth, part.depth + 1),
                 total.copies + part.copies};
      };
      ++total.nodes;
      for (Graph subgraph : Node(node).subgraphs()) add(Expand(*subgraph.impl(), depth + 1));
      if (const Function* callee = FindFunction(*node)) {
        if (!Node(node).subgraphs().empty()) RefuseGraphArgument(*callee);
        const Expansion body = Expand(*callee, depth + 1);
        add({body.nodes, body.depth, body.copies + body.nodes});
      }
      if (total.copies > most_copies_) {
        throw FormatError(
            fmt::format("inlining its functions would copy more than {} nodes", most_copies_));
      }
      if (total.nodes > kMaxExpandedNodes) {
        throw FormatError(fmt::format("it expands to more than {} nodes", kMaxExpandedNodes));
      }
    }
    CheckDepth(total.depth);
    return total;
  }

  Expansion Expand(const Function& function, int depth) {
    CheckDepth(depth);
    if (auto [entry, is_new] = known_.try_emplace(&function); !is_new) {
      if (entry->second) return *entry->second;
      throw FormatError(fmt::format("its function '{}' calls itself", function.name));
    }
    for (const Attribute& attribute : function.defaults) {
      if (attribute.get<Graph>()) RefuseGraphArgument(function);
    }
    const Expansion expansion = Expand(*function.body, depth);
    known_[&function] = expansion;
    return expansion;
  }

 private:
  static constexpr int64_t kMaxExpandedNodes = 2'000'000;

  static void CheckDepth(int depth) {
    if (depth <= kMaxNesting) return;
    throw FormatError(fmt::format("its functions nest more than {} deep", kMaxNesting));
  }

  // Such a graph could call the function again, or be doubled at each level, unseen by the count.
  [[noreturn]] static void RefuseGraphArgument(const Function& function) {
    throw FormatError(fmt::format(
        "its function '{}' takes a graph as an attribute, which is not supported", function.name));
  }

  int64_t most_copies_;
  // Empty while the function is being expanded.
  absl::flat_hash_map<const Function*, std::optional<Expansion>> known_;
};

}  // namespace

void SortTopologically(GraphImpl& graph) {
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    graph.file_order.push_back(node);
  }
  graph.first = graph.end;
  graph.end->previous = nullptr;

  enum class State : uint8_t { kNew, kOpen, kPlaced };
  absl::flat_hash_map<NodeImpl*, State> states;
  std::vector<NodeImpl*> stack(graph.file_order.rbegin(), graph.file_order.rend());
  while (!stack.empty()) {
    NodeImpl* node = stack.back();
    if (const State state = states[node]; state != State::kNew) {
      if (state == State::kOpen) LinkBefore(*node, *graph.end);
      states[node] = State::kPlaced;
      stack.pop_back();
      continue;
    }
    states[node] = State::kOpen;
    std::vector<NodeImpl*> producers;
    CollectProducers(*node, graph, producers);
    for (NodeImpl* producer : producers) {
      if (states[producer] == State::kNew) stack.push_back(producer);
      if (states[producer] != State::kOpen) continue;
      throw FormatError(fmt::format("the graph has a cycle through {} node '{}'", producer->op_type,
                                    producer->name));
    }
  }
}

void CheckCalls(const ModelImpl& model) {
  if (model.functions.empty()) return;
  CallChecker checker(model);
  checker.Expand(*model.graph, 0);
  for (const Function& function : model.functions) checker.Expand(function, 0);
}

}  // namespace onnxmend
