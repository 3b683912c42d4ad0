// Element types and immutable constant tensors.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace onnxmend {

using Ints = std::vector<int64_t>;

// The numbers are those of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  kUnknown = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
};

// The type with this ONNX number, or kUnknown.
DType ToDType(int64_t number);
// As ONNX's text syntax spells it: "float", "int64".
std::string_view Name(DType dtype);
// Zero for strings and unknown types.
int BitWidth(DType dtype);

// The types that ONNX does arithmetic on: quantized types below 8 bits and float8 are neither.
bool IsFloat(DType dtype);
bool IsInteger(DType dtype);
bool IsUnsigned(DType dtype);

// The type that holds both, by PyTorch's rules. kUnknown if there is none.
DType PromoteTypes(DType a, DType b);

struct TensorImpl;

// Copies share their data, which is usually a view into the mapped model file. Data that does not
// fit a shape, or an index out of range, is a bug of the caller's and throws a std::logic_error.
class Tensor {
 public:
  // The values are converted to `dtype` as ONNX's Cast does. A single value fills the shape.
  static Tensor FromInts(DType dtype, Ints shape, const Ints& values);
  static Tensor FromFloats(DType dtype, Ints shape, const std::vector<double>& values);
  // `bytes` is laid out as TensorProto.raw_data.
  static Tensor FromBytes(DType dtype, Ints shape, std::string bytes);
  static Tensor FromStrings(Ints shape, std::vector<std::string> values);

  DType dtype() const;
  const Ints& shape() const;
  int64_t size() const;
  std::string_view bytes() const;
  const std::vector<std::string>& strings() const;

  // True for floats, integers and booleans: the types whose elements can be read below.
  bool is_numeric() const;
  int64_t IntAt(int64_t index) const;
  double FloatAt(int64_t index) const;
  Ints ints() const;
  std::vector<double> floats() const;

  // Shares the data. The number of elements must stay the same.
  Tensor Reshaped(Ints shape) const;
  Tensor Cast(DType dtype) const;

  // Same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

  // Internal.
  explicit Tensor(std::shared_ptr<const TensorImpl> impl) : impl_(std::move(impl)) {}
  const TensorImpl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const TensorImpl> impl_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
