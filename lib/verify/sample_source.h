// Where the inputs of a comparison come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "onnxmend/verify.h"

namespace onnxmend {

// Candidates, made on demand: a model need not run at every size that its inputs allow.
struct SampleSource {
  size_t count = 0;
  // How many that run are enough.
  size_t wanted = 0;
  // Nothing if that one would be too large.
  std::function<std::optional<Sample>(size_t)> make;
};

SampleSource GivenSamples(std::vector<Sample> samples);

// Fails if the model has an input that cannot be made up.
absl::StatusOr<SampleSource> RandomSamples(Model model, uint64_t seed);

}  // namespace onnxmend
