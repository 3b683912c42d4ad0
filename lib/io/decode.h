#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "lib/ir/storage.h"

namespace onnxmend {

// These throw FormatError.

// `path` is where external data is looked for, and may be empty.
Model DecodeModel(const std::shared_ptr<const Buffer>& buffer, const std::filesystem::path& path);

// A FunctionProto whose body lives in `model`, though the model does not list it.
Function DecodeFunction(std::string bytes, ModelImpl& model);

}  // namespace onnxmend
