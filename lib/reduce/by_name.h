#pragma once

#include "onnxmend/reduce.h"

namespace onnxmend {

// Fills in what users give by name: a runtime, its target and the files of samples. Any may be
// empty. A built-in runtime is its own target.
absl::Status CompleteForReduce(ReduceOptions& options, const Model& model,
                               const std::string& runtime, const std::string& target,
                               const std::vector<std::string>& inputs,
                               const std::string& python = "");

}  // namespace onnxmend
