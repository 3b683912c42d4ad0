// The names by which a model of Options::fixed_size is read. docs/fixed-sizes.md has the contract.
#pragma once

#include <string_view>

namespace onnxmend {

// After the name of a padded output, it names the output that holds its true shape.
inline constexpr std::string_view kTrueShapeSuffix = "_shape";
// The output that is true if one of Options::bounds has cut something off.
inline constexpr std::string_view kBoundExceeded = "bound_exceeded";

// Internal. The doc string of a node that takes the padding off for one that could not keep it.
inline constexpr std::string_view kUnpadsNote = "onnxmend: padding taken off";

}  // namespace onnxmend
