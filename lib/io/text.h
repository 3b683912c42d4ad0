// ONNX's text syntax, through libonnx's parser and printer.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace onnxmend {

bool IsTextPath(const std::filesystem::path& path);

absl::StatusOr<std::string> TextToBinary(std::string_view text);
// Takes a bare list of functions too, and gives a ModelProto that holds just those.
absl::StatusOr<std::string> FunctionsTextToBinary(std::string_view text);
absl::StatusOr<std::string> BinaryToText(const std::string& bytes);

// A binary model as protobuf itself would write it again. Throws FormatError.
std::string MergeSplitMessages(std::string_view bytes);

}  // namespace onnxmend
