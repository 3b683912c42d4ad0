#include "passes/custom/families.h"

namespace onnxmend {

void custom::AddLikeAten(Lowerings& lowerings, const std::string& name) {
  const auto found = lowerings.all().find("aten" + name.substr(name.find("::")));
  if (found == lowerings.all().end()) return;
  for (const Lowering& lowering : found->second) {
    const std::string& text = lowering.signature.text;
    lowerings.Add(name + text.substr(text.find('(')), lowering.lower, lowering.limits);
  }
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
  custom::AddTensorRTPlugins(lowerings);
  custom::AddTorchvision(lowerings);
}

}  // namespace onnxmend
