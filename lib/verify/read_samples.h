#pragma once

#include "onnxmend/verify.h"

namespace onnxmend {

// Checks the names of a sample that comes from no file, and converts its inputs, as ReadSamples
// does.
absl::StatusOr<Sample> FitSample(const Model& model, const Sample& sample);

}  // namespace onnxmend
