// What each subcommand does once its arguments are parsed.
#pragma once

#include <cstdint>
#include <string>

#include <absl/status/statusor.h>

#include "cli/verify.h"
#include "onnxmend/reduce.h"

namespace onnxmend::cli {

enum ExitStatus : uint8_t { kNoKnownBlocker = 0, kBlockersRemain = 1, kError = 2 };

struct Request {
  std::string input;
  std::string output;
  std::string report;
  std::optional<std::string> target;
  Options options;
  std::vector<std::string> plugins;
  Registry registry = BuiltinPasses();
  ShowOptions show;
  VerifyRequest verify;
  ReduceOptions reduce;
  WeightLayout weights = WeightLayout::kAutomatic;
  bool time_passes = false;
  bool quiet = false;
  bool json = false;
  bool all = false;
  bool markdown = false;
};

absl::StatusOr<ExitStatus> RunFix(const Request& request);
absl::StatusOr<ExitStatus> RunCheck(const Request& request);
absl::StatusOr<ExitStatus> RunVerify(const Request& request);
absl::StatusOr<ExitStatus> RunReduce(const Request& request);
absl::StatusOr<ExitStatus> RunDiff(const Request& request);
absl::StatusOr<ExitStatus> RunOps(const Request& request);
absl::StatusOr<ExitStatus> RunShow(const Request& request);
absl::StatusOr<ExitStatus> RunPasses(const Request& request);
absl::StatusOr<ExitStatus> RunTargets(const Request& request);

}  // namespace onnxmend::cli
