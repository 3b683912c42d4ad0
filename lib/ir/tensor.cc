#include "onnxmend/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "lib/ir/tensor_impl.h"

namespace onnxmend {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

template <typename T>
T Read(std::string_view bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// float16 and bfloat16 differ only in where the exponent ends.
int FractionBits(DType dtype) { return dtype == DType::kFloat16 ? 10 : 7; }

double FromHalf(uint16_t bits, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = (bits >> fraction_bits) & top;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  double magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent != top) {
    magnitude = std::ldexp(fraction + (exponent == 0 ? 0 : 1 << fraction_bits),
                           std::max(exponent, 1) - top / 2 - fraction_bits);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

uint16_t ToHalf(double value, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int infinity = top << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | (1 << (fraction_bits - 1));
  if (std::isinf(value)) return sign | infinity;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - top / 2);
  // A significand that rounds up to the next power of two carries into the exponent.
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min(infinity, ((exponent + top / 2 - 1) << fraction_bits) + significand);
}

int64_t Truncate(double value) {
  constexpr double kLimit = 0x1p63;
  if (std::isnan(value)) return 0;
  if (value >= kLimit) return std::numeric_limits<int64_t>::max();
  return value < -kLimit ? std::numeric_limits<int64_t>::min() : static_cast<int64_t>(value);
}

template <typename Number>
void AppendAs(DType dtype, Number value, std::string& bytes) {
  if (dtype == DType::kBool) {
    Append<uint8_t>(bytes, value != 0);
  } else if (dtype == DType::kFloat32) {
    Append(bytes, static_cast<float>(value));
  } else if (dtype == DType::kFloat64) {
    Append(bytes, static_cast<double>(value));
  } else if (IsFloat(dtype)) {
    Append(bytes, ToHalf(static_cast<double>(value), FractionBits(dtype)));
  } else if (IsInteger(dtype)) {
    const int64_t whole = std::is_integral_v<Number> ? static_cast<int64_t>(value)
                                                     : Truncate(static_cast<double>(value));
    bytes.append(reinterpret_cast<const char*>(&whole), BitWidth(dtype) / 8);
  } else {
    throw std::invalid_argument("cannot make numbers of type " + std::string(Name(dtype)));
  }
}

int64_t CountOrThrow(const Ints& shape) {
  const std::optional<int64_t> size = CountElements(shape);
  if (!size) throw std::invalid_argument("a tensor's shape is negative or too large");
  return *size;
}

template <typename Number>
Tensor FromNumbers(DType dtype, Ints shape, const std::vector<Number>& values) {
  const int64_t size = CountOrThrow(shape);
  // The shape may come from a file, and nothing else bounds what one value fills.
  constexpr int64_t kLargestFill = int64_t{1} << 28;
  if (values.size() == 1 && size > kLargestFill) throw std::length_error("a tensor is too large");
  if (values.size() != 1 && std::ssize(values) != size) {
    throw std::invalid_argument("a tensor's data does not fit its shape");
  }
  std::string bytes;
  bytes.reserve(size * BitWidth(dtype) / 8);
  if (values.size() == 1) {
    for (int64_t i = 0; i < size; ++i) AppendAs(dtype, values[0], bytes);
  } else {
    for (Number value : values) AppendAs(dtype, value, bytes);
  }
  return Tensor::FromBytes(dtype, std::move(shape), std::move(bytes));
}

// Window by window, so that comparing two weights does not leave them in memory.
bool HaveSameBytes(const Tensor& a, const Tensor& b) {
  const std::string_view x = a.bytes();
  const std::string_view y = b.bytes();
  if (x.size() != y.size()) return false;
  if (x.data() == y.data()) return true;
  if (x.size() <= Buffer::kWindow) return x == y;
  bool same = true;
  for (size_t at = 0; same && at < x.size(); at += Buffer::kWindow) {
    same = x.substr(at, Buffer::kWindow) == y.substr(at, Buffer::kWindow);
    if (a.impl().owner) a.impl().owner->NoteRead(x.substr(at, Buffer::kWindow));
    if (b.impl().owner) b.impl().owner->NoteRead(y.substr(at, Buffer::kWindow));
  }
  return same;
}

}  // namespace

std::optional<int64_t> CountElements(const Ints& shape) {
  // Leaves room to count the bits of the widest type.
  constexpr int64_t kLimit = int64_t{1} << 55;
  // An empty axis does not excuse the others, whose strides are computed all the same.
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size == 0) continue;
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kLimit) return {};
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Tensor Tensor::FromInts(DType dtype, Ints shape, const Ints& values) {
  return FromNumbers(dtype, std::move(shape), values);
}

Tensor Tensor::FromFloats(DType dtype, Ints shape, const std::vector<double>& values) {
  return FromNumbers(dtype, std::move(shape), values);
}

Tensor Tensor::FromBytes(DType dtype, Ints shape, std::string bytes) {
  auto impl = std::make_shared<TensorImpl>();
  impl->dtype = dtype;
  impl->size = CountOrThrow(shape);
  impl->shape = std::move(shape);
  if (std::ssize(bytes) != (impl->size * BitWidth(dtype) + 7) / 8) {
    throw std::invalid_argument("a tensor's data does not fit its shape");
  }
  impl->owner = std::make_shared<const Buffer>(std::move(bytes));
  impl->bytes = impl->owner->bytes();
  return Tensor(std::move(impl));
}

Tensor Tensor::FromStrings(Ints shape, std::vector<std::string> values) {
  auto impl = std::make_shared<TensorImpl>();
  impl->dtype = DType::kString;
  impl->size = CountOrThrow(shape);
  if (impl->size != std::ssize(values)) {
    throw std::invalid_argument("a tensor's data does not fit its shape");
  }
  impl->shape = std::move(shape);
  impl->strings = std::move(values);
  return Tensor(std::move(impl));
}

DType Tensor::dtype() const { return impl_->dtype; }
const Ints& Tensor::shape() const { return impl_->shape; }
int64_t Tensor::size() const { return impl_->size; }
std::string_view Tensor::bytes() const {
  if (impl_->derivation) return impl_->derivation->Cached();
  if (impl_->owner) impl_->owner->NoteRead(impl_->bytes.substr(0, 1));
  return impl_->bytes;
}
const std::vector<std::string>& Tensor::strings() const { return impl_->strings; }

bool Tensor::is_numeric() const {
  return IsFloat(dtype()) || IsInteger(dtype()) || dtype() == DType::kBool;
}

int64_t Tensor::IntAt(int64_t index) const {
  if (index < 0 || index >= size()) throw std::out_of_range("a tensor has no such element");
  switch (dtype()) {
    case DType::kInt64:
    case DType::kUint64:
      return Read<int64_t>(bytes(), index);
    case DType::kInt32:
      return Read<int32_t>(bytes(), index);
    case DType::kUint32:
      return Read<uint32_t>(bytes(), index);
    case DType::kInt16:
      return Read<int16_t>(bytes(), index);
    case DType::kUint16:
      return Read<uint16_t>(bytes(), index);
    case DType::kInt8:
      return Read<int8_t>(bytes(), index);
    case DType::kUint8:
      return Read<uint8_t>(bytes(), index);
    case DType::kBool:
      return Read<uint8_t>(bytes(), index) != 0 ? 1 : 0;
    default:
      if (!IsFloat(dtype())) throw std::invalid_argument("a tensor does not hold plain numbers");
      return Truncate(FloatAt(index));
  }
}

double Tensor::FloatAt(int64_t index) const {
  if (index < 0 || index >= size()) throw std::out_of_range("a tensor has no such element");
  if (dtype() == DType::kFloat32) return Read<float>(bytes(), index);
  if (dtype() == DType::kFloat64) return Read<double>(bytes(), index);
  if (IsFloat(dtype())) return FromHalf(Read<uint16_t>(bytes(), index), FractionBits(dtype()));
  if (dtype() == DType::kUint64) return static_cast<double>(Read<uint64_t>(bytes(), index));
  return static_cast<double>(IntAt(index));
}

Ints Tensor::ints() const {
  Ints values(size());
  for (int64_t i = 0; i < size(); ++i) values[i] = IntAt(i);
  return values;
}

std::vector<double> Tensor::floats() const {
  std::vector<double> values(size());
  for (int64_t i = 0; i < size(); ++i) values[i] = FloatAt(i);
  return values;
}

Tensor Tensor::Reshaped(Ints shape) const {
  if (CountOrThrow(shape) != size()) throw std::invalid_argument("a reshape changes the size");
  auto impl = std::make_shared<TensorImpl>(*impl_);
  impl->shape = std::move(shape);
  impl->encoded.clear();
  return Tensor(std::move(impl));
}

Tensor Tensor::Cast(DType to) const {
  if (to == dtype()) return *this;
  const bool through_double = IsFloat(dtype()) || (dtype() == DType::kUint64 && IsFloat(to));
  return through_double ? FromFloats(to, shape(), floats()) : FromInts(to, shape(), ints());
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.impl_ == b.impl_) return true;
  if (a.dtype() != b.dtype() || a.dtype() == DType::kUnknown || a.shape() != b.shape())
    return false;
  if (a.impl_->derivation && a.impl_->derivation == b.impl_->derivation) return true;
  return HaveSameBytes(a, b) && a.strings() == b.strings();
}

}  // namespace onnxmend
