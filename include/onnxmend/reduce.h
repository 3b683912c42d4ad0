// Shrinks a model while something still fails on it in the same way. See docs/reduce.md.
#pragma once

#include "onnxmend/verify.h"

#pragma GCC visibility push(default)
namespace onnxmend {

struct Reduction {
  Model model;
  // What it was fed, if a runtime ran it.
  Inputs inputs;
  std::string failure;
  int tries = 0;
  // Constants are not counted.
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  // Its nodes as text, each with its module and line of source if the exporter left them.
  std::string listing;
  // Options of `fix` with which the small model no longer fails, or empty.
  std::string workaround;
  std::vector<std::string> notes;

  std::string ToText() const;
  std::string ToJson() const;
};

struct ReduceOptions {
  // One of these three tests a model. In `command`, "{model}" stands for its path.
  std::string command;
  Runner runtime;
  // Returns how the model fails, or nothing if it does not. Equal texts are the same failure.
  std::function<std::optional<std::string>(const std::filesystem::path& model)> test;

  // If set, a failure is the same if its text holds this regular expression.
  std::string match;
  // With `runtime`: what gives the right values, as LoadOnnxRuntime does.
  Runner reference;
  // The samples, seed and tolerances for that.
  VerifyOptions comparing;
  // For each run of `command`.
  double seconds = kUsualTimeLimit;
  // Replaces names, metadata and weights in the models that it gives out.
  bool anonymize = false;
  // The target that a workaround is sought for.
  Target target;
  // Called after each try, with the smallest model so far if that try has found it.
  std::function<void(int tries, int64_t nodes, const Model* smaller)> on_try;
};

// Fails with kFailedPrecondition if the model does not fail to begin with.
absl::StatusOr<Reduction> Reduce(const Model& model, const ReduceOptions& options);

}  // namespace onnxmend
#pragma GCC visibility pop
