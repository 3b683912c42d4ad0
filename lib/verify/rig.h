// Runs models on samples. Trouble that is not the model's, such as a full disk, is thrown.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/verify/compare.h"
#include "lib/verify/sample_source.h"
#include "onnxmend/verify.h"

namespace onnxmend {

// The samples on which a model runs, with its outputs as the expected ones.
struct Recording {
  std::vector<Sample> samples;
  // Outputs that change from run to run. The samples leave them out.
  std::set<std::string> unstable;
  // Why the first sample that did not run failed.
  std::string first_failure;
};

// A runtime has passed its time limit. Further samples would only do the same.
class TimedOut : public std::runtime_error {
  using runtime_error::runtime_error;
};

class Rig {
 public:
  Rig(const Runner& runner, const Tolerances& tolerances)
      : runner_(runner), tolerances_(tolerances) {}

  Tolerance tolerance(const std::string& output) const { return tolerances_.Of(output); }

  // The same tolerances on another runtime, which must outlive the result.
  Rig On(const Runner& runner) const { return {runner, tolerances_}; }

  // These three fail if the runtime refuses the model.
  absl::StatusOr<Session> Open(const Model& model) const;
  // Fails also if no sample runs.
  absl::StatusOr<Recording> Record(const Model& model, const SampleSource& source) const;
  // A sample that does not run is a difference.
  absl::StatusOr<std::vector<Comparison>> Compare(const Model& model,
                                                  const std::vector<Sample>& samples) const;

 private:
  const Runner& runner_;
  const Tolerances& tolerances_;
};

}  // namespace onnxmend
