#include "lib/verify/padding.h"

#include "onnxmend/fixed_size.h"

namespace onnxmend {
namespace {

std::optional<Tensor> Corner(const Tensor& whole, const Tensor& sizes) {
  const int64_t width = BitWidth(whole.dtype()) / 8;
  if (sizes.dtype() != DType::kInt64 || sizes.shape() != Ints{std::ssize(whole.shape())} ||
      width == 0)
    return std::nullopt;
  const Ints shape = sizes.ints();
  Ints places = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 || shape[axis] > whole.shape()[axis]) return std::nullopt;
    Ints finer;
    for (const int64_t place : places) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(place * whole.shape()[axis] + i);
    }
    places = std::move(finer);
  }
  std::string bytes;
  for (const int64_t place : places) bytes += whole.bytes().substr(place * width, width);
  return Tensor::FromBytes(whole.dtype(), shape, std::move(bytes));
}

}  // namespace

bool IsAboutPadding(const Model& model, std::string_view output) {
  if (!output.ends_with(kTrueShapeSuffix)) return output == kBoundExceeded;
  output.remove_suffix(kTrueShapeSuffix.size());
  return std::ranges::count(model.graph().outputs(), output, &Value::name) > 0;
}

absl::StatusOr<Outputs> Unpad(Outputs outputs, const Outputs& expected) {
  auto added = [&](const std::string& name) -> const Tensor* {
    const auto found = outputs.find(name);
    const bool is_added = found != outputs.end() && !expected.contains(name);
    return is_added && found->second.size() == 1 ? found->second.data() : nullptr;
  };
  const Tensor* flag = added(std::string(kBoundExceeded));
  if (flag && *flag == Tensor::FromInts(DType::kBool, {}, {1}))
    return absl::OutOfRangeError("a size exceeds its --bound");
  for (auto& [name, tensors] : outputs) {
    const Tensor* sizes = added(name + std::string(kTrueShapeSuffix));
    if (sizes && tensors.size() == 1) tensors[0] = Corner(tensors[0], *sizes).value_or(tensors[0]);
  }
  return outputs;
}

}  // namespace onnxmend
