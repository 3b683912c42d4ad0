#include "lib/io/wire.h"

#include <algorithm>
#include <utility>

#include "lib/io/fields.h"

namespace onnxmend {
namespace {

constexpr size_t kSmallestReference = 4096;

[[noreturn]] void Truncated() { throw FormatError("the file is truncated or damaged"); }
[[noreturn]] void Malformed() { throw FormatError("the file is damaged or is not an ONNX model"); }

uint64_t TakeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 70; shift += 7) {
    if (rest.empty()) Truncated();
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  Malformed();
}

std::string_view TakeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) Truncated();
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

}  // namespace

int64_t Field::integer() const {
  if (type != WireType::kVarint) Malformed();
  return static_cast<int64_t>(varint);
}

std::string_view Field::bytes() const {
  if (type != WireType::kBytes) Malformed();
  return payload;
}

void Field::AppendIntegers(std::vector<int64_t>& values) const {
  if (type == WireType::kVarint) return values.push_back(integer());
  for (std::string_view rest = bytes(); !rest.empty();) {
    values.push_back(static_cast<int64_t>(TakeVarint(rest)));
  }
}

Fields& Fields::operator++() {
  done_ = rest_.empty();
  if (done_) return *this;
  const std::string_view start = rest_;
  const uint64_t tag = TakeVarint(rest_);
  if (tag < 8 || tag > UINT32_MAX) Malformed();
  field_ = {.number = static_cast<int>(tag >> 3), .type = static_cast<WireType>(tag & 7)};
  switch (field_.type) {
    case WireType::kVarint:
      field_.varint = TakeVarint(rest_);
      break;
    case WireType::kFixed64:
      field_.payload = TakeBytes(rest_, 8);
      break;
    case WireType::kFixed32:
      field_.payload = TakeBytes(rest_, 4);
      break;
    case WireType::kBytes: {
      const uint64_t size = TakeVarint(rest_);
      field_.payload = TakeBytes(rest_, size);
      break;
    }
    default:
      Malformed();
  }
  field_.whole = start.substr(0, start.size() - rest_.size());
  return *this;
}

std::string_view FindBytes(std::string_view message, int number) {
  std::string_view found;
  for (const Field& field : Fields(message)) {
    if (field.number == number) found = field.bytes();
  }
  return found;
}

std::string_view FindMessage(std::string_view message, int number) {
  Singular singular;
  for (const Field& field : Fields(message)) {
    if (field.number == number) singular.Note();
  }
  return FindBytes(message, number);
}

std::pair<std::string_view, std::string_view> DecodeEntry(std::string_view message) {
  return {FindBytes(message, field::entry::kKey), FindBytes(message, field::entry::kValue)};
}

void Message::AddVarint(uint64_t value) {
  // Most messages are nodes and declarations, which would otherwise grow in three steps.
  constexpr size_t kUsualSize = 120;
  if (text_.size() == text_.capacity()) text_.reserve(std::max(kUsualSize, 2 * text_.size()));
  for (; value >= 0x80; value >>= 7) text_.push_back(static_cast<char>(value | 0x80));
  text_.push_back(static_cast<char>(value));
}

void Message::AddTag(int number, WireType type) {
  AddVarint(static_cast<uint64_t>(number) << 3 | static_cast<uint64_t>(type));
}

void Message::AddInteger(int number, int64_t value) {
  AddTag(number, WireType::kVarint);
  AddVarint(static_cast<uint64_t>(value));
}

void Message::AddFloat(int number, float value) {
  AddTag(number, WireType::kFixed32);
  text_.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void Message::AddBytes(int number, std::string_view bytes) {
  AddTag(number, WireType::kBytes);
  AddVarint(bytes.size());
  AddEncoded(bytes);
}

void Message::AddText(int number, std::string_view text) {
  if (!text.empty()) AddBytes(number, text);
}

void Message::AddMessage(int number, const Message& message) {
  AddTag(number, WireType::kBytes);
  AddVarint(message.size());
  Append(message);
}

void Message::Append(const Message& message) {
  for (const Reference& reference : message.references_) {
    references_.emplace_back(reference).position += text_.size();
  }
  referred_size_ += message.referred_size_;
  text_ += message.text_;
  constexpr size_t kLargestText = 1 << 20;
  if (text_.size() > kLargestText) Seal();
}

void Message::Seal() {
  const auto text = std::make_shared<const std::string>(std::exchange(text_, {}));
  // Those at position 0 come before all of the text.
  const auto first =
      std::ranges::partition_point(references_, [](const Reference& r) { return r.position == 0; });
  std::vector<Reference> later(std::make_move_iterator(first),
                               std::make_move_iterator(references_.end()));
  references_.erase(first, references_.end());
  size_t done = 0;
  auto seal_up_to = [&](size_t end) {
    references_.push_back(
        {.bytes = std::string_view(*text).substr(done, end - done), .owner = text});
    done = end;
  };
  for (Reference& reference : later) {
    seal_up_to(std::exchange(reference.position, 0));
    references_.push_back(std::move(reference));
  }
  seal_up_to(text->size());
  referred_size_ += text->size();
}

void Message::AddEncoded(std::string_view fields, const Buffer* home) {
  if (fields.size() < kSmallestReference) {
    text_ += fields;
  } else {
    references_.push_back({text_.size(), fields, home});
    referred_size_ += fields.size();
  }
}

void Message::AddDeferred(size_t size, std::function<std::string()> compute) {
  references_.push_back({.position = text_.size(), .compute = std::move(compute)});
  referred_size_ += size;
}

void Message::ForEachPiece(
    const std::function<void(std::string_view, const Buffer*)>& visit) const {
  size_t done = 0;
  for (const Reference& reference : references_) {
    visit(std::string_view(text_).substr(done, reference.position - done), nullptr);
    if (reference.compute) {
      visit(reference.compute(), nullptr);
    } else {
      visit(reference.bytes, reference.home);
    }
    done = reference.position;
  }
  visit(std::string_view(text_).substr(done), nullptr);
}

std::string Message::Flatten() const {
  std::string bytes;
  bytes.reserve(size());
  ForEachPiece([&](std::string_view piece, const Buffer*) { bytes += piece; });
  return bytes;
}

}  // namespace onnxmend
