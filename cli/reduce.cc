// `onnxmend reduce`. Each smaller model is written at once, so that Ctrl-C keeps the best so far.
#include <fstream>

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/streams.h"
#include "lib/io/tensor_codec.h"
#include "lib/reduce/by_name.h"

namespace onnxmend::cli {
namespace {

namespace fs = std::filesystem;

// In the form that --inputs reads.
absl::Status WriteInputs(const Reduction& reduction, const fs::path& folder) {
  std::error_code error;
  for (int i = 0; fs::remove(folder / fmt::format("input_{}.pb", i), error);) ++i;
  if (reduction.inputs.empty()) return absl::OkStatus();
  fs::create_directories(folder, error);
  int count = 0;
  for (Value input : reduction.model.graph().inputs()) {
    const auto fed = reduction.inputs.find(std::string(input.name()));
    if (fed == reduction.inputs.end()) continue;
    std::ofstream file(folder / fmt::format("input_{}.pb", count++), std::ios::binary);
    EncodeTensor(fed->second, fed->first, nullptr)
        .ForEachPiece([&](std::string_view piece, const Buffer*) { file << piece; });
    if (!file.flush())
      return absl::UnavailableError(fmt::format("cannot write into '{}'", folder.string()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExitStatus> RunReduce(const Request& request) {
  if (std::error_code error;
      request.output == kStandardStream || fs::equivalent(request.input, request.output, error))
    return absl::InvalidArgumentError(
        "give -o a file of its own, since it is written again and again");
  const absl::StatusOr<Model> model = ReadModel(request.input);
  if (!model.ok()) return model.status();
  ReduceOptions options = request.reduce;
  options.comparing = request.verify.options;
  options.seconds = request.verify.seconds;
  if (absl::Status status =
          CompleteForReduce(options, *model, request.verify.runtime, "", request.verify.inputs);
      !status.ok())
    return status;
  if (request.target) options.target = request.options.target;
  if (options.runtime) {
    absl::StatusOr<Runner> reference = LoadOnnxRuntime();
    if (!reference.ok()) return reference.status();
    options.reference =
        InOwnProcess(*std::move(reference), std::max(options.seconds, kUsualTimeLimit));
  }
  options.on_try = [&](int tries, int64_t nodes, const Model* smaller) {
    const absl::Status saved =
        smaller ? WriteModel(*smaller, request.output, {}) : absl::OkStatus();
    if (!saved.ok()) throw std::runtime_error(std::string(saved.message()));
    if (!request.quiet)
      fmt::print(stderr, "try {}: {}, {} nodes so far\n", tries, smaller ? "fails" : "passes",
                 nodes);
  };
  const absl::StatusOr<Reduction> reduction = Reduce(*model, options);
  if (!reduction.ok()) return reduction.status();
  if (absl::Status status = WriteModel(reduction->model, request.output, {}); !status.ok())
    return status;
  if (absl::Status status = WriteInputs(*reduction, request.output + ".inputs"); !status.ok())
    return status;
  fmt::print("{}", request.json ? reduction->ToJson() : request.quiet ? "" : reduction->ToText());
  return kNoKnownBlocker;
}

}  // namespace onnxmend::cli
