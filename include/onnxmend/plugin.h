// A shared library that adds to a Registry. It links to onnxmend::plugin, and holds:
//
//   ONNXMEND_PLUGIN(registry) { registry.AddPass(...); }
#pragma once

#include <filesystem>

#include <absl/base/config.h>
#include <absl/status/status.h>
#include <fmt/format.h>

#include "onnxmend/registry.h"
#include "onnxmend/version.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// Runs the plugin's code, which then stays loaded. One that was built against other headers, or
// with another Abseil, fmt or C++ library, is refused before any of it runs. The program must link
// the shared library, or else the whole static one with CMake's ENABLE_EXPORTS.
absl::Status LoadPlugin(const std::filesystem::path& path, Registry& registry);

}  // namespace onnxmend
#pragma GCC visibility pop

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONNXMEND_PLUGIN(registry)                                                \
  extern "C" [[gnu::visibility("default")]] const char onnxmend_plugin_stamp[] = \
      ONNXMEND_STAMP_PREFIX ONNXMEND_STAMP;                                      \
  extern "C" [[gnu::visibility("default")]] void onnxmend_plugin_register(       \
      ::onnxmend::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)

// The rest is internal.
#define ONNXMEND_QUOTE(text) #text
#define ONNXMEND_TEXT_OF(macro) ONNXMEND_QUOTE(macro)

#ifdef _LIBCPP_VERSION
#define ONNXMEND_CXX_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define ONNXMEND_CXX_LIBRARY "libstdc++ in debug mode"
#elif _GLIBCXX_USE_CXX11_ABI
#define ONNXMEND_CXX_LIBRARY "libstdc++"
#else
#define ONNXMEND_CXX_LIBRARY "libstdc++ with its old ABI"
#endif

#define ONNXMEND_STAMP_PREFIX "plugin built for: "
// clang-format off
#define ONNXMEND_STAMP                                            \
  "onnxmend " ONNXMEND_VERSION " (" ONNXMEND_HEADERS_DIGEST ")"   \
  ", Abseil " ONNXMEND_TEXT_OF(ABSL_LTS_RELEASE_VERSION)          \
  ", fmt " ONNXMEND_TEXT_OF(FMT_VERSION) ", " ONNXMEND_CXX_LIBRARY
// clang-format on
