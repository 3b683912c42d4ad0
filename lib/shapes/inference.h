// One forward walk that gives every value its facts. It never edits the graph.
//
// An exact rewrite leaves the facts downstream true, if perhaps less sharp. So an edit only marks
// nodes as stale, and a walk infers those again, marking their readers if something changed.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "lib/ir/storage.h"
#include "lib/shapes/site.h"
#include "lib/shapes/substitution.h"

namespace onnxmend {

struct Analysis {
  DimPool pool;
  absl::flat_hash_map<std::string, Dim> named_sizes;
  // A Dim stays valid as long as its model.
  std::shared_ptr<Analysis> previous;
};

Analysis& AnalysisOf(ModelImpl& model);

// Leaves the facts as if the model had just been loaded.
void ForgetFacts(ModelImpl& model);

// Brings all facts up to date.
void Refresh(ModelImpl& model);
// Only those of this node, whose inputs' must be up to date.
void Refresh(NodeImpl& node);
// The same for a node that may yet be discarded, so that nothing is learned from it.
void RefreshTentative(NodeImpl& node);

// Gives a subgraph's input its facts by hand, for nodes that are built before their holder.
void SetFacts(ValueImpl& value, Facts facts);

class Inference {
 public:
  // A hypothesis keeps what it finds to itself.
  enum class Mode : uint8_t { kReal, kTentative, kHypothesis };

  Inference(GraphImpl& graph, Mode mode);

  // Each returns why the node or graph cannot run, or nothing.
  std::string Visit(NodeImpl& node);
  std::string VisitGraph(GraphImpl& graph);

  void Assume(Dim condition);
  // With the assumptions applied.
  Facts Read(ValueImpl* value) const;
  Dim Simplify(Dim dim) const { return substitution_(dim); }
  void Store(ValueImpl& value, Facts facts);
  // Whether it has met a node that is ill-shaped and yet no failure, as in a Loop of no trips.
  bool has_met_misfit() const { return has_met_misfit_; }

 private:
  // What a subgraph's outputs are, or why it cannot run.
  struct Outcome {
    std::vector<Facts> outputs;
    std::string failure;
  };

  const Facts& Stored(ValueImpl& value) const;
  std::string Infer(NodeImpl& node, std::vector<Facts>& outputs);
  std::string InferPlain(NodeImpl& node, std::vector<Facts>& outputs);
  std::string InferCall(NodeImpl& node, const Function& callee, std::vector<Facts>& outputs);
  std::string InferIf(Node node, std::vector<Facts>& outputs);
  void InferLoop(Node node, std::vector<Facts>& outputs);
  void InferScan(Node node, std::vector<Facts>& outputs);
  void InferSequenceMap(Node node, std::vector<Facts>& outputs);
  Outcome Enter(Graph subgraph, std::optional<Dim> condition = std::nullopt);
  // Widens the facts of the carried values until the body keeps them. Returns its outputs.
  std::vector<Facts> Iterate(Graph body, std::vector<Facts>& carried, int first_input,
                             int first_output);

  ModelImpl& model_;
  Mode mode_;
  bool has_met_misfit_ = false;
  std::vector<Dim> conditions_;
  Substitution substitution_;
  absl::node_hash_map<const ValueImpl*, Facts> supposed_;
};

// A condition's one element, as 0 or 1.
std::optional<Dim> TruthOf(const Facts& condition);

}  // namespace onnxmend
