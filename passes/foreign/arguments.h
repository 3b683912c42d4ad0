// A foreign node's arguments by name. Every way in which exporters have encoded them is decoded
// here.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/builder.h"
#include "passes/foreign/signature.h"

namespace onnxmend {

// "aten::index_put" for each of ATen's three forms, and otherwise "domain::op_type".
std::string QualifiedName(Node node);

// The number of PyTorch's ScalarType for it. Declines if there is none.
int64_t ScalarTypeNumber(DType dtype);

// The release of PyTorch that exported the model, if the file names one.
std::optional<Version> TorchVersionOf(const Model& model);

// Where a getter needs a constant and the argument is none, it declines and names the argument.
class Arguments {
 public:
  // Nothing if the node's inputs and attributes don't fit the signature.
  static std::optional<Arguments> Bind(Node node, const Signature& signature, Builder& b,
                                       std::optional<Version> torch = std::nullopt);

  Node node() const { return node_; }
  // For operators whose meaning changed. A file that names no release is read as a current one.
  bool PredatesTorch(Version release) const { return torch_ && *torch_ < release; }

  // False for None.
  bool Has(std::string_view name) const;
  // A tensor, a scalar, or a list of numbers as a vector. Null for None. Defaults and attributes
  // become constants that promote as Python's numbers do.
  Value operator[](std::string_view name) const;
  // Null where a list holds None.
  Values Tensors(std::string_view name) const;

  int64_t Int(std::string_view name) const;
  double Float(std::string_view name) const;
  bool Bool(std::string_view name) const { return Float(name) != 0; }
  std::string String(std::string_view name) const;
  // Empty for None.
  Ints IntList(std::string_view name) const;
  std::vector<double> FloatList(std::string_view name) const;
  // One of PyTorch's ScalarType numbers, or `otherwise` for None.
  DType Type(std::string_view name, DType otherwise) const;

 private:
  struct Slot {
    const Parameter* parameter = nullptr;
    // At most one of these is set.
    Values values;
    std::optional<Tensor> literal;
    // The values are a list's items.
    bool is_items = false;
  };

  Arguments(Node node, Builder& b, std::optional<Version> torch)
      : node_(node), b_(&b), torch_(torch) {}

  static Slot FromInput(const Parameter& parameter, Value input);
  static bool Fits(const Slot& slot);
  const Slot& Find(std::string_view name) const;
  Tensor Constant(std::string_view name) const;

  Node node_;
  Builder* b_;
  std::optional<Version> torch_;
  std::vector<Slot> slots_;
};

}  // namespace onnxmend
