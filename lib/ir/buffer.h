#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace onnxmend {

// Immutable bytes that views point into: a mapped file, or a string.
class Buffer {
 public:
  static absl::StatusOr<std::shared_ptr<const Buffer>> Map(const std::filesystem::path& path);

  explicit Buffer(std::string bytes) : owned_(std::move(bytes)), bytes_(owned_) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::string_view bytes() const { return bytes_; }
  bool is_mapped() const { return mapped_; }

 private:
  std::string owned_;
  std::string_view bytes_;
  bool mapped_ = false;
};

}  // namespace onnxmend
