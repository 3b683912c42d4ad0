#include "lib/verify/history.h"

#include <algorithm>
#include <stdexcept>

#include "lib/ir/storage.h"
#include "lib/opsets/convert.h"
#include "lib/rewrite/finalize.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/shapes/inference.h"

namespace onnxmend {
namespace {

// As the pass manager names its own steps.
constexpr const char* kStructure = "structure";
constexpr const char* kConvertOpset = "convert-opset";

// Has the pass manager do only what it does after the passes.
absl::StatusOr<Model> Complete(Model model) {
  // They are brought up to date only at the end.
  for (GraphImpl* graph : AllGraphs(*model.impl().graph)) graph->value_info.clear();
  Registry idle;
  idle.AddPass(PatternPass("idle", "", {}));
  const auto changes = RunPasses(model, {}, idle, ConvertToOpset);
  if (!changes.ok()) return changes.status();
  return model;
}

}  // namespace

History::History(const Model& original, const Model& mended, const Options& options,
                 const Registry& registry)
    : registry_(registry) {
  Model model = original.Clone();
  steps_.push_back({"", model.Clone(), true});
  PrepareInference(model, options, registry);
  // Every later state is completed too, so a fault in doing that shows here first.
  steps_.push_back({kStructure, model.Clone()});

  Registry watched = registry;
  for (const Pass& pass : registry.passes()) {
    auto run = [&](PassContext& context) {
      absl::StatusOr<bool> changed = pass.run(context);
      if (!changed.value_or(false)) return changed;
      const bool is_finish = pass.stage == Pass::Stage::kFinish;
      steps_.push_back({pass.name, model.Clone(), is_finish, !is_finish});
      if (is_finish) AssignNames(steps_.back().model);
      return changed;
    };
    Pass copy = pass;
    copy.run = run;
    watched.AddPass(std::move(copy));
  }
  const auto changes = RunPasses(model, options, watched, [&](PassContext& context, int wanted) {
    const int before = model.opset();
    absl::StatusOr<bool> changed = ConvertToOpset(context, wanted);
    if (changed.value_or(false) || model.opset() != before)
      steps_.push_back({kConvertOpset, model.Clone(), false, true});
    return changed;
  });
  if (!changes.ok()) throw std::runtime_error(std::string(changes.status().message()));
  steps_.push_back({kStructure, mended.Clone(), true});
}

std::vector<std::string> History::PassesBetween(size_t from, size_t to) const {
  std::vector<std::string> names;
  for (size_t state = from + 1; state <= to; ++state) {
    const bool is_worth_naming = is_repair(state) || state == to;
    if (is_worth_naming && std::ranges::count(names, pass(state)) == 0)
      names.push_back(pass(state));
  }
  return names;
}

absl::StatusOr<Model> History::At(size_t state) const {
  const Step& step = steps_[state];
  if (step.is_complete) return step.model.Clone();
  return Complete(step.model.Clone());
}

absl::StatusOr<Model> History::Redo(size_t from, size_t to, const Options& options) const {
  Model model = steps_[from].model.Clone();
  for (size_t state = from + 1; state <= to; ++state) {
    const Pass* found = registry_.FindPass(pass(state));
    // Leaving out a conversion would hide a fault in it.
    if (!found && is_repair(state)) return absl::FailedPreconditionError("the opset was converted");
    if (!found) continue;
    if (absl::Status status = RunAlone(*found, model, options, registry_); !status.ok())
      return status;
  }
  return Complete(std::move(model));
}

absl::Status RunAlone(const Pass& pass, Model& model, const Options& options,
                      const Registry& registry) {
  std::vector<const Pass*> all;
  for (const Pass& each : registry.passes()) all.push_back(&each);
  return PassRun(model, options, registry, all).Run(pass).status();
}

}  // namespace onnxmend
