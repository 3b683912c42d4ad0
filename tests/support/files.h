#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmend::testing {

// A fresh folder that is removed afterwards.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  // Sorted.
  std::vector<std::string> List() const;

 private:
  std::filesystem::path path_;
};

std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::string_view bytes);

// From the project's root, and from the build's.
std::filesystem::path SourcePath(const std::filesystem::path& relative);
std::filesystem::path BuildPath(const std::filesystem::path& relative);

struct Exit {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs the onnxmend command.
Exit RunCommand(const std::vector<std::string>& arguments,
                const std::filesystem::path& standard_input = "/dev/null");

}  // namespace onnxmend::testing
