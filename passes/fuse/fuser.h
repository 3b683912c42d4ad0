// What the families of fusions share.
#pragma once

#include <map>
#include <string_view>

#include "onnxmend/match.h"
#include "onnxmend/pass.h"

namespace onnxmend::fuse {

// Writes fused operators where the target takes them, and keeps the opset that they need.
class Fuser {
 public:
  explicit Fuser(PassContext& context);

  // Whether the operators of com.microsoft are the target's own.
  bool has_own_fusions() const { return context_.target().Has(TargetTrait::kOwnFusions); }
  // Whether an operator that came with this opset can be had without raising the model's.
  bool HasOpset(int since) const { return since <= first_opset_; }

  // Both give null if the target or the options do not allow that node.
  Value Standard(Builder& b, int since, std::string_view op_type, const Operands& inputs,
                 Attributes attributes = {});
  Value Contributed(Builder& b, std::string_view op_type, const Operands& inputs,
                    Attributes attributes = {});

  void RequestOpset() const;

 private:
  bool CanRiseTo(int opset);
  bool Accepts(Node node) const;

  PassContext& context_;
  int first_opset_;
  int opset_;
  std::map<int, bool> can_rise_;
};

inline Outcome OrNoMatch(Value value) { return value ? Outcome(value) : NoMatch(); }

// Fused kernels compute in float, which would narrow a double.
inline bool IsFusable(Value x) {
  return x.rank() && IsFloat(x.dtype()) && x.dtype() != DType::kFloat64;
}

// A constant of one element, which is this number as nearly as its type can hold it.
m::Matcher Near(double number);
// x * number or x / (1 / number).
m::Matcher Times(const m::Matcher& x, double number);
// A constant of one element.
m::Matcher Scalar(Value& captured);

// The entries [start, start + size) of `whole` along one axis.
struct Part {
  Value whole;
  int64_t axis = 0;
  int64_t start = 0;
  int64_t size = 0;
};
// Of the result of a Slice or a Split, if all of that is constant.
std::optional<Part> AsPart(Value value);

void AddNormalizations(Fuser& fuser, Patterns& patterns);
void AddActivations(Fuser& fuser, Patterns& patterns);
void AddRotaryEmbeddings(Fuser& fuser, Patterns& patterns);
void AddAttention(Fuser& fuser, Patterns& patterns);

}  // namespace onnxmend::fuse
