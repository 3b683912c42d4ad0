// The operators that are defined: ONNX's own, com.microsoft's, and those that a registry adds.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/operators.h"

namespace onnxmend {

inline constexpr std::string_view kContributedDomain = "com.microsoft";

// If so, any node may mean something that we don't know, and the model must be left as it is.
bool IsBeyondKnownOpsets(const Model& model);

// Of every opset.
std::vector<std::string> StandardOperators();

// One element type by its name, or those of "floats", "integers" or "float8s". Empty for other
// words.
std::vector<DType> TypesNamed(std::string_view word);

// The traits of one of ONNX's own operators. Never null.
const OpDef* StandardDefinitionOf(std::string_view op_type);

// An operator of com.microsoft as ONNX Runtime 1.`release` has it, or null.
const Schema* FindContributedSchema(std::string_view op_type, int release = INT32_MAX);

// Throws std::invalid_argument, which names the fault.
std::shared_ptr<const Schema> DefineOperator(OpDef definition);

// How rules, patterns and profiles name the node's operator: "Conv", or "acme::Snake".
std::string OperatorKey(Node node);

// False if the model has none of these operators, given by their keys. No keys stand for all.
bool MayOccur(const std::vector<std::string>& keys, const Model& model);

// False only if the operator is defined, and the node does not fit it. Its facts must be fresh.
bool FitsItsSignature(Node node);

}  // namespace onnxmend
