// Protobuf's wire format, read in place and written by reference. Generated classes would copy
// every weight twice, and would tie the library to one version of onnx.proto.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxmend {

class Buffer;

// The file is no model that can be loaded. Turned into a status at the API.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A message came in several pieces where one is expected. Protobuf merges those.
class SplitMessage : public FormatError {
 public:
  SplitMessage() : FormatError("a part of it is given twice") {}
};

// Throws SplitMessage when it is noted for the second time.
class Singular {
 public:
  void Note() {
    if (std::exchange(seen_, true)) throw SplitMessage();
  }

 private:
  bool seen_ = false;
};

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  int number = 0;
  WireType type = WireType::kVarint;
  uint64_t varint = 0;
  // Of every type but varint.
  std::string_view payload;
  // With its tag, to be written back as it is.
  std::string_view whole;

  // Each throws if the field is of another type.
  int64_t integer() const;
  std::string_view bytes() const;
  // A repeated field may be packed or not.
  void AppendIntegers(std::vector<int64_t>& values) const;
};

// for (const Field& field : Fields(message)) ...
class Fields {
 public:
  struct End {};

  explicit Fields(std::string_view message) : rest_(message) { ++*this; }

  Fields begin() const { return *this; }
  static End end() { return {}; }
  const Field& operator*() const { return field_; }
  Fields& operator++();
  bool operator!=(End /*unused*/) const { return !done_; }

 private:
  std::string_view rest_;
  Field field_;
  bool done_ = false;
};

// The last field with this number, or nothing.
std::string_view FindBytes(std::string_view message, int number);
// The same for a field that holds a message, and so must be there at most once.
std::string_view FindMessage(std::string_view message, int number);
// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> DecodeEntry(std::string_view message);

// A message under construction. Large payloads are referred to, and must outlive it.
class Message {
 public:
  void AddInteger(int number, int64_t value);
  void AddFloat(int number, float value);
  void AddBytes(int number, std::string_view bytes);
  // Leaves the field out if it is empty.
  void AddText(int number, std::string_view text);
  void AddMessage(int number, const Message& message);
  // `home` is the buffer that the bytes lie in, if that is known.
  void AddEncoded(std::string_view fields, const Buffer* home = nullptr);
  // Bytes that are computed only when they are written.
  void AddDeferred(size_t size, std::function<std::string()> compute);
  void Append(const Message& message);

  size_t size() const { return text_.size() + referred_size_; }
  void ForEachPiece(const std::function<void(std::string_view, const Buffer* home)>& visit) const;
  std::string Flatten() const;

 private:
  struct Reference {
    size_t position;
    std::string_view bytes;
    const Buffer* home;
    std::function<std::string()> compute;
    // If set, `bytes` lie in it.
    std::shared_ptr<const std::string> owner;
  };

  // Turns the text so far into a reference, so that it is not copied again as the message grows.
  void Seal();

  void AddVarint(uint64_t value);
  void AddTag(int number, WireType type);

  std::string text_;
  std::vector<Reference> references_;
  size_t referred_size_ = 0;
};

}  // namespace onnxmend
