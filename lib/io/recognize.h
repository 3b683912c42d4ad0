// What a file is, by its first bytes.
#pragma once

#include <optional>
#include <string_view>

namespace onnxmend {

bool LooksLikeText(std::string_view bytes);
bool LooksLikeBinaryModel(std::string_view bytes);
bool LooksLikeOnnxText(std::string_view bytes);
bool IsLfsPointer(std::string_view bytes);
// What people hand in by mistake, to follow "this is not an ONNX model but".
std::optional<std::string_view> RecognizeOtherFile(std::string_view bytes);

}  // namespace onnxmend
