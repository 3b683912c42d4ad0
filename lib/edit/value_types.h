// The types to declare for inner values that become a model's inputs or outputs.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include "lib/ir/storage.h"
#include "onnxmend/builder.h"

namespace onnxmend {

using Repairer = std::function<absl::Status(Model&)>;
using DeclaredTypes = absl::flat_hash_map<Value, DeclaredType>;

// Equal sizes get one name. Behind a foreign node inference knows nothing, so it asks a copy that
// `repair` has lowered, and last the file.
DeclaredTypes TypesToDeclare(const Model& model, const Values& values, const Repairer& repair);

// For a new input or output. A type that the IR does not model, such as a map, is as the file has
// it.
Declaration DeclarationOf(Value value, const DeclaredType& type);

// Whether ONNX's checker takes it for a model's input or output.
bool IsComplete(const DeclaredType& type);

}  // namespace onnxmend
