// Two models, whatever their history.
#include "onnxmend/verify.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/verify/instruments.h"
#include "lib/verify/padding.h"
#include "lib/verify/verdict.h"

namespace onnxmend {
namespace {

// A copy of `a` whose inputs without a rank have the shapes of `b`'s.
Model WithRanksOf(const Model& a, const Model& b) {
  Model model = a.Clone();
  const Values others = b.graph().inputs();
  for (Value input : model.graph().inputs()) {
    const auto other = std::ranges::find(others, input.name(), &Value::name);
    if (other == others.end() || input.rank()) continue;
    DeclaredType type = input.declared_type();
    type.shape = other->declared_type().shape;
    input.Declare(std::move(type));
  }
  return model;
}

// What the values cannot show.
void CompareInterfaces(const Model& a, const Model& b, Verification& result) {
  auto count_free = [](Value value) {
    return std::ranges::count_if(value.shape().value_or(Shape()),
                                 [](Dim size) { return !size.constant(); });
  };
  const Values inputs = a.graph().inputs();
  for (Value input : b.graph().inputs()) {
    const auto first = std::ranges::find(inputs, input.name(), &Value::name);
    if (first != inputs.end() && input.rank() && result.verdict == Verdict::kDifferent &&
        count_free(input) < count_free(*first))
      result.notes.push_back(
          fmt::format("the second model fixes sizes of '{}' that the first leaves free; to compare "
                      "at those, give --input-shape",
                      input.name()));
  }
  const Values outputs = a.graph().outputs();
  for (Value output : b.graph().outputs()) {
    const auto first = std::ranges::find(outputs, output.name(), &Value::name);
    if (first == outputs.end()) {
      if (IsAboutPadding(b, output.name())) continue;
      result.notes.push_back(
          fmt::format("only the second model has the output '{}'", output.name()));
      continue;
    }
    const auto [low, high] = std::minmax({first->facts().kind, output.facts().kind});
    if (low == ValueKind::kTensor && high == ValueKind::kSequence) {
      result.verdict = Verdict::kDifferent;
      result.summary =
          fmt::format("Different: '{}' is a sequence in only one model.", output.name());
    }
  }
}

absl::StatusOr<Verification> VerifyOnce(const Model& a, const Model& b, const Runner& runner,
                                        const VerifyOptions& options) {
  return OnRig(runner, options, a, [&](const Rig& rig) -> absl::StatusOr<Verification> {
    const absl::StatusOr<SampleSource> source = ChooseSamples(WithRanksOf(a, b), options);
    if (absl::IsInvalidArgument(source.status())) return source.status();
    if (!source.ok()) return CannotTell(std::string(source.status().message()));

    const absl::StatusOr<Recording> recording = rig.Record(a, *source);
    if (!recording.ok()) {
      return CannotTell(
          "the first model does not run. If it needs other inputs, give --input-shape or "
          "--inputs; if it needs repairs, use fix --verify or fix --expect",
          recording.status());
    }
    absl::StatusOr<std::vector<Comparison>> comparisons = rig.Compare(b, recording->samples);
    if (!comparisons.ok()) {
      Verification result =
          CannotTell("the runtime refuses the second model", comparisons.status());
      JudgeInRuntime(rig, options.runtime, &a, b, *source, recording->samples, result);
      return result;
    }

    Verification result =
        Judge(rig, recording->samples, *std::move(comparisons), "the first model");
    if (options.optimizing)
      JudgeOptimized(rig.On(options.optimizing), a, b, recording->samples, result);
    CompareInterfaces(a, b, result);
    NoteGaps(*recording, *source, result);
    LocateDifference(rig, a, b, a, recording->samples, result);
    JudgeInRuntime(rig, options.runtime, &a, b, *source, recording->samples, result);
    return result;
  });
}

}  // namespace

absl::StatusOr<Verification> Verify(const Model& a, const Model& b, const Runner& runner,
                                    const VerifyOptions& options) {
  return WithFixedNoiseIfNeeded(a, b, [&](const Model& first, const Model& second) {
    return VerifyOnce(first, second, runner, options);
  });
}

}  // namespace onnxmend
