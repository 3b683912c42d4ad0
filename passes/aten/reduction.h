// Some axes of a tensor, and the ways to reduce over them.
#pragma once

#include <functional>
#include <string_view>

#include "passes/foreign/lowerings.h"

namespace onnxmend::aten {

// Its methods take any tensor of the rank of the one that it was made for.
class Reduction {
 public:
  // No axes means all.
  Reduction(Builder& b, Value x, const Ints& axes = {}, bool keep_axes = false);

  // The same, with results that broadcast against the tensor.
  Reduction Keeping() const;

  // `op_type` is "ReduceSum" or the like.
  Value Apply(std::string_view op_type, Value x) const;
  Value Sum(Value x) const { return Apply("ReduceSum", x); }
  // NaN for no elements.
  Value Mean(Value x) const;
  // The largest or smallest element, or NaN if there is one.
  Value Extreme(Value x, bool largest) const;
  // The first place of that, over one axis or over all.
  Value PlaceOfExtreme(Value x, bool largest) const;
  Value Any(Value truth) const;
  Value All(Value truth) const { return ~Any(~truth); }
  // How many elements go into each result, as an int64 scalar.
  Value Count(Value x) const;

 private:
  Builder* b_;
  Ints axes_;
  bool keep_axes_;
};

using Reducer = std::function<Outcome(Builder&, const Arguments&, const Reduction&)>;

// Reduces `self` as a whole.
Lower OverAll(Reducer reducer);
// Reduces it as the arguments `dim` and `keepdim` say.
Lower OverDims(Reducer reducer);

}  // namespace onnxmend::aten
