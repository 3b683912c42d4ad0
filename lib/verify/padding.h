#pragma once

#include "onnxmend/verify.h"

namespace onnxmend {

// Cuts each output X to its X_shape, as docs/fixed-sizes.md describes, unless that is `expected` as
// an output in its own right. Fails if a bound was exceeded.
absl::StatusOr<Outputs> Unpad(Outputs outputs, const Outputs& expected);

// Whether the model's output of this name is an X_shape, or the flag of the bounds.
bool IsAboutPadding(const Model& model, std::string_view output);

}  // namespace onnxmend
