// Operators that compute on quantized integers.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// A scale or zero point as a scalar if there is only one, and else as it is.
Value Simplest(Builder& b, Value parameter) {
  return Product(DimsOf(parameter)) == 1 ? b.Reshape(parameter, {}) : parameter;
}

// x - zero_point, in float. A vector of zero points runs along `axis`.
Value Centred(Builder& b, Value x, Value zero_point, int64_t axis) {
  // TensorRT reads int8 only through DequantizeLinear.
  const Value real =
      TypeOf(x) == DType::kInt8 ? b.Op("DequantizeLinear", {x, 1.0}) : b.Cast(x, DType::kFloat32);
  if (!zero_point) return real;
  Value zero = b.Cast(Simplest(b, zero_point), DType::kFloat32);
  if (RankOf(zero) == 1) zero = b.Unsqueeze(zero, Iota(1, RankOf(x) - AxisOf(x, axis)));
  return real - zero;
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

Outcome MatMulInteger(Node node, Builder& b) {
  const Value left = Centred(b, node.input(0), node.input(2), -2);
  const Value right = Centred(b, node.input(1), node.input(3), -1);
  const Dim terms = DimsOf(right).at(AxisOf(right, RankOf(right) == 1 ? 0 : -2));
  return SumExactly(b, left, terms.constant() ? terms : DimsOf(left).at(AxisOf(left, -1)),
                    [&](Value digits) { return b.Op("MatMul", {digits, right}); });
}

Outcome ConvInteger(Node node, Builder& b) {
  const Value weights = Centred(b, node.input(1), node.input(3), 0);
  const Dim terms =
      Product(Shape(DimsOf(weights).begin() + AxisOf(weights, 1), DimsOf(weights).end()));
  return SumExactly(b, Centred(b, node.input(0), node.input(2), 1), terms, [&](Value digits) {
    return b.Op("Conv", {digits, weights}, node.attributes());
  });
}

// QuantizeLinear or DequantizeLinear, with the scale and zero point that are the node's inputs from
// `first` on.
Value Convert(Builder& b, std::string_view op_type, Value x, Node node, int first, int64_t axis) {
  Require(IsInteger(TypeOf(node.input(first + 1))), "it is quantized to {}",
          Name(TypeOf(node.input(first + 1))));
  const Value scale = b.Cast(Simplest(b, node.input(first)), DType::kFloat32);
  Require(RankOf(scale) <= 1, "its scales vary along several axes");
  return b.Op(op_type, {x, scale, Simplest(b, node.input(first + 1))},
              RankOf(scale) == 1 ? Attributes{{"axis", AxisOf(x, axis)}} : Attributes());
}

// These two become the Q and DQ pattern that runtimes fuse back into one kernel.
Outcome QLinearMatMul(Node node, Builder& b) {
  const Value left = Convert(b, "DequantizeLinear", node.input(0), node, 1, -2);
  const Value right = Convert(b, "DequantizeLinear", node.input(3), node, 4, -1);
  return Convert(b, "QuantizeLinear", b.Op("MatMul", {left, right}), node, 6, -2);
}

Outcome QLinearConv(Node node, Builder& b) {
  const Value x = Convert(b, "DequantizeLinear", node.input(0), node, 1, 1);
  const Value weights = Convert(b, "DequantizeLinear", node.input(3), node, 4, 0);
  Value bias = node.input(8);
  if (bias) bias = b.Cast(bias, DType::kFloat32) * (node.input(1) * node.input(4));
  return Convert(b, "QuantizeLinear", b.Op("Conv", {x, weights, bias}, node.attributes()), node, 6,
                 1);
}

// The standard's definition ends in a QuantizeLinear to uint8 with a computed zero point, which
// TensorRT refuses as well.
Outcome DynamicQuantizeLinear(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value lowest = b.Min(b.Reduce("ReduceMin", x, {}), 0);
  const Value range = b.Max(b.Reduce("ReduceMax", x, {}), 0) - lowest;
  const Value scale = b.Where(range > 0, range / 255, 1);
  auto to_byte = [&](Value whole) { return b.Cast(b.Op("Clip", {whole, 0, 255}), DType::kUint8); };
  const Value zero = b.Op("Round", {-lowest / scale});
  return Values{to_byte(b.Op("Round", {x / scale}) + zero), scale, to_byte(zero)};
}

// A scale or a zero point in float, shaped to broadcast against the node's first input.
Value Spread(Node node, Builder& b, int input) {
  const Value x = node.input(0);
  const Value parameter = b.Cast(Simplest(b, node.input(input)), DType::kFloat32);
  if (RankOf(parameter) == 0) return parameter;
  const int64_t axis = AxisOf(x, node.GetInt("axis", 1));
  const int64_t block = node.GetInt("block_size", 0);
  if (block > 0) return b.Gather(parameter, b.Arange(b.SizeOf(x, axis)) / block, axis);
  return b.Unsqueeze(parameter, Iota(1, RankOf(x) - axis));
}

Outcome DequantizeLinear(Node node, Builder& b) {
  Value x = b.Cast(node.input(0), DType::kFloat32);
  if (node.input(2)) x = x - Spread(node, b, 2);
  return b.CastLike(x * Spread(node, b, 1), node.output());
}

Outcome QuantizeLinear(Node node, Builder& b) {
  const DType dtype = TypeOf(node.output());
  Require(IsInteger(dtype) && BitWidth(dtype) >= 8, "it is quantized to {}", Name(dtype));
  Require(TypeOf(node.input(1)) == DType::kFloat32 && node.GetInt("precision", 0) <= 1,
          "it divides in another precision than float");
  Value steps = b.Op("Round", {b.Cast(node.input(0), DType::kFloat32) / Spread(node, b, 1)});
  if (node.input(2)) steps = steps + Spread(node, b, 2);
  const int64_t count = int64_t{1} << BitWidth(dtype);
  const int64_t lowest = IsUnsigned(dtype) ? 0 : -count / 2;
  return b.Cast(b.Op("Clip", {steps, lowest, lowest + count - 1}), dtype);
}

}  // namespace

void AddQuantized(Decompositions& table) {
  table["ConvInteger"] = {ConvInteger};
  table["DequantizeLinear"] = {DequantizeLinear, {}, /*is_for_old_opsets=*/false};
  table["QuantizeLinear"] = {QuantizeLinear, {}, /*is_for_old_opsets=*/false};
  table["DynamicQuantizeLinear"] = {DynamicQuantizeLinear};
  table["MatMulInteger"] = {MatMulInteger};
  table["QLinearConv"] = {QLinearConv};
  table["QLinearMatMul"] = {QLinearMatMul};
}

}  // namespace onnxmend::decompose
