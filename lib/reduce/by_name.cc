#include "lib/reduce/by_name.h"

namespace onnxmend {

absl::Status CompleteForReduce(ReduceOptions& options, const Model& model,
                               const std::string& runtime, const std::string& target,
                               const std::vector<std::string>& inputs, const std::string& python) {
  if (runtime.empty() && !inputs.empty())
    return absl::InvalidArgumentError(
        "--inputs needs --runtime or --adapter; a command gets only the model");
  const bool is_builtin = !runtime.empty() && !std::filesystem::is_regular_file(runtime);
  const absl::StatusOr<Target> parsed =
      Target::Parse(target.empty() && is_builtin ? runtime : target);
  if (!parsed.ok() && !target.empty()) return parsed.status();
  if (parsed.ok()) options.target = *parsed;
  if (runtime.empty()) return absl::OkStatus();
  absl::StatusOr<Runner> runner = LoadAdapter(runtime, python, options.seconds);
  if (!runner.ok()) return runner.status();
  options.runtime = *std::move(runner);
  absl::StatusOr<std::vector<Sample>> samples = ReadSamples(model, inputs);
  if (!samples.ok()) return samples.status();
  options.comparing.samples = *std::move(samples);
  return absl::OkStatus();
}

}  // namespace onnxmend
