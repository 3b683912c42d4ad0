#include "passes/custom/families.h"

namespace onnxmend {

void AddCustomLowerings(Lowerings& lowerings) {
  custom::AddMaskRcnnBenchmark(lowerings);
  custom::AddTorchvision(lowerings);
}

}  // namespace onnxmend
