#include "lib/os/shared_library.h"

#include <dlfcn.h>

namespace onnxmend {

absl::StatusOr<void*> LoadSymbol(const std::string& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void* address = handle ? dlsym(handle, symbol) : nullptr) return address;
  const char* error = dlerror();
  return absl::FailedPreconditionError(error ? error : symbol);
}

bool ShareOwnSymbols(const char* symbol) {
  // Python loads its modules for their own use only. In a program this finds no library, and need
  // not.
  Dl_info own{};
  if (dladdr(reinterpret_cast<void*>(&ShareOwnSymbols), &own) != 0)
    dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  return dlsym(RTLD_DEFAULT, symbol) != nullptr;
}

}  // namespace onnxmend
