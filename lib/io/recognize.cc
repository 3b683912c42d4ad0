#include "lib/io/recognize.h"

#include <algorithm>
#include <array>
#include <string>

#include <absl/strings/ascii.h>

namespace onnxmend {
namespace {

using namespace std::string_view_literals;

// Past a byte order mark, white space and comment lines.
std::string_view FirstWords(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text.substr(0, 1024);
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view kPickle = "a Python pickle, such as an old PyTorch checkpoint";
constexpr std::string_view kUtf16 = "text in UTF-16; save it as UTF-8";

constexpr std::array<Magic, 22> kBinaryFormats = {{
    {0, "PK\x03\x04", "a zip archive or a PyTorch checkpoint"},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x04", kPickle},
    {0, "\x80\x05", kPickle},
    {0, "\x1F\x8B", "a gzip archive"},
    {0, "BZh", "a bzip2 archive"},
    {1, "7zXZ", "an xz archive"},
    {0, "7z\xBC\xAF", "a 7-Zip archive"},
    {0, "\x28\xB5\x2F\xFD", "a Zstandard archive"},
    {0, "Rar!", "a RAR archive"},
    {257, "ustar", "a tar archive"},
    {0, "ftrt", "a TensorRT engine"},
    {0, "ptrt", "a TensorRT engine"},
    {2, "\0\0{\""sv, "a file with a JSON header, such as a TensorRT engine from Ultralytics"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {0, "GGUF", "a GGUF model"},
    {1, "HDF", "an HDF5 file, such as a Keras model"},
    {1, "NUMPY", "a NumPy array"},
    {6, "\0\0{"sv, "a safetensors checkpoint"},
    {0, "\xFF\xFE", kUtf16},
    {0, "\xFE\xFF", kUtf16},
}};

}  // namespace

bool LooksLikeText(std::string_view bytes) {
  return std::ranges::none_of(
      bytes, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\r' && c != '\t'; });
}

// Every writer puts ir_version first.
bool LooksLikeBinaryModel(std::string_view bytes) { return bytes.starts_with('\x08'); }

bool LooksLikeOnnxText(std::string_view bytes) {
  const std::string_view start = FirstWords(bytes);
  return start.starts_with('<') && !RecognizeOtherFile(bytes) &&
         (start.find("ir_version") != std::string_view::npos ||
          start.find("opset_import") != std::string_view::npos);
}

bool IsLfsPointer(std::string_view bytes) {
  return FirstWords(bytes.substr(0, 1024)).starts_with("version https://git-lfs");
}

std::optional<std::string_view> RecognizeOtherFile(std::string_view bytes) {
  for (const Magic& magic : kBinaryFormats) {
    if (magic.offset <= bytes.size() && bytes.substr(magic.offset).starts_with(magic.bytes))
      return magic.description;
  }
  const std::string start = absl::AsciiStrToLower(std::string(FirstWords(bytes)));
  if (IsLfsPointer(bytes)) return "a Git LFS pointer; fetch the model with `git lfs pull`";
  if (start.starts_with("<!") || start.starts_with("<html"))
    return "an HTML page; the download went wrong";
  if (start.starts_with("<?xml")) return "XML, such as OpenVINO's IR or a server's error page";
  if (start.starts_with("ir_version:")) return "its protobuf text format; save it in binary";
  if (start.starts_with('{')) return "JSON";
  return std::nullopt;
}

}  // namespace onnxmend
