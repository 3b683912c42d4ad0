#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/options.h"

namespace onnxmend {

// A line for each thing that the options let a rewrite rest on. Fails if one is unknown, or if two
// contradict each other.
absl::StatusOr<std::vector<std::string>> ListAssumptions(const Options& options);

}  // namespace onnxmend
