// Operators on truth values and on bits.
#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

constexpr int kBitwiseOpset = 18;

Value Bitwise(Builder& b, const std::string& op_type, const Arguments& args) {
  const Values both = SelfAndOther(b, args);
  if (both[0].dtype() == DType::kBool) return b.Op(op_type, {both[0], both[1]});
  Require(IsInteger(both[0].dtype()), "{} has no bitwise operators", Name(both[0].dtype()));
  // Old models combine uint8 masks, which need no newer opset.
  const auto truth_of = [](Value x) {
    const Value source = x.producer().Is("Cast") ? x.producer().input(0) : x;
    return source.dtype() == DType::kBool ? source : Value();
  };
  if (truth_of(both[0]) && truth_of(both[1]))
    return b.CastLike(b.Op(op_type, {truth_of(both[0]), truth_of(both[1])}), both[0]);
  return b.OpAt(kBitwiseOpset, 1, "Bitwise" + op_type, {both[0], both[1]}).front();
}

Outcome BitwiseNot(Builder& /*unused*/, const Arguments& args) {
  const Value x = args["self"];
  if (TypeOf(x) == DType::kBool) return ~x;
  Require(IsInteger(x.dtype()), "{} has no bitwise operators", Name(x.dtype()));
  return -1 - x;
}

// ONNX's BitShift takes only unsigned types, so shifts multiply and divide. A count that is
// negative or beyond `most` shifts every bit out.
struct Shift {
  Shift(Builder& b, Value count, int64_t most) {
    Ints powers;
    for (int64_t i = 0; i <= most; ++i) powers.push_back(static_cast<int64_t>(uint64_t{1} << i));
    const Value index = b.Cast(count, DType::kInt64);
    is_total = (index < 0) | (index > most);
    factor = b.Gather(b.CastLike(powers, count), Unless(b, index, is_total, 0), 0);
  }

  Value factor;
  Value is_total;
};

Outcome ShiftLeft(Builder& b, const Arguments& args) {
  const Values both = SelfAndOther(b, args);
  const Value x = both[0];
  Require(IsInteger(x.dtype()), "{} cannot be shifted", Name(x.dtype()));
  const Shift shift(b, both[1], BitWidth(x.dtype()) - 1);
  return Unless(b, x * shift.factor, shift.is_total, 0);
}

Outcome ShiftRight(Builder& b, const Arguments& args) {
  const Values both = SelfAndOther(b, args);
  const Value x = both[0];
  Require(IsInteger(x.dtype()), "{} cannot be shifted", Name(x.dtype()));
  const Shift shift(b, both[1], BitWidth(x.dtype()) - (IsUnsigned(x.dtype()) ? 1 : 2));
  return Unless(b, FloorDivide(b, x, shift.factor), shift.is_total, 0 - b.CastLike(x < 0, x));
}

}  // namespace

void AddBitwise(Lowerings& lowerings) {
  const std::string pair = "(Tensor self, Tensor other)";
  const auto add = [&](const std::string& name, const char* op_type) {
    lowerings.Add("logical_" + name + pair, [op_type](Builder& b, const Arguments& args) {
      return b.Op(op_type,
                  {b.Cast(args["self"], DType::kBool), b.Cast(args["other"], DType::kBool)});
    });
    lowerings.Add("bitwise_" + name + pair, [op_type](Builder& b, const Arguments& args) {
      return Bitwise(b, op_type, args);
    });
  };
  add("and", "And");
  add("or", "Or");
  add("xor", "Xor");
  lowerings.Add("logical_not(Tensor self)", [](Builder& b, const Arguments& args) {
    return ~b.Cast(args["self"], DType::kBool);
  });
  lowerings.Add("bitwise_not(Tensor self)", BitwiseNot);
  lowerings.Add("bitwise_left_shift" + pair, ShiftLeft, "integers only");
  lowerings.Add("bitwise_right_shift" + pair, ShiftRight, "integers only");
}

}  // namespace onnxmend::aten
