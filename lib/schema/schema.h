// What the ONNX standard says about one version of one operator.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/ir.h"

namespace onnxmend {

struct Schema {
  struct Parameter {
    std::string name;
    // Parameters with the same variable, such as "T", have the same type.
    std::string type_variable;
    bool optional = false;
    bool variadic = false;
    // False for variadic parameters whose values may differ in type, such as If's outputs.
    bool homogeneous = true;
    // Element types, of tensors or of the sequences and Optionals that it takes.
    std::vector<DType> dtypes;
    bool takes_tensor = false;
    bool takes_sequence = false;

    bool Allows(DType dtype) const;
  };
  struct AttributeSpec {
    std::string name;
    // The alternative of Attribute::Data that it holds.
    size_t data_index = 0;
    bool required = false;
    std::optional<Attribute::Data> default_value;
  };

  std::string domain;
  std::string op_type;
  int since_version = 0;
  bool deprecated = false;
  // True if the standard defines it by other operators; see Builder::InlineDefinition.
  bool has_definition = false;
  int min_inputs = 0;
  int max_inputs = 0;
  int min_outputs = 0;
  int max_outputs = 0;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<AttributeSpec> attributes;
  // The newest version of this operator: itself, or a later one.
  const Schema* newest = nullptr;

  // The parameter that takes this position, or null.
  const Parameter* input(int index) const;
  const Parameter* output(int index) const;
  const AttributeSpec* FindAttribute(std::string_view name) const;
};

// The version in force at `opset`, or null. Schemas live as long as the process.
const Schema* FindSchema(std::string_view op_type, int opset, std::string_view domain = "");

// The newest opset whose changes lib/opsets knows. Nodes of a later one have no schema, whatever
// the linked ONNX library says of them.
constexpr int kNewestOpset = 29;

// If so, any node may mean something that we don't know, and the model must be left as it is.
bool IsBeyondKnownOpsets(const Model& model);

// Of every opset.
std::vector<std::string> StandardOperators();

// One element type by its name, or those of "floats", "integers" or "float8s". Empty for other
// words.
std::vector<DType> TypesNamed(std::string_view word);

// Why the node's inputs, outputs or attributes don't fit the schema, if they don't.
std::optional<std::string> FindSignatureError(Node node, const Schema& schema);
// The same for its element types, as far as they are known.
std::optional<std::string> FindTypeError(Node node, const Schema& schema);

}  // namespace onnxmend
