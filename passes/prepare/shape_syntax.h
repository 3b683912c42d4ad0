// A shape as people type it: 1x3xHxW, 1X4, [1, 4], (batch, ?) or max_batchx4.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/ir.h"

namespace onnxmend::prepare {

// A "?" gives a size that is nothing. The input's rank, where it is known, settles whether an x
// belongs to a name.
absl::StatusOr<std::vector<DeclaredType::Size>> ParseShape(std::string text,
                                                           std::optional<size_t> rank);

}  // namespace onnxmend::prepare
