// What differs between two models, whatever their nodes and inner values are named.
#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/ir.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// Each list holds sentences, in which the first model comes before the second.
struct ModelDiff {
  std::vector<std::string> interface;
  std::vector<std::string> opsets;
  std::vector<std::string> operators;
  std::vector<std::string> weights;
  // The first few, on the way from the inputs.
  std::vector<std::string> places;

  bool is_same() const;
  std::string ToText() const;
  std::string ToJson() const;
};

// It runs nothing, and ignores metadata, declared inner types and the order of nodes.
absl::StatusOr<ModelDiff> Diff(const Model& a, const Model& b);

}  // namespace onnxmend
#pragma GCC visibility pop
