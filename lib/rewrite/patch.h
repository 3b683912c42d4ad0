#pragma once

#include <string>
#include <vector>

#include "lib/ir/storage.h"
#include "onnxmend/builder.h"
#include "onnxmend/options.h"

namespace onnxmend {

// What one run of one pattern has built. It stands just before the root, unread by the model, until
// the driver commits or discards it.
struct Patch {
  Patch(NodeImpl& root, const Options& options)
      : root(root),
        options(options),
        position(&root),
        before(root.previous),
        first_edit(model().edits),
        first_node(model().nodes.size()),
        first_value(std::ssize(model().values) + 1) {}

  ModelImpl& model() const { return *root.graph->model; }
  // The first node that was built in the root's graph, or else the root.
  NodeImpl* First() const { return before ? before->next : root.graph->first; }
  bool IsNew(const ValueImpl& value) const { return value.id >= first_value; }

  NodeImpl& root;
  const Options& options;
  // New nodes go before this one: the root, or the end of a subgraph under construction.
  NodeImpl* position;
  NodeImpl* before;
  int64_t first_edit;
  size_t first_node;
  int64_t first_value;
  std::string description;
  // How many results of operators the pattern has asked for, folded ones too.
  int64_t built = 0;
};

// A subgraph for a node that is yet to be built. `body` gets its inputs, and returns its outputs.
Graph BuildSubgraph(Patch& patch, std::string name, const std::vector<Facts>& inputs,
                    const std::function<Values(const Values&)>& body);
Values BuildAtEnd(Patch& patch, GraphImpl& graph, const std::function<Values()>& build);
// Replaces all that it had.
void SetOutputs(GraphImpl& graph, const Values& outputs);

}  // namespace onnxmend
