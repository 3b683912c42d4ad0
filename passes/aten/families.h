// One file to a family of ATen operators.
#pragma once

#include "passes/foreign/lowerings.h"

namespace onnxmend::aten {

void AddAdvancedIndexing(Lowerings& lowerings);
void AddPadding(Lowerings& lowerings);
void AddPooling(Lowerings& lowerings);
void AddSampling(Lowerings& lowerings);
void AddSplitting(Lowerings& lowerings);

}  // namespace onnxmend::aten
