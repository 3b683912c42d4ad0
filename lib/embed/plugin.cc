#include "onnxmend/plugin.h"

#include "lib/ir/exceptions.h"
#include "lib/os/buffer.h"
#include "lib/os/shared_library.h"

namespace onnxmend {
namespace {

// From the file's bytes: a plugin for another release may crash as it loads, or lack symbols.
absl::Status CheckStamp(std::string_view file) {
  constexpr std::string_view kPrefix = ONNXMEND_STAMP_PREFIX;
  constexpr size_t kMaxLength = 200;
  const size_t start = file.find(std::string(kPrefix) + "onnxmend ");
  if (!file.starts_with("\177ELF")) return absl::InvalidArgumentError("it is not a shared library");
  if (start == std::string_view::npos)
    return absl::InvalidArgumentError("it does not use ONNXMEND_PLUGIN");
  std::string_view stamp = file.substr(start + kPrefix.size(), kMaxLength);
  stamp = stamp.substr(0, stamp.find('\0'));
  if (stamp == ONNXMEND_STAMP) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("it was built for {}, and this is {}; build it again against this onnxmend",
                  stamp, ONNXMEND_STAMP));
}

absl::Status OpenAndRegister(const std::filesystem::path& path, Registry& registry) {
  const auto file = Buffer::Map(path);
  if (!file.ok()) return file.status();
  if (absl::Status status = CheckStamp((*file)->bytes()); !status.ok()) return status;
  if (!ShareOwnSymbols("onnxmend_version")) {
    return absl::FailedPreconditionError(
        "this program does not export onnxmend's functions; link the shared library, or set "
        "ENABLE_EXPORTS");
  }
  const absl::StatusOr<void*> entry =
      LoadSymbol(std::filesystem::absolute(path).string(), "onnxmend_plugin_register");
  if (!entry.ok()) return entry.status();
  Registry extended = registry;
  reinterpret_cast<void (*)(Registry&)>(*entry)(extended);
  registry = std::move(extended);
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadPlugin(const std::filesystem::path& path, Registry& registry) {
  absl::Status status = WithoutExceptions([&] { return OpenAndRegister(path, registry); });
  if (status.ok()) return status;
  return {status.code(), fmt::format("cannot load the plugin '{}': {}", path.string(),
                                     std::string(status.message()))};
}

}  // namespace onnxmend
