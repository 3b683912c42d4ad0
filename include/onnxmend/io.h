// Reading and writing models. What no pass touched comes back as it was.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "onnxmend/ir.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// Reads a binary model or ONNX's text syntax, whatever the file's name. Weights stay in the
// mapped file, which must not be overwritten in place while the model lives; Save never does that.
//
// Files that ONNX's checker refuses do load (unknown operators, unsorted nodes, duplicate names),
// as long as they describe a graph without cycles or undefined values.
absl::StatusOr<Model> Load(const std::filesystem::path& path);

enum class WeightLayout : uint8_t {
  // Each stays inside the model or outside it, but past protobuf's 2 GiB all large ones go outside.
  kAutomatic,
  kExternalData,
  kSingleFile,
};

struct SaveOptions {
  WeightLayout weights = WeightLayout::kAutomatic;
  // Told how many bytes of a file have been written, and of how many.
  std::function<void(uint64_t, uint64_t)> progress;
};

// Writes a binary model, or text if the name ends in ".onnxtxt". At every moment `path` holds
// either the old model or the new one, whole. External weights go to "<path>.data", or to
// "<path>.1.data" if the model was loaded with that file.
absl::Status Save(const Model& model, const std::filesystem::path& path,
                  const SaveOptions& options = {});

// A serialized onnx::ModelProto, with all weights inside it.
absl::StatusOr<Model> FromBytes(std::string bytes);
absl::StatusOr<std::string> ToBytes(const Model& model);

// ONNX's text syntax, which has no place for doc strings and most metadata. ONNX 1.12 reads it but
// cannot write it.
absl::StatusOr<Model> FromText(std::string_view text);
absl::StatusOr<std::string> ToText(const Model& model);

}  // namespace onnxmend
#pragma GCC visibility pop
