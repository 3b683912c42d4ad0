// Operators that are not standard ONNX: which ones are lowered, and which are left to the target.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/builder.h"
#include "onnxmend/ir.h"
#include "onnxmend/options.h"

namespace onnxmend {

struct LoweredOperator {
  // "aten::elu", or "::nms" in the default domain.
  std::string name;
  // "(Tensor self, Scalar alpha=1)"
  std::string parameters;
  // What the lowering needs or declines. Empty if nothing.
  std::string limits;
};

// One entry for each signature, sorted by name.
std::vector<LoweredOperator> LoweredOperators();
// The same as a page of the manual.
std::string LoweredOperatorsAsMarkdown();

// Whether Options::keep names the node's operator.
bool IsKept(Node node, const Options& options);
// Whether the target runs this foreign node itself, as ONNX Runtime does many of com.microsoft.
bool IsNative(Node node, const Target& target);

// ONNX functions that stand for foreign operators.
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
