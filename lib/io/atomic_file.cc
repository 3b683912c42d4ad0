#include "lib/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "lib/ir/buffer.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

void Check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

// Returns how much of the piece it wrote.
size_t WriteSome(int file, std::string_view piece, const Buffer* home) {
  // Small enough for a progress bar to move.
  constexpr size_t kLargestCopy = 64 * Buffer::kWindow;
  if (const size_t copied = home ? home->CopyInKernel(piece.substr(0, kLargestCopy), file) : 0) {
    return copied;
  }
  piece = piece.substr(0, 8 * Buffer::kWindow);
  const ssize_t count = write(file, piece.data(), piece.size());
  Check(count >= 0 || errno == EINTR);
  if (home) home->NoteRead(piece);
  return std::max<ssize_t>(count, 0);
}

void WriteAll(int file, const Message& content, const std::function<void(size_t)>& progress) {
  size_t written = 0;
  content.ForEachPiece([&](std::string_view piece, const Buffer* home) {
    while (!piece.empty()) {
      const size_t count = WriteSome(file, piece, home);
      piece.remove_prefix(count);
      progress(written += count);
    }
  });
}

void SyncFolder(const fs::path& file) {
  const int folder = open(fs::absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

template <typename Action>
void WithFile(const fs::path& path, int flags, Action action) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  Check(file >= 0);
  absl::Cleanup close_file = [file] { close(file); };
  action(file);
  std::move(close_file).Cancel();
  Check(close(file) == 0);
}

}  // namespace

std::string UniqueWord() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

fs::path TemporaryBeside(const fs::path& path) {
  return path.parent_path() / (".onnxmend-" + UniqueWord());
}

void WriteAtomically(const fs::path& path, const Message& content, Durability durability,
                     const std::function<void(size_t)>& progress) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe must not be replaced by a file.
  if (exists && !S_ISREG(old.st_mode)) {
    return WithFile(path, 0, [&](int file) { WriteAll(file, content, progress); });
  }

  const fs::path temporary = TemporaryBeside(path);
  absl::Cleanup remove_temporary = [&] { unlink(temporary.c_str()); };
  WithFile(temporary, O_CREAT | O_EXCL, [&](int file) {
    if (exists) fchmod(file, old.st_mode & 0777);
    WriteAll(file, content, progress);
    if (durability == Durability::kSynced) Check(fsync(file) == 0);
  });
  Check(rename(temporary.c_str(), path.c_str()) == 0);
  std::move(remove_temporary).Cancel();
  if (durability == Durability::kSynced) SyncFolder(path);
}

}  // namespace onnxmend
