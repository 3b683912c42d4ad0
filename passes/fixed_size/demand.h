#pragma once

#include <optional>

#include "onnxmend/ir.h"

namespace onnxmend::fixed_size {

// How many leading entries of an axis the model ever reads, if that is bounded. Unless
// `is_size_kept`, reading the size counts as reading all.
std::optional<Dim> Demand(Value value, int64_t axis, bool is_size_kept);

}  // namespace onnxmend::fixed_size
