// What the user asks to have changed in a model's interface.
#pragma once

#include "lib/edit/value_types.h"
#include "onnxmend/pass.h"

namespace onnxmend {

// Applies all edits but --free-batch, which needs the constants folded. Returns the options that
// are left, and adds a change for each edit. Throws std::invalid_argument if one is faulty.
Options ApplyEdits(Model& model, const Options& options, const Repairer& repair,
                   std::vector<Change>& changes);

Pass FreeBatch();
// Before and after the passes: why --free-batch cannot be, or was not, applied.
absl::Status CheckBatchIsFixed(const Model& model, const Options& options);
absl::Status CheckBatchIsFree(const Model& model, const Options& options);

}  // namespace onnxmend
