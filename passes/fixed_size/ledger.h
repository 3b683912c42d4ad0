// What is known of a model's sizes before it is converted, and what the user has said of them.
#pragma once

#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "onnxmend/analysis.h"
#include "onnxmend/builder.h"

namespace onnxmend::fixed_size {

class Ledger {
 public:
  // Throws std::invalid_argument if one of `bounds` is faulty.
  Ledger(Graph main, const std::vector<std::string>& bounds);

  // Keeps the shapes of a graph that is yet to be converted. Counts that are computed by nodes may
  // prove less than those did.
  void Remember(Graph graph);
  // The size as it is inferred now, and as it was.
  std::vector<Dim> Readings(Value value, int64_t axis) const;

  // Notes the sizes that a value of the main graph holds.
  void Meet(Value value);
  // Values that were met, from which the expression can be computed.
  Values HoldersOf(Dim size) const;

  bool has_bounds() const { return !given_.empty(); }
  std::optional<int64_t> Given(Value value, int64_t axis) const;
  // The option that would bound this size, such as "--bound 'boxes[0]=N'".
  std::string OptionFor(Value value, int64_t axis) const;

  // The nodes that the conversion made to take the padding off.
  absl::flat_hash_set<Node> joins;

 private:
  // By name, since that lasts when a subgraph is copied or a node is decomposed.
  using Place = std::pair<std::string, int64_t>;

  void Give(Graph main, const std::string& bound);

  // Those that have the same size are in one group, the first of them leading.
  std::vector<std::vector<Place>> groups_;
  absl::flat_hash_map<Place, size_t> group_of_;
  absl::flat_hash_map<size_t, int64_t> given_;
  absl::flat_hash_map<Value, Shape> shapes_;
  absl::flat_hash_map<const Expr*, Value> holders_;
};

}  // namespace onnxmend::fixed_size
