#include "lib/os/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include <absl/cleanup/cleanup.h>

namespace onnxmend {
namespace {

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno), std::generic_category().message(errno)};
}

absl::StatusOr<std::string> ReadAll(int file) {
  std::string bytes;
  std::array<char, 65536> block{};
  while (true) {
    const ssize_t count = read(file, block.data(), block.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return LastError();
    if (count > 0) bytes.append(block.data(), count);
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Buffer>> Buffer::Map(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return LastError();
  const absl::Cleanup close_file = [file] { close(file); };

  struct stat info{};
  if (fstat(file, &info) != 0) return LastError();
  if (!S_ISREG(info.st_mode) || info.st_size == 0) {
    absl::StatusOr<std::string> bytes = ReadAll(file);
    if (!bytes.ok()) return bytes.status();
    return std::make_shared<const Buffer>(*std::move(bytes));
  }

  void* start = mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) return LastError();
  auto buffer = std::make_shared<Buffer>("");
  buffer->bytes_ = {static_cast<const char*>(start), static_cast<size_t>(info.st_size)};
  buffer->mapped_ = true;
  buffer->path_ = path;
  buffer->device_and_inode_ = {info.st_dev, info.st_ino};
  return buffer;
}

void Buffer::NoteRead(std::string_view part) const {
  constexpr size_t kMostResident = 12;
  if (!mapped_ || bytes_.size() <= kMostResident * kWindow || part.empty()) return;
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t last = (offset + part.size()) / kWindow;
  const size_t first = offset / kWindow + (offset / kWindow == last_window_ ? 1 : 0);
  if (first > last) return;
  last_window_ = last;
  windows_read_ += last + 1 - first;
  if (windows_read_ <= kMostResident) return;
  windows_read_ = 0;
  madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

size_t Buffer::CopyInKernel([[maybe_unused]] std::string_view part,
                            [[maybe_unused]] int destination) const {
#ifdef __linux__
  const int file = mapped_ ? open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0) return 0;
  const absl::Cleanup close_file = [file] { close(file); };
  struct stat info{};
  if (fstat(file, &info) != 0 || device_and_inode_.first != info.st_dev ||
      device_and_inode_.second != info.st_ino) {
    return 0;
  }
  off64_t offset = part.data() - bytes_.data();
  return std::max<ssize_t>(copy_file_range(file, &offset, destination, nullptr, part.size(), 0), 0);
#else
  return 0;
#endif
}

Buffer::~Buffer() {
  if (mapped_) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace onnxmend
