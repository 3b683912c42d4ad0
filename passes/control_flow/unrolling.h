#pragma once

#include "onnxmend/builder.h"

namespace onnxmend::control_flow {

// The Loop's results, with each trip written out. Nothing unless its number of trips is a small
// constant, and the copies hold no weights.
std::optional<Values> Unroll(Node loop, Builder& b);

}  // namespace onnxmend::control_flow
