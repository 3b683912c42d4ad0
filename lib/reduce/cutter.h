// Makes a valid model of any of a model's nodes.
#pragma once

#include <map>

#include <absl/container/flat_hash_set.h>

#include "lib/edit/value_types.h"

namespace onnxmend::reduce {

struct Selection {
  // In an order in which they can run. They may come from subgraphs.
  std::vector<Node> nodes;
  // Nodes that are left out, with their readers reading their first input.
  absl::flat_hash_set<Node> bypassed;
  // Ifs and Loops whose subgraphs are emptied.
  absl::flat_hash_set<Node> hollow;
  bool has_weights_as_inputs = false;
  // Sizes of axes, and what each is shrunk to.
  std::map<int64_t, int64_t> sizes;
};

// Those of the graph that are not constants.
std::vector<Node> Operations(Graph graph);
// A node's inputs, and what its subgraphs read from outside.
Values AllInputs(Node node, const Selection& selection);

class Cutter {
 public:
  // The model must outlive it.
  explicit Cutter(const Model& model);

  // With the further nodes that it takes for all its ends to have a known type and rank.
  Selection Completed(Selection selection) const;
  // What it reads from other nodes becomes inputs, and what it does not read becomes outputs.
  Model Cut(const Selection& selection) const;
  bool CanBypass(Node node) const;
  bool CanHollow(Node node) const;

 private:
  bool IsKnown(Value value) const;
  void Hollow(Node original, Node copy) const;

  const Model& model_;
  DeclaredTypes types_;
  absl::flat_hash_map<Node, size_t> order_;
};

// What a model holds that Anonymized cannot hide, or nothing.
std::optional<std::string> FindSecret(const Model& model);
// The same graph with other names, random weights and no metadata. `inputs` is renamed with it.
Model Anonymized(const Model& model, std::map<std::string, Tensor>* inputs = nullptr);

}  // namespace onnxmend::reduce
