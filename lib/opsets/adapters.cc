#include "lib/opsets/adapters.h"

#include <algorithm>

namespace onnxmend {

Ints RequireInts(Value value, std::string_view what) {
  if (value.shape() == Shape{0}) return {};
  const std::optional<Ints> list = value.ints();
  Require(list.has_value(), "older opsets need its {} as a constant", what);
  return *list;
}

void CountAxesFromFront(Node node) {
  auto count = [&](int64_t axis) {
    if (axis >= 0) return axis;
    const bool adds_axes = node.Is("Unsqueeze") || node.Is("OneHot");
    return AxisOf(adds_axes ? node.output() : node.input(0), axis);
  };
  if (const int64_t axis = node.GetInt("axis", 0); axis < 0)
    node.SetAttribute({"axis", count(axis)});
  Ints axes = node.GetInts("axes");
  std::ranges::transform(axes, axes.begin(), count);
  std::ranges::sort(axes);
  if (axes != node.GetInts("axes")) node.SetAttribute({"axes", axes});
}

Value SpreadOverAxes(Builder& b, Value partial, Value defaults, Value x, const Ints& axes,
                     int64_t halves) {
  const int64_t rank = RankOf(x);
  Ints picks = Iota(0, halves * rank);
  for (int64_t half = 0, next = halves * rank; half < halves; ++half) {
    for (const int64_t axis : axes) picks[half * rank + AxisOf(x, axis)] = next++;
  }
  return b.Gather(b.Concat({defaults, partial}, 0), picks, 0);
}

}  // namespace onnxmend
