// Files and folders that must not outlive the work that they serve, even after Ctrl-C.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>

namespace onnxmend {

// For names that no other writer uses.
std::string UniqueWord();

// Whatever is at the path goes with this object. It creates nothing.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }
  void Keep();

 private:
  std::filesystem::path path_;
};

// A new folder under $TMPDIR that only this user can read. Throws std::system_error.
class TemporaryFolder : public TemporaryPath {
 public:
  TemporaryFolder();
};

// While this lives, an interruption kills the processes of that group.
class TemporaryProcessGroup {
 public:
  explicit TemporaryProcessGroup(int id);
  TemporaryProcessGroup(const TemporaryProcessGroup&) = delete;
  TemporaryProcessGroup& operator=(const TemporaryProcessGroup&) = delete;
  ~TemporaryProcessGroup();

 private:
  int id_;
};

// An interruption waits until the result is destroyed.
std::unique_lock<std::recursive_mutex> HoldOffInterruptions();

// From now on, SIGINT, SIGTERM and SIGHUP remove the temporary paths before they end the process.
// For a program's main function, before it starts threads.
void CleanUpWhenInterrupted();

}  // namespace onnxmend
