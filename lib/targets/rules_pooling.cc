// AveragePool, LpPool and MaxPool.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "lib/targets/rule.h"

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

Detail Dilated(Node pool, const Survey& /*unused*/) {
  return DetailIf(std::ranges::any_of(pool.GetInts("dilations"), [](int64_t d) { return d != 1; }),
                  "it has dilations");
}

Detail HasIndices(Node pool, const Survey& /*unused*/) {
  return DetailIf(pool.num_outputs() > 1, "it has an Indices output");
}

// ONNX Runtime infers shapes by the old formula, and stops where that contradicts another operand.
Detail InferenceConflicts(Node pool, const Survey& /*unused*/) {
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

Detail LastWindow(Node pool, const Survey& survey) {
  if (pool.opset() >= 22 && survey.target.IsOnnxRuntime()) return std::nullopt;
  return DetailIf(std::ranges::any_of(CeilModeSlides(pool), &Slide::MayStartInPadding),
                  "its last window may start in the padding, where only some runtimes drop it");
}

Detail UnlikePyTorch(Node pool, const Survey& survey) {
  if (survey.options.Assumes("pytorch-pooling") || survey.model.producer_name() != "pytorch")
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

void AddPoolingRules(Rules& rules) {
  const std::vector<std::string_view> pools = {"AveragePool", "LpPool", "MaxPool"};
  rules.push_back({.id = "dilated-pool",
                   .title = "pool with dilations",
                   .message = "This version of TensorRT does not support dilations other than 1",
                   .source = "onnx-tensorrt, importerUtils.cpp",
                   .applies = OnTensorRT,
                   .op_types = pools,
                   .check_node = Dilated});
  rules.push_back({.id = "max-pool-indices",
                   .title = "MaxPool with indices",
                   .source = "onnx-tensorrt, onnxOpImporters.cpp",
                   .applies = OnTensorRT,
                   .op_types = {"MaxPool"},
                   .check_node = HasIndices});
  rules.push_back({.id = "ceil-mode-inference",
                   .title = "pool whose size is inferred wrongly",
                   .message = "[ShapeInferenceError] Incompatible dimensions",
                   .source = "measured in ONNX Runtime 1.26",
                   .applies = OnOnnxRuntime,
                   .op_types = pools,
                   .check_node = InferenceConflicts});
  rules.push_back({.id = "ceil-mode-last-window",
                   .title = "pool whose last window runtimes disagree on",
                   .severity = Severity::kWarning,
                   .source = "measured with ONNX 1.22 and ONNX Runtime 1.26",
                   .op_types = pools,
                   .check_node = LastWindow});
  rules.push_back({.id = "pytorch-pooling",
                   .title = "average with ceil_mode that may differ from PyTorch's",
                   .severity = Severity::kWarning,
                   .source = "measured with torch 1.13 and ONNX Runtime 1.26",
                   .op_types = {"AveragePool"},
                   .check_node = UnlikePyTorch,
                   .about_the_export = true});
}

}  // namespace onnxmend
