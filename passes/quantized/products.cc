// MatMul and Conv on quantized integers.
#include "onnxmend/match.h"
#include "passes/quantized/steps.h"

namespace onnxmend::quantized {
namespace {

bool IsConvolution(Node node) { return node.op_type().find("Conv") != std::string_view::npos; }

Value Multiply(Node node, Builder& b, Value x, Value weights, Value bias = {}) {
  return IsConvolution(node) ? b.Op("Conv", {x, weights, bias}, node.attributes())
                             : b.Op("MatMul", {x, weights});
}

// The axis that a vector of scales or zero points runs along, for the left or the right operand.
int64_t ParameterAxis(Node node, bool is_right) {
  if (IsConvolution(node)) return is_right ? 0 : 1;
  return is_right ? -1 : -2;
}

// An operand of a MatMulInteger or ConvInteger, less its zero point.
Value CentredOperand(Node node, Builder& b, int input) {
  const Value x = node.input(input);
  if (!node.input(input + 2)) return Centred(b, x, {});
  const Value zero = Simplest(b, Centred(b, node.input(input + 2), {}));
  if (RankOf(zero) != 1) return Centred(b, x, zero);
  const int64_t axis = AxisOf(x, ParameterAxis(node, input == 1));
  return Centred(b, x, b.Unsqueeze(zero, Iota(1, RankOf(x) - axis)));
}

// Applies a linear map whose results are sums of `terms` products of two centred bytes. Float adds
// whole numbers exactly up to 2^24, so x is cut into digits that keep every sum below that.
Value SumExactly(Builder& b, Value x, Dim terms, const std::function<Value(Value)>& linear) {
  int bits = 8;
  while (bits > 0 && !Proven(AtLeast((int64_t{1} << (24 - bits)) / 255, terms))) --bits;
  Require(bits > 0, "float cannot be shown to hold its sums of {} products exactly",
          terms.ToString());
  Value total;
  for (int done = 0; done < 8; done += bits) {
    Value digit = x;
    if (done + bits < 8) {
      x = b.Op("Floor", {x / (1 << bits)});
      digit = digit - x * (1 << bits);
    }
    // Fast convolution algorithms round a little.
    const Value part = b.Cast(b.Op("Round", {linear(digit)}), DType::kInt32) * (1 << done);
    total = total ? total + part : part;
  }
  return total;
}

// QuantizeLinear or DequantizeLinear.
Value Convert(Builder& b, std::string_view op_type, Value x, Value scale, Value zero,
              int64_t axis) {
  Require(!zero || IsInteger(TypeOf(zero)), "it is quantized to {}", Name(zero.dtype()));
  scale = b.Cast(Simplest(b, scale), DType::kFloat32);
  Require(RankOf(scale) <= 1, "its scales vary along several axes");
  return b.Op(op_type, {x, scale, zero ? Simplest(b, zero) : zero},
              RankOf(scale) == 1 ? Attributes{{"axis", AxisOf(x, axis)}} : Attributes());
}

m::Matcher AnyIntegerProduct(Value& product) {
  return m::Capture(product, m::AnyOf(m::Op("MatMulInteger"), m::Op("ConvInteger")));
}

}  // namespace

Outcome IntegerProduct(Node node, Builder& b) {
  const Value left = CentredOperand(node, b, 0);
  const Value right = CentredOperand(node, b, 1);
  const Shape& sizes = DimsOf(right);
  Dim terms = IsConvolution(node) ? Product(Shape(sizes.begin() + AxisOf(right, 1), sizes.end()))
                                  : sizes.at(AxisOf(right, RankOf(right) == 1 ? 0 : -2));
  if (!terms.constant() && !IsConvolution(node)) terms = DimsOf(left).at(AxisOf(left, -1));
  return SumExactly(b, left, terms, [&](Value digits) { return Multiply(node, b, digits, right); });
}

// The Cast rounds the sums anyway, so they need not be exact before it.
Outcome ProductInFloat(Node cast, Builder& b) {
  Value product;
  if (!Match(cast, m::Op("Cast", AnyIntegerProduct(product))) || !IsFloat(cast.output().dtype()) ||
      cast.output().dtype() == DType::kFloat64)
    return NoMatch();
  const Node node = product.producer();
  const Value sums = Multiply(node, b, CentredOperand(node, b, 0), CentredOperand(node, b, 1));
  return b.CastLike(sums, cast.output());
}

// Takes back what ONNX Runtime's quantize_dynamic does.
Outcome UnquantizedProduct(Node mul, Builder& b) {
  Value product;
  Value own_scale;
  Value scale;
  const m::Matcher scales =
      m::Op("Mul", m::Capture(own_scale, m::Where([](Value v) { return v.index() == 1; })),
            m::Capture(scale, m::Constant()));
  if (!b.options().dequantize ||
      !Match(mul, m::Op("Mul", m::Op("Cast", AnyIntegerProduct(product)), scales)))
    return NoMatch();
  const Node node = product.producer();
  const Node quantize = own_scale.producer();
  if (!quantize.Is("DynamicQuantizeLinear") || node.input(0) != quantize.output(0) ||
      node.input(2) != quantize.output(2) || RankOf(scale) > 1 ||
      (IsConvolution(node) && !scale.number()) ||
      (node.input(3) && Product(DimsOf(node.input(3))) != Product(DimsOf(scale))))
    return NoMatch();
  const Value weights = Convert(b, "DequantizeLinear", node.input(1), scale, node.input(3), -1);
  return Multiply(node, b, quantize.input(0), weights);
}

// The Q and DQ pattern that runtimes fuse back into one kernel.
Outcome QLinearProduct(Node node, Builder& b) {
  auto convert = [&](std::string_view op_type, Value x, int scale) {
    return Convert(b, op_type, x, node.input(scale), node.input(scale + 1),
                   ParameterAxis(node, scale == 4));
  };
  const Value left = convert("DequantizeLinear", node.input(0), 1);
  const Value right = convert("DequantizeLinear", node.input(3), 4);
  Value bias = node.input(8);
  if (bias) bias = b.Cast(bias, DType::kFloat32) * (node.input(1) * node.input(4));
  return convert("QuantizeLinear", Multiply(node, b, left, right, bias), 6);
}

}  // namespace onnxmend::quantized
