#include "lib/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

void Check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void WriteAll(int file, const Message& content) {
  content.ForEachPiece([file](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t count = write(file, piece.data(), piece.size());
      Check(count >= 0 || errno == EINTR);
      if (count > 0) piece.remove_prefix(count);
    }
  });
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

fs::path TemporaryBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".onnxmend-{:08x}{:08x}", random(), random());
}

void WriteAtomically(const fs::path& path, const Message& content, Durability durability) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe must not be replaced by a file.
  if (exists && !S_ISREG(old.st_mode)) {
    return WithFile(path, 0, [&](int file) { WriteAll(file, content); });
  }

  const fs::path destination = exists ? fs::canonical(path) : path;
  const fs::path temporary = TemporaryBeside(destination);
  absl::Cleanup remove_temporary = [&] { unlink(temporary.c_str()); };
  WithFile(temporary, O_CREAT | O_EXCL, [&](int file) {
    if (exists) fchmod(file, old.st_mode & 0777);
    WriteAll(file, content);
    if (durability == Durability::kSynced) Check(fsync(file) == 0);
  });
  Check(rename(temporary.c_str(), destination.c_str()) == 0);
  std::move(remove_temporary).Cancel();
}

}  // namespace onnxmend
