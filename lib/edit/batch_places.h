// Where the batch lies in each value of a model whose batch size is a number.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "onnxmend/builder.h"

namespace onnxmend::edit {

// The axis has `inner` entries of one sample in a row, as the heads are in `batch * heads`.
struct Place {
  int64_t axis = 0;
  Dim inner = 1;

  friend bool operator==(const Place&, const Place&) = default;
};

struct BatchPlaces {
  int64_t size = 0;
  absl::flat_hash_map<Value, Place> of;
  // If the batch cannot be followed: the node that stops it, and why.
  Node obstacle;
  std::string reason;
  // Whether that node is one whose way with a batch is not known.
  bool is_unknown = false;
};

// The input whose first axis is the batch, or null.
Value LeadingInput(Graph main);

// The leading input's first size must be a number.
BatchPlaces FindBatchPlaces(Graph main);

// Whether a value that does not depend on the inputs holds the same for each of these samples.
bool RepeatsForEachSample(Value value, const Place& place, int64_t samples);

// For a gather whose indices pick within each sample, as in `x[arange(n), i]`: what those of one
// sample add to those of the sample before.
std::optional<Ints> StepBetweenSamples(Node node, const BatchPlaces& places);

// For a node that has the batch: for each input without it, the axis that lines up with it, or -1.
Ints AxesBesideBatch(Node node, const BatchPlaces& places);

}  // namespace onnxmend::edit
