// Models by path, where "-" is standard input or output.
#pragma once

#include <string>

#include "onnxmend/io.h"

namespace onnxmend::cli {

inline constexpr std::string_view kStandardStream = "-";

absl::StatusOr<Model> ReadModel(const std::string& path);
absl::Status WriteModel(const Model& model, const std::string& path, const SaveOptions& options);

}  // namespace onnxmend::cli
