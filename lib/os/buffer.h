#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace onnxmend {

// Immutable bytes that views point into: a mapped file, or a string.
class Buffer {
 public:
  static constexpr size_t kWindow = size_t{2} << 20;

  static absl::StatusOr<std::shared_ptr<const Buffer>> Map(const std::filesystem::path& path);

  explicit Buffer(std::string bytes) : owned_(std::move(bytes)), bytes_(owned_) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::string_view bytes() const { return bytes_; }

  // What is read of a mapped file stays resident, in units as large as a window. Readers say what
  // they have read, and after some windows all memory goes back. The bytes can still be read again.
  void NoteRead(std::string_view part) const;
  // Appends a prefix of `part` to an open file without reading it into this process, and returns
  // the prefix's size: zero if the system cannot do that.
  size_t CopyInKernel(std::string_view part, int destination) const;

 private:
  std::string owned_;
  std::string_view bytes_;
  bool mapped_ = false;
  mutable std::atomic<size_t> last_window_ = 0;
  mutable std::atomic<size_t> windows_read_ = 0;
  // The file is not held open, since a model may have thousands.
  std::filesystem::path path_;
  std::pair<uint64_t, uint64_t> device_and_inode_;
};

}  // namespace onnxmend
