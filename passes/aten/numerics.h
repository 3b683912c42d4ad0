// Small formulas with PyTorch's types and edge cases, which several families share.
#pragma once

#include <functional>
#include <limits>

#include "passes/foreign/arguments.h"

namespace onnxmend::aten {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The type of a result that must be a float: float32 for integers and booleans.
DType FloatType(DType dtype);
// To float32, unless it is a double: PyTorch rounds to half precision only once, at the end.
Value Widen(Builder& b, Value x);
// To int32, if it is a boolean or a narrower integer, which few operators take.
Value WidenInteger(Builder& b, Value x);
double LargestFinite(DType dtype);

// The arguments `self` and `other`, in the type that they are combined in.
Values SelfAndOther(Builder& b, const Arguments& args);
// A boolean result in the exporter's type for masks, which was uint8 until PyTorch 1.2.
Value AsMask(Builder& b, const Arguments& args, Value truth);

// `x`, but `special` where the condition holds. If it is known never to, nothing is built and the
// condition is not broadcast.
Value Unless(Builder& b, Value x, Value condition, const Operand& special);

// These three give a scalar `false` for a type that has no such values.
Value IsNaN(Builder& b, Value x);
Value IsInf(Builder& b, Value x);
// True for -0 as well.
Value SignBit(Builder& b, Value x);

Value Abs(Builder& b, Value x);
Value Trunc(Builder& b, Value x);
Value Log1p(Builder& b, Value x);
Value Expm1(Builder& b, Value x);
Value LogAddExp(Builder& b, Value x, Value y);
Value Lerp(Builder& b, Value start, Value end, Value weight);
// Of integers.
Value FloorDivide(Builder& b, Value x, Value y);

// PyTorch takes a scalar for a vector of one element wherever it expects an axis.
Value AtLeast1D(Builder& b, Value x);
// Undoes that for a result computed from `x`.
Value ScalarIfLike(Builder& b, Value result, Value x);

// Runs `step` for each power of two below `limit`, in ascending order. It gets the power and the
// carried values, and returns the next ones. This is a Loop only if the limit is not a constant.
Values ForPowersOfTwo(Builder& b, Value limit, Values carried,
                      const std::function<Values(Value, const Values&)>& step);

}  // namespace onnxmend::aten
