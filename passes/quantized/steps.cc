#include "passes/quantized/steps.h"

#include "onnxmend/weights.h"

namespace onnxmend::quantized {
namespace {

constexpr int kLongestMove = 32;
// Zero points and the like, which may as well be stored as floats.
constexpr int64_t kMostParameters = 4096;

Value Moved(Builder& b, Value x, const std::function<Value(Value)>& source, int& budget) {
  const Node node = x.producer();
  if (!MovesSteps(node) || x.constant() || --budget < 0) return source(x);
  Builder::Replacements replacements;
  for (Value input : node.inputs()) {
    if (input.dtype() == x.dtype())
      replacements.emplace_back(input, Moved(b, input, source, budget));
  }
  return b.Clone(node, replacements).output(x.index());
}

Value Less(Value x, Value zero) { return zero && zero.number() != 0.0 ? x - zero : x; }

Value CentredSource(Builder& b, Value x, Value zero) {
  const Node maker = x.producer();
  if (maker.Is("QuantizeLinear") && TypeOf(maker.input(1)) == DType::kFloat32 &&
      IsInteger(x.dtype()))
    return StepsOf(maker, b, zero);
  if (maker.Is("DynamicQuantizeLinear"))
    return Less(DynamicSteps(b, maker.input(0))[x.index()], zero);
  const std::optional<Tensor>& tensor = x.constant();
  const bool unfolds = b.options().dequantize;
  if (tensor && tensor->is_numeric() &&
      (unfolds || (tensor->shape().size() < 2 && tensor->size() <= kMostParameters))) {
    auto widen = [](const Tensor& t) { return DeriveCast(t, DType::kFloat32); };
    return Less(b.ConstantFrom(x, "float", widen), zero);
  }
  // TensorRT reads such a type only through DequantizeLinear.
  if (!unfolds && b.target().Minds(rules::kInnerUint8)) {
    if (tensor && x.dtype() == DType::kUint8)
      return CentredSource(b, Signed(b, x), zero ? zero - 128 : b.Cast(-128, DType::kFloat32));
    if (x.dtype() == DType::kInt8) return Less(b.Op("DequantizeLinear", {x, 1.0}), zero);
  }
  return Less(b.Cast(x, DType::kFloat32), zero);
}

}  // namespace

Value Simplest(Builder& b, Value parameter) {
  return Product(DimsOf(parameter)) == 1 ? b.Reshape(parameter, {}) : parameter;
}

Value Spread(Node node, Builder& b, Value parameter) {
  if (!parameter) return {};
  const Value x = node.input(0);
  parameter = Simplest(b, IsFloat(TypeOf(parameter)) ? b.Cast(parameter, DType::kFloat32)
                                                     : Centred(b, parameter, {}));
  if (RankOf(parameter) == 0) return parameter;
  const int64_t axis = AxisOf(x, node.GetInt("axis", 1));
  const int64_t block = node.GetInt("block_size", 0);
  if (block > 0) return b.Gather(parameter, b.Arange(b.SizeOf(x, axis)) / block, axis);
  return b.Unsqueeze(parameter, Iota(1, RankOf(x) - axis));
}

// A Pad and a Relu have a 0 of their own, and a scatter's type may be its indices'.
bool MovesSteps(Node node) {
  const DType dtype = node.output().dtype();
  return HasTrait(node, OpTrait::kSelects) && IsInteger(dtype) && BitWidth(dtype) <= 16 &&
         !node.Is("Pad") && !node.Is("Relu") && !node.Is("Trilu") &&
         !FindSignatureError(node, *node.schema());
}

Value ThroughMoves(Builder& b, Value x, const std::function<Value(Value)>& source) {
  int budget = kLongestMove;
  return Moved(b, x, source, budget);
}

Value Signed(Builder& b, Value constant) {
  return b.ConstantFrom(constant, "signed", [](const Tensor& tensor) {
    return Derive(tensor, DType::kInt8, tensor.shape(), [](std::string_view bytes) {
      std::string flipped(bytes);
      for (char& byte : flipped) byte = static_cast<char>(byte ^ 0x80);
      return flipped;
    });
  });
}

Value Centred(Builder& b, Value x, Value zero) {
  const bool is_one = !zero || (zero.rank() == 0 && zero.constant());
  const Value steps = ThroughMoves(
      b, x, [&](Value source) { return CentredSource(b, source, is_one ? zero : Value()); });
  return is_one ? steps : steps - zero;
}

Value StepsOf(Node quantize, Builder& b, Value zero) {
  const DType dtype = TypeOf(quantize.output());
  Require(IsInteger(dtype) && BitWidth(dtype) >= 8, "it is quantized to {}", Name(dtype));
  Require(TypeOf(quantize.input(1)) == DType::kFloat32 && quantize.GetInt("precision", 0) <= 1,
          "it divides in another precision than float");
  Value steps = b.Cast(quantize.input(0), DType::kFloat32) / Spread(quantize, b, quantize.input(1));
  // What stays quantized is rounded in any case.
  if (!b.options().dequantize || !zero) steps = b.Op("Round", {steps});
  const double shift = zero.number().value_or(0);
  const Value own = Spread(quantize, b, quantize.input(2));
  if (own.number().value_or(own ? NAN : 0) != shift) steps = steps + (own ? own - shift : -zero);
  const double count = std::ldexp(1, BitWidth(dtype));
  const double lowest = (IsUnsigned(dtype) ? 0 : -count / 2) - shift;
  return b.Op("Clip", {steps, lowest, lowest + count - 1});
}

// The standard's definition ends in a QuantizeLinear to uint8 with a computed zero point, which
// TensorRT refuses as well.
Values DynamicSteps(Builder& b, Value x) {
  const Value lowest = b.Min(b.Reduce("ReduceMin", x, {}), 0);
  const Value range = b.Max(b.Reduce("ReduceMax", x, {}), 0) - lowest;
  const Value scale = b.Where(range > 0, range / 255, 1);
  const Value zero = b.Op("Round", {-lowest / scale});
  return {b.Op("Clip", {b.Op("Round", {x / scale}) + zero, 0, 255}), scale, zero};
}

}  // namespace onnxmend::quantized
