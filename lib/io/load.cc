#include <array>

#include <fmt/format.h>

#include "lib/io/decode.h"
#include "lib/io/text.h"
#include "lib/io/wire.h"
#include "onnxmend/io.h"

namespace onnxmend {
namespace {

using namespace std::string_view_literals;

// What people hand in by mistake.
std::optional<std::string_view> Recognize(std::string_view bytes) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kMagic = {{
      {"version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
      {"<!DOCTYPE", "an HTML page; the download went wrong"},
      {"<!doctype", "an HTML page; the download went wrong"},
      {"<html", "an HTML page; the download went wrong"},
      {"<", "text; if it is ONNX's text syntax, name it *.onnxtxt"},
      {"{", "JSON"},
      {"PK\x03\x04", "a zip archive or a PyTorch checkpoint"},
      {"\x80\x02"sv, "a Python pickle, such as an old PyTorch checkpoint"},
      {"\x1F\x8B", "a gzip archive"},
      {"ftrt", "a TensorRT engine"},
      {"ptrt", "a TensorRT engine"},
  }};
  for (auto [magic, description] : kMagic) {
    if (bytes.starts_with(magic)) return description;
  }
  return std::nullopt;
}

absl::StatusOr<Model> Decode(const std::shared_ptr<const Buffer>& buffer,
                             const std::filesystem::path& path) {
  if (buffer->bytes().empty()) return absl::InvalidArgumentError("the file is empty");
  try {
    return DecodeModel(buffer, path);
  } catch (const FormatError& error) {
    if (std::optional<std::string_view> kind = Recognize(buffer->bytes())) {
      return absl::InvalidArgumentError(fmt::format("this is not an ONNX model but {}", *kind));
    }
    return absl::InvalidArgumentError(error.what());
  }
}

absl::StatusOr<Model> DecodeText(std::string_view text, const std::filesystem::path& path) {
  if (text.empty()) return absl::InvalidArgumentError("the file is empty");
  absl::StatusOr<std::string> bytes = TextToBinary(text);
  if (!bytes.ok()) return bytes.status();
  return Decode(std::make_shared<const Buffer>(*std::move(bytes)), path);
}

absl::StatusOr<Model> MapAndDecode(const std::filesystem::path& path) {
  auto buffer = Buffer::Map(path);
  if (!buffer.ok()) return buffer.status();
  return IsTextPath(path) ? DecodeText((*buffer)->bytes(), path) : Decode(*buffer, path);
}

}  // namespace

absl::StatusOr<Model> Load(const std::filesystem::path& path) {
  absl::StatusOr<Model> model = MapAndDecode(path);
  if (model.ok()) return model;
  return absl::Status(model.status().code(), fmt::format("cannot load '{}': {}", path.string(),
                                                         std::string(model.status().message())));
}

absl::StatusOr<Model> FromBytes(std::string bytes) {
  return Decode(std::make_shared<const Buffer>(std::move(bytes)), {});
}

absl::StatusOr<Model> FromText(std::string_view text) { return DecodeText(text, {}); }

}  // namespace onnxmend
