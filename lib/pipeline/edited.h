#pragma once

#include "onnxmend/mend.h"

namespace onnxmend {

// The first step of Mend: finds the nodes that the options name, and edits the interface. Returns
// the options that are left.
absl::StatusOr<Options> Edit(Model& model, const Options& options, const Registry& registry,
                             std::vector<Change>* changes = nullptr);

}  // namespace onnxmend
