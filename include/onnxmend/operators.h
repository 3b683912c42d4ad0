// What is known about an operator: its signature, its traits, and how to infer and evaluate it.
// ONNX's own come from the standard. Registry::AddOperator adds others:
//
//   registry.AddOperator({"acme::Snake (x: T) -> (y: T) T: floats", {OpTrait::kElementwise}});
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/ir.h"

#pragma GCC visibility push(default)
namespace onnxmend {

enum class OpTrait : uint8_t {
  // Each element of the result depends only on those at its place in the broadcast inputs.
  kElementwise,
  // Its two inputs may change places.
  kCommutative,
  // The result is the first input's elements in their order, in another shape.
  kView,
  // Each element of the result is one of the inputs', or depends only on how they compare.
  kSelects,
  // Two runs may differ.
  kRandom,
};

struct Site;

// One node, as a shape function sees it. The outputs start with the types that the signature
// implies. To give up, decline: what has been set by then stands.
class ShapeInference {
 public:
  // For its attributes. Ask this object about its inputs, since an If's condition may be assumed.
  Node node() const;
  bool Has(int input) const;
  // These give up if the answer is not known.
  const Facts& input(int index) const;
  const Shape& shape(int input) const;

  // A size of -1 is unknown. Outputs that the node lacks are ignored.
  void SetShape(Shape shape, int output = 0);
  void SetType(DType dtype, int output = 0);
  // Infers the shapes as this standard operator would, from these inputs and the node's attributes.
  void InferLike(std::string_view op_type, const std::vector<int>& inputs);

  // Internal.
  explicit ShapeInference(Site& site) : site_(site) {}

 private:
  Site& site_;
};

struct OpDef {
  // "acme::Scale (x: T, bias?: T) -> (y: T) <by: float = 1> T: floats". docs/extending.md has the
  // syntax. The functions below get only nodes that fit it.
  std::string signature;
  std::vector<OpTrait> traits;
  // An elementwise operator needs none.
  std::function<void(ShapeInference&)> infer;
  // The results for small constant inputs, of which an omitted one is nothing. It may decline.
  std::function<std::vector<Tensor>(Node, const std::vector<std::optional<Tensor>>&)> evaluate;
  // The inputs whose elements decide a size of the result.
  std::vector<int> size_inputs;
};

// One version of one operator.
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
  // Whether runtimes ignore attributes that are not listed.
  bool takes_any_attribute = false;
  // Never null. ONNX's own operators have only their traits and size inputs here.
  const OpDef* definition = nullptr;

  // The parameter that takes this position, or null.
  const Parameter* input(int index) const;
  const Parameter* output(int index) const;
  const AttributeSpec* FindAttribute(std::string_view name) const;
};

// The version in force at `opset`, or null. Schemas live as long as the process.
const Schema* FindSchema(std::string_view op_type, int opset, std::string_view domain = "");

// Node::schema(), or else that of an operator of com.microsoft or of the registry. Null for others.
const Schema* SignatureOf(Node node);

// False if the node's operator is not defined.
bool HasTrait(Node node, OpTrait trait);

// ReduceSum and its kin.
std::vector<std::string> Reductions();

// "aten::index_put" for each of ATen's three forms, and otherwise "domain::op_type".
std::string QualifiedName(Node node);

// Element types by the schema's type variable, such as {"T": float}.
using TypeBinding = std::map<std::string_view, DType>;

// Of a defined node's inputs and outputs, as far as they are known.
TypeBinding TypesOf(Node node);

// The newest opset whose changes are known. Nodes of a later one have no schema, whatever
// the linked ONNX library says of them.
inline constexpr int kNewestOpset = 29;

// Why the node's inputs, outputs or attributes don't fit the schema, if they don't.
std::optional<std::string> FindSignatureError(Node node, const Schema& schema);
// The same for its element types, as far as they are known.
std::optional<std::string> FindTypeError(Node node, const Schema& schema);

}  // namespace onnxmend
#pragma GCC visibility pop
