#include <array>

#include "onnxmend/tensor.h"

namespace onnxmend {
namespace {

enum class Family : uint8_t { kOther, kFloat, kSigned, kUnsigned };

struct Row {
  std::string_view name;
  int bits;
  Family family = Family::kOther;
};

constexpr std::array<Row, 29> kRows = {{
    {"unknown", 0},
    {"float", 32, Family::kFloat},
    {"uint8", 8, Family::kUnsigned},
    {"int8", 8, Family::kSigned},
    {"uint16", 16, Family::kUnsigned},
    {"int16", 16, Family::kSigned},
    {"int32", 32, Family::kSigned},
    {"int64", 64, Family::kSigned},
    {"string", 0},
    {"bool", 8},
    {"float16", 16, Family::kFloat},
    {"double", 64, Family::kFloat},
    {"uint32", 32, Family::kUnsigned},
    {"uint64", 64, Family::kUnsigned},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, Family::kFloat},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
    {"float6e2m3", 6},
    {"float6e3m2", 6},
}};

const Row& RowOf(DType dtype) { return kRows.at(static_cast<size_t>(dtype)); }

DType SignedWithBits(int bits) {
  if (bits <= 16) return DType::kInt16;
  return bits == 32 ? DType::kInt32 : DType::kInt64;
}

}  // namespace

DType ToDType(int64_t number) {
  return number > 0 && number < std::ssize(kRows) ? static_cast<DType>(number) : DType::kUnknown;
}

std::string_view Name(DType dtype) { return RowOf(dtype).name; }
int BitWidth(DType dtype) { return RowOf(dtype).bits; }
bool IsFloat(DType dtype) { return RowOf(dtype).family == Family::kFloat; }
bool IsUnsigned(DType dtype) { return RowOf(dtype).family == Family::kUnsigned; }
bool IsInteger(DType dtype) { return IsUnsigned(dtype) || RowOf(dtype).family == Family::kSigned; }

DType PromoteTypes(DType a, DType b) {
  if (a == b) return a;
  auto is_number = [](DType t) { return t == DType::kBool || IsInteger(t) || IsFloat(t); };
  if (!is_number(a) || !is_number(b)) return DType::kUnknown;
  if (a == DType::kBool) return b;
  if (b == DType::kBool) return a;
  if (IsFloat(a) != IsFloat(b)) return IsFloat(a) ? a : b;
  if (IsFloat(a) && BitWidth(a) == BitWidth(b)) return DType::kFloat32;
  if (IsUnsigned(a) == IsUnsigned(b)) return BitWidth(a) > BitWidth(b) ? a : b;
  if (IsUnsigned(a)) std::swap(a, b);
  if (b == DType::kUint64) return DType::kUnknown;
  return BitWidth(a) > BitWidth(b) ? a : SignedWithBits(2 * BitWidth(b));
}

}  // namespace onnxmend
