// The ONNX functions that stand for foreign operators, as --define gives them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxmend/builder.h"

#pragma GCC visibility push(default)
namespace onnxmend {

class Definitions {
 public:
  // Each file holds functions or a model with functions, in text or binary.
  static absl::StatusOr<Definitions> Load(const std::vector<std::string>& paths);

  // Builds the first definition of `name` that fits the node. Declines if there are some and none
  // fits, and gives nothing if there are none.
  std::optional<Values> Inline(Builder& b, Node node, const std::string& name) const;

 private:
  std::vector<std::shared_ptr<Model>> files_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
