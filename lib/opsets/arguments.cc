// Versions in which an argument moved between attribute and input, or came to be optional.
#include <algorithm>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

Ints RequireInts(Value value, std::string_view what) {
  const std::optional<Ints> list = value.ints();
  Require(list.has_value(), "older opsets need its {} as a constant", what);
  return *list;
}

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
  if (node.GetInts("axes").empty()) node.RemoveAttribute("axes");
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

Outcome SplitUp18(Node node, Builder& /*unused*/) {
  if (!node.input(1)) node.SetAttribute({"num_outputs", node.num_outputs()});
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
    const std::optional<float> bound = node.Get<float>(name);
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

Outcome DropoutUp(Node node, Builder& /*unused*/) {
  // Without the input that turns training on, the ratio has no effect.
  node.RemoveAttribute("ratio");
  return Updated();
}

Outcome DropoutDown(Node node, Builder& /*unused*/) {
  Require(!node.input(2) || node.input(2).number() == 0.0, "older opsets have no training mode");
  node.RemoveAttribute("seed");
  node.SetInputs({node.input(0)});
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

Outcome ScatterUp(Node node, Builder& b) {
  return b.OpAt(11, 1, "ScatterElements", {node.input(0), node.input(1), node.input(2)},
                node.attributes());
}

}  // namespace

void CountAxesFromFront(Node node) {
  auto count = [&](int64_t axis) {
    if (axis >= 0) return axis;
    const bool adds_axes = node.Is("Unsqueeze") || node.Is("OneHot");
    return AxisOf(adds_axes ? node.output() : node.input(0), axis);
  };
  if (const int64_t axis = node.GetInt("axis", 0); axis < 0)
    node.SetAttribute({"axis", count(axis)});
  Ints axes = node.GetInts("axes");
  if (std::ranges::none_of(axes, [](int64_t axis) { return axis < 0; })) return;
  std::ranges::transform(axes, axes.begin(), count);
  std::ranges::sort(axes);
  node.SetAttribute({"axes", axes});
}

void AddArgumentAdapters(AdapterTable& table) {
  AddAdapters(table, {"ReduceSum", "Squeeze", "Unsqueeze"}, 13, {AxesUp, AxesDown});
  AddAdapters(table,
              {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
               "ReduceMin", "ReduceProd", "ReduceSumSquare"},
              18, {AxesUp, AxesDown});
  table[{"Clip", 11}] = {ClipUp, ClipDown};
  table[{"Constant", 12}] = {.down = ConstantDown};
  table[{"Dropout", 12}] = {DropoutUp, DropoutDown};
  table[{"Gemm", 11}] = {.down = GemmDown};
  table[{"Pad", 11}] = {PadUp, PadDown};
  table[{"Scatter", 11}] = {.up = ScatterUp};
  table[{"Shape", 15}] = {.down = ShapeDown};
  table[{"Slice", 10}] = {SliceUp, SliceDown};
  table[{"Slice", 11}] = {.down = SliceDown11};
  table[{"Split", 13}] = {SplitUp13, SplitDown13};
  table[{"Split", 18}] = {SplitUp18, SplitDown18};
  table[{"TopK", 10}] = {TopKUp, TopKDown};
}

}  // namespace onnxmend
