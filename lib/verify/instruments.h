// Copies of a model that are changed so that more can be seen of it.
#pragma once

#include "onnxmend/verify.h"

namespace onnxmend {

// Runs `job`. If that cannot tell and the models draw random numbers, runs it again on copies that
// both have one fixed pattern in their place.
absl::StatusOr<Verification> WithFixedNoiseIfNeeded(
    const Model& a, const Model& b,
    const std::function<absl::StatusOr<Verification>(const Model&, const Model&)>& job);

}  // namespace onnxmend
