// One file to a library of custom operators.
#pragma once

#include <string>

#include "passes/foreign/lowerings.h"

namespace onnxmend::custom {

void AddCaffe2(Lowerings& lowerings);
void AddCaffe2Detection(Lowerings& lowerings);
void AddExperimental(Lowerings& lowerings);
void AddMaskRcnnBenchmark(Lowerings& lowerings);
void AddMmcv(Lowerings& lowerings);
void AddMmdeploy(Lowerings& lowerings);
void AddOnnxRuntime(Lowerings& lowerings);
void AddOnnxRuntimeAttention(Lowerings& lowerings);
void AddOnnxRuntimeQuantized(Lowerings& lowerings);
void AddTensorRTPlugins(Lowerings& lowerings);
void AddTorchvision(Lowerings& lowerings);

// The quantized `x` times the arguments w, w_scale and w_zero, in float, and then plus bias.
Value ScaledProduct(Builder& b, const Arguments& args, Value x, Value scale, Value zero);

// For an operator such as "mmcv::cummax", which is ATen's of that name in another domain.
void AddLikeAten(Lowerings& lowerings, const std::string& name);

}  // namespace onnxmend::custom
