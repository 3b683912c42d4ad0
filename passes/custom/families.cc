#include "passes/custom/families.h"

namespace onnxmend {

void custom::AddLikeAten(Lowerings& lowerings, const std::string& name) {
  lowerings.AddAlias(name, "aten" + name.substr(name.find("::")));
}

void AddCustomLowerings(Lowerings& lowerings) {
  custom::AddCaffe2(lowerings);
  custom::AddCaffe2Detection(lowerings);
  custom::AddExperimental(lowerings);
  custom::AddMaskRcnnBenchmark(lowerings);
  custom::AddMmcv(lowerings);
  custom::AddMmdeploy(lowerings);
  custom::AddOnnxRuntime(lowerings);
  custom::AddOnnxRuntimeAttention(lowerings);
  custom::AddOnnxRuntimeQuantized(lowerings);
  custom::AddTensorRTPlugins(lowerings);
  custom::AddTorchvision(lowerings);
}

}  // namespace onnxmend
