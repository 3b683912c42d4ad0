// Which nodes must stay in float32 when a model goes to 16 bits, and why.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "onnxmend/builder.h"

namespace onnxmend::precision {

enum class Cause : uint8_t { kAsked, kExact, kRange, kSum, kQuantized, kTarget };

struct Reason {
  Cause cause;
  std::string detail;
};

// It goes by the names of values, which last when a subgraph is copied.
struct Plan {
  // By the name of a node's first result.
  absl::flat_hash_map<std::string, Reason> kept;
  // The values that are best left in float32: results of those nodes, and of nodes that only move
  // or compare such values or the model's inputs.
  absl::flat_hash_set<std::string> wide;
};

// Every result must have a name.
Plan PlanNarrowing(Graph main, const Options& options, const Peaks& peaks);

// The first that is not omitted.
Value FirstResult(Node node);

// Whether it computes no new floats, so that it gains nothing by a Cast of its own.
bool OnlyFollows(Node node);

}  // namespace onnxmend::precision
