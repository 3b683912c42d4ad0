#include "lib/rewrite/finalize.h"

#include <algorithm>
#include <array>
#include <map>

#include <absl/container/flat_hash_set.h>

namespace onnxmend {
namespace {

void GiveOutputsTheirNodes(GraphImpl& graph, int opset) {
  absl::flat_hash_map<const ValueImpl*, std::string_view> claimed;
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    ValueImpl& value = *graph.end->inputs[i].value;
    const std::string& name = graph.outputs[i]->name;
    // The file may pass an input or a weight straight through, or list one output twice.
    const bool as_in_file = value.graph == &graph && !name.empty() && value.name == name;
    const auto [claim, is_first] = claimed.try_emplace(&value, name);
    const bool is_free = is_first || (graph.depth == 0 && claim->second == name);
    if (is_free && (as_in_file || CanServeAsOutput(value, graph))) continue;

    NodeImpl& identity = *NewNode(graph, "Identity");
    identity.opset = opset;
    identity.origin = value.producer ? value.producer->origin : std::make_shared<Origin>();
    Node(&identity).SetInput(0, Value(&value));
    LinkBefore(identity, *graph.end);
    Graph(&graph).SetOutput(i, Value(AddOutput(identity, name)));
  }
}

struct Needs {
  absl::flat_hash_set<const Function*> functions;
  std::map<std::string, int> domains;

  void Collect(GraphImpl& graph) {
    for (Node node : Graph(&graph).AllNodes()) {
      int& version = domains[std::string(node.domain())];
      version = std::max(version, node.opset());
      const Function* callee = FindFunction(*node.impl());
      if (callee && functions.insert(callee).second) Collect(*callee->body);
    }
  }
};

// The version of the format that introduced each opset.
int64_t IrVersionFor(int opset) {
  constexpr std::array<std::pair<int, int64_t>, 10> kFirstOpsets = {{{25, 13},
                                                                     {24, 12},
                                                                     {23, 11},
                                                                     {21, 10},
                                                                     {19, 9},
                                                                     {15, 8},
                                                                     {12, 7},
                                                                     {11, 6},
                                                                     {10, 5},
                                                                     {9, 4}}};
  for (auto [first, version] : kFirstOpsets) {
    if (opset >= first) return version;
  }
  return 3;
}

}  // namespace

bool CanServeAsOutput(const ValueImpl& value, const GraphImpl& graph) {
  return value.producer && value.graph == &graph;
}

Baseline::Baseline(const Model& model) : opset(model.opset()) {
  Needs needs;
  needs.Collect(*model.impl().graph);
  for (const auto& [domain, version] : needs.domains) domains.insert(domain);
  for (const Function* function : needs.functions) functions.insert(function->body);
}

void CompleteStructure(Model& model, const Baseline& before,
                       const std::function<void(std::string_view)>& record) {
  ModelImpl& impl = model.impl();
  bool has_unlisted_weight = false;
  for (GraphImpl* graph : AllGraphs(*impl.graph)) {
    if (!graph->file_order.empty()) record("graph sorted");
    graph->file_order.clear();
    GiveOutputsTheirNodes(*graph, model.opset());
    has_unlisted_weight |= std::ranges::any_of(graph->initializers, [](const ValueImpl* weight) {
      return !weight->erased && !weight->is_input;
    });
  }

  Needs needs;
  needs.Collect(*impl.graph);
  // A function that nothing ever called stays, unless the others go or its opset no longer fits.
  const bool keep_uncalled =
      model.opset() == before.opset && needs.functions.size() == before.functions.size();
  std::vector<Function> kept;
  for (const Function& function : impl.functions) {
    if (keep_uncalled || needs.functions.contains(&function)) kept.push_back(function);
  }
  impl.functions = std::move(kept);
  IndexFunctions(impl);
  std::erase_if(impl.imports, [&](const OpsetImport& import) {
    return !IsDefaultDomain(import.domain) && !needs.domains.contains(import.domain) &&
           before.domains.contains(import.domain);
  });
  for (const auto& [domain, version] : needs.domains) {
    const auto is_it = [&](const OpsetImport& import) { return import.domain == domain; };
    if (domain.empty() || std::ranges::any_of(impl.imports, is_it)) continue;
    impl.imports.push_back({domain, std::max(version, 1), ""});
    record("missing opset import added");
  }

  int64_t version = std::max<int64_t>(model.ir_version(), has_unlisted_weight ? 4 : 3);
  if (model.opset() > before.opset) version = std::max(version, IrVersionFor(model.opset()));
  model.set_ir_version(version);
}

}  // namespace onnxmend
