// Computing a node in a wider type, where that gives the same result.
#pragma once

#include <functional>
#include <optional>

#include "lib/targets/capabilities.h"
#include "onnxmend/builder.h"

namespace onnxmend::legalize {

// True if each element of the result is one of the input's, or depends only on how they compare.
bool OnlySelects(Node node);

// The kernels that the model must do with, if any. A model for TensorRT is compared with what ONNX
// Runtime computes, so it should run there too.
std::optional<Kernels> KernelsFor(const Target& target);

enum class Doubles : uint8_t { kAvoid, kUse, kNarrow };

// The narrowest types for the node's inputs that its schema and `accepts` take, and in which it
// computes what it does now. Only Doubles::kNarrow is not exact.
std::optional<TypeBinding> FindWiderTypes(Node node, Doubles doubles,
                                          const std::function<bool(const TypeBinding&)>& accepts);

// The same node on other inputs, which may be of wider types. Its results are not cast back.
Values Recompute(Node node, Builder& b, const Values& inputs);

// The node's results, computed in these types and cast back.
Values ComputeIn(Node node, Builder& b, const TypeBinding& types);

}  // namespace onnxmend::legalize
