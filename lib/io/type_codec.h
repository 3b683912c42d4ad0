// TypeProto and ValueInfoProto.
#pragma once

#include <string_view>

#include "lib/io/wire.h"
#include "lib/ir/storage.h"

namespace onnxmend {

DeclaredType DecodeType(std::string_view message);
Message EncodeType(const DeclaredType& type);

Declaration DecodeDeclaration(std::string_view message);
// `type` is what EncodeType gives for it, if the caller has that already.
Message EncodeDeclaration(const Declaration& declaration, std::string_view name,
                          const Message* type = nullptr);

}  // namespace onnxmend
