// An operator's signature as a line of text. docs/extending.md has the syntax.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/operators.h"

namespace onnxmend {

// Throws std::invalid_argument, which names the fault.
Schema ParseSchema(std::string_view signature);

// The version in force at `opset` among the signatures that are compiled in, or nothing.
struct ListedSignature {
  int since_version = 0;
  std::string_view text;
};
ListedSignature FindListedSignature(std::string_view domain, std::string_view op_type, int opset);

// Those of ONNX's own domain.
std::vector<std::string> ListedOperators();

}  // namespace onnxmend
