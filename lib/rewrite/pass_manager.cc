#include "lib/rewrite/pass_manager.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/invariants.h"
#include "lib/rewrite/driver.h"
#include "lib/rewrite/finalize.h"
#include "lib/schema/schema.h"
#include "lib/shapes/inference.h"

namespace onnxmend {
namespace {

// Real models settle in a handful of rounds. The model is valid wherever the passes stop.
constexpr int kMaxRounds = 32;
constexpr int kMaxOpsetCycles = 4;

#ifdef NDEBUG
constexpr bool kAlwaysCheck = false;
#else
constexpr bool kAlwaysCheck = true;
#endif

using Passes = std::vector<const Pass*>;

absl::StatusOr<Passes> Select(const Registry& registry, const Options& options) {
  const std::vector<std::string> chosen = options.passes.value_or(std::vector<std::string>());
  for (const std::vector<std::string>* names : {&chosen, &options.skip}) {
    for (const std::string& name : *names) {
      if (registry.FindPass(name)) continue;
      return absl::InvalidArgumentError(
          fmt::format("there is no pass '{}'; `onnxmend passes` lists them", name));
    }
  }
  Passes passes;
  for (const std::string& name : chosen) passes.push_back(registry.FindPass(name));
  for (const Pass& pass : registry.passes()) {
    if (!options.passes) passes.push_back(&pass);
  }
  std::erase_if(passes,
                [&](const Pass* pass) { return std::ranges::count(options.skip, pass->name) > 0; });
  return passes;
}

// An option that nothing acts on would leave the user believing that it was applied.
absl::Status CheckOptionsAreServed(const Options& options, const Passes& passes) {
  auto lacks = [&](std::string_view name) {
    return std::ranges::count(passes, name, &Pass::name) == 0;
  };
  std::string_view problem;
  if (options.opset && passes.empty()) problem = "--opset needs at least one pass";
  if (!options.input_shapes.empty() && lacks("pin-inputs"))
    problem = "--input-shape needs the pass pin-inputs";
  if (options.roi_align != RoiAlignMode::kAsStated && lacks("set-roi-align-mode"))
    problem = "--roi-align needs the pass set-roi-align-mode";
  return problem.empty() ? absl::OkStatus() : absl::InvalidArgumentError(std::string(problem));
}

class Manager {
 public:
  Manager(Model& model, const Options& options, const Registry& registry, Passes passes)
      : run_{model, options, registry, {}, "", options.opset.value_or(model.opset())},
        context_(run_),
        passes_(std::move(passes)) {}

  absl::StatusOr<std::vector<Change>> Run(const SettleOpset& settle) {
    const Baseline baseline(run_.model);
    for (const Pass* pass : In(Pass::Stage::kPrepare)) RunOne(*pass);
    // Converting nodes can give the repairs new work, and the other way round.
    const Pass convert{"convert-opset", "", [&](PassContext& c) { return settle(c, run_.opset); }};
    for (int cycle = 0; cycle < kMaxOpsetCycles; ++cycle) {
      RepeatUntilSettled(In(Pass::Stage::kRepair));
      if (!RunOne(convert)) break;
    }
    RunOne({"structure", "", [&](PassContext& context) {
              CompleteStructure(run_.model, baseline, run_.options.target,
                                [&](std::string_view what) { context.Record(what); });
              return true;
            }});
    // What erased nodes once taught is not in the file, and a second run would not know it.
    if (!run_.changes.empty()) ForgetFacts(run_.model.impl());
    for (const Pass* pass : In(Pass::Stage::kFinish)) RunOne(*pass);
    if (!status_.ok()) return status_;
    AssignNames(run_.model);
    return std::move(run_.changes);
  }

 private:
  Passes In(Pass::Stage stage) const {
    Passes passes = passes_;
    std::erase_if(passes, [&](const Pass* pass) { return pass->stage != stage; });
    return passes;
  }

  void RepeatUntilSettled(const Passes& passes) {
    size_t idle = 0;
    for (size_t step = 0; idle < passes.size() && step < kMaxRounds * passes.size(); ++step) {
      idle = RunOne(*passes[step % passes.size()]) ? 0 : idle + 1;
    }
  }

  bool RunOne(const Pass& pass) {
    if (!status_.ok()) return false;
    run_.pass = pass.name;
    Refresh(run_.model.impl());
    absl::StatusOr<bool> changed = pass.run(context_);
    status_ = changed.status();
    if (status_.ok() && (kAlwaysCheck || run_.options.check_ir))
      status_ = CheckInvariants(run_.model);
    if (status_.ok()) return *changed;
    // A complaint about the options reads better without the pass's name.
    if (!absl::IsInvalidArgument(status_)) {
      status_ = {status_.code(),
                 fmt::format("pass '{}': {}", pass.name, std::string(status_.message()))};
    }
    return false;
  }

  PassRun run_;
  PassContext context_;
  Passes passes_;
  absl::Status status_;
};

}  // namespace

Model& PassContext::model() const { return run_.model; }
const Options& PassContext::options() const { return run_.options; }
const Registry& PassContext::registry() const { return run_.registry; }
void PassContext::RequestOpset(int opset) { run_.opset = options().opset.value_or(opset); }

absl::StatusOr<bool> PassContext::Apply(const Patterns& patterns) {
  return ApplyPatterns(model(), options(), patterns, [&](std::string_view what) { Record(what); });
}

void PassContext::Record(std::string_view description, int64_t count) {
  if (count == 0 || description.empty()) return;
  for (Change& change : run_.changes) {
    if (change.description != description || change.pass != run_.pass) continue;
    change.count += count;
    return;
  }
  run_.changes.push_back({run_.pass, std::string(description), count});
}

Pass PatternPass(std::string name, std::string summary, Patterns patterns) {
  return {
      std::move(name), std::move(summary),
      [patterns = std::move(patterns)](PassContext& context) { return context.Apply(patterns); }};
}

absl::StatusOr<std::vector<Change>> RunPasses(Model& model, const Options& options,
                                              const Registry& registry, const SettleOpset& settle) {
  absl::StatusOr<Passes> passes = Select(registry, options);
  if (!passes.ok()) return passes.status();
  if (absl::Status status = CheckOptionsAreServed(options, *passes); !status.ok()) return status;
  if (passes->empty()) return std::vector<Change>();
  if (IsBeyondKnownOpsets(model)) {
    if (options.input_shapes.empty() && options.roi_align == RoiAlignMode::kAsStated)
      return std::vector<Change>();
    return absl::InvalidArgumentError(fmt::format(
        "--input-shape and --roi-align cannot be applied: opsets after {} are not known",
        kNewestOpset));
  }
  return Manager(model, options, registry, *std::move(passes)).Run(settle);
}

}  // namespace onnxmend
