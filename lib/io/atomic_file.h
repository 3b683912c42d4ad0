#pragma once

#include <filesystem>

#include "lib/io/wire.h"

namespace onnxmend {

// For names that no other writer uses.
std::string UniqueWord();
std::filesystem::path TemporaryBeside(const std::filesystem::path& path);

enum class Durability : uint8_t { kCached, kSynced };

// Writes to a temporary name and renames it, so `path` is never seen half written. Replaces a
// symlink to a file, and keeps that file's permissions. Throws std::system_error.
void WriteAtomically(const std::filesystem::path& path, const Message& content,
                     Durability durability, const std::function<void(size_t written)>& progress);

}  // namespace onnxmend
