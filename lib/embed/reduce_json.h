// The options of Reduce, for other languages.
#pragma once

#include <string_view>

#include "onnxmend/reduce.h"

namespace onnxmend {

// The keys are those of onnxmend_reduce in c_api.h. `reference` is left to the caller.
absl::StatusOr<ReduceOptions> ReduceOptionsFromJson(std::string_view text, const Model& model,
                                                    const std::string& python = "");

}  // namespace onnxmend
