// Versions in which an argument moved between attribute and input, or came to be optional.
#include <algorithm>
#include <cmath>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

float RequireFloat(Value value, std::string_view what) {
  const std::optional<double> number = value.number();
  Require(number && static_cast<float>(*number) == *number,
          "older opsets need its {} as a float constant", what);
  return static_cast<float>(*number);
}

void ListToInput(Node node, Builder& b, std::string_view name, int input) {
  if (auto list = node.Get<Ints>(name)) node.SetInput(input, b.Vector({*list}));
  node.RemoveAttribute(name);
}

Outcome AxesUp(Node node, Builder& b) {
  if (node.GetInts("axes").empty()) {
    if (node.Is("Unsqueeze")) return node.input(0);
    node.RemoveAttribute("axes");
  }
  ListToInput(node, b, "axes", 1);
  return Updated();
}

Outcome AxesDown(Node node, Builder& b) {
  const Ints axes = node.input(1) ? RequireInts(node.input(1), "axes") : Ints();
  if (axes.empty() && node.Is("Unsqueeze")) return node.input(0);
  if (axes.empty() && node.GetInt("noop_with_empty_axes", 0) != 0) {
    // Some reductions also change each element, so it is reduced over an axis of its own.
    return b.Reduce(node.op_type(), b.Unsqueeze(node.input(0), {0}), {0});
  }
  node.SetInputs({node.input(0)});
  node.RemoveAttribute("noop_with_empty_axes");
  if (!axes.empty()) node.SetAttribute({"axes", axes});
  return Updated();
}

Outcome SplitUp13(Node node, Builder& b) {
  ListToInput(node, b, "split", 1);
  return Updated();
}

Outcome SplitDown13(Node node, Builder& b) {
  const Value sizes = node.input(1);
  if (sizes && !sizes.constant()) {
    Values parts;
    Value start = b.Vector({0});
    for (int64_t i = 0; i < node.num_outputs(); ++i) {
      const Value end = start + b.Gather(sizes, Ints{i}, 0);
      parts.push_back(b.Slice(node.input(0), node.GetInt("axis", 0), start, end));
      start = end;
    }
    return parts;
  }
  if (sizes) node.SetAttribute({"split", RequireInts(sizes, "sizes")});
  node.SetInputs({node.input(0)});
  return Updated();
}

// With num_outputs, ONNX Runtime refuses an empty axis.
Outcome SplitUp18(Node node, Builder& b) {
  if (node.input(1)) return Updated();
  const Value size = b.SizeOf(node.input(0), node.GetInt("axis", 0));
  if (size.facts().elements && Proven(AtLeast(size.facts().elements->front(), 1))) {
    node.SetAttribute({"num_outputs", node.num_outputs()});
  } else {
    node.SetInput(1, b.Expand(size / node.num_outputs(), {node.num_outputs()}));
  }
  return Updated();
}

Outcome SplitDown18(Node node, Builder& b) {
  if (!node.input(1)) {
    const int64_t count = node.num_outputs();
    const Value whole = b.SizeOf(node.input(0), node.GetInt("axis", 0));
    const Value part = (whole + (count - 1)) / count;
    Operands sizes(count - 1, part);
    sizes.emplace_back(whole - part * (count - 1));
    node.SetInput(1, b.Vector(sizes));
  }
  node.RemoveAttribute("num_outputs");
  return Updated();
}

Outcome SliceUp(Node node, Builder& b) {
  ListToInput(node, b, "starts", 1);
  ListToInput(node, b, "ends", 2);
  ListToInput(node, b, "axes", 3);
  return Updated();
}

Outcome SliceDown(Node node, Builder& /*unused*/) {
  const Ints steps = node.input(4) ? RequireInts(node.input(4), "steps") : Ints();
  Require(std::ranges::count(steps, 1) == std::ssize(steps), "older opsets have no steps");
  Attributes attributes = {{"starts", RequireInts(node.input(1), "starts")},
                           {"ends", RequireInts(node.input(2), "ends")}};
  if (node.input(3)) attributes.emplace_back("axes", RequireInts(node.input(3), "axes"));
  for (Attribute& attribute : attributes) node.SetAttribute(std::move(attribute));
  node.SetInputs({node.input(0)});
  return Updated();
}

Outcome SliceDown11(Node node, Builder& b) {
  if (!node.input(3)) return NoMatch();
  Ints axes = RequireInts(node.input(3), "axes");
  if (std::ranges::none_of(axes, [](int64_t axis) { return axis < 0; })) return NoMatch();
  for (int64_t& axis : axes) axis = AxisOf(node.input(0), axis);
  node.SetInput(3, b.CastLike(axes, node.input(3)));
  return Updated();
}

Outcome TopKUp(Node node, Builder& b) {
  node.SetInput(1, b.Vector({node.GetInt("k", 0)}));
  node.RemoveAttribute("k");
  return Updated();
}

Outcome TopKDown(Node node, Builder& /*unused*/) {
  node.SetAttribute({"k", RequireInts(node.input(1), "k").at(0)});
  node.SetInputs({node.input(0)});
  return Updated();
}

// A scalar of the data's type, which may be unknown.
Value ScalarLike(Builder& b, float number, Value like) {
  if (like.dtype() != DType::kUnknown) return b.CastLike(number, like);
  return b.Op("CastLike", {b.Cast(number, DType::kFloat32), like});
}

Outcome ClipUp(Node node, Builder& b) {
  Values inputs = {node.input(0)};
  for (const char* name : {"min", "max"}) {
    std::optional<float> bound = node.Get<float>(name);
    // Exporters write the largest float for "none", which an integer type does not hold.
    const DType dtype = node.input(0).dtype();
    if (bound && IsInteger(dtype)) {
      Require(*bound == std::trunc(*bound), "its {} is a fraction, and its input is {}", name,
              Name(dtype));
      const float limit = std::ldexp(1.0F, BitWidth(dtype) - (IsUnsigned(dtype) ? 0 : 1));
      const bool is_above = *bound >= limit;
      if (is_above || *bound < (IsUnsigned(dtype) ? 0 : -limit)) {
        Require(is_above == (inputs.size() == 2), "{} does not hold its {}", Name(dtype), name);
        bound.reset();
      }
    }
    inputs.push_back(bound ? ScalarLike(b, *bound, node.input(0)) : Value());
  }
  for (const char* name : {"min", "max"}) node.RemoveAttribute(name);
  node.SetInputs(inputs);
  return Updated();
}

Outcome ClipDown(Node node, Builder& b) {
  Value x = node.input(0);
  auto is_plain = [](Value bound) {
    return !bound || (bound.number() && bound.dtype() != DType::kFloat64);
  };
  if (!is_plain(node.input(1)) || !is_plain(node.input(2))) {
    if (node.input(1)) x = b.Op("Max", {x, node.input(1)});
    return node.input(2) ? b.Op("Min", {x, node.input(2)}) : x;
  }
  if (node.input(1)) node.SetAttribute({"min", *node.input(1).number()});
  if (node.input(2)) node.SetAttribute({"max", *node.input(2).number()});
  node.SetInputs({x});
  return Updated();
}

Outcome PadUp(Node node, Builder& b) {
  const float fill = node.GetFloat("value", 0);
  if (fill != 0) node.SetInput(2, ScalarLike(b, fill, node.input(0)));
  node.RemoveAttribute("value");
  ListToInput(node, b, "pads", 1);
  return Updated();
}

Outcome PadDown(Node node, Builder& /*unused*/) {
  const Ints pads = RequireInts(node.input(1), "amounts");
  if (node.input(2)) node.SetAttribute({"value", RequireFloat(node.input(2), "fill value")});
  node.SetAttribute({"pads", pads});
  node.SetInputs({node.input(0)});
  return Updated();
}

Outcome PadDown18(Node node, Builder& b) {
  if (!node.input(3)) return NoMatch();
  const Value x = node.input(0);
  const Value none = b.Vector({Ints(2 * RankOf(x), 0)});
  const Value pads =
      SpreadOverAxes(b, node.input(1), none, x, RequireInts(node.input(3), "axes"), 2);
  node.SetInputs({x, pads, node.input(2)});
  return NoMatch();
}

// The default moved too: from the first axis of the signal to its last.
Outcome DftUp(Node node, Builder& b) {
  node.SetInput(2, b.Cast(node.GetInt("axis", 1), DType::kInt64));
  node.RemoveAttribute("axis");
  return Updated();
}

Outcome DftDown(Node node, Builder& /*unused*/) {
  const Value x = node.input(0);
  const int64_t axis = node.input(2) ? RequireInts(node.input(2), "axis").at(0) : -2;
  node.SetAttribute({"axis", AxisOf(x, axis)});
  node.SetInputs(node.input(1) ? Values{x, node.input(1)} : Values{x});
  return Updated();
}

Outcome DropoutUp(Node node, Builder& /*unused*/) {
  Require(node.output(1).use_count() == 0, "before opset 12 its mask is not defined in inference");
  // Without the input that turns training on, the ratio has no effect.
  node.RemoveAttribute("ratio");
  return Updated();
}

Outcome DropoutDown(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(!node.input(2) || node.input(2).number() == 0.0 || node.input(1).number() == 0.0,
          "older opsets have no training mode");
  // Older opsets leave the mask open, and ONNX Runtime clears it there.
  if (node.output(1)) return Values{x, b.Full({b.ShapeOf(x)}, Operand(true), DType::kBool)};
  node.RemoveAttribute("seed");
  node.SetInputs({x});
  return Updated();
}

Outcome GemmDown(Node node, Builder& b) {
  if (!node.input(2)) node.SetInput(2, b.CastLike(Ints{0}, node.input(0)));
  return Updated();
}

Outcome ShapeDown(Node node, Builder& b) {
  if (node.attributes().empty()) return NoMatch();
  return b.ShapeOf(node.input(0), node.GetInt("start", 0), node.GetInt("end", INT64_MAX));
}

Outcome ConstantDown(Node node, Builder& b) {
  if (node.FindAttribute("value") || !node.output().constant()) return NoMatch();
  return b.Constant(*node.output().constant());
}

Outcome ConstantDown9(Node node, Builder& b) {
  if (IsFloat(node.output().dtype()) || !node.output().constant()) return NoMatch();
  return b.Constant(*node.output().constant());
}

// Dilations have no default that the general rule could compare with.
Outcome PoolDown(Node node, Builder& /*unused*/) {
  if (std::ranges::all_of(node.GetInts("dilations"), [](int64_t step) { return step == 1; }))
    node.RemoveAttribute("dilations");
  return NoMatch();
}

// Sorted results are one of the orders that it may give.
Outcome TopKDown11(Node node, Builder& /*unused*/) {
  node.RemoveAttribute("sorted");
  return NoMatch();
}

}  // namespace

void AddArgumentAdapters(Adapters& adapters) {
  adapters.Add({"ReduceSum", "Squeeze", "Unsqueeze"}, 13, AxesUp, AxesDown);
  adapters.Add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSumSquare"},
               18, AxesUp, AxesDown);
  adapters.Add({"Clip"}, 11, ClipUp, ClipDown);
  adapters.Add({"DFT"}, 20, DftUp, DftDown);
  adapters.Add({"Dropout"}, 12, DropoutUp, DropoutDown);
  adapters.Add({"Pad"}, 11, PadUp, PadDown);
  adapters.Add({"Slice"}, 10, SliceUp, SliceDown);
  adapters.Add({"Split"}, 13, SplitUp13, SplitDown13);
  adapters.Add({"Split"}, 18, SplitUp18, SplitDown18);
  adapters.Add({"TopK"}, 10, TopKUp, TopKDown);
  adapters.down.Add({"AveragePool"}, 19, PoolDown);
  adapters.down.Add({"Constant"}, 9, ConstantDown9);
  adapters.down.Add({"Constant"}, 12, ConstantDown);
  adapters.down.Add({"Gemm"}, 11, GemmDown);
  adapters.down.Add({"LpPool"}, 18, PoolDown);
  adapters.down.Add({"MaxPool"}, 10, PoolDown);
  adapters.down.Add({"Pad"}, 18, PadDown18);
  adapters.down.Add({"Shape"}, 15, ShapeDown);
  adapters.down.Add({"Slice"}, 11, SliceDown11);
  adapters.down.Add({"TopK"}, 11, TopKDown11);
}

}  // namespace onnxmend
