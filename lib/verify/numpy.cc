#include "lib/verify/numpy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "lib/io/wire.h"
#include "lib/ir/tensor_impl.h"

namespace onnxmend {
namespace {

using namespace std::string_view_literals;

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

// A zip member is a gzip stream without the frame. With one, protobuf's zlib inflates and checks
// it.
std::string Inflate(std::string_view deflated, uint32_t checksum, uint64_t size) {
  std::string framed("\x1F\x8B\x08\0\0\0\0\0\0\xFF"sv);
  framed += deflated;
  for (const uint32_t word : {checksum, static_cast<uint32_t>(size)})
    framed.append(reinterpret_cast<const char*>(&word), sizeof(word));
  if (framed.size() > std::numeric_limits<int>::max())
    throw FormatError("it is over 2 GiB when compressed; save it with numpy.savez");

  namespace io = google::protobuf::io;
  io::ArrayInputStream source(framed.data(), static_cast<int>(framed.size()));
  io::GzipInputStream stream(&source, io::GzipInputStream::GZIP);
  std::string bytes;
  const void* block = nullptr;
  for (int length = 0; bytes.size() <= size && stream.Next(&block, &length);)
    bytes.append(static_cast<const char*>(block), length);
  if (bytes.size() != size || stream.ZlibErrorMessage())
    throw FormatError("its compressed data is damaged");
  return bytes;
}

// An entry of a zip archive's central directory.
struct Member {
  std::string_view name;
  bool deflated = false;
  uint32_t checksum = 0;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  uint64_t offset = 0;
};

// A number that does not fit its 32 bits stands in the extra field with the tag 1.
void ReadWideNumbers(std::string_view extra, Member& member) {
  for (uint64_t at = 0; at + 4 <= extra.size(); at += 4 + Number(extra, at + 2, 2)) {
    if (Number(extra, at, 2) != 1) continue;
    uint64_t next = at + 4;
    for (uint64_t* number : {&member.size, &member.stored_size, &member.offset}) {
      if (*number == UINT32_MAX) *number = Number(extra, std::exchange(next, next + 8), 8);
    }
  }
}

std::vector<Member> ListMembers(std::string_view zip) {
  const size_t end = zip.rfind("PK\x05\x06");
  if (end == std::string_view::npos) throw FormatError("it is truncated, or not an .npz file");
  const bool is_zip64 = end >= 20 && zip.substr(end - 20).starts_with("PK\x06\x07");
  uint64_t at =
      is_zip64 ? Number(Part(zip, Number(zip, end - 12, 8), 56), 48, 8) : Number(zip, end + 16, 4);
  std::vector<Member> members;
  while (Part(zip, at, 4) == "PK\x01\x02") {
    const std::string_view entry = Part(zip, at, 46);
    Member member{.name = Part(zip, at + entry.size(), Number(entry, 28, 2)),
                  .deflated = Number(entry, 10, 2) != 0,
                  .checksum = static_cast<uint32_t>(Number(entry, 16, 4)),
                  .size = Number(entry, 24, 4),
                  .stored_size = Number(entry, 20, 4),
                  .offset = Number(entry, 42, 4)};
    at += entry.size() + member.name.size();
    ReadWideNumbers(Part(zip, at, Number(entry, 30, 2)), member);
    at += Number(entry, 30, 2) + Number(entry, 32, 2);
    members.push_back(member);
  }
  return members;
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
  for (const Member& member : ListMembers(bytes)) {
    const std::string_view header = Part(bytes, member.offset, 30);
    const std::string_view stored =
        Part(bytes, member.offset + header.size() + Number(header, 26, 2) + Number(header, 28, 2),
             member.stored_size);
    std::string key(member.name);
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
    try {
      arrays.emplace_back(key, member.deflated
                                   ? DecodeNpy(Inflate(stored, member.checksum, member.size))
                                   : DecodeNpy(stored));
    } catch (const FormatError& error) {
      throw FormatError(fmt::format("array '{}': {}", key, error.what()));
    }
  }
  return arrays;
}

}  // namespace onnxmend
