#pragma once

#include <onnx/onnx_pb.h>

namespace onnxmend::fuzz {

// Makes a few edits that keep the protobuf valid and mostly keep the graph connected, so that they
// get past the loader and reach inference and the passes.
void Mutate(onnx::ModelProto& model, unsigned seed);

}  // namespace onnxmend::fuzz
