#pragma once

#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {

// The rule for NonMaxSuppression.
Outcome Suppress(Padder& p);

}  // namespace onnxmend::fixed_size
