#pragma once

#include <vector>

#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/report.h"

namespace onnxmend {

// What the target's rules find in the model as it stands, the bodies of its functions included.
std::vector<Finding> Diagnose(const Model& model, const Options& options);

// The positions of the node's inputs that are computed, though the target needs constants there.
std::vector<int> FindComputedLiterals(Node node, const Target& target);

}  // namespace onnxmend
