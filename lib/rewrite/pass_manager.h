#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/registry.h"

namespace onnxmend {

// The state of one run of the passes.
struct PassRun {
  Model& model;
  const Options& options;
  const Registry& registry;
  std::vector<Change> changes;
  std::string pass;
  int opset = 0;
};

// Brings all nodes to one opset, the wanted one if it can. Returns whether it rewrote any.
using SettleOpset = std::function<absl::StatusOr<bool>(PassContext&, int wanted)>;

// Runs the passes that the options select, stage by stage, and leaves a model that can be saved.
absl::StatusOr<std::vector<Change>> RunPasses(Model& model, const Options& options,
                                              const Registry& registry, const SettleOpset& settle);

}  // namespace onnxmend
