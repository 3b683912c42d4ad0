// The runtime and release that a model is meant for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#pragma GCC visibility push(default)
namespace onnxmend {

enum class Runtime : uint8_t { kOnnxRuntime, kTensorRT, kOpenVINO };

struct Version {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const Version&, const Version&) = default;
};

class Target {
 public:
  // ONNX Runtime 1.26.
  Target() = default;
  // "onnxruntime", "tensorrt" or "openvino", each with an optional "-X.Y".
  static absl::StatusOr<Target> Parse(std::string_view text);

  Runtime runtime() const { return runtime_; }
  Version version() const { return version_; }
  bool IsOnnxRuntime() const { return runtime_ == Runtime::kOnnxRuntime; }
  bool IsTensorRT() const { return runtime_ == Runtime::kTensorRT; }
  bool IsTensorRTBefore(Version version) const { return IsTensorRT() && version_ < version; }
  // "tensorrt-8.6"
  std::string name() const;

  // The opsets that it reads.
  int min_opset() const;
  int max_opset() const;
  // Whether it has this standard operator at all.
  bool Supports(std::string_view op_type) const;

 private:
  Runtime runtime_ = Runtime::kOnnxRuntime;
  Version version_ = {1, 26};
};

}  // namespace onnxmend
#pragma GCC visibility pop
