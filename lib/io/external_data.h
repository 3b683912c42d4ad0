#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/os/buffer.h"

namespace onnxmend {

struct ExternalLocation {
  std::string file;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

// Maps the files in which a model keeps its weights, each once.
//
// A model may name any path, so a file is read only if it resolves into the folder of the model as
// named, or of the file that this name resolves to. The second lets a cache of symlinks open.
class ExternalFiles {
 public:
  struct View {
    std::shared_ptr<const Buffer> owner;
    std::string_view bytes;
  };

  // An empty path stands for a model that came from memory.
  explicit ExternalFiles(std::filesystem::path model_path) : model_path_(std::move(model_path)) {}

  // With neither a length nor `needed`, it reads to the end of the file. Throws FormatError.
  View Read(const ExternalLocation& location, std::optional<uint64_t> needed);
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

 private:
  std::filesystem::path Resolve(const std::string& file) const;

  std::filesystem::path model_path_;
  std::map<std::string, std::shared_ptr<const Buffer>> mapped_;
  std::vector<std::filesystem::path> paths_;
};

}  // namespace onnxmend
