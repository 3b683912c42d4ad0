// A runtime may need an argument that the standard lets a model leave out, or refuse one that only
// says what goes without saying.
#include <cmath>

#include "passes/forms/forms.h"

namespace onnxmend::forms {
namespace {

bool IsStandard(Node node) { return node.schema() && node.domain().empty(); }

Outcome DropUnnamedInputs(Node node, Builder& /*unused*/) {
  Values inputs = node.inputs();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (std::ssize(inputs) == node.num_inputs() || node.Is("Loop")) return NoMatch();
  node.SetInputs(inputs);
  return Updated();
}

// The defaults that follow from the operands, and so are in no signature.
Attributes ImpliedDefaults(Node node) {
  const std::optional<int> rank = node.input(0).rank();
  if (!rank) return {};
  if (node.Is("Transpose")) {
    Ints reversed = Iota(0, *rank);
    std::ranges::reverse(reversed);
    return {{"perm", reversed}};
  }
  if (!node.schema()->FindAttribute("kernel_shape") || *rank < 3) return {};
  Attributes defaults = {{"strides", Ints(*rank - 2, 1)}, {"dilations", Ints(*rank - 2, 1)}};
  if (node.GetString("auto_pad", "NOTSET") == "NOTSET")
    defaults.emplace_back("pads", Ints(2 * static_cast<size_t>(*rank - 2)));
  const std::optional<Ints> sizes = node.input(node.Is("QLinearConv") ? 3 : 1).static_shape();
  if (node.op_type().find("Conv") != std::string_view::npos && sizes && std::ssize(*sizes) == rank)
    defaults.emplace_back("kernel_shape", Ints(sizes->begin() + 2, sizes->end()));
  std::erase_if(defaults, [&](const auto& a) { return !node.schema()->FindAttribute(a.name()); });
  return defaults;
}

Attributes AllDefaults(Node node) {
  Attributes defaults = ImpliedDefaults(node);
  for (const Schema::AttributeSpec& spec : node.schema()->attributes) {
    // RNN's lists one for each of two directions.
    if (spec.default_value && spec.name != "activations")
      defaults.emplace_back(spec.name, *spec.default_value);
  }
  return defaults;
}

// Only those that the profile speaks of, since it may refuse others.
Outcome WriteDefaults(Node node, Builder& b) {
  bool has_changed = false;
  for (Attribute& each : IsStandard(node) ? AllDefaults(node) : Attributes()) {
    if (node.FindAttribute(each.name()) || !b.target().ObjectsTo(node, each.name())) continue;
    node.SetAttribute(std::move(each));
    has_changed = true;
  }
  return has_changed ? Outcome(Updated()) : NoMatch();
}

Outcome OmitDefaults(Node node, Builder& b) {
  bool has_changed = false;
  for (const Attribute& each : IsStandard(node) ? AllDefaults(node) : Attributes()) {
    const Attribute* given = node.FindAttribute(each.name());
    if (!given || given->data() != each.data() || !b.target().ObjectsTo(node, each.name()))
      continue;
    node.RemoveAttribute(each.name());
    has_changed = true;
  }
  return has_changed ? Outcome(Updated()) : NoMatch();
}

bool IsEverywhere(Value value, double number) {
  const std::optional<Tensor>& tensor = value.constant();
  return tensor && tensor->is_numeric() && tensor->size() <= 1 << 16 &&
         std::ranges::all_of(tensor->floats(),
                             [&](double x) { return x == number && !std::signbit(x); });
}

Outcome OmitIdleInputs(Node node, Builder& b) {
  Call call(node, b);
  if (node.Is("Resize") && node.opset() >= 13 && node.input(1) &&
      node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize")
    return call.Remove("roi").Build();
  if (node.Is("Slice") && IsEverywhere(node.input(4), 1)) return call.Remove("steps").Build();
  const int last = node.Is("Trilu") ? 1 : 2;
  const bool is_optional = !node.Is("Resize") && !node.Is("Slice") && node.opset() >= 11;
  if (!is_optional || !IsEverywhere(node.input(last), 0)) return NoMatch();
  call[last] = {};
  return call.Build();
}

void FillRecurrent(Node node, Builder& b, Call& call) {
  Require(node.GetInt("layout", 0) == 0, "its layout puts the batch first");
  const Value weights = node.input(2);
  const DType dtype = TypeOf(weights);
  if (!call[3]) call[3] = b.Full({b.SizeOf(weights, 0), b.SizeOf(weights, 1) * 2}, 0, dtype);
  const Operands state = {b.SizeOf(weights, 0), b.SizeOf(node.input(0), 1), b.SizeOf(weights, 2)};
  for (int i = 5; i <= (node.Is("LSTM") ? 6 : 5); ++i) {
    if (!call[i]) call[i] = b.Full(state, 0, dtype);
  }
}

Value ZeroLike(Builder& b, Value scale, DType dtype) {
  Require(IsInteger(dtype) && BitWidth(dtype) >= 8, "it is quantized to {}", Name(dtype));
  return b.Constant(Tensor::FromFloats(dtype, scale.static_shape().value(), {0}));
}

// What an absent input stands for.
Outcome SupplyInputs(Node node, Builder& b) {
  Call call(node, b);
  const Value x = node.input(0);
  auto fill = [&](int i, const std::function<Value()>& make) {
    if (!call[i] && node.schema()->input(i)) call[i] = make();
  };
  if (IsOneOf(node, {"GRU", "LSTM", "RNN"})) {
    FillRecurrent(node, b, call);
  } else if (IsOneOf(node, {"Conv", "ConvTranspose", "Gemm"})) {
    const Dim channels = DimsOf(node.output()).at(1);
    fill(2, [&] { return b.Full({channels.constant().value()}, 0, TypeOf(x)); });
  } else if (node.Is("LayerNormalization")) {
    fill(2, [&] { return b.Full({b.ShapeOf(node.input(1))}, 0, TypeOf(x)); });
  } else if (node.Is("Clip") && IsFloat(TypeOf(x))) {
    fill(1, [&] { return b.CastLike(-INFINITY, x); });
    fill(2, [&] { return b.CastLike(INFINITY, x); });
  } else if (node.Is("Pad")) {
    fill(2, [&] { return b.CastLike(0, x); });
  } else if (node.Is("Trilu")) {
    fill(1, [&] { return b.Cast(0, DType::kInt64); });
  } else if (node.op_type().ends_with("uantizeLinear")) {
    fill(2, [&] {
      return ZeroLike(b, node.input(1), TypeOf(node.Is("QuantizeLinear") ? node.output() : x));
    });
  } else if (node.Is("Slice") && node.opset() >= 10) {
    const int64_t count = node.input(1).static_shape().value().at(0);
    if (!node.input(3)) call.Set("axes", Iota(0, count));
    if (!node.input(4)) call.Set("steps", Ints(count, 1));
  }
  for (int i = 0; i < 8; ++i) {
    if (call[i] != node.input(i)) return call.Build();
  }
  return NoMatch();
}

Outcome StateAxes(Node node, Builder& b) {
  Call call(node, b);
  if (node.input(1) || call.Get("axes")) return NoMatch();
  const Shape& sizes = DimsOf(node.input(0));
  if (IsReduction(node))
    return AxesOf(node, b) && !sizes.empty() ? Outcome(call.Set("axes", *AxesOf(node, b)).Build())
                                             : NoMatch();
  Ints axes;
  for (const int64_t axis : Iota(0, std::ssize(sizes))) {
    if (sizes[axis] == 1) axes.push_back(axis);
    Require(
        sizes[axis] == 1 || Proven(!Equal(sizes[axis], 1)),
        "its axis {} may or may not have size 1; give the Squeeze its axes in the source model, "
        "or pin the size with --input-shape",
        axis);
  }
  return axes.empty() ? Values{node.input(0)} : call.Set("axes", axes).Build();
}

Outcome StateSplit(Node node, Builder& b) {
  Call call(node, b);
  if (node.input(1) || call.Get("split")) return NoMatch();
  const int64_t axis = AxisOf(node.input(0), node.GetInt("axis", 0));
  Ints sizes;
  for (Value part : node.outputs()) sizes.push_back(DimsOf(part).at(axis).constant().value());
  return call.Remove("num_outputs").Set("split", sizes).Build();
}

Outcome CompleteLoop(Node loop, Builder& b) {
  if (!loop.input(1) && b.target().ObjectsTo(loop, "cond")) {
    Values inputs = loop.inputs();
    inputs.resize(std::max<size_t>(inputs.size(), 2));
    inputs[1] = b.Cast(Operand(true), DType::kBool);
    loop.SetInputs(inputs);
    return Updated();
  }
  if (loop.input(0) || !b.target().ObjectsTo(loop, "M")) return NoMatch();
  Require(loop.num_outputs() + 2 == loop.num_inputs(),
          "it stacks results, so its trips need a bound");
  loop.SetInput(0, b.Cast(INT32_MAX, DType::kInt64));
  return Updated();
}

}  // namespace

RepairDefs ArgumentRepairs() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  std::vector<std::string> with_axes = Reductions();
  with_axes.emplace_back("Squeeze");
  const std::string supplied = "omitted argument written out";
  const std::string omitted = "idle argument left out";
  return {
      {{kOperatorForm}, {}, "empty input names left off", DropUnnamedInputs},
      {{kOperatorForm}, {}, "default attribute written out", WriteDefaults},
      {{kOperatorForm}, {}, "default attribute left out", OmitDefaults},
      {{kOperatorForm},
       {"Conv", "ConvTranspose", "Gemm", "LayerNormalization", "Pad", "Resize", "Slice", "Trilu"},
       omitted,
       OmitIdleInputs},
      {{kOperatorForm},
       {"Clip", "Conv", "ConvTranspose", "DequantizeLinear", "GRU", "Gemm", "LSTM",
        "LayerNormalization", "Pad", "QuantizeLinear", "RNN", "Slice", "Trilu"},
       supplied,
       SupplyInputs},
      {{kOperatorForm, kDynamicRank}, with_axes, "axes written out", StateAxes},
      {{kOperatorForm}, {"Split"}, "Split given its sizes", StateSplit},
      {{kOperatorForm}, {"Loop"}, "Loop given its condition or its count", CompleteLoop}};
}

}  // namespace onnxmend::forms
