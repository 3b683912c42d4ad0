#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lib/rewrite/driver.h"
#include "lib/targets/legality.h"
#include "onnxmend/registry.h"

namespace onnxmend {

struct PassResults {
  std::vector<Change> changes;
  // About the run itself: a stage that did not settle, or a bug in a built-in pass.
  std::vector<Finding> incidents;
};

// The state of one run of the passes.
struct PassRun {
  PassRun(Model& model, const Options& options, const Registry& registry,
          const std::vector<const Pass*>& passes);

  absl::StatusOr<bool> Run(const Pass& next);
  absl::StatusOr<bool> Apply(const Patterns& patterns, WalkOrder order);
  void Record(std::string_view description, int64_t count);

  Model& model;
  const Options& options;
  const Registry& registry;
  Legality legality;
  // Of all the passes.
  std::vector<const RepairDef*> repairs;
  PassResults results;
  const Pass* pass = nullptr;
  int opset = 0;
};

// Brings all nodes to one opset, the wanted one if it can. Returns whether it rewrote any.
using SettleOpset = std::function<absl::StatusOr<bool>(PassContext&, int wanted)>;

// Has inference see the registry's operators, and trust declarations if the options ask for it.
void PrepareInference(Model& model, const Options& options, const Registry& registry);

// A copy in which inference sees the registry's operators, unless it does so in the model itself.
std::optional<Model> WithOperatorsOf(const Registry& registry, const Model& model);

// Runs the passes that the options select, stage by stage, and leaves a model that can be saved.
absl::StatusOr<PassResults> RunPasses(Model& model, const Options& options,
                                      const Registry& registry, const SettleOpset& settle);

}  // namespace onnxmend
