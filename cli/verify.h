// `onnxmend verify`, and the verifying that `fix` does on request.
#pragma once

#include <string>
#include <vector>

#include "onnxmend/verify.h"

namespace onnxmend::cli {

struct VerifyRequest {
  // Of `verify` and `diff`.
  std::string second_model;
  // Of `fix`.
  bool wanted = false;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::string runtime;
  VerifyOptions options;
  double seconds = kUsualTimeLimit;

  bool is_asked_for() const {
    return wanted || !runtime.empty() || !inputs.empty() || !expected.empty();
  }
};

// All that verifying needs. It is gathered before a repair, so that what is missing shows at once.
class Verifier {
 public:
  // The samples are those of `edited`, which has the interface that the result will have.
  static absl::StatusOr<Verifier> Prepare(const VerifyRequest& request, const Model& original,
                                          const Model& edited);

  // With the ranges of values measured on the user's samples, if there are any.
  Options Measuring(Options repair) const;

  absl::StatusOr<Verification> OfRepair(const Model& mended, const Options& repair,
                                        const Registry& registry) const;
  absl::StatusOr<Verification> Against(const Model& other) const;

 private:
  Verifier(Model original, Runner runner, VerifyOptions options);

  Model original_;
  Runner runner_;
  VerifyOptions options_;
};

// The error that keeps `fix` from writing, or OK. Warns if nothing was proven.
absl::Status Permit(const Verification& verification);

}  // namespace onnxmend::cli
