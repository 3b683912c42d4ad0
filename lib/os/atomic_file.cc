#include "lib/os/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <absl/cleanup/cleanup.h>

#include "lib/os/buffer.h"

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

void WriteAll(int file, const FileContent& content, const std::function<void(size_t)>& progress) {
  size_t written = 0;
  content([&](std::string_view piece, const Buffer* home) {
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
  auto hold = (flags & O_CREAT) != 0 ? HoldOffInterruptions() : decltype(HoldOffInterruptions())();
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  hold = {};
  Check(file >= 0);
  absl::Cleanup close_file = [file] { close(file); };
  action(file);
  std::move(close_file).Cancel();
  Check(close(file) == 0);
}

}  // namespace

PendingFile::PendingFile(fs::path path, const FileContent& content, Durability durability,
                         const std::function<void(size_t)>& progress)
    : path_(std::move(path)), durability_(durability) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    WithFile(path_, 0, [&](int file) { WriteAll(file, content, progress); });
    return;
  }
  temporary_.emplace(path_.parent_path() / (".onnxmend-" + UniqueWord()));
  WithFile(temporary_->path(), O_CREAT | O_EXCL, [&](int file) {
    if (exists) fchmod(file, old.st_mode & 0777);
    WriteAll(file, content, progress);
    if (durability == Durability::kSynced) Check(fsync(file) == 0);
  });
}

void PendingFile::Commit() {
  if (!temporary_) return;
  fs::rename(temporary_->path(), path_);
  if (durability_ == Durability::kSynced) SyncFolder(path_);
}

}  // namespace onnxmend
