#pragma once

#include <string>

#include "onnxmend/verify.h"

namespace onnxmend {

struct OnnxRuntimeSettings {
  std::string library;
  bool optimizes = false;
  // With 0 the runtime chooses.
  int threads = 0;
};

// See LoadOnnxRuntime.
absl::StatusOr<Runner> BindOnnxRuntime(const OnnxRuntimeSettings& settings);

}  // namespace onnxmend
