// Standard pools that runtimes refuse, or read in different ways.
//
// With ceil_mode, frameworks and ONNX Runtime drop a last window that starts in the padding, while
// the formula of the opsets before 22 keeps it. And an average that counts its padding divides a
// window that overhangs by the whole kernel in ONNX Runtime before opset 19, and by the part within
// the padding from then on. Written with padding in place of ceil_mode, a pool has one meaning.
#include <algorithm>

#include "passes/legalize/windows.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

constexpr int kClipsDivisorFrom = 19;

bool CountsPadding(Node pool) { return pool.GetInt("count_include_pad", 0) != 0; }

// Whether ceil_mode may give a last window that starts beyond the data.
bool MayStartInPadding(Node pool, const Window& window) {
  for (int64_t i = 0; window.ceil_mode && i < window.rank(); ++i) {
    if (window.after[i] + window.strides[i] <= window.Span(i)) continue;
    if (pool.input(0).rank() != window.rank() + 2) return true;
    const Dim end = DimsOf(pool.input(0)).at(i + 2) + window.before[i];
    const int64_t stride = window.strides[i];
    const Dim last = FloorDiv(end + window.after[i] - window.Span(i) + stride - 1, stride) * stride;
    if (!Proven(!AtLeast(last, end))) return true;
  }
  return false;
}

// Whether it may give one that ends beyond the padding.
bool MayOverhang(Node pool, const Window& window) {
  if (!window.ceil_mode || window.EndPadding() == window.after) return false;
  if (pool.input(0).rank() != window.rank() + 2) return true;
  return std::ranges::any_of(Iota(0, window.rank()), [&](int64_t i) {
    const Dim slack =
        DimsOf(pool.input(0)).at(i + 2) + window.before[i] + window.after[i] - window.Span(i);
    return FloorDiv(slack, window.strides[i]) * window.strides[i] != slack;
  });
}

// The standard's indices count through batch and channels too.
Value StandardIndices(Builder& b, Node pool, Value indices) {
  const Value x = pool.input(0);
  const Value plane = SizeOfAxes(b, x, 2);
  if (pool.GetInt("storage_order", 0) != 0) {
    Operands reversed_sizes;
    for (int64_t axis = RankOf(x) - 1; axis >= 2; --axis) {
      reversed_sizes.emplace_back(b.SizeOf(x, axis));
    }
    const Value column_major = b.Op("Transpose", {b.Reshape(b.Arange(plane), reversed_sizes)});
    indices = b.Gather(b.Reshape(column_major, {plane}), indices, 0);
  }
  const Value planes = b.Arange(SizeOfAxes(b, x, 0, 2));
  return indices + b.Reshape(planes * plane, {b.ShapeOf(x, 0, 2), Ints(RankOf(x) - 2, 1)});
}

Outcome RebuildPool(Node pool, Builder& b, const Window& window) {
  const Value x = pool.input(0);
  if (pool.Is("AveragePool")) {
    if (!CountsPadding(pool) || pool.opset() >= kClipsDivisorFrom) {
      return AveragePool(b, x, window, CountsPadding(pool));
    }
    return SumPool(b, x, window, window.Volume());
  }
  if (pool.Is("LpPool")) {
    const int64_t p = pool.GetInt("p", 2);
    Require(p > 0, "its p is {}", p);
    const Value powers = b.Op("Pow", {b.Op("Abs", {x}), b.CastLike(p, x)});
    return b.Op("Pow", {SumPool(b, powers, window, 1), b.CastLike(1.0 / p, x)});
  }
  const bool with_indices = pool.output(1).use_count() > 0;
  Values results = MaxPool(b, x, window, with_indices);
  if (with_indices) results[1] = StandardIndices(b, pool, results[1]);
  return results;
}

Outcome Decomposed(Node pool, Builder& b) { return RebuildPool(pool, b, Window::Of(pool)); }

// With no pool at all.
Outcome ByTaps(Node pool, Builder& b) {
  const Value x = pool.input(0);
  const Window window = Window::Of(pool);
  const std::vector<Taps> taps = TapsOf(b, x, window);
  if (pool.Is("AveragePool")) {
    if (!CountsPadding(pool) || pool.opset() >= kClipsDivisorFrom)
      return MeanOfTaps(b, x, taps, CountsPadding(pool));
    return SumOfTaps(b, x, taps) / window.Volume();
  }
  const bool with_indices = pool.output(1).use_count() > 0;
  Values results = MaxOfTaps(b, x, taps, with_indices);
  if (with_indices) results[1] = StandardIndices(b, pool, results[1]);
  return results;
}

Outcome CeilMode(Node pool, Builder& b) {
  const Window window = Window::Of(pool);
  const bool divisor_varies = CountsPadding(pool) && MayOverhang(pool, window);
  if (!divisor_varies && !MayStartInPadding(pool, window)) return NoMatch();
  if (CountsPadding(pool) || !FitsPoolOperator(window, b.target()))
    return RebuildPool(pool, b, window);
  for (Attribute& attribute : window.ToAttributes()) pool.SetAttribute(std::move(attribute));
  for (const char* name : {"auto_pad", "ceil_mode"}) pool.RemoveAttribute(name);
  return Updated();
}

// The amounts, if the node is the Pad that torch 1.x writes for a pool's own padding.
std::optional<Ints> PoolsOwnPadding(Node pad, const Window& window) {
  const Ints none(window.rank());
  if (!pad.Is("Pad") || window.before != none || window.after != none) return std::nullopt;
  const bool fills_zeros = pad.GetString("mode", "constant") == "constant" &&
                           pad.GetFloat("value", 0) == 0 &&
                           (!pad.input(2) || pad.input(2).number() == 0.0);
  const Ints pads = pad.GetIntsOrInput("pads", 1).value_or(Ints());
  if (!fills_zeros || pad.input(3) || std::ssize(pads) != 2 * (window.rank() + 2))
    return std::nullopt;
  const auto middle = pads.begin() + window.rank() + 2;
  const Ints amounts(pads.begin() + 2, middle);
  auto is_allowed = [](int64_t amount, int64_t kernel) {
    return amount >= 0 && amount <= kernel / 2;
  };
  const bool fits = pads[0] == 0 && pads[1] == 0 && std::equal(pads.begin(), middle, middle) &&
                    std::ranges::equal(amounts, window.kernel, is_allowed);
  return fits ? std::optional(amounts) : std::nullopt;
}

// The result has no ceil_mode even where the Pad adds nothing: once that Pad is removed, a second
// run would take the model's own padding before it for the pool's.
Outcome AsPyTorchMeant(Node pool, Builder& b) {
  if (!b.options().Assumes("pytorch-pooling") || pool.GetInt("ceil_mode", 0) == 0) return NoMatch();
  Window window = Window::Of(pool);
  if (!window.ceil_mode) return NoMatch();
  if (CountsPadding(pool)) return AveragePool(b, pool.input(0), window, true);
  // Exporters that write this attribute write no Pad.
  if (pool.FindAttribute("count_include_pad")) return NoMatch();
  const Node pad = pool.input(0).producer();
  const std::optional<Ints> padding = PoolsOwnPadding(pad, window);
  if (!padding) return NoMatch();
  window.before = window.after = *padding;
  return AveragePool(b, pad.input(0), window, true);
}

}  // namespace

Pass ReadPoolsAsPyTorch() {
  Pass pass = PatternPass(
      "pytorch-pooling",
      "Under --assume pytorch-pooling, gives averages with ceil_mode PyTorch's last window.",
      {{{"AveragePool"}, "AveragePool given PyTorch's last window", AsPyTorchMeant}});
  // Before the clean-up removes a Pad of zeros, which tells that the pool had no padding.
  pass.stage = Pass::Stage::kPrepare;
  return pass;
}

Pass LegalizePools() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  const std::vector<std::string> pools = {"AveragePool", "LpPool", "MaxPool"};
  return RepairPass(
      "legalize-pools",
      "Writes ceil_mode as padding, and decomposes the pools that the target lacks.",
      {{{kDilatedPool, kMaxPoolIndices, kTooNew, kOperatorForm},
        pools,
        "pool decomposed",
        Decomposed},
       {{kUnsupportedOperator, kOperatorType}, {"LpPool"}, "pool decomposed", Decomposed},
       {{kUnsupportedOperator, kOperatorForm},
        {"AveragePool", "MaxPool"},
        "pool written as Gathers",
        ByTaps},
       {{kCeilModeLastWindow, kCeilModeDivisor, kCeilModeInference},
        pools,
        "pool's ceil_mode written as padding",
        CeilMode}});
}

}  // namespace onnxmend
