#pragma once

#include <absl/status/status.h>

#include "onnxmend/ir.h"

namespace onnxmend {

// Checks what every pass must keep: each value is defined before its uses and in their scope, and
// the use lists match the nodes' inputs.
absl::Status CheckInvariants(const Model& model);

}  // namespace onnxmend
