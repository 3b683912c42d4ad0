#include "lib/verify/verdict.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/verify/divergence.h"
#include "lib/verify/history.h"

namespace onnxmend {
namespace {

// NaN agrees with NaN, though the two may have quite different causes.
void NoteNaNs(const std::vector<Sample>& samples, Verification& result) {
  for (const Sample& sample : samples) {
    for (const auto& [output, tensors] : sample.expected) {
      int64_t nans = 0;
      int64_t count = 0;
      for (const Tensor& tensor : tensors) {
        count += tensor.size();
        for (int64_t i = 0; IsFloat(tensor.dtype()) && i < tensor.size(); ++i)
          nans += std::isnan(tensor.FloatAt(i)) ? 1 : 0;
      }
      if (nans == 0) continue;
      result.notes.push_back(fmt::format(
          "'{}' is NaN on both sides in {} of {} elements on '{}', which proves nothing", output,
          nans, count, sample.name));
    }
  }
}

// What has gone wrong, or nothing.
std::optional<std::string> FaultIn(const absl::StatusOr<std::vector<Comparison>>& comparisons) {
  if (!comparisons.ok()) return "it is refused: " + std::string(comparisons.status().message());
  const Comparison* first = FindDifference(*comparisons);
  if (!first) return std::nullopt;
  return fmt::format("{}{}, on '{}'", first->output.empty() ? "" : "in '" + first->output + "', ",
                     first->difference, first->sample);
}

}  // namespace

absl::StatusOr<SampleSource> ChooseSamples(Model model, const VerifyOptions& options) {
  if (!options.samples.empty()) return GivenSamples(options.samples);
  if (!options.input_shapes.empty()) {
    const Registry registry = BuiltinPasses();
    absl::Status pinned = RunAlone(*registry.FindPass("pin-inputs"), model,
                                   {.input_shapes = options.input_shapes}, registry);
    if (!pinned.ok()) return pinned;
  }
  return RandomSamples(std::move(model), options.seed);
}

Verification CannotTell(std::string_view cause, const absl::Status& detail) {
  Verification result{.summary = fmt::format("Could not tell: {}.", cause)};
  if (!detail.ok()) result.notes.push_back("the runtime says: " + std::string(detail.message()));
  return result;
}

Verification Judge(const Rig& rig, const std::vector<Sample>& samples,
                   std::vector<Comparison> comparisons, std::string_view reference) {
  Verification result{.comparisons = std::move(comparisons)};
  if (const Comparison* first = FindDifference(result.comparisons)) {
    result.verdict = Verdict::kDifferent;
    result.summary = fmt::format("Different from {}{}.", reference,
                                 first->output.empty() ? ": it fails on inputs that should run"
                                                       : fmt::format(" in '{}'", first->output));
    return result;
  }
  std::set<std::string> outputs;
  for (const Comparison& comparison : result.comparisons) outputs.insert(comparison.output);
  for (const std::string& output : outputs) {
    const std::string_view weakness = FindWeakness(samples, output, rig.tolerance(output));
    if (!weakness.empty())
      result.notes.push_back(fmt::format("'{}' proves little: it is always {}", output, weakness));
  }
  if (result.notes.size() == outputs.size()) {
    result.summary =
        "Could not tell: nothing differs, but this proves little, as every output is empty, NaN, "
        "constant or random. Give real --inputs.";
    return result;
  }
  NoteNaNs(samples, result);
  result.verdict = Verdict::kEqual;
  result.summary = fmt::format("Equal to {} on {} sample{}.", reference, samples.size(),
                               samples.size() == 1 ? "" : "s");
  return result;
}

void JudgeOptimized(const Rig& optimizing, const Model& reference, const Model& model,
                    const std::vector<Sample>& samples, Verification& result) {
  if (result.verdict != Verdict::kEqual) return;
  const std::optional<std::string> fault = FaultIn(optimizing.Compare(model, samples));
  if (!fault) return;
  if (FaultIn(optimizing.Compare(reference, samples))) {
    result.notes.push_back("with the runtime's optimizer on, neither model gives these outputs; " +
                           *fault);
    return;
  }
  result.verdict = Verdict::kDifferent;
  result.summary =
      "Different with the runtime's optimizer on, as it is by default: " + *fault + ".";
}

void JudgeInRuntime(const Rig& rig, const Runner& runtime, const Model* reference,
                    const Model& model, const SampleSource& source,
                    const std::vector<Sample>& expected, Verification& result) {
  if (!runtime || result.verdict == Verdict::kDifferent) return;
  absl::StatusOr<Recording> recording =
      expected.empty() ? rig.Record(model, source) : Recording{expected};
  const bool is_independent = !expected.empty() || !recording.ok();
  if (!recording.ok() && reference) recording = rig.Record(*reference, source);
  const Rig own = rig.On(runtime);
  const absl::StatusOr<Session> session = own.Open(model);
  if (session.ok() && (!recording.ok() ||
                       absl::IsUnimplemented((*session)(recording->samples[0].inputs).status()))) {
    result.notes.emplace_back(
        "the target's runtime takes the model, but its values were not compared there");
    return;
  }
  // So that it is loaded only once.
  const Runner loaded = [&](const std::filesystem::path& /*unused*/) {
    return absl::StatusOr<Session>(session);
  };
  const std::vector<Sample> samples = recording.ok() ? recording->samples : std::vector<Sample>();
  const absl::StatusOr<std::vector<Comparison>> comparisons =
      rig.On(loaded).Compare(model, samples);
  if (const std::optional<std::string> fault = FaultIn(comparisons)) {
    result.verdict = Verdict::kDifferent;
    result.summary = "Different in the target's runtime: " + *fault + ".";
    if (comparisons.ok()) result.comparisons = *comparisons;
  } else if (result.verdict == Verdict::kCannotTell && is_independent) {
    result = Judge(rig, samples, *comparisons, "the reference, in the target's runtime,");
  } else {
    result.notes.emplace_back("the target's runtime gives the same outputs");
  }
}

void NoteGaps(const Recording& recording, const SampleSource& source, Verification& result) {
  if (recording.samples.size() < source.wanted && !recording.first_failure.empty()) {
    result.notes.push_back(fmt::format("the reference runs on only {} of {} samples; {}",
                                       recording.samples.size(), source.count,
                                       recording.first_failure));
  }
  if (!recording.unstable.empty()) {
    result.notes.push_back(fmt::format("not compared, since random from run to run: '{}'",
                                       fmt::join(recording.unstable, "', '")));
  }
}

void LocateDifference(const Rig& rig, const Model& a, const Model& b, const Model& namesake,
                      const std::vector<Sample>& samples, Verification& result) {
  const Comparison* first = FindDifference(result.comparisons);
  if (!first || first->output.empty()) return;
  // Two samples may share a name.
  for (const Sample& sample : samples) {
    if (sample.name != first->sample || !result.first_divergence.empty()) continue;
    result.first_divergence =
        FindFirstDivergence(rig, a, b, namesake, sample.inputs, first->output);
  }
}

absl::StatusOr<Verification> OnRig(
    const Runner& runner, const VerifyOptions& options, const Model& reference,
    const std::function<absl::StatusOr<Verification>(const Rig&)>& job) {
  try {
    const Tolerances tolerances(options, reference);
    const Tolerance tolerance = tolerances.loosest();
    for (const double bound : {tolerance.absolute, tolerance.relative, tolerance.norm}) {
      if (bound >= 0) continue;
      return absl::InvalidArgumentError(fmt::format("{} is not a tolerance", bound));
    }
    absl::StatusOr<Verification> result = job(Rig(runner, tolerances));
    if (!result.ok()) return result;
    result->atol = tolerance.absolute;
    result->rtol = tolerance.relative;
    result->norm_tol = tolerance.norm;
    return result;
  } catch (const TimedOut& late) {
    return CannotTell(fmt::format("{}; give a longer --timeout", late.what()));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("cannot verify: out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(fmt::format("cannot verify: {}", error.what()));
  } catch (...) {
    return absl::InternalError("cannot verify: an exception of an unknown type");
  }
}

}  // namespace onnxmend
