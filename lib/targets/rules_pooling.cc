// AveragePool, LpPool and MaxPool.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

// The window along one axis.
struct Slide {
  int64_t axis;
  int64_t span;
  int64_t stride;
  int64_t before;
  int64_t after;
  std::optional<int64_t> size;

  // By the formula that keeps every window.
  int64_t LastStart() const {
    return (*size + before + after - span + stride - 1) / stride * stride;
  }
  bool MayStartInPadding() const {
    return size ? LastStart() >= *size + before : after + stride > span;
  }
  bool MayOverhang() const {
    if (!size) return stride > 1 && after + 1 < span;
    return !MayStartInPadding() && LastStart() + span > *size + before + after;
  }
};

// Empty unless the pool has ceil_mode and its lists make sense.
std::vector<Slide> CeilModeSlides(Node pool) {
  if (pool.GetInt("ceil_mode", 0) == 0 || pool.GetString("auto_pad", "").starts_with("SAME"))
    return {};
  const Ints kernel = pool.GetInts("kernel_shape");
  const size_t n = kernel.size();
  const Ints strides = pool.GetInts("strides", Ints(n, 1));
  const Ints dilations = pool.GetInts("dilations", Ints(n, 1));
  const Ints pads = pool.GetInts("pads", Ints(2 * n));
  auto fits = [](const Ints& list, size_t length, int64_t least) {
    return list.size() == length &&
           std::ranges::all_of(list, [=](int64_t i) { return i >= least && i <= INT32_MAX; });
  };
  if (!fits(kernel, n, 1) || !fits(strides, n, 1) || !fits(dilations, n, 1) ||
      !fits(pads, 2 * n, 0))
    return {};
  const std::optional<Shape>& shape = pool.input(0).shape();
  std::vector<Slide> slides;
  for (size_t i = 0; i < n; ++i) {
    slides.push_back({std::ssize(slides) + 2, (kernel[i] - 1) * dilations[i] + 1, strides[i],
                      pads[i], pads[i + n],
                      shape && shape->size() == n + 2 ? (*shape)[i + 2].constant() : std::nullopt});
  }
  return slides;
}

Detail Dilated(Node pool) { return DetailIf(IsDilated(pool), "it has dilations"); }

Detail HasIndices(Node pool) {
  return DetailIf(pool.num_outputs() > 1, "it has an Indices output");
}

// ONNX Runtime infers shapes by the old formula, and stops where that contradicts another operand.
Detail InferenceConflicts(Node pool) {
  const Value y = pool.output();
  if (pool.opset() >= 22) return std::nullopt;
  for (const Slide& slide : CeilModeSlides(pool)) {
    if (!slide.size || !slide.MayStartInPadding() || !y.rank() || y.rank() != pool.input(0).rank())
      continue;
    const Dim size = (*y.shape())[slide.axis];
    for (const Use& use : y.uses()) {
      const bool broadcasts =
          std::ranges::any_of(std::array{"Add", "Div", "Max", "Mul", "Sub", "Sum"},
                              [&](const char* op) { return use.node.Is(op); });
      const bool joins = use.node.Is("Concat") && use.node.GetInt("axis", 0) == 1;
      for (Value other : use.node.inputs()) {
        const bool is_unaffected = other.rank() == y.rank() && !other.producer().Is(pool.op_type());
        if (is_unaffected && (joins || (broadcasts && size != 1)) &&
            (*other.shape())[slide.axis] == size) {
          return fmt::format("axis {} has size {}, and is inferred as one more", slide.axis,
                             size.ToString());
        }
      }
    }
  }
  return std::nullopt;
}

Detail LastWindow(Node pool) {
  return DetailIf(std::ranges::any_of(CeilModeSlides(pool), &Slide::MayStartInPadding),
                  "its last window may start in the padding, where only some runtimes drop it");
}

Detail OverhangingWindow(Node pool) {
  return DetailIf(pool.GetInt("count_include_pad", 0) != 0 &&
                      std::ranges::any_of(CeilModeSlides(pool), &Slide::MayOverhang),
                  "its last window may end beyond the padding, which only some runtimes count");
}

Detail UnlikePyTorch(Node pool, const RuleContext& context) {
  if (context.options.Assumes("pytorch-pooling") || context.model.producer_name() != "pytorch")
    return std::nullopt;
  const std::vector<Slide> slides = CeilModeSlides(pool);
  if (pool.FindAttribute("count_include_pad")) {
    return DetailIf(pool.GetInt("count_include_pad", 0) != 0 && pool.opset() < 19 &&
                        std::ranges::any_of(slides, &Slide::MayOverhang),
                    "it divides a window that overhangs by the whole kernel, and PyTorch does not; "
                    "--assume pytorch-pooling follows PyTorch");
  }
  const Node pad = pool.input(0).producer();
  const Ints pads = pad.Is("Pad") ? pad.GetIntsOrInput("pads", 1).value_or(Ints()) : Ints();
  auto keeps_a_window_more = [&](Slide slide) {
    if (pads.size() != 2 * (slides.size() + 2)) return false;
    const int64_t amount = pads[slide.axis];
    if (amount <= 0 || amount > slide.span / 2) return false;
    slide.before = slide.after = amount;
    if (slide.size) *slide.size -= 2 * amount;
    return slide.MayStartInPadding();
  };
  return DetailIf(std::ranges::any_of(slides, keeps_a_window_more),
                  "if the Pad before it is the pool's own padding, it keeps a last window that "
                  "PyTorch drops; --assume pytorch-pooling follows PyTorch");
}

}  // namespace

RuleDefs PoolingRules() {
  using enum Severity;
  const std::vector<std::string> pools = {"AveragePool", "LpPool", "MaxPool"};
  return {
      {rules::kDilatedPool, "pool with dilations", pools, Dilated},
      {rules::kMaxPoolIndices, "MaxPool with indices", {"MaxPool"}, HasIndices},
      {rules::kCeilModeInference, "pool whose size is inferred wrongly", pools, InferenceConflicts},
      {rules::kCeilModeLastWindow, "pool whose last window runtimes disagree on", pools, LastWindow,
       kWarning, "", kMeasured},
      {rules::kCeilModeDivisor,
       "average whose last divisor runtimes disagree on",
       {"AveragePool"},
       OverhangingWindow,
       kWarning,
       "",
       kMeasured},
      {"pytorch-pooling",
       "average with ceil_mode that may differ from PyTorch's",
       {"AveragePool"},
       UnlikePyTorch,
       kWarning,
       "",
       "measured with torch 1.13 and ONNX Runtime 1.26",
       /*about_the_export=*/true},
  };
}

}  // namespace onnxmend
