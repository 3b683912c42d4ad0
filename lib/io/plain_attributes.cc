#include "lib/io/plain_attributes.h"

#include <cstring>

#include "lib/io/fields.h"
#include "lib/io/type_codec.h"

namespace onnxmend {

Attribute::Data DecodePlainData(std::string_view message, int wanted) {
  namespace f = field::attribute;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  for (const Field& field : Fields(message)) {
    if (field.number != wanted) continue;
    if (wanted == f::kInt || wanted == f::kInts) field.AppendIntegers(ints);
    if (wanted == f::kString || wanted == f::kStrings) strings.emplace_back(field.bytes());
    if (wanted == f::kTypeProto) return DecodeType(FindMessage(message, wanted));
    if (wanted != f::kFloat && wanted != f::kFloats) continue;
    for (size_t at = 0; at + sizeof(float) <= field.payload.size(); at += sizeof(float)) {
      std::memcpy(&floats.emplace_back(), field.payload.data() + at, sizeof(float));
    }
  }
  switch (wanted) {
    case f::kInt:
      return ints.empty() ? int64_t{0} : ints.back();
    case f::kFloat:
      return floats.empty() ? 0.0F : floats.back();
    case f::kString:
      return strings.empty() ? std::string() : strings.back();
    case f::kInts:
      return ints;
    case f::kFloats:
      return floats;
    case f::kStrings:
      return strings;
    default:
      return Attribute::Opaque{};
  }
}

}  // namespace onnxmend
