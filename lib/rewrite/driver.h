#pragma once

#include <functional>
#include <string_view>

#include "onnxmend/pass.h"

namespace onnxmend {

// See PassContext::Apply. `record` hears the description of each rewrite.
absl::StatusOr<bool> ApplyPatterns(Model& model, const Options& options, const Patterns& patterns,
                                   const std::function<void(std::string_view)>& record);

}  // namespace onnxmend
