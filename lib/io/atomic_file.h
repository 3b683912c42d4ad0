#pragma once

#include <filesystem>

#include "lib/io/wire.h"

namespace onnxmend {

// A name beside `path` that no other writer uses.
std::filesystem::path TemporaryBeside(const std::filesystem::path& path);

enum class Durability : uint8_t { kCached, kSynced };

// Writes to a temporary name and renames it, so `path` is never seen half written. Follows a
// symlink, and keeps the permissions of the file that it replaces. Throws std::system_error.
void WriteAtomically(const std::filesystem::path& path, const Message& content,
                     Durability durability, const std::function<void(size_t written)>& progress);

}  // namespace onnxmend
