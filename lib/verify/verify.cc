// Two models, whatever their history.
#include "onnxmend/verify.h"

#include <algorithm>

#include "lib/verify/verdict.h"

namespace onnxmend {
namespace {

// A copy of `a` whose inputs also have the sizes that `b` fixes.
Model WithSizesOf(const Model& a, const Model& b) {
  Model model = a.Clone();
  const Values others = b.graph().inputs();
  for (Value input : model.graph().inputs()) {
    const auto other = std::ranges::find(others, input.name(), &Value::name);
    if (other == others.end() || !other->rank()) continue;
    DeclaredType type = input.declared_type();
    if (!type.shape) type.shape = other->declared_type().shape;
    if (!type.shape || type.shape->size() != other->shape()->size()) continue;
    for (size_t i = 0; i < type.shape->size(); ++i) {
      const auto* own = std::get_if<int64_t>(&(*type.shape)[i]);
      const std::optional<int64_t> fixed = (*other->shape())[i].constant();
      if (fixed && (!own || *own < 0)) (*type.shape)[i] = *fixed;
    }
    input.Declare(std::move(type));
  }
  return model;
}

}  // namespace

absl::StatusOr<Verification> Verify(const Model& a, const Model& b, const Runner& runner,
                                    const VerifyOptions& options) {
  return OnRig(runner, options, a, [&](const Rig& rig) -> absl::StatusOr<Verification> {
    const absl::StatusOr<SampleSource> source = ChooseSamples(WithSizesOf(a, b), options);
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
    if (!comparisons.ok())
      return CannotTell("the runtime refuses the second model", comparisons.status());

    Verification result =
        Judge(rig, recording->samples, *std::move(comparisons), "the first model");
    NoteGaps(*recording, *source, result);
    LocateDifference(rig, a, b, a, recording->samples, result);
    return result;
  });
}

}  // namespace onnxmend
