#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxmend::cli {

struct Flag {
  // "-t", "--target"
  std::vector<std::string> spellings;
  std::string summary;
  bool takes_value = false;
};

struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
};

// `shell` is "bash", "zsh" or "fish".
std::string CompletionScript(std::string_view shell, const std::vector<Subcommand>& subcommands);

}  // namespace onnxmend::cli
