#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "lib/os/buffer.h"
#include "lib/os/temporary.h"

namespace onnxmend {

enum class Durability : uint8_t { kCached, kSynced };

// Calls its argument for each piece, with the buffer that the piece lies in, or null.
using FileContent =
    std::function<void(const std::function<void(std::string_view, const Buffer*)>&)>;

// A file that is written in full under another name, so that `path` is never seen half written. A
// device or a pipe is written at once instead. Throws std::system_error.
class PendingFile {
 public:
  PendingFile(std::filesystem::path path, const FileContent& content, Durability durability,
              const std::function<void(size_t written)>& progress);

  // Replaces what is at `path`, a symlink too, and keeps that file's permissions.
  void Commit();

 private:
  std::filesystem::path path_;
  Durability durability_;
  std::optional<TemporaryPath> temporary_;
};

}  // namespace onnxmend
