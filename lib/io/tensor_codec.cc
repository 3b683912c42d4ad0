#include "lib/io/tensor_codec.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/io/fields.h"
#include "lib/ir/tensor_impl.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace {

// The places where a TensorProto may hold its elements.
struct Payload {
  std::optional<std::string_view> raw;
  std::vector<std::string_view> floats;
  Ints integers;
  ExternalLocation location;
};

void ReadLocation(std::string_view entry, ExternalLocation& location) {
  const auto [key, value] = DecodeEntry(entry);
  if (key == "location") location.file = value;
  if (key != "offset" && key != "length") return;
  uint64_t& number = key == "offset" ? location.offset : location.length.emplace();
  if (!absl::SimpleAtoi(std::string(value), &number)) {
    throw FormatError(fmt::format("its external data has the {} '{}'", key, value));
  }
}

void Own(TensorImpl& tensor, std::string bytes) {
  tensor.owner = std::make_shared<const Buffer>(std::move(bytes));
  tensor.bytes = tensor.owner->bytes();
}

// These come one to an integer, and lie four to three bytes in raw data.
std::string PackSixBits(const Ints& codes) {
  std::string bytes;
  uint64_t pending = 0;
  int count = 0;
  for (const int64_t code : codes) {
    pending |= static_cast<uint64_t>(code & 0x3F) << count;
    for (count += 6; count >= 8; count -= 8, pending >>= 8) bytes += static_cast<char>(pending);
  }
  if (count > 0) bytes += static_cast<char>(pending);
  return bytes;
}

void SetBytes(TensorImpl& tensor, const Payload& payload, ExternalFiles& files) {
  const uint64_t needed = (tensor.size * BitWidth(tensor.dtype) + 7) / 8;
  if (tensor.external) {
    const bool is_sized = tensor.dtype != DType::kUnknown;
    ExternalFiles::View view =
        files.Read(payload.location, is_sized ? std::optional(needed) : std::nullopt);
    tensor.owner = std::move(view.owner);
    tensor.bytes = view.bytes;
  } else if (payload.raw) {
    tensor.bytes = *payload.raw;
  } else if (payload.floats.size() == 1) {
    tensor.bytes = payload.floats.front();
  } else if (BitWidth(tensor.dtype) == 6) {
    Own(tensor, PackSixBits(payload.integers));
  } else {
    std::string bytes;
    for (std::string_view piece : payload.floats) bytes += piece;
    // Other types below 8 bits come packed, one byte to an integer.
    const size_t width = std::clamp(BitWidth(tensor.dtype) / 8, 1, 8);
    for (int64_t value : payload.integers) {
      bytes.append(reinterpret_cast<const char*>(&value), width);
    }
    Own(tensor, std::move(bytes));
  }

  if (tensor.dtype == DType::kUnknown) return;  // of a newer ONNX: carried, never read
  const bool is_text = tensor.dtype == DType::kString;
  const uint64_t expected = is_text ? tensor.size : needed;
  const uint64_t found = is_text ? tensor.strings.size() : tensor.bytes.size();
  if (found != expected) {
    throw FormatError(fmt::format("{}[{}] needs {} {}, but there are {}", Name(tensor.dtype),
                                  fmt::join(tensor.shape, ", "), expected,
                                  is_text ? "strings" : "bytes", found));
  }
}

void AddEntry(Message& message, std::string_view key, const std::string& value) {
  Message entry;
  entry.AddBytes(field::entry::kKey, key);
  entry.AddBytes(field::entry::kValue, value);
  message.AddMessage(field::tensor::kExternalData, entry);
}

Message DataOf(const TensorImpl& tensor) {
  Message data;
  if (const Derivation* derivation = tensor.derivation.get()) {
    data.AddDeferred(derivation->size, [derivation] { return derivation->Compute(); });
  } else {
    if (tensor.owner) tensor.owner->NoteRead(tensor.bytes.substr(0, 1));
    data.AddEncoded(tensor.bytes, tensor.owner.get());
  }
  return data;
}

bool GoesTo(const ExternalSink* sink, const Tensor& tensor) {
  // Runtimes need sizes and axes inside the model, to infer shapes.
  constexpr int64_t kSmallestMoved = 1024;
  if (!sink || ByteSize(tensor) == 0) return false;
  return tensor.impl().external ||
         (sink->takes_all && ByteSize(tensor) >= kSmallestMoved && BitWidth(tensor.dtype()) > 0);
}

bool HoldsData(int number) {
  return number == field::tensor::kDataLocation ||
         (number >= field::tensor::kFloatData && number <= field::tensor::kUint64Data &&
          number != field::tensor::kName);
}

void AddExternal(Message& message, const Message& bytes, ExternalSink& sink) {
  // Runtimes map large tensors, which works only from a page boundary.
  constexpr size_t kPage = 4096;
  const size_t alignment = bytes.size() >= 256 * kPage ? kPage : 64;
  sink.content.AddEncoded(std::string(-sink.content.size() % alignment, '\0'));
  AddEntry(message, "location", sink.file);
  AddEntry(message, "offset", std::to_string(sink.content.size()));
  AddEntry(message, "length", std::to_string(bytes.size()));
  message.AddInteger(field::tensor::kDataLocation, 1);
  sink.content.Append(bytes);
}

}  // namespace

Tensor DecodeTensor(std::string_view message, TensorName name,
                    const std::shared_ptr<const Buffer>& owner, ExternalFiles& files) {
  auto tensor = std::make_shared<TensorImpl>();
  tensor->owner = tensor->encoded_owner = owner;
  Payload payload;
  try {
    for (const Field& field : Fields(message)) {
      owner->NoteRead(field.whole.substr(0, 1));
      bool keep = true;
      switch (field.number) {
        case field::tensor::kDims:
          field.AppendIntegers(tensor->shape);
          break;
        case field::tensor::kDataType:
          tensor->dtype = ToDType(field.integer());
          break;
        case field::tensor::kRawData:
          payload.raw = field.bytes();
          break;
        case field::tensor::kFloatData:
        case field::tensor::kDoubleData:
          payload.floats.push_back(field.payload);
          break;
        case field::tensor::kInt32Data:
        case field::tensor::kInt64Data:
        case field::tensor::kUint64Data:
          field.AppendIntegers(payload.integers);
          break;
        case field::tensor::kStringData:
          tensor->strings.emplace_back(field.bytes());
          break;
        case field::tensor::kName:
          keep = name == TensorName::kKeep;
          break;
        case field::tensor::kExternalData:
          ReadLocation(field.bytes(), payload.location);
          keep = false;
          break;
        case field::tensor::kDataLocation:
          tensor->external = field.integer() == 1;
          keep = !tensor->external;
          break;
        default:
          break;
      }
      if (keep) tensor->encoded.push_back(field.whole);
    }
    const std::optional<int64_t> size = CountElements(tensor->shape);
    if (!size) {
      throw FormatError(
          fmt::format("its shape [{}] is negative or too large", fmt::join(tensor->shape, ", ")));
    }
    tensor->size = *size;
    SetBytes(*tensor, payload, files);
  } catch (const FormatError& error) {
    throw FormatError(
        fmt::format("tensor '{}': {}", FindBytes(message, field::tensor::kName), error.what()));
  }
  return Tensor(std::move(tensor));
}

Message EncodeTensor(const Tensor& tensor, std::string_view name, ExternalSink* sink) {
  const TensorImpl& impl = tensor.impl();
  Message message;
  const bool is_external = GoesTo(sink, tensor);
  for (std::string_view field : impl.encoded) {
    impl.encoded_owner->NoteRead(field.substr(0, 1));
    const int number = (*Fields(field)).number;
    // A Constant's tensor may have a name of its own, which gives way when it becomes a weight.
    if ((is_external && HoldsData(number)) || (number == field::tensor::kName && !name.empty()))
      continue;
    message.AddEncoded(field, impl.encoded_owner.get());
  }
  if (impl.encoded.empty()) {
    for (int64_t size : impl.shape) message.AddInteger(field::tensor::kDims, size);
    message.AddInteger(field::tensor::kDataType, static_cast<int64_t>(impl.dtype));
    for (const std::string& text : impl.strings) message.AddBytes(field::tensor::kStringData, text);
  }
  if (is_external) {
    AddExternal(message, DataOf(impl), *sink);
  } else if ((impl.external || impl.encoded.empty()) && impl.dtype != DType::kString) {
    message.AddMessage(field::tensor::kRawData, DataOf(impl));
  }
  // Last, where it will also be after this tensor has been read and written again.
  message.AddText(field::tensor::kName, name);
  return message;
}

}  // namespace onnxmend
