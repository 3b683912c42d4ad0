#include "lib/io/type_codec.h"

#include "lib/io/fields.h"

namespace onnxmend {
namespace {

DeclaredType::Size DecodeSize(std::string_view message) {
  DeclaredType::Size size;
  for (const Field& field : Fields(message)) {
    if (field.number == field::type::kDimValue) size = field.integer();
    if (field.number == field::type::kDimParam) size = std::string(field.bytes());
  }
  return size;
}

DeclaredType DecodeTensorType(std::string_view message) {
  DeclaredType type{.kind = ValueKind::kTensor};
  for (const Field& field : Fields(message)) {
    if (field.number == field::type::kElement) type.dtype = ToDType(field.integer());
    if (field.number != field::type::kShape) continue;
    if (type.shape) throw SplitMessage();
    type.shape.emplace();
    for (const Field& dim : Fields(field.bytes())) {
      if (dim.number == field::type::kDim) type.shape->push_back(DecodeSize(dim.bytes()));
    }
  }
  return type;
}

// An Optional may hold a sequence, and either a tensor. Anything deeper is kOther.
DeclaredType DecodeNested(std::string_view message, bool in_optional, bool in_sequence) {
  DeclaredType type;
  Singular kind;
  for (const Field& field : Fields(message)) {
    if (field.number == field::type::kTensor || field.number == field::type::kOptional ||
        field.number == field::type::kSequence)
      kind.Note();
    if (field.number == field::type::kTensor) {
      type = DecodeTensorType(field.bytes());
    } else if (field.number == field::type::kOptional && !in_optional && !in_sequence) {
      type = DecodeNested(FindMessage(field.bytes(), field::type::kElement), true, false);
      type.optional = true;
    } else if (field.number == field::type::kSequence && !in_sequence) {
      type = DecodeNested(FindMessage(field.bytes(), field::type::kElement), in_optional, true);
      if (type.kind == ValueKind::kTensor) type.kind = ValueKind::kSequence;
    } else if (field.number != field::type::kDenotation) {
      type = {.kind = ValueKind::kOther};
    }
  }
  return type;
}

Message Wrap(int number, const Message& content) {
  Message message;
  message.AddMessage(number, content);
  return message;
}

}  // namespace

DeclaredType DecodeType(std::string_view message) { return DecodeNested(message, false, false); }

Message EncodeType(const DeclaredType& type) {
  Message tensor;
  tensor.AddInteger(field::type::kElement, static_cast<int64_t>(type.dtype));
  if (type.shape) {
    Message shape;
    for (const DeclaredType::Size& size : *type.shape) {
      Message dim;
      if (const auto* number = std::get_if<int64_t>(&size))
        dim.AddInteger(field::type::kDimValue, *number);
      if (const auto* name = std::get_if<std::string>(&size))
        dim.AddBytes(field::type::kDimParam, *name);
      shape.AddMessage(field::type::kDim, dim);
    }
    tensor.AddMessage(field::type::kShape, shape);
  }
  Message message = Wrap(field::type::kTensor, tensor);
  if (type.kind == ValueKind::kSequence)
    message = Wrap(field::type::kSequence, Wrap(field::type::kElement, message));
  return type.optional ? Wrap(field::type::kOptional, Wrap(field::type::kElement, message))
                       : message;
}

Declaration DecodeDeclaration(std::string_view message) {
  Declaration declaration;
  for (const Field& field : Fields(message)) {
    if (field.number == field::value_info::kName && !field.bytes().empty()) {
      declaration.name = field.bytes();
    } else if (field.number == field::value_info::kType) {
      if (declaration.encoded_type) throw SplitMessage();
      declaration.type = DecodeType(field.bytes());
      declaration.encoded_type = field.bytes();
    } else {
      declaration.encoded += field.whole;
    }
  }
  return declaration;
}

Message EncodeDeclaration(const Declaration& declaration, std::string_view name,
                          const Message* type) {
  Message message;
  message.AddEncoded(declaration.encoded);
  message.AddText(field::value_info::kName, name);
  if (declaration.encoded_type) {
    message.AddBytes(field::value_info::kType, *declaration.encoded_type);
  } else if (declaration.type.kind != ValueKind::kUnknown) {
    const Message own = type ? Message() : EncodeType(declaration.type);
    message.AddMessage(field::value_info::kType, type ? *type : own);
  }
  return message;
}

}  // namespace onnxmend
