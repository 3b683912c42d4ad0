#pragma once

#include <string_view>

#include <absl/status/statusor.h>

#include "onnxmend/options.h"

namespace onnxmend {

// As the C API and the Python package pass them. A null value means the default.
absl::StatusOr<Options> OptionsFromJson(std::string_view text);

}  // namespace onnxmend
