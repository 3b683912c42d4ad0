#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/options.h"
#include "onnxmend/registry.h"

namespace onnxmend {

// A line for each thing that the options let a rewrite rest on. Fails if one is unknown, or if two
// contradict each other.
absl::StatusOr<std::vector<std::string>> ListAssumptions(const Options& options,
                                                         const Registry& registry);

// The options without those that are meant to change what a model computes. Nothing if they hold
// none. Verifying takes any other change of value for a fault.
std::optional<Options> WithoutChangesOfValue(const Options& options, const Registry& registry);

}  // namespace onnxmend
