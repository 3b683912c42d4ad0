#pragma once

#include <vector>

#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/report.h"

namespace onnxmend {

// What the target's rules find in the model as it stands, the bodies of its functions included.
std::vector<Finding> Diagnose(const Model& model, const Options& options);

}  // namespace onnxmend
