// What the lowerings of network layers share.
#pragma once

#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"
#include "passes/foreign/arguments.h"

namespace onnxmend::aten {

inline bool IsResultUsed(const Arguments& args, int result) {
  return args.node().output(result).use_count() > 0;
}

// Layers also take an input without its batch axis. Returns the axes to unsqueeze: {0} or none.
inline Ints MissingBatch(Value x, int64_t batched_rank) {
  Require(RankOf(x) == batched_rank || RankOf(x) == batched_rank - 1,
          "its input has rank {}, not {} or {}", RankOf(x), batched_rank - 1, batched_rank);
  return Iota(0, batched_rank - RankOf(x));
}

// One scalar for each of `count` axes.
inline Values SizesOf(Builder& b, const Arguments& args, std::string_view name, int64_t count) {
  Require(LengthOf(args[name]) == count, "its argument '{}' does not have {} items", name, count);
  const Value list = b.Vector({args[name]});
  Values sizes;
  for (int64_t i = 0; i < count; ++i) sizes.push_back(b.Gather(list, i, 0));
  return sizes;
}

// x times the transposed weight, plus the bias unless that is null.
inline Value Project(Builder& b, Value x, Value weight, Value bias) {
  const Value product = b.Op("MatMul", {x, b.Transpose(b.CastLike(weight, x), {1, 0})});
  return bias ? product + b.CastLike(bias, x) : product;
}

// normalization.cc: over the last `axes` axes. The weight and the bias may be null.
Value LayerNorm(Builder& b, Value x, int64_t axes, Value weight, Value bias, double eps);

// dropout.cc: zeroes elements at random, and scales the rest.
Value Drop(Builder& b, Value x, double probability);

}  // namespace onnxmend::aten
