// The table of lowerings, as users read it.
#pragma once

#include <string>
#include <vector>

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

}  // namespace onnxmend
