// Operators that keep, broadcast or reduce their input's shape, and those that make a tensor.
#include <algorithm>
#include <cmath>

#include "lib/shapes/bounds.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

void SameShape(Site& s) { s.outputs[0].shape = s.in(0).shape; }

void AlongAxis(Site& s) {
  if (!s.in(0).shape) return;
  // Before opset 13 the input is flattened at the axis, which runtimes accept at the very end too.
  if (s.node.opset() >= 13) Site::Axis(s.node.GetInt("axis", -1), s.rank());
  SameShape(s);
}

void Elementwise(Site& s) {
  if (s.node.opset() < 7 && s.node.num_inputs() == 2) return SameShape(s);
  Shape shape;
  for (const Facts* input : s.inputs) {
    if (!input->shape) return;
    if (!input->shape->empty() && shape != *input->shape)
      shape = Site::Broadcast(shape, *input->shape);
  }
  s.SetShape(std::move(shape));
}

// The result has the type in the attribute `dtype`, or else `fallback`.
void SetType(Site& s, DType fallback) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("dtype", static_cast<int64_t>(fallback)));
}

void Like(Site& s) {
  SetType(s, s.in(0).dtype);
  SameShape(s);
}

void Cast(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("to", 0));
  SameShape(s);
}

void Dropout(Site& s) {
  for (Facts& output : s.outputs) output.shape = s.in(0).shape;
}

void Reduce(Site& s) {
  const bool keep = s.node.GetInt("keepdims", 1) != 0;
  const bool is_arg = s.node.op_type().starts_with("Arg");
  std::optional<Ints> axes = is_arg ? Ints{s.node.GetInt("axis", 0)} : s.List("axes", 1);
  if (!axes) {
    if (const int64_t count = s.length(1); count > 0)
      return s.SetShape(Shape(keep ? s.rank() : std::max<int64_t>(s.rank() - count, 0), kAnySize));
    axes.emplace();
  }
  if (axes->empty() && s.node.GetInt("noop_with_empty_axes", 0) != 0) return SameShape(s);
  if (axes->empty() && !keep) return s.SetShape({});

  std::vector<bool> reduced(s.rank(), axes->empty());
  for (int64_t axis : *axes) reduced[Site::Axis(axis, s.rank())] = true;
  Shape shape;
  for (int64_t i = 0; i < s.rank(); ++i) {
    if (!reduced[i] || keep) shape.push_back(reduced[i] ? 1 : s.shape()[i]);
  }
  s.SetShape(std::move(shape));
}

std::optional<Tensor> ConstantValue(const Attribute& attribute) {
  if (const auto* tensor = attribute.get<Tensor>()) return *tensor;
  if (const auto* i = attribute.get<int64_t>()) return Tensor::FromInts(DType::kInt64, {}, {*i});
  if (const auto* f = attribute.get<float>()) return Tensor::FromFloats(DType::kFloat32, {}, {*f});
  if (const auto* text = attribute.get<std::string>()) return Tensor::FromStrings({}, {*text});
  if (const auto* list = attribute.get<Ints>()) {
    return Tensor::FromInts(DType::kInt64, {std::ssize(*list)}, *list);
  }
  if (const auto* list = attribute.get<std::vector<float>>()) {
    return Tensor::FromFloats(DType::kFloat32, {std::ssize(*list)}, {list->begin(), list->end()});
  }
  if (const auto* list = attribute.get<std::vector<std::string>>()) {
    return Tensor::FromStrings({std::ssize(*list)}, *list);
  }
  return std::nullopt;
}

void Constant(Site& s) {
  if (s.node.attributes().size() != 1) return;
  if (auto tensor = ConstantValue(s.node.attributes().front()))
    s.outputs[0] = FromConstant(*tensor);
}

void ConstantOfShape(Site& s) {
  const std::optional<Tensor> value = s.node.Get<Tensor>("value");
  s.outputs[0].dtype = value ? value->dtype() : DType::kFloat32;
  Shape shape = s.elements(0);
  for (Dim& size : shape) size = s.Size(size);
  s.SetShape(std::move(shape));
}

void Range(Site& s) {
  s.SetShape({kAnySize});
  if (IsFloat(s.in(0).dtype) && std::ranges::all_of(s.inputs, [](const Facts* input) {
        return input->constant && input->constant->is_numeric();
      })) {
    auto at = [&](int i) { return s.in(i).constant->FloatAt(0); };
    const double steps = (at(1) - at(0)) / at(2);
    // Next to a whole number, the count depends on the precision that a runtime computes in.
    const bool is_clear = steps == std::round(steps) || std::abs(steps - std::round(steps)) > 1e-3;
    if (is_clear && std::abs(steps) < 1e6) s.SetShape({Max(std::lround(std::ceil(steps)), 0)});
    return;
  }
  const Dim delta = s.elements(2).at(0);
  Site::Require(delta != 0, "its step is zero");
  s.SetShape({Max(CeilDiv(s.elements(1).at(0) - s.elements(0).at(0), delta), 0)});
}

void Random(Site& s) {
  SetType(s, DType::kFloat32);
  Shape shape;
  for (int64_t size : s.node.GetInts("shape")) shape.push_back(s.Size(size));
  s.SetShape(std::move(shape));
}

void WindowFunction(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("output_datatype", 1));
  s.SetShape({kAnySize});
  s.SetShape({s.Size(s.elements(0).at(0))});
}

void Quantize(Site& s) {
  const bool up = s.node.Is("DequantizeLinear");
  const DType fallback = up ? s.in(1).dtype : (s.Has(2) ? s.in(2).dtype : DType::kUint8);
  const DType stated = ToDType(s.node.GetInt("output_dtype", 0));
  s.outputs[0].dtype = stated == DType::kUnknown ? fallback : stated;
  SameShape(s);
}

}  // namespace

void AddElementwiseRules(RuleTable& table) {
  AddRule(table,
          {"Abs",
           "Acos",
           "Acosh",
           "Asin",
           "Asinh",
           "Atan",
           "Atanh",
           "BitwiseNot",
           "CastLike",
           "Ceil",
           "Celu",
           "Clip",
           "Cos",
           "Cosh",
           "CumProd",
           "CumSum",
           "Elu",
           "Erf",
           "Exp",
           "Expm1",
           "Floor",
           "GeGLU",
           "Gelu",
           "GroupNormalization",
           "HardSigmoid",
           "HardSwish",
           "InstanceNormalization",
           "IsInf",
           "IsNaN",
           "LRN",
           "LeakyRelu",
           "Log",
           "Log1p",
           "LogCumSumExp",
           "LpNormalization",
           "MeanVarianceNormalization",
           "Mish",
           "Neg",
           "Not",
           "PRelu",
           "RMSNormalization",
           "Reciprocal",
           "RegexFullMatch",
           "Relu",
           "ReverseSequence",
           "RotaryEmbedding",
           "Round",
           "Selu",
           "Shrink",
           "Sigmoid",
           "Sign",
           "Sin",
           "Sinh",
           "Softplus",
           "Softsign",
           "Sqrt",
           "SwiGLU",
           "Swish",
           "Tan",
           "Tanh",
           "TensorScatter",
           "ThresholdedRelu",
           "Trilu"},
          SameShape);
  AddRule(table, {"Add",        "And",         "BitShift", "BitwiseAnd", "BitwiseOr",
                  "BitwiseXor", "Div",         "Equal",    "Greater",    "GreaterOrEqual",
                  "Less",       "LessOrEqual", "Max",      "Mean",       "Min",
                  "Mod",        "Mul",         "Or",       "Pow",        "StringConcat",
                  "Sub",        "Sum",         "Where",    "Xor"},
          Elementwise);
  AddRule(table,
          {"ArgMax", "ArgMin", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
           "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
          Reduce);
  AddRule(table, {"Hardmax", "LogSoftmax", "Softmax"}, AlongAxis);
  AddRule(table, {"Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"}, Like);
  AddRule(table, {"RandomNormal", "RandomUniform"}, Random);
  AddRule(table, {"BlackmanWindow", "HammingWindow", "HannWindow"}, WindowFunction);
  AddRule(table, {"DequantizeLinear", "QuantizeLinear"}, Quantize);
  AddRule(table, {"BitCast", "Cast"}, Cast);
  table["Constant"] = Constant;
  table["ConstantOfShape"] = ConstantOfShape;
  table["Dropout"] = Dropout;
  table["Range"] = Range;
}

}  // namespace onnxmend
