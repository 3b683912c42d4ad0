#pragma once

#include <string>

#include <absl/status/statusor.h>

namespace onnxmend {

// Loads the library, which then stays loaded. A bare name is looked up in the system's folders.
absl::StatusOr<void*> LoadSymbol(const std::string& library, const char* symbol);

// Lets libraries that are loaded later find this symbol of ours, and all others that we export.
// False if we do not export it.
bool ShareOwnSymbols(const char* symbol);

}  // namespace onnxmend
