#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

struct Window {
  Window(const Arguments& args, Ints dilation)
      : kernel(args.IntList("kernel_size")),
        strides(args.IntList("stride").empty() ? kernel : args.IntList("stride")),
        padding(args.IntList("padding")),
        dilations(std::move(dilation)),
        ceil_mode(args.Bool("ceil_mode")) {}

  int64_t Span(size_t i) const { return (kernel[i] - 1) * dilations.at(i) + 1; }

  // PyTorch's ceil_mode drops a last window that would start in the padding, and ONNX's keeps it
  // before opset 22. So it is written as more padding at the end, which means the same everywhere:
  // enough to complete any window, but no more than one that starts on the last element needs.
  Ints EndPadding() const {
    Ints after = padding;
    for (size_t i = 0; ceil_mode && i < after.size(); ++i) {
      after[i] = std::min(padding[i] + strides.at(i) - 1, Span(i) - 1);
    }
    return after;
  }

  Attributes ToAttributes(Ints before, const Ints& after) const {
    before.insert(before.end(), after.begin(), after.end());
    Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}, {"pads", before}};
    if (dilations != Ints(kernel.size(), 1)) attributes.emplace_back("dilations", dilations);
    return attributes;
  }

  Ints kernel;
  Ints strides;
  Ints padding;
  Ints dilations;
  bool ceil_mode;
};

// PyTorch's pools also take an input without its batch axis.
template <typename Pool>
Value WithBatch(Builder& b, Value x, const Window& window, Pool pool) {
  const Ints added = Iota(0, std::ssize(window.kernel) + 2 - RankOf(x));
  return b.Squeeze(pool(b.Unsqueeze(x, added)), added);
}

Value PadSpatially(Builder& b, Value x, const Ints& before, const Ints& after, double fill) {
  if (before == Ints(before.size()) && after == before) return x;
  return b.Op("Pad", {x, b.Vector({0, 0, before, 0, 0, after}), fill});
}

Outcome MaxPool(Builder& b, const Arguments& args) {
  const Window window(args, args.IntList("dilation"));
  const Ints after = window.EndPadding();
  const Ints none(after.size());
  return WithBatch(b, args["self"], window, [&](Value x) {
    // ONNX Runtime wants less padding than the kernel has taps, which dilation can exceed.
    if (std::ranges::equal(after, window.kernel, std::less())) {
      return b.Op("MaxPool", {x}, window.ToAttributes(window.padding, after));
    }
    return b.Op("MaxPool", {PadSpatially(b, x, window.padding, after, -INFINITY)},
                window.ToAttributes(none, none));
  });
}

Outcome AveragePool(Builder& b, const Arguments& args) {
  const Window window(args, Ints(args.IntList("kernel_size").size(), 1));
  const Ints after = window.EndPadding();
  return WithBatch(b, args["self"], window, [&](Value x) {
    Attributes attributes = window.ToAttributes(window.padding, after);
    const bool has_divisor = args.Has("divisor_override");
    if (has_divisor || (args.Bool("count_include_pad") && after == window.padding)) {
      attributes.emplace_back("count_include_pad", 1);
    } else if (args.Bool("count_include_pad")) {
      // The stated padding counts, and what ceil_mode adds does not.
      Ints extra = after;
      std::ranges::transform(after, window.padding, extra.begin(), std::minus());
      x = PadSpatially(b, x, window.padding, window.padding, 0);
      attributes = window.ToAttributes(Ints(after.size()), extra);
    }
    const Value mean = b.Op("AveragePool", {x}, attributes);
    if (!has_divisor) return mean;
    const auto taps =
        static_cast<double>(*Product({window.kernel.begin(), window.kernel.end()}).constant());
    return mean * (taps / args.Float("divisor_override"));
  });
}

}  // namespace

void AddPooling(Lowerings& lowerings) {
  for (const int n : {1, 2, 3}) {
    const std::string window =
        fmt::format("Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0", n);
    lowerings.Add(
        fmt::format("max_pool{0}d({1}, int[{0}] dilation=1, bool ceil_mode=False)", n, window),
        MaxPool);
    lowerings.Add(fmt::format("avg_pool{}d({}, bool ceil_mode=False, bool count_include_pad=True, "
                              "int? divisor_override=None)",
                              n, window),
                  AveragePool);
  }
}

}  // namespace onnxmend::aten
