#include "passes/custom/boxes.h"

#include <algorithm>

#include "onnxmend/analysis.h"

namespace onnxmend::custom {

void RequireSizes(Value x, const Ints& sizes, std::string_view what) {
  auto may_be = [](Dim dim, int64_t size) { return size < 0 || !Proven(!Equal(dim, size)); };
  Require(std::ranges::equal(DimsOf(x), sizes, may_be), "it takes {}, not {}", what,
          ToString(x.facts()));
}

int64_t FixedSize(Value x, int64_t axis, std::string_view what) {
  const std::optional<int64_t> size = DimsOf(x).at(AxisOf(x, axis)).constant();
  Require(size.has_value(), DeclineKind::kAdvised, "{} is not fixed; --input-shape may settle it",
          what);
  return size.value_or(0);
}

Value Column(Builder& b, Value x, int64_t index) { return b.Gather(x, index, AxisOf(x, -1)); }

Corners Split(Builder& b, Value boxes) {
  return {b.Slice(boxes, -1, 0, 2), b.Slice(boxes, -1, 2, 4)};
}

Value Join(Builder& b, const Corners& corners) {
  return b.Concat({corners.low, corners.high}, AxisOf(corners.low, -1));
}

Corners Sorted(Builder& b, const Corners& corners) {
  return {b.Min(corners.low, corners.high), b.Max(corners.low, corners.high)};
}

Corners Around(Value centre, Value size) {
  const Value half = size * 0.5;
  return {centre - half, centre + half};
}

Corners CountingBothEnds(const Corners& corners, bool both_ends) {
  return {corners.low, both_ends ? corners.high + 1 : corners.high};
}

Value Area(Builder& b, const Corners& corners) {
  const Value size = corners.high - corners.low;
  return Column(b, size, 0) * Column(b, size, 1);
}

}  // namespace onnxmend::custom
