#include "passes/legalize/windows.h"

#include <algorithm>
#include <cmath>

#include "onnxmend/rules.h"

namespace onnxmend {
namespace {

// Keeps the products of a window's numbers from overflowing.
constexpr int64_t kLargestNumber = INT32_MAX;

bool AllZero(const Ints& list) { return list == Ints(list.size()); }

Operand Lowest(DType dtype) {
  if (IsFloat(dtype)) return -INFINITY;
  return IsInteger(dtype) && !IsUnsigned(dtype) ? INT64_MIN >> (64 - BitWidth(dtype)) : 0;
}

Taps AxisTaps(Builder& b, Value size, const Window& window, int64_t i) {
  const int64_t stride = window.strides[i];
  const int64_t end_padding = window.EndPadding()[i];
  const bool pads_itself = window.auto_pad != Window::AutoPad::kNone;
  Value count = (size + (window.before[i] + end_padding - window.Span(i) + stride)) / stride;
  Value before = b.Cast(window.before[i], DType::kInt64);
  Value after = b.Cast(window.after[i], DType::kInt64);
  if (pads_itself) {
    count = (size + (stride - 1)) / stride;
    const Value total = b.Max((count - 1) * stride + window.Span(i) - size, 0);
    before = (total + (window.auto_pad == Window::AutoPad::kSameLower ? 1 : 0)) / 2;
    after = total - before;
  }
  const Value starts = b.Unsqueeze(b.Arange(count) * stride - before, {1});
  const Value places = starts + b.Arange(window.kernel[i]) * window.dilations[i];
  const Value stated = places < size + after;
  if (!pads_itself && window.before[i] == 0 && end_padding == 0) return {places, {}, stated};
  const Value clamped = b.Min(b.Max(places, 0), size - 1);
  return {clamped, b.Equal(clamped, places), stated};
}

}  // namespace

Window Window::Of(Node pool) {
  const Ints kernel = pool.GetInts("kernel_shape");
  const std::string auto_pad = pool.GetString("auto_pad", "NOTSET");
  const Ints none(2 * kernel.size());
  const Ints pads = auto_pad == "NOTSET" ? pool.GetInts("pads", none) : none;
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  Window window{.kernel = kernel,
                .strides = pool.GetInts("strides", Ints(kernel.size(), 1)),
                .dilations = pool.GetInts("dilations", Ints(kernel.size(), 1)),
                .before = {pads.begin(), middle},
                .after = {middle, pads.end()},
                .ceil_mode = pool.GetInt("ceil_mode", 0) != 0};
  if (auto_pad.starts_with("SAME")) {
    window.auto_pad = auto_pad == "SAME_LOWER" ? AutoPad::kSameLower : AutoPad::kSameUpper;
    window.ceil_mode = false;
  }
  window.Check();
  return window;
}

void Window::Check() const {
  auto check = [&](const Ints& list, int64_t least, std::string_view name) {
    auto fits = [=](int64_t number) { return number >= least && number <= kLargestNumber; };
    Require(!list.empty() && list.size() == kernel.size() && std::ranges::all_of(list, fits),
            "its {} must be one number for each axis, of at least {}", name, least);
  };
  check(kernel, 1, "kernel");
  check(strides, 1, "stride");
  check(dilations, 1, "dilation");
  check(before, 0, "padding");
  check(after, 0, "padding");
}

double Window::Volume() const {
  double volume = 1;
  for (const int64_t size : kernel) volume *= static_cast<double>(size);
  return volume;
}

bool Window::IsDilated() const { return dilations != Ints(kernel.size(), 1); }

Ints Window::EndPadding() const {
  Ints padding = after;
  for (int64_t i = 0; ceil_mode && i < rank(); ++i) {
    padding[i] = std::min(after[i] + strides[i] - 1, Span(i) - 1);
  }
  return padding;
}

Attributes Window::ToAttributes() const {
  Ints pads = before;
  std::ranges::copy(EndPadding(), std::back_inserter(pads));
  Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}};
  if (IsDilated()) attributes.emplace_back("dilations", dilations);
  return attributes;
}

std::vector<Taps> TapsOf(Builder& b, Value x, const Window& window) {
  std::vector<Taps> taps;
  for (int64_t i = 0; i < window.rank(); ++i) {
    taps.push_back(AxisTaps(b, b.SizeOf(x, i - window.rank()), window, i));
  }
  return taps;
}

Value AlignTable(Builder& b, Value table, Value x, int64_t axis) {
  const int64_t rank = RankOf(table);
  return b.Unsqueeze(table, Iota(rank, rank + RankOf(x) - axis - 1));
}

Value Take(Builder& b, Value x, int64_t axis, const Taps& taps, const Operand& fill) {
  const Value taken = b.Gather(x, taps.places, axis);
  if (!taps.inside) return taken;
  return b.Where(AlignTable(b, taps.inside, x, axis), taken, b.CastLike(fill, x));
}

Value Patches(Builder& b, Value x, const Window& window) {
  const std::vector<Taps> taps = TapsOf(b, x, window);
  Ints order = Iota(0, 2 + 2 * window.rank());
  for (int64_t i = 0; i < window.rank(); ++i) {
    x = Take(b, x, 2 + 2 * i, taps[i], 0);
    order[2 + i] = 3 + 2 * i;
    order[2 + window.rank() + i] = 2 + 2 * i;
  }
  return b.Transpose(x, order);
}

Values MaxOfTaps(Builder& b, Value x, const std::vector<Taps>& taps, bool with_indices) {
  const int64_t first = RankOf(x) - std::ssize(taps);
  const Value plane = SizeOfAxes(b, x, first);
  Value indices;
  if (with_indices) indices = b.Reshape(b.Arange(plane), {Ints(first, 1), b.ShapeOf(x, first)});
  for (int64_t axis = first; axis < RankOf(x); ++axis) {
    const Value taken = Take(b, x, axis, taps[axis - first], Lowest(TypeOf(x)));
    x = b.Reduce("ReduceMax", taken, {axis + 1});
    if (!with_indices) continue;
    // The least index among the largest, as not every runtime's ArgMax settles ties that way.
    const Value candidates = Take(b, indices, axis, taps[axis - first], plane);
    const Value loses = taken < b.Unsqueeze(x, {axis + 1});
    indices = b.Reduce("ReduceMin", b.Where(loses, plane, candidates), {axis + 1});
  }
  return {x, indices};
}

Value SumOfTaps(Builder& b, Value x, const std::vector<Taps>& taps) {
  const int64_t first = RankOf(x) - std::ssize(taps);
  for (int64_t axis = first; axis < RankOf(x); ++axis) {
    x = b.Reduce("ReduceSum", Take(b, x, axis, taps[axis - first], 0), {axis + 1});
  }
  return x;
}

Value MeanOfTaps(Builder& b, Value x, const std::vector<Taps>& taps, bool count_padding) {
  const int64_t first = RankOf(x) - std::ssize(taps);
  // A sum can overflow in half precision where the mean does not.
  const Value wide = TypeOf(x) == DType::kFloat16 ? b.Cast(x, DType::kFloat32) : x;
  Value counts = b.CastLike(1, wide);
  for (int64_t axis = first; axis < RankOf(x); ++axis) {
    const Taps& along = taps[axis - first];
    const Value counted = count_padding || !along.inside ? along.stated : along.inside;
    counts = counts * AlignTable(b, b.Reduce("ReduceSum", b.CastLike(counted, wide), {1}), x, axis);
  }
  return b.CastLike(SumOfTaps(b, wide, taps) / counts, x);
}

bool FitsPoolOperator(const Window& window, const Target& target) {
  // ONNX Runtime wants less padding than the kernel has taps, which dilation can exceed.
  return std::ranges::equal(window.EndPadding(), window.kernel, std::less()) &&
         window.auto_pad == Window::AutoPad::kNone &&
         !(window.IsDilated() && target.Minds(rules::kDilatedPool));
}

Values MaxPool(Builder& b, Value x, const Window& window, bool with_indices) {
  if (!IsFloat(TypeOf(x)) || !FitsPoolOperator(window, b.target()) ||
      (with_indices && b.target().Minds(rules::kMaxPoolIndices))) {
    return MaxOfTaps(b, x, TapsOf(b, x, window), with_indices);
  }
  if (!with_indices) return {b.Op("MaxPool", {x}, window.ToAttributes()), Value()};
  const Values both = b.MultiOp(2, "MaxPool", {x}, window.ToAttributes());
  return {both[0], b.Op("Mod", {both[1], SizeOfAxes(b, x, 2)})};
}

Value AveragePool(Builder& b, Value x, Window window, bool count_padding) {
  if (!IsFloat(TypeOf(x)) || window.IsDilated() || !FitsPoolOperator(window, b.target())) {
    return MeanOfTaps(b, x, TapsOf(b, x, window), count_padding);
  }
  Ints added = window.EndPadding();
  if (count_padding && added == window.after) return SumPool(b, x, window, window.Volume());
  if (count_padding && !(AllZero(window.before) && AllZero(window.after))) {
    // The operator counts all of its padding or none, so what does count becomes data.
    x = b.Op("Pad", {x, b.Vector({0, 0, window.before, 0, 0, window.after})});
    std::ranges::transform(added, window.after, added.begin(), std::minus());
    window = {window.kernel, window.strides, window.dilations, Ints(added.size()), added};
  }
  return b.Op("AveragePool", {x}, window.ToAttributes());
}

Value SumPool(Builder& b, Value x, const Window& window, double divisor) {
  if (!IsFloat(TypeOf(x)) || window.IsDilated() || !FitsPoolOperator(window, b.target())) {
    return SumOfTaps(b, x, TapsOf(b, x, window)) / b.CastLike(divisor, x);
  }
  Attributes attributes = window.ToAttributes();
  attributes.emplace_back("count_include_pad", 1);
  return b.Op("AveragePool", {x}, attributes) * (window.Volume() / divisor);
}

Value SizeOfAxes(Builder& b, Value x, int64_t from, int64_t to) {
  Value product = b.Cast(1, DType::kInt64);
  for (const int64_t axis : Iota(from, std::min(to, RankOf(x)))) {
    product = product * b.SizeOf(x, axis);
  }
  return product;
}

}  // namespace onnxmend
