#include "cli/verify.h"

#include <cstdio>

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/streams.h"

namespace onnxmend::cli {

Verifier::Verifier(Model original, Runner runner, VerifyOptions options)
    : original_(std::move(original)), runner_(std::move(runner)), options_(std::move(options)) {}

absl::StatusOr<Verifier> Verifier::Prepare(const VerifyRequest& request, const Model& original,
                                           const Model& edited) {
  absl::StatusOr<Runner> runner = LoadOnnxRuntime();
  if (!runner.ok()) return runner.status();
  absl::StatusOr<std::vector<Sample>> samples =
      ReadSamples(edited, request.inputs, request.expected);
  if (!samples.ok()) return samples.status();
  VerifyOptions options = request.options;
  absl::StatusOr<Runner> optimizing = LoadOptimizingOnnxRuntime();
  if (!optimizing.ok()) return optimizing.status();
  options.optimizing = InOwnProcess(*std::move(optimizing), request.seconds);
  if (!request.runtime.empty()) {
    absl::StatusOr<Runner> own = LoadAdapter(request.runtime, "", request.seconds);
    if (!own.ok()) return own.status();
    options.runtime = *std::move(own);
  }
  options.samples = *std::move(samples);
  return Verifier(original.Clone(), InOwnProcess(*std::move(runner), request.seconds),
                  std::move(options));
}

Options Verifier::Measuring(Options repair) const {
  if (!options_.samples.empty()) repair.measure_peaks = MeasurePeaks(runner_, options_.samples);
  return repair;
}

absl::StatusOr<Verification> Verifier::OfRepair(const Model& mended, const Options& repair,
                                                const Registry& registry) const {
  return VerifyRepair(original_, mended, repair, runner_, options_, registry);
}

absl::StatusOr<Verification> Verifier::Against(const Model& other) const {
  return Verify(original_, other, runner_, options_);
}

absl::Status Permit(const Verification& verification) {
  if (verification.verdict == Verdict::kCannotTell)
    fmt::print(stderr, "onnxmend: not verified. {}\n", Printable(verification.summary));
  if (verification.verdict == Verdict::kEqual && !verification.complete)
    fmt::print(stderr, "onnxmend: verified only in part; --expect covers every pass.\n");
  if (verification.verdict != Verdict::kDifferent) return absl::OkStatus();
  return absl::AbortedError(fmt::format(
      "no model was written. {}{}", verification.summary,
      verification.pass.empty() ? "" : fmt::format(" Pass at fault: {}.", verification.pass)));
}

absl::StatusOr<ExitStatus> RunVerify(const Request& request) {
  const absl::StatusOr<Model> first = ReadModel(request.input);
  if (!first.ok()) return first.status();
  const absl::StatusOr<Model> second = ReadModel(request.verify.second_model);
  if (!second.ok()) return second.status();
  const auto verifier = Verifier::Prepare(request.verify, *first, *first);
  if (!verifier.ok()) return verifier.status();
  const absl::StatusOr<Verification> result = verifier->Against(*second);
  if (!result.ok()) return result.status();
  if (request.json) {
    fmt::print("{}", result->ToJson());
  } else if (!request.quiet) {
    fmt::print("{}", result->ToText());
  }
  // The verdicts are numbered as their exit statuses.
  return static_cast<ExitStatus>(result->verdict);
}

}  // namespace onnxmend::cli
