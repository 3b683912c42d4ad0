// Between the types that a file declares and facts.
#pragma once

#include <optional>
#include <string>

#include <absl/container/flat_hash_set.h>

#include "lib/ir/storage.h"
#include "lib/shapes/expr.h"

namespace onnxmend {

// Sizes that are not numbers become kAnySize.
Facts FromDeclared(const DeclaredType& type);
// Sizes that are not numbers are left blank.
DeclaredType ToDeclared(const Facts& facts);
Facts FromConstant(const Tensor& tensor);

// The symbol for one axis of a value.
Dim UnknownSize(DimPool& pool, const ValueImpl& value, int64_t axis, std::optional<Dim> at_most);

// Input dimensions that share a name are equal, as ONNX defines. But people also give every free
// axis one name, so these names say nothing: placeholders, and those that one input uses twice.
absl::flat_hash_set<std::string> FindAmbiguousNames(const GraphImpl& graph);
bool IsPlaceholder(const std::string& name);

}  // namespace onnxmend
