// NumPy's file formats. Both functions throw FormatError.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxmend/tensor.h"

namespace onnxmend {

Tensor DecodeNpy(std::string_view bytes);
// The arrays of `savez` or `savez_compressed`, with their keys.
std::vector<std::pair<std::string, Tensor>> DecodeNpz(std::string_view bytes);

}  // namespace onnxmend
