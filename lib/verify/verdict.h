// From comparisons to a Verification: what Verify and VerifyRepair have in common.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/verify/rig.h"

namespace onnxmend {

// The user's samples, or random ones for the inputs of `model`. Fails with kInvalidArgument if the
// options are wrong, and otherwise if the inputs cannot be made up.
absl::StatusOr<SampleSource> ChooseSamples(Model model, const VerifyOptions& options);

Verification CannotTell(std::string_view cause, const absl::Status& detail = absl::OkStatus());

// `reference` says where the samples' expected outputs come from.
Verification Judge(const Rig& rig, const std::vector<Sample>& samples,
                   std::vector<Comparison> comparisons, std::string_view reference);

// For a model that was found equal on the samples: whether it stays so with the runtime's optimizer
// on. That counts as a difference only if the reference does stay so.
void JudgeOptimized(const Rig& optimizing, const Model& reference, const Model& model,
                    const std::vector<Sample>& samples, Verification& result);

// For a model that was not found different: whether it gives, in the target's own runtime, what
// `expected` holds, or else what it or its `reference` gives on the rig. `reference` may be null.
void JudgeInRuntime(const Rig& rig, const Runner& runtime, const Model* reference,
                    const Model& model, const SampleSource& source,
                    const std::vector<Sample>& expected, Verification& result);

// Notes the samples that did not run and the outputs that are random.
void NoteGaps(const Recording& recording, const SampleSource& source, Verification& result);

// Sets `first_divergence`, if the result has a difference.
void LocateDifference(const Rig& rig, const Model& a, const Model& b, const Model& namesake,
                      const std::vector<Sample>& samples, Verification& result);

// Runs a job on a rig with the tolerance that suits `reference`, and catches what it throws.
absl::StatusOr<Verification> OnRig(
    const Runner& runner, const VerifyOptions& options, const Model& reference,
    const std::function<absl::StatusOr<Verification>(const Rig&)>& job);

}  // namespace onnxmend
