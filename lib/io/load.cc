#include <fmt/format.h>

#include "lib/io/decode.h"
#include "lib/io/recognize.h"
#include "lib/io/text.h"
#include "lib/io/wire.h"
#include "lib/ir/exceptions.h"
#include "onnxmend/io.h"

namespace onnxmend {
namespace {

absl::StatusOr<Model> Decode(const std::shared_ptr<const Buffer>& buffer,
                             const std::filesystem::path& path) {
  if (buffer->bytes().empty()) return absl::InvalidArgumentError("the file is empty");
  try {
    return DecodeModel(buffer, path);
  } catch (const FormatError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

absl::StatusOr<Model> DecodeText(std::string_view text, const std::filesystem::path& path) {
  if (text.empty()) return absl::InvalidArgumentError("the file is empty");
  absl::StatusOr<std::string> bytes = TextToBinary(text);
  if (!bytes.ok()) return bytes.status();
  return Decode(std::make_shared<const Buffer>(*std::move(bytes)), path);
}

absl::StatusOr<Model> DecodeAny(const std::shared_ptr<const Buffer>& buffer,
                                const std::filesystem::path& path) {
  const std::string_view bytes = buffer->bytes();
  const bool is_text =
      LooksLikeOnnxText(bytes) || (IsTextPath(path) && !LooksLikeBinaryModel(bytes));
  absl::StatusOr<Model> model = is_text ? DecodeText(bytes, path) : Decode(buffer, path);
  const std::optional<std::string_view> kind =
      model.ok() ? std::nullopt : RecognizeOtherFile(bytes);
  if (!kind) return model;
  return absl::InvalidArgumentError(fmt::format("this is not an ONNX model but {}", *kind));
}

absl::StatusOr<Model> MapAndDecode(const std::filesystem::path& path) {
  auto buffer = Buffer::Map(path);
  if (!buffer.ok()) return buffer.status();
  return DecodeAny(*buffer, path);
}

}  // namespace

absl::StatusOr<Model> Load(const std::filesystem::path& path) {
  absl::StatusOr<Model> model = WithoutExceptions([&] { return MapAndDecode(path); });
  if (model.ok()) return model;
  return absl::Status(model.status().code(), fmt::format("cannot load '{}': {}", path.string(),
                                                         std::string(model.status().message())));
}

absl::StatusOr<Model> FromBytes(std::string bytes) {
  return WithoutExceptions(
      [&] { return DecodeAny(std::make_shared<const Buffer>(std::move(bytes)), {}); });
}

absl::StatusOr<Model> FromText(std::string_view text) {
  return WithoutExceptions([&] { return DecodeText(text, {}); });
}

}  // namespace onnxmend
