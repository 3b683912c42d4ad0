// Replacing a foreign operator by standard ones:
//
//   registry.AddLowering({"acme::Snake(Tensor x, float alpha=1)", [](Builder& b, const Arguments&
//   args) {
//     Value wave = b.Op("Sin", {args["x"] * args["alpha"]});
//     return args["x"] + wave * wave / args["alpha"];
//   }});
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/pass.h"

#pragma GCC visibility push(default)
namespace onnxmend {

struct Binding;

// A node's arguments by name, whether the exporter wrote them as inputs or as attributes. Where a
// getter needs a constant and the argument is none, it declines and names the argument.
class Arguments {
 public:
  Node node() const;
  // For operators whose meaning changed. A file that names no release is read as a current one.
  bool PredatesTorch(Version release) const;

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

  // Internal.
  explicit Arguments(const Binding& binding) : binding_(binding) {}

 private:
  const Binding& binding_;
};

struct Lowering {
  // In PyTorch's schema syntax. A name without a domain is ATen's, and "::nms" lies in the default
  // domain. The types are Tensor, Scalar, int, float, bool, str and Any (which is not looked at),
  // with `[]` or `[N]` for a list and `?` where None is allowed.
  std::string signature;
  // Honours every argument, or declines. It gets only nodes that fit the signature.
  std::function<Outcome(Builder&, const Arguments&)> lower;
};

}  // namespace onnxmend
#pragma GCC visibility pop
