#include "lib/io/external_data.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/io/recognize.h"
#include "lib/io/wire.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

bool LiesIn(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

[[noreturn]] void Refuse(const std::string& file, std::string_view problem) {
  throw FormatError(fmt::format("its external data file '{}' {}", file, problem));
}

}  // namespace

fs::path ExternalFiles::Resolve(const std::string& file) const {
  if (model_path_.empty()) Refuse(file, "can only be found if the model is loaded from a path");
  if (file.find('\0') != std::string::npos)
    throw FormatError("an external data file has a NUL in its name");
  const fs::path relative(file);
  if (relative.is_absolute() || std::ranges::count(relative, fs::path("..")) > 0) {
    Refuse(file, "lies outside the model's folder");
  }
  std::error_code error;
  const fs::path named = fs::canonical(fs::absolute(model_path_).parent_path(), error);
  const fs::path linked = fs::canonical(model_path_, error).parent_path();
  for (const fs::path& folder : {named, linked}) {
    fs::path resolved = fs::canonical(folder / relative, error);
    if (error) continue;
    if (!LiesIn(resolved, named) && !LiesIn(resolved, linked)) {
      Refuse(file, "is a link out of the model's folder");
    }
    if (!fs::is_regular_file(resolved, error)) Refuse(file, "is not a regular file");
    return resolved;
  }
  if (file.find('\\') != std::string::npos) {
    Refuse(file,
           "is missing: its path has backslashes, which separate folders only on Windows; "
           "write it with forward slashes");
  }
  Refuse(file, "is missing");
}

ExternalFiles::View ExternalFiles::Read(const ExternalLocation& location,
                                        std::optional<uint64_t> needed) {
  std::shared_ptr<const Buffer>& buffer = mapped_[location.file];
  if (!buffer) {
    auto mapped = Buffer::Map(paths_.emplace_back(Resolve(location.file)));
    if (!mapped.ok()) {
      Refuse(location.file, "cannot be read: " + std::string(mapped.status().message()));
    }
    buffer = *std::move(mapped);
    if (IsLfsPointer(buffer->bytes()))
      Refuse(location.file, "is a Git LFS pointer; fetch the data with `git lfs pull`");
  }
  const uint64_t size = buffer->bytes().size();
  const uint64_t length =
      location.length.value_or(needed.value_or(size - std::min(size, location.offset)));
  if (location.offset > size || length > size - location.offset) {
    Refuse(location.file,
           fmt::format("has {} bytes, too few for {} at offset {}", size, length, location.offset));
  }
  return {buffer, buffer->bytes().substr(location.offset, length)};
}

}  // namespace onnxmend
