// Computing a node in a wider type, where that gives the same result.
#pragma once

#include <functional>
#include <optional>

#include "onnxmend/builder.h"

namespace onnxmend::legalize {

enum class Doubles : uint8_t { kAvoid, kUse, kNarrow };

// The narrowest types for the node's inputs that its schema and `accepts` take, and in which it
// computes what it does now. Only Doubles::kNarrow is not exact.
std::optional<TypeBinding> FindWiderTypes(Node node, Doubles doubles,
                                          const std::function<bool(const TypeBinding&)>& accepts);

// The same for the types that the target takes. Doubles are narrowed only if the options allow it.
std::optional<TypeBinding> FindTakenTypes(Node node, const Options& options);

}  // namespace onnxmend::legalize
