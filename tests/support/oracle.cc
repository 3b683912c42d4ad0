#include <cstring>

#include <onnxruntime_cxx_api.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Ort::Value ToOrt(const Tensor& tensor) {
  const Ort::AllocatorWithDefaultOptions allocator;
  Ort::Value value =
      Ort::Value::CreateTensor(allocator, tensor.shape().data(), tensor.shape().size(),
                               static_cast<ONNXTensorElementDataType>(tensor.dtype()));
  if (tensor.size() > 0)
    std::memcpy(value.GetTensorMutableRawData(), tensor.bytes().data(), tensor.bytes().size());
  return value;
}

Tensor FromOrt(const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const DType dtype = ToDType(info.GetElementType());
  std::string bytes(info.GetElementCount() * BitWidth(dtype) / 8, '\0');
  if (!bytes.empty()) std::memcpy(bytes.data(), value.GetTensorRawData(), bytes.size());
  return Tensor::FromBytes(dtype, info.GetShape(), std::move(bytes));
}

std::vector<Tensor> RunOrThrow(const Model& model, const Feeds& feeds, Optimizer optimizer) {
  static const auto* const environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(optimizer == Optimizer::kOn ? ORT_ENABLE_ALL : ORT_DISABLE_ALL)
      .SetIntraOpNumThreads(1)
      .SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  const std::string bytes = ToBytes(model).value();
  Ort::Session session(*environment, bytes.data(), bytes.size(), options);

  Ort::IoBinding binding(session);
  for (const auto& [name, tensor] : feeds) binding.BindInput(name.c_str(), ToOrt(tensor));
  const Ort::MemoryInfo cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  for (const std::string& name : session.GetOutputNames()) binding.BindOutput(name.c_str(), cpu);
  session.Run(Ort::RunOptions(), binding);
  std::vector<Tensor> outputs;
  for (const Ort::Value& value : binding.GetOutputValues()) outputs.push_back(FromOrt(value));
  return outputs;
}

}  // namespace

std::vector<Tensor> Run(const Model& model, const Feeds& feeds, Optimizer optimizer) {
  try {
    return RunOrThrow(model, feeds, optimizer);
  } catch (const Ort::Exception& error) {
    FAIL("ONNX Runtime: " << error.what());
  }
  return {};
}

std::optional<std::vector<Tensor>> TryRun(const Model& model, const Feeds& feeds,
                                          Optimizer optimizer) {
  try {
    return RunOrThrow(model, feeds, optimizer);
  } catch (const Ort::Exception&) {
    return std::nullopt;
  }
}

}  // namespace onnxmend::testing
