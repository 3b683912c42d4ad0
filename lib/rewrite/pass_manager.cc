#include "lib/rewrite/pass_manager.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/invariants.h"
#include "lib/ops/catalog.h"
#include "lib/rewrite/driver.h"
#include "lib/rewrite/finalize.h"
#include "lib/shapes/inference.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// How often a stage's passes may change the model. Real models settle in a handful of rounds, and
// the model is valid wherever the passes stop.
constexpr int kMaxRounds = 64;
constexpr int kMaxOpsetCycles = 6;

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
  if (options.fixed_size && lacks("fix-sizes")) problem = "--fixed-size needs the pass fix-sizes";
  if (!options.bounds.empty() && !options.fixed_size) problem = "--bound needs --fixed-size";
  const bool converts = options.precision != Precision::kAsItIs;
  if (converts && lacks("convert-precision"))
    problem = "--float16, --bfloat16 and --float32 need the pass convert-precision";
  if (options.convert_io && !converts)
    problem = "--convert-io needs --float16, --bfloat16 or --float32";
  if (!options.keep_float32.empty() && (!converts || options.precision == Precision::kFloat32))
    problem = "--keep-float32 needs --float16 or --bfloat16";
  if (options.dequantize && lacks("legalize-quantization"))
    problem = "--dequantize needs the pass legalize-quantization";
  if (options.fuse && lacks("fuse")) problem = "--fuse needs the pass fuse";
  if (options.free_batch && lacks("free-batch")) problem = "--free-batch needs the pass free-batch";
  return problem.empty() ? absl::OkStatus() : absl::InvalidArgumentError(std::string(problem));
}

class Manager {
 public:
  Manager(Model& model, const Options& options, const Registry& registry, const Passes& passes)
      : run_(model, options, registry, passes) {
    for (const Pass* pass : passes) {
      const bool repeats = pass->stage == Pass::Stage::kRepair;
      (repeats                                ? stages_.at(static_cast<size_t>(pass->phase)).passes
       : pass->stage == Pass::Stage::kPrepare ? first_
       : pass->stage == Pass::Stage::kConvert ? converting_
                                              : last_)
          .push_back(pass);
    }
  }

  absl::StatusOr<PassResults> Run(const SettleOpset& settle) {
    const Baseline baseline(run_.model);
    for (const Pass* pass : first_) RunOne(*pass);
    SettleAllStages();
    // An operator takes more types in a newer opset.
    if (run_.options.precision == Precision::kBFloat16) SettleWithOpset(settle);
    for (const Pass* pass : converting_) {
      if (RunOne(*pass)) SettleAllStages();
    }
    SettleWithOpset(settle);
    RunOne({"structure", "", [&](PassContext& context) {
              CompleteStructure(run_.model, baseline, run_.options.target,
                                [&](std::string_view what) { context.Record(what); });
              return true;
            }});
    // What erased nodes once taught is not in the file, and a second run would not know it.
    if (!run_.results.changes.empty()) ForgetFacts(run_.model.impl());
    for (const Pass* pass : last_) RunOne(*pass);
    if (!status_.ok()) return status_;
    AssignNames(run_.model);
    return std::move(run_.results);
  }

 private:
  struct Stage {
    Passes passes;
    int rounds = 0;
  };

  // A later stage's results may be work for an earlier one.
  void SettleAllStages() {
    for (int64_t before = -1; std::exchange(before, edits_) != edits_;) {
      for (Stage& stage : stages_) Settle(stage);
    }
  }

  // Converting nodes can give the repairs new work, and the other way round.
  void SettleWithOpset(const SettleOpset& settle) {
    const Pass convert{.name = "convert-opset",
                       .run = [&](PassContext& context) { return settle(context, run_.opset); },
                       .is_builtin = true};
    for (int cycle = 1; RunOne(convert); ++cycle) {
      if (cycle == kMaxOpsetCycles) return NoteUnsettled(convert.name, {convert.name});
      SettleAllStages();
    }
  }

  void Settle(Stage& stage) {
    while (stage.rounds < kMaxRounds) {
      std::vector<std::string> busy;
      for (const Pass* pass : stage.passes) {
        // It would find nothing in a model that it has seen.
        if (const auto idle = idle_at_.find(pass); idle != idle_at_.end() && idle->second == edits_)
          continue;
        if (RunOne(*pass)) {
          busy.push_back(pass->name);
        } else {
          idle_at_[pass] = edits_;
        }
      }
      if (busy.empty()) return;
      if (++stage.rounds == kMaxRounds) NoteUnsettled(stage.passes.front()->stage_name(), busy);
    }
  }

  void NoteUnsettled(std::string_view stage, const std::vector<std::string>& busy) {
    run_.results.incidents.push_back(
        {.severity = Severity::kWarning,
         .rule = "unsettled-stage",
         .title = "stage that did not settle",
         .detail = fmt::format("'{}' was stopped while {} still changed the model; a second run "
                               "may change it further",
                               stage, fmt::join(busy, " and "))});
  }

  bool RunOne(const Pass& pass) {
    if (!status_.ok()) return false;
    absl::StatusOr<bool> changed = run_.Run(pass);
    status_ = changed.status();
    if (status_.ok() && (kAlwaysCheck || run_.options.check_ir))
      status_ = CheckInvariants(run_.model);
    if (status_.ok() && *changed) ++edits_;
    if (status_.ok()) return *changed;
    // A complaint about the options reads better without the pass's name.
    if (!absl::IsInvalidArgument(status_)) {
      status_ = {status_.code(),
                 fmt::format("pass '{}': {}", pass.name, std::string(status_.message()))};
    }
    return false;
  }

  PassRun run_;
  Passes first_;
  std::array<Stage, 4> stages_;
  Passes converting_;
  Passes last_;
  // How many runs of passes have changed the model, now and when a pass last found nothing to do.
  int64_t edits_ = 0;
  absl::flat_hash_map<const Pass*, int64_t> idle_at_;
  absl::Status status_;
};

}  // namespace

std::optional<Model> WithOperatorsOf(const Registry& registry, const Model& model) {
  if (model.impl().added_operators == registry.operators()) return std::nullopt;
  Model copy = model.Clone();
  copy.impl().added_operators = registry.operators();
  return copy;
}

void PrepareInference(Model& model, const Options& options, const Registry& registry) {
  ModelImpl& impl = model.impl();
  const bool trusts = options.Assumes("declared-shapes");
  if (impl.trust_declared_shapes == trusts && impl.added_operators == registry.operators()) return;
  impl.trust_declared_shapes = trusts;
  impl.added_operators = registry.operators();
  for (Node node : model.graph().AllNodes()) MarkStale(*node.impl());
}

absl::StatusOr<PassResults> RunPasses(Model& model, const Options& options,
                                      const Registry& registry, const SettleOpset& settle) {
  absl::StatusOr<Passes> passes = Select(registry, options);
  if (!passes.ok()) return passes.status();
  if (absl::Status status = CheckOptionsAreServed(options, *passes); !status.ok()) return status;
  if (passes->empty()) return PassResults();
  if (IsBeyondKnownOpsets(model)) {
    if (options.input_shapes.empty() && options.roi_align == RoiAlignMode::kAsStated &&
        options.precision == Precision::kAsItIs && !options.dequantize && !options.fixed_size &&
        !options.fuse)
      return PassResults();
    return absl::InvalidArgumentError(
        fmt::format("the options cannot be applied: opsets after {} are not known", kNewestOpset));
  }
  return Manager(model, options, registry, *passes).Run(settle);
}

}  // namespace onnxmend
