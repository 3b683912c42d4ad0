// Before opset 16 a RoiAlign cannot state its mode, so one that we wrote says it in its doc string.
// Users' files hold these texts, so they cannot change.
#pragma once

#include <string_view>

namespace onnxmend {

// The unaligned node inside a rebuilt aligned one. A later run must not align it a second time.
inline constexpr std::string_view kPartOfAligned = "onnxmend: part of an aligned RoiAlign";
// No exporter has lost its `aligned`, so there is nothing to warn of.
inline constexpr std::string_view kMeantUnaligned = "onnxmend: unaligned on purpose";

}  // namespace onnxmend
