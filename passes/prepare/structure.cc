// Decisions about the model as a whole.
#include <algorithm>

#include "passes/passes.h"

namespace onnxmend {
namespace {

absl::StatusOr<bool> Freeze(PassContext& context) {
  if (context.target().Has(TargetTrait::kOverridableWeights) &&
      !context.options().Assumes("frozen-weights"))
    return false;
  Model& model = context.model();
  if (model.ir_version() < 4) return false;
  const int count = model.graph().FreezeInitializers();
  context.Record("weight removed from the inputs", count);
  return count > 0;
}

// Passes see only the main graph, so functions stay only if nothing needs repairing.
absl::StatusOr<bool> Inline(PassContext& context) {
  if (!context.model().has_functions()) return false;
  const Options& options = context.options();
  if (options.roi_align == RoiAlignMode::kAsStated && options.precision == Precision::kAsItIs &&
      !options.free_batch && std::ranges::none_of(context.Diagnose(), &Finding::is_blocker)) {
    return false;
  }
  return context.Apply(
      {{{}, "call of a local function inlined", [](Node node, Builder& b) -> Outcome {
          return node.callee() ? Outcome(b.InlineDefinition(node)) : NoMatch();
        }}});
}

absl::StatusOr<bool> Choose(PassContext& context) {
  Model& model = context.model();
  const Target& target = context.target();
  if (model.opset() == 0) return false;
  constexpr int kOpsetOfBFloat16Layers = 22;
  const bool needs_types = context.options().precision == Precision::kBFloat16;
  const int wanted = std::max(model.opset(), needs_types ? kOpsetOfBFloat16Layers : 0);
  context.RequestOpset(std::clamp(wanted, target.min_opset(), target.max_opset()));
  return false;
}

}  // namespace

Pass FreezeWeights() {
  return {"freeze-weights",
          "Removes weights from the model's inputs, where no caller can override them.", Freeze,
          Pass::Stage::kPrepare};
}

Pass InlineFunctions() {
  return {"inline-functions",
          "Inlines local functions if the model needs repairs or the target lacks them.", Inline,
          Pass::Stage::kPrepare};
}

Pass ChooseOpset() {
  return {.name = "choose-opset",
          .summary = "Has the model converted to the nearest opset that the target reads.",
          .run = Choose,
          .stage = Pass::Stage::kPrepare,
          .repairs = {{{rules::kTooNew}}}};
}

}  // namespace onnxmend
