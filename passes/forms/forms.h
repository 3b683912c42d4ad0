// Repairs that keep a node's operator, and change how it is called. None asks what is wrong with
// the node: the legalizer keeps the one after which the profile no longer objects.
#pragma once

#include <string_view>

#include "onnxmend/pass.h"

namespace onnxmend::forms {

RepairDefs ArgumentRepairs();
RepairDefs AxisRepairs();
RepairDefs OperandRepairs();
RepairDefs RankRepairs();
RepairDefs WindowRepairs();

inline bool IsOneOf(Node node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view name) { return node.Is(name); });
}

inline bool IsReduction(Node node) { return node.op_type().starts_with("Reduce"); }

// A copy of a node that is still to be changed. Its lists are attributes or inputs, as its version
// has them.
class Call {
 public:
  Call(Node node, Builder& b);

  Value& operator[](int input);
  // The value of an attribute, which may be its default, or of a constant input. A number is a list
  // of one. Nothing if it is absent or computed.
  std::optional<Ints> Get(std::string_view name) const;
  // Declines if this version has no such argument.
  Call& Set(std::string_view name, const Ints& numbers);
  Call& Set(Attribute attribute);
  Call& Remove(std::string_view name);
  bool Takes(std::string_view name) const;

  Values Build();

 private:
  int InputNamed(std::string_view name) const;

  Node node_;
  Builder& b_;
  Values inputs_;
  Attributes attributes_;
};

// "axis" or "axes", whichever the node's operator works along. Empty if neither.
std::string_view AxisArgument(Node node);
// Those axes, counted from the front. Nothing if they are not known, or mean something else.
std::optional<Ints> AxesOf(Node node, Builder& b);
// How many of its first inputs have these axes.
int InputsAlongAxes(Node node);

}  // namespace onnxmend::forms
