#include "passes/aten/numerics.h"

#include <cmath>

namespace onnxmend::aten {

DType FloatType(DType dtype) { return IsFloat(dtype) ? dtype : DType::kFloat32; }

Value Widen(Builder& b, Value x) {
  return TypeOf(x) == DType::kFloat64 ? x : b.Cast(x, DType::kFloat32);
}

Value WidenInteger(Builder& b, Value x) {
  return IsFloat(TypeOf(x)) || BitWidth(x.dtype()) >= 32 ? x : b.Cast(x, DType::kInt32);
}

double LargestFinite(DType dtype) {
  if (dtype == DType::kFloat16) return 65504;
  if (dtype == DType::kBFloat16) return 0x1.fep127;
  if (dtype == DType::kFloat32) return std::numeric_limits<float>::max();
  return std::numeric_limits<double>::max();
}

Values SelfAndOther(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const Value other = args["other"];
  // Before there was type promotion, a number took the tensor's type.
  if (args.PredatesTorch({1, 3}) && self.rank() != 0 && other.rank() == 0)
    return {self, b.CastLike(other, self)};
  return b.Promote({self, other});
}

Value AsMask(Builder& b, const Arguments& args, Value truth) {
  return args.PredatesTorch({1, 2}) ? b.Cast(truth, DType::kUint8) : truth;
}

Value Unless(Builder& b, Value x, Value condition, const Operand& special) {
  if (condition.number() == 0.0) return x;
  return b.Where(condition, b.CastLike(special, x), x);
}

Value IsNaN(Builder& b, Value x) {
  return IsFloat(TypeOf(x)) ? b.Op("IsNaN", {x}) : b.Cast(Operand(false), DType::kBool);
}

// Unlike IsInf, this exists in every opset and for every float.
Value IsInf(Builder& b, Value x) {
  return IsFloat(TypeOf(x)) ? Abs(b, x) > LargestFinite(x.dtype())
                            : b.Cast(Operand(false), DType::kBool);
}

Value SignBit(Builder& b, Value x) {
  if (IsFloat(TypeOf(x))) return (x < 0) | (b.Op("Reciprocal", {x}) < 0);
  return x.dtype() == DType::kBool || IsUnsigned(x.dtype()) ? b.Cast(Operand(false), DType::kBool)
                                                            : x < 0;
}

Value Abs(Builder& b, Value x) {
  return x.dtype() == DType::kBool || IsUnsigned(x.dtype()) ? x : b.Op("Abs", {x});
}

Value Trunc(Builder& b, Value x) {
  return IsFloat(TypeOf(x)) ? b.Where(x < 0, b.Op("Ceil", {x}), b.Op("Floor", {x})) : x;
}

// Near 0, x / ((1 + x) - 1) makes up for the rounding of 1 + x.
Value Log1p(Builder& b, Value x) {
  const Value sum = x + 1;
  const Value rounded = sum - 1;
  const Value log = b.Op("Log", {sum});
  return b.Where(Abs(b, rounded) > 0, b.Where(x > 1, log, log * (x / rounded)), x);
}

// Near 0, exp(x) - 1 = 2t / (1 - t) with t = tanh(x / 2) does not cancel.
Value Expm1(Builder& b, Value x) {
  const Value t = b.Op("Tanh", {x * 0.5});
  return b.Where(Abs(b, x) < 0.5, t * 2 / (1 - t), b.Op("Exp", {x}) - 1);
}

Value LogAddExp(Builder& b, Value x, Value y) {
  // Equal infinities have no difference.
  const Value distance = b.Where(b.Equal(x, y), 0, Abs(b, x - y));
  return b.Max(x, y) + b.Op("Softplus", {-distance});
}

// Each half starts from its own end, so that both ends are met exactly.
Value Lerp(Builder& b, Value start, Value end, Value weight) {
  const Value span = end - start;
  auto from_start = [&] { return start + weight * span; };
  auto from_end = [&] { return end - span * (1 - weight); };
  if (const std::optional<double> known = weight.number())
    return std::abs(*known) < 0.5 ? from_start() : from_end();
  const Value near_start = from_start();
  const Value near_end = from_end();
  return b.Where(Abs(b, weight) < 0.5, near_start, near_end);
}

Value FloorDivide(Builder& b, Value x, Value y) {
  const auto is_natural = [](Value value) {
    const std::optional<std::vector<Dim>>& elements = value.facts().elements;
    return IsUnsigned(value.dtype()) ||
           (elements && elements->size() == 1 && Proven(AtLeast(elements->front(), 0)));
  };
  const Value truncated = x / y;
  if (is_natural(x) && is_natural(y)) return truncated;
  const Value rest = x - truncated * y;
  const Value was_rounded_up = is_natural(y) ? rest < 0 : b.Where(y < 0, rest > 0, rest < 0);
  return truncated - b.CastLike(was_rounded_up, truncated);
}

Value AtLeast1D(Builder& b, Value x) { return x.rank() == 0 ? b.Unsqueeze(x, {0}) : x; }

Value ScalarIfLike(Builder& b, Value result, Value x) {
  return x.rank() == 0 ? b.Reshape(result, {}) : result;
}

Values ForPowersOfTwo(Builder& b, Value limit, Values carried,
                      const std::function<Values(Value, const Values&)>& step) {
  Ints powers(63);
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = int64_t{1} << i;
  if (const std::optional<Ints> known = limit.ints()) {
    for (int64_t power : powers) {
      if (power < known->at(0)) carried = step(b.Cast(power, DType::kInt64), carried);
    }
    return carried;
  }
  const Value table = b.Cast(powers, DType::kInt64);
  const Value trips = b.Reduce("ReduceSum", b.Cast(table < limit, DType::kInt64), {});
  return b.Loop(trips, carried, [&](Value trip, const Values& values) {
    return step(b.Gather(table, trip, 0), values);
  });
}

}  // namespace onnxmend::aten
