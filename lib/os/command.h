// Running a user's command to its end.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace onnxmend {

// The words of a line as a shell splits it, with `path` for each "{model}". No shell reads the
// path. Throws std::invalid_argument.
std::vector<std::string> CommandWords(const std::string& line, const std::filesystem::path& path);

struct CommandResult {
  // "exit status 3", "signal Aborted" or "no end in 60 s". Empty for an exit status of 0.
  std::string failure;
  // Standard output and standard error.
  std::string output;
};

// After `seconds`, it is killed with all that it started. Throws std::system_error.
CommandResult RunCommand(const std::vector<std::string>& words, double seconds);

}  // namespace onnxmend
