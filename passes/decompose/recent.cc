// The operators that opsets 28 and 29 brought, and that few runtimes have yet.
#include <bit>

#include "passes/aten/numerics.h"
#include "passes/aten/scans.h"
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

Value Widened(Builder& b, Value x) { return b.Cast(x, WorkingFloat(x)); }

template <Value (*kFormula)(Builder&, Value)>
Outcome Elementwise(Node node, Builder& b) {
  return b.CastLike(kFormula(b, Widened(b, node.input(0))), node.input(0));
}

Outcome SwiGlu(Node node, Builder& b) {
  const Value gate = node.input(0);
  return gate * b.Op("Sigmoid", {gate * node.GetFloat("alpha", 1)}) * node.input(1);
}

Outcome GeGlu(Node node, Builder& b) {
  const Value gate = b.OpAt(20, 1, "Gelu", {Widened(b, node.input(0))}, node.attributes())[0];
  return b.CastLike(gate * Widened(b, node.input(1)), node.input(0));
}

Outcome LogCumSumExp(Node node, Builder& b) {
  auto add = [&](const Values& before, const Values& after) {
    return Values{aten::LogAddExp(b, before[0], after[0])};
  };
  const Values sums = aten::Scan(b, {Widened(b, node.input(0))}, node.GetInt("axis", 0), add);
  return b.CastLike(sums[0], node.input(0));
}

// Every group multiplies every row. Gathering a matrix for each row would take far more memory.
Outcome GroupedMatMul(Node node, Builder& b) {
  const Value x = Widened(b, node.input(0));
  const Value weights = Widened(b, node.input(1));
  Value products = b.Op(
      "MatMul", {x, node.GetInt("transB", 0) != 0 ? b.Transpose(weights, {0, 2, 1}) : weights});
  if (node.input(3)) products = products + b.Unsqueeze(Widened(b, node.input(3)), {1});
  const Value rows =
      b.Cast(node.input(2), DType::kInt64) * b.SizeOf(x, 0) + PositionsAlong(b, x, 0);
  return b.CastLike(b.Gather(b.Op("Flatten", {products}, {{"axis", 2}}), rows, 0), node.input(0));
}

// A group of codes is the digits of one number, which takes `bits` bits of the stream.
struct Packing {
  int64_t radix;
  int64_t group;
  int64_t bits;
};

Packing PackingOf(Node node) {
  const int64_t bits = node.GetInt("bits", 0);
  Require(bits >= 0 && bits <= 8, "its codes have {} bits", bits);
  const int64_t radix = node.GetInt("radix", int64_t{1} << bits);
  const int64_t group = node.GetInt("group_size", 1);
  Require(radix >= 2 && radix <= 256 && group >= 1,
          "it has no valid bits, or radix and group_size");
  int64_t count = 1;
  for (int64_t i = 0; i < group; ++i)
    Require(!__builtin_mul_overflow(count, radix, &count), "its groups do not fit in 63 bits");
  return {radix, group, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count - 1)))};
}

Value PowersOf(Builder& b, int64_t radix, int64_t count) {
  Ints powers = {1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
  return b.Vector({powers});
}

// Along the last axis, each number becomes `count` digits, the lowest first.
Value ToDigits(Builder& b, Value x, int64_t radix, int64_t count) {
  const Value digits =
      b.Op("Mod", {b.Unsqueeze(x, {RankOf(x)}) / PowersOf(b, radix, count), radix});
  return b.Reshape(digits, {b.ShapeOf(x, 0, RankOf(x) - 1), b.SizeOf(x, -1) * count});
}

// The reverse. Zeros fill the last number up.
Value FromDigits(Builder& b, Value x, int64_t radix, int64_t count) {
  const int64_t last = RankOf(x) - 1;
  const Value numbers = (b.SizeOf(x, last) + (count - 1)) / count;
  const Value missing = numbers * count - b.SizeOf(x, last);
  const Value whole =
      b.Concat({x, b.Full({b.ShapeOf(x, 0, last), missing}, 0, DType::kInt64)}, last);
  const Value digits =
      b.Reshape(whole, {b.ShapeOf(x, 0, last), numbers, count}) * PowersOf(b, radix, count);
  // ONNX Runtime sums int64 in double, which rounds. CumSum does not.
  return b.Gather(b.Op("CumSum", {digits, last + 1}), count - 1, last + 1);
}

Outcome Pack(Node node, Builder& b) {
  const auto [radix, group, bits] = PackingOf(node);
  const int64_t axis = node.GetInt("axis", -1);
  const Value codes = b.MoveAxis(b.Cast(node.input(0), DType::kInt64), axis, -1);
  const Value stream = ToDigits(b, FromDigits(b, codes, radix, group), 2, bits);
  const Value words = FromDigits(b, stream, 2, BitWidth(TypeOf(node.output())));
  return b.CastLike(b.MoveAxis(words, -1, axis), node.output());
}

Outcome Unpack(Node node, Builder& b) {
  const auto [radix, group, bits] = PackingOf(node);
  const int64_t axis = node.GetInt("axis", -1);
  const Value words = b.MoveAxis(b.Cast(node.input(0), DType::kInt64), axis, -1);
  const Value stream = ToDigits(b, words, 2, BitWidth(TypeOf(node.input(0))));
  const Value codes = ToDigits(b, FromDigits(b, stream, 2, bits), radix, group);
  return b.Cast(b.MoveAxis(b.Slice(codes, -1, 0, node.input(1)), -1, axis), DType::kUint8);
}

}  // namespace

void AddRecent(Decompositions& table) {
  table["Expm1"] = {Elementwise<aten::Expm1>};
  table["GeGLU"] = {GeGlu};
  table["GroupedMatMul"] = {GroupedMatMul};
  table["Log1p"] = {Elementwise<aten::Log1p>};
  table["LogCumSumExp"] = {LogCumSumExp};
  table["Pack"] = {Pack};
  table["SwiGLU"] = {SwiGlu};
  table["Unpack"] = {Unpack};
}

}  // namespace onnxmend::decompose
