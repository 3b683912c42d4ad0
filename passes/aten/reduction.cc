#include "passes/aten/reduction.h"

#include <algorithm>

#include "passes/aten/numerics.h"

namespace onnxmend::aten {

Reduction::Reduction(Builder& b, Value x, const Ints& axes, bool keep_axes)
    : b_(&b), keep_axes_(keep_axes) {
  constexpr size_t kMostReducedAxes = 1024;
  Require(axes.size() <= kMostReducedAxes, "it names {} axes", axes.size());
  for (int64_t axis : axes) {
    // A scalar answers to the axes of a vector.
    if (x.rank() == 0 && (axis == 0 || axis == -1)) continue;
    if (x.rank()) axis = AxisOf(x, axis);
    Require(std::ranges::count(axes_, axis) == 0, "it names axis {} twice", axis);
    axes_.push_back(axis);
  }
}

Reduction Reduction::Keeping() const {
  Reduction keeping = *this;
  keeping.keep_axes_ = true;
  return keeping;
}

Value Reduction::Apply(std::string_view op_type, Value x) const {
  const Value wide = WidenInteger(*b_, AtLeast1D(*b_, x));
  return b_->CastLike(b_->Reduce(op_type, wide, axes_, keep_axes_ && x.rank() != 0), x);
}

Value Reduction::Mean(Value x) const {
  const Value count = Count(x);
  // The standard leaves the mean of nothing open.
  if (count.number().value_or(0) > 0) return Apply("ReduceMean", x);
  const Value sum = Sum(Widen(*b_, x));
  return b_->CastLike(sum / b_->CastLike(count, sum), x);
}

// The standard does not say what becomes of a NaN, here and in ArgMax, and runtimes skip some.
Value Reduction::Extreme(Value x, bool largest) const {
  const Value extreme = Apply(largest ? "ReduceMax" : "ReduceMin", x);
  return IsFloat(x.dtype()) ? Unless(*b_, extreme, Any(IsNaN(*b_, x)), kNaN) : extreme;
}

Value Reduction::PlaceOfExtreme(Value x, bool largest) const {
  if (axes_.empty()) {
    const Value flat = b_->Reshape(x, {-1});
    const Value place = Reduction(*b_, flat, {0}).PlaceOfExtreme(flat, largest);
    return keep_axes_ ? b_->Unsqueeze(place, Iota(0, RankOf(x))) : place;
  }
  const Attributes attributes = {{"axis", axes_.front()}, {"keepdims", keep_axes_}};
  const Value place = b_->Op(largest ? "ArgMax" : "ArgMin", {WidenInteger(*b_, x)}, attributes);
  if (!IsFloat(x.dtype())) return place;
  const Value is_nan = IsNaN(*b_, x);
  return Unless(*b_, place, Any(is_nan),
                b_->Op("ArgMax", {b_->Cast(is_nan, DType::kInt32)}, attributes));
}

Value Reduction::Any(Value truth) const {
  return b_->Cast(Sum(b_->Cast(truth, DType::kInt32)), DType::kBool);
}

Value Reduction::Count(Value x) const {
  if (axes_.empty()) return b_->CountOf(x);
  Value count = b_->Cast(1, DType::kInt64);
  for (int64_t axis : axes_) count = count * b_->SizeOf(x, axis);
  return count;
}

Lower OverAll(Reducer reducer) {
  return [reducer = std::move(reducer)](Builder& b, const Arguments& args) {
    return reducer(b, args, Reduction(b, args["self"]));
  };
}

Lower OverDims(Reducer reducer) {
  return [reducer = std::move(reducer)](Builder& b, const Arguments& args) {
    return reducer(b, args, Reduction(b, args["self"], args.IntList("dim"), args.Bool("keepdim")));
  };
}

}  // namespace onnxmend::aten
