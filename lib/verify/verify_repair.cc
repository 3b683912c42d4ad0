// A mended model against its original, and the search for the pass that made them differ.
#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/ir/exceptions.h"
#include "lib/pipeline/assumptions.h"
#include "lib/pipeline/edited.h"
#include "lib/rewrite/findings.h"
#include "lib/verify/history.h"
#include "lib/verify/instruments.h"
#include "lib/verify/padding.h"
#include "lib/verify/verdict.h"

namespace onnxmend {
namespace {

using Comparisons = absl::StatusOr<std::vector<Comparison>>;

bool Agrees(const Comparisons& comparisons) {
  return comparisons.ok() && !FindDifference(*comparisons);
}

int64_t CountMisread(const Model& model) {
  return std::ranges::count(Diagnose(model, {}), Severity::kMisread, &Finding::severity);
}

std::optional<double> NormToleranceFor(const Options& repair) {
  if (repair.dequantize) return 1e-1;
  if (repair.precision == Precision::kBFloat16) return 5e-2;
  return repair.precision == Precision::kFloat16 ? std::optional(2e-2) : std::nullopt;
}

bool PicksByScore(Node node) {
  return node.Is("NonMaxSuppression") || node.Is("TopK") || node.Is("ArgMax") || node.Is("ArgMin");
}

// Two states, of which the first gives the recorded outputs and the second does not.
struct Span {
  size_t good;
  size_t bad;
};

class RepairVerifier {
 public:
  RepairVerifier(const Rig& rig, const Model& original, const Model& mended, const Options& options,
                 const Registry& registry, const Runner& optimizing)
      : rig_(rig),
        optimizing_(optimizing),
        original_(original),
        mended_(mended),
        options_(options),
        registry_(registry) {}

  Verification AgainstExpected(const std::vector<Sample>& samples) {
    Comparisons comparisons = rig_.Compare(mended_, samples);
    if (!comparisons.ok()) {
      Verification earlier = AgainstEarlierStates(GivenSamples(samples));
      if (earlier.verdict == Verdict::kDifferent) return earlier;
      return CannotTell("the runtime refuses the repaired model", comparisons.status());
    }
    Verification result = JudgeBothWays(samples, *std::move(comparisons), "the expected outputs");
    const bool has_gaps = NoteUnexpected(samples, result);
    if (result.verdict != Verdict::kDifferent && !has_gaps) return result;

    Verification earlier = AgainstEarlierStates(GivenSamples(samples));
    if (result.verdict != Verdict::kDifferent) {
      if (earlier.verdict == Verdict::kDifferent) return earlier;
      result.complete = earlier.verdict == Verdict::kEqual && earlier.complete;
      return result;
    }
    if (earlier.verdict == Verdict::kDifferent) {
      result.pass = earlier.pass;
      result.first_divergence = earlier.first_divergence;
    } else if (first_running_ && !Agrees(CompareState(*first_running_, samples))) {
      BlameEarlyPasses(*first_running_, result);
    }
    return result;
  }

  Verification AgainstEarlierStates(const SampleSource& source) {
    absl::StatusOr<Recording> recording = rig_.Record(original_, source);
    const absl::Status of_original = recording.status();
    size_t start = 0;
    while (!recording.ok() && start < history().last()) recording = RecordState(++start, source);
    if (!recording.ok()) {
      return CannotTell("neither the original nor the repaired model runs", recording.status());
    }
    first_running_ = start;

    Verification result = Follow(start, recording->samples);
    NoteGaps(*recording, source, result);
    if (start == 0) return result;
    result.complete = false;
    result.notes.push_back("the original does not run: " + std::string(of_original.message()));
    result.notes.push_back(fmt::format(
        "not covered: the first changes by {}; give the framework's outputs with --expect",
        fmt::join(history().PassesBetween(0, start), ", ")));
    if (result.verdict == Verdict::kEqual && !HasRepairAfter(start)) {
      result.verdict = Verdict::kCannotTell;
      result.summary = "Could not tell: the model runs only after its last repair.";
      result.comparisons.clear();
    }
    return result;
  }

 private:
  Verification JudgeBothWays(const std::vector<Sample>& samples,
                             std::vector<Comparison> comparisons,
                             std::string_view reference) const {
    Verification result = Judge(rig_, samples, std::move(comparisons), reference);
    if (optimizing_ && options_.target.IsOnnxRuntime())
      JudgeOptimized(rig_.On(optimizing_), original_, mended_, samples, result);
    return result;
  }

  const History& history() {
    if (!history_) history_.emplace(original_, mended_, options_, registry_);
    return *history_;
  }

  absl::StatusOr<Recording> RecordState(size_t state, const SampleSource& source) {
    const absl::StatusOr<Model> model = history().At(state);
    if (!model.ok()) return model.status();
    return rig_.Record(*model, source);
  }

  Comparisons CompareState(size_t state, const std::vector<Sample>& samples) {
    const absl::StatusOr<Model> model = history().At(state);
    if (!model.ok()) return model.status();
    return rig_.Compare(*model, samples);
  }

  bool HasRepairAfter(size_t state) {
    while (++state <= history().last()) {
      if (history().is_repair(state)) return true;
    }
    return false;
  }

  // Compares the mended model with the samples, which hold the outputs of `state`.
  Verification Follow(size_t state, const std::vector<Sample>& samples) {
    const std::string reference =
        state == 0 ? "the original" : fmt::format("the model after {}", history().pass(state));
    const Comparisons comparisons = rig_.Compare(mended_, samples);
    if (Agrees(comparisons)) return JudgeBothWays(samples, *comparisons, reference);
    if (!comparisons.ok() && IsBeyondRuntime(comparisons.status()))
      return CannotTell("the runtime cannot load the repaired model", comparisons.status());

    const Span span = Bisect({state, history().last()}, samples, !comparisons.ok());
    const std::vector<std::string> suspects = history().PassesBetween(span.good, span.bad);
    if (const std::string_view purpose = FindPurpose(span, samples); !purpose.empty()) {
      if (const auto after = RecordState(span.bad, GivenSamples(samples)); after.ok()) {
        Verification result = Follow(span.bad, after->samples);
        result.complete = false;
        result.notes.push_back(
            fmt::format("{} changes values on purpose, {}; only --expect checks that",
                        fmt::join(suspects, " or "), purpose));
        return result;
      }
    }

    Verification result;
    if (comparisons.ok()) {
      result = Judge(rig_, samples, *comparisons, reference);
    } else {
      result = CannotTell("", comparisons.status());
      result.verdict = Verdict::kDifferent;
      result.summary = fmt::format("Different from {}: the runtime refuses the result.", reference);
    }
    result.pass = fmt::format("{}", fmt::join(suspects, " or "));
    const absl::StatusOr<Model> good = history().At(span.good);
    const absl::StatusOr<Model> bad = history().At(span.bad);
    if (good.ok() && bad.ok()) LocateDifference(rig_, *good, *bad, original_, samples, result);
    return result;
  }

  // A model that is right for its target may still be more than the runtime at hand can load.
  bool IsBeyondRuntime(const absl::Status& refusal) const {
    if (absl::IsUnimplemented(refusal)) return !options_.target.IsOnnxRuntime();
    if (options_.precision == Precision::kBFloat16 && !options_.target.IsOnnxRuntime()) return true;
    // No status says that the opset is too new, so the runtime is given a trivial model of it.
    return mended_.opset() > original_.opset() &&
           !rig_.Open(FromText(fmt::format(R"(<ir_version: 7, opset_import: ["": {}]>
                                              g (float x) => (float y) {{ y = Neg(x) }})",
                                           mended_.opset()))
                          .value())
                .ok();
  }

  // A state in between may need a later pass to load at all. Unless that is the very fault, it is
  // passed over, and the span that is left holds more than one pass.
  Span Bisect(Span span, const std::vector<Sample>& samples, bool refusal_is_fault) {
    std::vector<size_t> open(span.bad - std::min(span.good + 1, span.bad));
    std::iota(open.begin(), open.end(), span.good + 1);
    while (!open.empty()) {
      const auto middle = open.begin() + std::ssize(open) / 2;
      const Comparisons comparisons = CompareState(*middle, samples);
      if (Agrees(comparisons)) {
        span.good = *middle;
        open.erase(open.begin(), middle + 1);
      } else if (comparisons.ok() || refusal_is_fault) {
        span.bad = *middle;
        open.erase(middle, open.end());
      } else {
        open.erase(middle);
      }
    }
    return span;
  }

  // Why the passes of a span are meant to change values, or nothing. An assumption is an excuse
  // only if the same passes keep the values without it.
  std::string_view FindPurpose(Span span, const std::vector<Sample>& samples) {
    if (span.good == span.bad) return "";
    if (history().pass(span.bad) == "convert-precision" &&
        std::ranges::any_of(mended_.graph().AllNodes(), PicksByScore))
      return "since rounding changes which scores are the best";
    if (const std::optional<Options> exact = WithoutChangesOfValue(options_, registry_)) {
      const absl::StatusOr<Model> redone = history().Redo(span.good, span.bad, *exact);
      if (redone.ok() && Agrees(rig_.Compare(*redone, samples))) return "as the options ask";
    }
    const absl::StatusOr<Model> good = history().At(span.good);
    const absl::StatusOr<Model> bad = history().At(span.bad);
    if (good.ok() && bad.ok() && CountMisread(*bad) < CountMisread(*good))
      return "where ONNX Runtime misreads the original";
    return "";
  }

  void BlameEarlyPasses(size_t first_running, Verification& result) {
    if (first_running == 0) {
      result.notes.emplace_back("the original does not give the expected outputs either");
      return;
    }
    result.pass = fmt::format("{}", fmt::join(history().PassesBetween(0, first_running), " or "));
    result.notes.emplace_back(
        "the first state that runs differs already, so the cause may also be the export, the "
        "expected outputs or the tolerance");
  }

  bool NoteUnexpected(const std::vector<Sample>& samples, Verification& result) const {
    const size_t before = result.notes.size();
    for (Value output : mended_.graph().outputs()) {
      const std::string name(output.name());
      auto expects_it = [&](const Sample& sample) { return sample.expected.contains(name); };
      if (std::ranges::none_of(samples, expects_it) &&
          !(options_.fixed_size && IsAboutPadding(mended_, name)))
        result.notes.push_back(fmt::format("'{}' has no expected value", name));
    }
    return result.notes.size() > before;
  }

  const Rig& rig_;
  const Runner& optimizing_;
  const Model& original_;
  const Model& mended_;
  const Options& options_;
  const Registry& registry_;
  // Made only if it is needed.
  std::optional<History> history_;
  std::optional<size_t> first_running_;
};

absl::StatusOr<Verification> VerifyEditedRepair(const Model& original, const Model& mended,
                                                const Options& repair, const Runner& runner,
                                                const VerifyOptions& options,
                                                const Registry& registry) {
  const auto with_outputs =
      std::ranges::count_if(options.samples, [](const Sample& s) { return !s.expected.empty(); });
  if (with_outputs != 0 && with_outputs != std::ssize(options.samples))
    return absl::InvalidArgumentError("either every sample has expected outputs, or none");
  return OnRig(runner, options, original, [&](const Rig& rig) -> absl::StatusOr<Verification> {
    RepairVerifier verifier(rig, original, mended, repair, registry, options.optimizing);
    // The mended model has the pinned sizes, and standard nodes that show what is an index.
    const absl::StatusOr<SampleSource> source = ChooseSamples(mended.Clone(), options);
    if (absl::IsInvalidArgument(source.status())) return source.status();
    if (!source.ok()) return CannotTell(std::string(source.status().message()));
    Verification result = with_outputs > 0 ? verifier.AgainstExpected(options.samples)
                                           : verifier.AgainstEarlierStates(*source);
    const Model* reference = WithoutChangesOfValue(repair, registry) ? nullptr : &original;
    JudgeInRuntime(rig, options.runtime, reference, mended, *source,
                   with_outputs > 0 ? options.samples : std::vector<Sample>(), result);
    return result;
  });
}

}  // namespace

absl::StatusOr<Verification> VerifyRepair(const Model& original, const Model& mended,
                                          const Options& repair, const Runner& runner,
                                          const VerifyOptions& options, const Registry& registry) {
  return WithoutExceptions([&]() -> absl::StatusOr<Verification> {
    Model edited = original.Clone();
    const absl::StatusOr<Options> rest = Edit(edited, repair, registry);
    if (!rest.ok()) return rest.status();
    VerifyOptions suited = options;
    if (!options.norm_tol && !options.atol && !options.rtol)
      suited.norm_tol = NormToleranceFor(repair);
    return WithFixedNoiseIfNeeded(edited, mended, [&](const Model& first, const Model& second) {
      return VerifyEditedRepair(first, second, *rest, runner, suited, registry);
    });
  });
}

}  // namespace onnxmend
