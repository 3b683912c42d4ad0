// One file to a library of custom operators.
#pragma once

#include "passes/foreign/lowerings.h"

namespace onnxmend::custom {

void AddMaskRcnnBenchmark(Lowerings& lowerings);
void AddTorchvision(Lowerings& lowerings);

}  // namespace onnxmend::custom
