#include "lib/verify/numpy.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/io/wire.h"
#include "lib/ir/tensor_impl.h"

namespace onnxmend {
namespace {

std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) throw FormatError("it is truncated");
  return bytes.substr(offset, length);
}

uint64_t Number(std::string_view bytes, uint64_t offset, int width) {
  uint64_t number = 0;
  std::memcpy(&number, Part(bytes, offset, width).data(), width);
  return number;
}

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view Between(std::string_view header, std::string_view key, char open, char close) {
  const size_t start = header.find(open, header.find(':', header.find(key)));
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) throw FormatError(fmt::format("its header has no {}", key));
  return header.substr(start + 1, end - start - 1);
}

DType ParseType(std::string_view code) {
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, DType>>({
      {"b1", DType::kBool},
      {"i1", DType::kInt8},
      {"i2", DType::kInt16},
      {"i4", DType::kInt32},
      {"i8", DType::kInt64},
      {"u1", DType::kUint8},
      {"u2", DType::kUint16},
      {"u4", DType::kUint32},
      {"u8", DType::kUint64},
      {"f2", DType::kFloat16},
      {"f4", DType::kFloat32},
      {"f8", DType::kFloat64},
  });
  for (auto [name, dtype] : kTypes) {
    if (!code.empty() && code.substr(1) == name) return dtype;
  }
  throw FormatError(
      fmt::format("it holds '{}'; only numbers and booleans are read from NumPy's files", code));
}

Ints ParseShape(std::string_view text) {
  const std::vector<std::string> words =
      absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  Ints shape;
  for (const std::string& word : words) {
    if (!absl::SimpleAtoi(word, &shape.emplace_back())) shape.back() = -1;
  }
  if (!CountElements(shape)) throw FormatError(fmt::format("its shape ({}) is not one", text));
  return shape;
}

std::string ToRowMajor(std::string_view column_major, const Ints& shape, int64_t width) {
  const int64_t count = std::ssize(column_major) / width;
  std::string bytes(column_major.size(), '\0');
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    for (int64_t rest = from; const int64_t size : shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    column_major.copy(&bytes[to * width], width, from * width);
  }
  return bytes;
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive OpenArchive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  Archive archive(source ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr,
                  zip_discard);
  if (!archive) zip_source_free(source);
  if (!archive || bytes.empty()) throw FormatError("it is truncated, or not an .npz file");
  return archive;
}

// In blocks, so that a wrong size in the directory costs no memory.
std::string ReadMember(zip_t* archive, uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) throw FormatError(fmt::format("it is damaged ({})", zip_strerror(archive)));
  std::string bytes;
  std::array<char, 65536> block{};
  while (const int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0)
      throw FormatError(fmt::format("it is damaged ({})", zip_file_strerror(file.get())));
    bytes.append(block.data(), count);
  }
  return bytes;
}

}  // namespace

Tensor DecodeNpy(std::string_view bytes) {
  if (!bytes.starts_with("\x93NUMPY")) throw FormatError("it is not an .npy file");
  const int length_width = Number(bytes, 6, 1) == 1 ? 2 : 4;
  const std::string_view header = Part(bytes, 8 + length_width, Number(bytes, 8, length_width));
  const std::string_view code = Between(header, "descr", '\'', '\'');
  const DType dtype = ParseType(code);
  const int width = BitWidth(dtype) / 8;
  Ints shape = ParseShape(Between(header, "shape", '(', ')'));

  const std::string_view stored =
      Part(bytes, 8 + length_width + header.size(), *CountElements(shape) * width);
  const bool is_column_major = header.find("True") != std::string_view::npos;
  std::string data = is_column_major ? ToRowMajor(stored, shape, width) : std::string(stored);
  if (code.starts_with('>')) {
    for (auto at = data.begin(); at != data.end(); at += width) std::reverse(at, at + width);
  }
  return Tensor::FromBytes(dtype, std::move(shape), std::move(data));
}

std::vector<std::pair<std::string, Tensor>> DecodeNpz(std::string_view bytes) {
  std::vector<std::pair<std::string, Tensor>> arrays;
  const Archive archive = OpenArchive(bytes);
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* name = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    std::string key = name ? name : "";
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
    try {
      arrays.emplace_back(key, DecodeNpy(ReadMember(archive.get(), i)));
    } catch (const FormatError& error) {
      throw FormatError(fmt::format("array '{}': {}", key, error.what()));
    }
  }
  return arrays;
}

}  // namespace onnxmend
