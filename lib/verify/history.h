// The states that a model goes through while it is mended.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "onnxmend/mend.h"

namespace onnxmend {

class History {
 public:
  // Runs the passes again, which gives the same states since they are deterministic. The
  // arguments must outlive it.
  History(const Model& original, const Model& mended, const Options& options,
          const Registry& registry);

  // State 0 is the original, and the last is the mended model.
  size_t last() const { return steps_.size() - 1; }
  // The pass that led to a state.
  const std::string& pass(size_t state) const { return steps_[state].pass; }
  // False for the steps that only put the file in order.
  bool is_repair(size_t state) const { return steps_[state].is_repair; }
  // Those that led from one state to a later one, each once.
  std::vector<std::string> PassesBetween(size_t from, size_t to) const;

  // A state as a model that can be saved.
  absl::StatusOr<Model> At(size_t state) const;
  // What the passes between two states make of the first under other options.
  absl::StatusOr<Model> Redo(size_t from, size_t to, const Options& options) const;

 private:
  struct Step {
    std::string pass;
    Model model;
    // Between passes, values lack names and nodes are of several opsets.
    bool is_complete = false;
    bool is_repair = false;
  };

  const Registry& registry_;
  std::vector<Step> steps_;
};

// Runs one pass, without all that the pass manager does afterwards.
absl::Status RunAlone(const Pass& pass, Model& model, const Options& options,
                      const Registry& registry);

}  // namespace onnxmend
