// The services of libonnx that need its generated classes, which stay out of every other file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxmend/operators.h"

namespace onnxmend {

// What libonnx says of an operator of the main domain, to check our own list against.
std::optional<Schema> LinkedSchema(const std::string& op_type, int opset);

// The outputs' types by libonnx's own inference. It is asked only if every input has a type and a
// rank, since it can crash otherwise.
std::vector<DeclaredType> InferWithLibonnx(Node node, const std::vector<DeclaredType>& inputs);

// The serialized FunctionProto by which the standard defines the node's operator, if it does.
std::optional<std::string> FindDefinition(Node node, const std::vector<DeclaredType>& inputs);

}  // namespace onnxmend
