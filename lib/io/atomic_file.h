#pragma once

#include <filesystem>
#include <optional>

#include "lib/io/wire.h"
#include "lib/os/temporary.h"

namespace onnxmend {

enum class Durability : uint8_t { kCached, kSynced };

// A file that is written in full under another name, so that `path` is never seen half written. A
// device or a pipe is written at once instead. Throws std::system_error.
class PendingFile {
 public:
  PendingFile(std::filesystem::path path, const Message& content, Durability durability,
              const std::function<void(size_t written)>& progress);

  // Replaces what is at `path`, a symlink too, and keeps that file's permissions.
  void Commit();

 private:
  std::filesystem::path path_;
  Durability durability_;
  std::optional<TemporaryPath> temporary_;
};

}  // namespace onnxmend
