// Pools with a fixed window or an adaptive one, and their inverse.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

Window WindowOf(const Arguments& args, int64_t n, Ints dilations) {
  const Ints kernel = args.IntList("kernel_size");
  const Ints strides = args.IntList("stride");
  const Ints padding = args.IntList("padding");
  Require(std::ssize(kernel) == n, "its kernel does not have {} axes", n);
  Window window{kernel,
                strides.empty() ? kernel : strides,
                std::move(dilations),
                padding,
                padding,
                args.Bool("ceil_mode")};
  window.Check();
  return window;
}

Values SqueezeEach(Builder& b, Values values, const Ints& axes) {
  for (Value& value : values) value = value ? b.Squeeze(value, axes) : value;
  return values;
}

// Position i of m reads from floor(i * size / m) up to ceil((i + 1) * size / m).
class AdaptiveWindows {
 public:
  AdaptiveWindows(Builder& b, Value x, Values counts)
      : b_(b),
        batch_(MissingBatch(x, std::ssize(counts) + 2)),
        x_(b.Unsqueeze(x, batch_)),
        counts_(std::move(counts)) {}
  AdaptiveWindows(Builder& b, const Arguments& args, int64_t n)
      : AdaptiveWindows(b, args["self"], SizesOf(b, args, "output_size", n)) {}

  Value Average() const {
    if (IsGlobal()) return b_.Squeeze(b_.Op("GlobalAveragePool", {x_}), batch_);
    const std::optional<Window> window = Regular();
    return b_.Squeeze(
        window ? AveragePool(b_, x_, *window, false) : MeanOfTaps(b_, x_, AllTaps(), false),
        batch_);
  }

  Values Max(bool with_indices) const {
    if (IsGlobal() && !with_indices) return {b_.Squeeze(b_.Op("GlobalMaxPool", {x_}), batch_)};
    const std::optional<Window> window = Regular();
    return SqueezeEach(b_,
                       window ? MaxPool(b_, x_, *window, with_indices)
                              : MaxOfTaps(b_, x_, AllTaps(), with_indices),
                       batch_);
  }

 private:
  bool IsGlobal() const {
    return TypeOf(x_) != DType::kFloat64 && IsFloat(TypeOf(x_)) &&
           std::ranges::all_of(counts_, [](Value count) { return count.number() == 1.0; });
  }

  // Where each count divides its size, all windows are alike.
  std::optional<Window> Regular() const {
    Ints kernel;
    for (Value count : counts_) {
      const int64_t size = DimsOf(x_).at(2 + kernel.size()).constant().value_or(0);
      const int64_t parts = count.ints() ? count.ints()->front() : 0;
      if (size <= 0 || size > INT32_MAX || parts <= 0 || size % parts != 0) return std::nullopt;
      kernel.push_back(size / parts);
    }
    const Ints none(kernel.size());
    return Window{kernel, kernel, Ints(kernel.size(), 1), none, none};
  }

  std::vector<Taps> AllTaps() const {
    std::vector<Taps> taps;
    for (Value count : counts_) {
      const Value size = b_.SizeOf(x_, 2 + std::ssize(taps));
      const Value parts = b_.Max(count, 1);
      const Value scaled = b_.Unsqueeze(b_.Arange(count) * size, {1});
      const Value ends = (scaled + (size + parts - 1)) / parts;
      const Value longest = (size + parts * 2 - 2) / parts;
      const Value places = scaled / parts + b_.Arange(longest);
      taps.push_back({.places = b_.Min(places, size - 1), .inside = places < ends});
    }
    return taps;
  }

  Builder& b_;
  Ints batch_;
  Value x_;
  Values counts_;
};

// `avg_pool2d(x, x.shape[2:])` is a global pool, though its window is no constant.
std::optional<AdaptiveWindows> WholeInput(Builder& b, const Arguments& args, int64_t n) {
  const Value kernel = args["kernel_size"];
  if (kernel.constant() || !kernel.facts().elements || RankOf(args["self"]) <= n)
    return std::nullopt;
  const Shape shape = DimsOf(args["self"]);
  if (*kernel.facts().elements != Shape(shape.end() - n, shape.end()) ||
      args.IntList("padding") != Ints(n, 0))
    return std::nullopt;
  return AdaptiveWindows(b, args["self"],
                         Values(n, b.Constant(Tensor::FromInts(DType::kInt64, {1}, {1}))));
}

Outcome FixedMax(Builder& b, const Arguments& args, int64_t n) {
  if (const auto whole = WholeInput(b, args, n); whole && args.IntList("dilation") == Ints(n, 1))
    return whole->Max(IsResultUsed(args, 1));
  const Ints batch = MissingBatch(args["self"], n + 2);
  const Window window = WindowOf(args, n, args.IntList("dilation"));
  return SqueezeEach(b, MaxPool(b, b.Unsqueeze(args["self"], batch), window, IsResultUsed(args, 1)),
                     batch);
}

Outcome FixedAverage(Builder& b, const Arguments& args, int64_t n) {
  if (const auto whole = WholeInput(b, args, n); whole && !args.Has("divisor_override")) {
    // PyTorch's adaptive average takes only floats.
    if (IsFloat(TypeOf(args["self"]))) return whole->Average();
  }
  const Ints batch = MissingBatch(args["self"], n + 2);
  const Value x = b.Unsqueeze(args["self"], batch);
  const Window window = WindowOf(args, n, Ints(n, 1));
  if (!args.Has("divisor_override")) {
    return b.Squeeze(AveragePool(b, x, window, args.Bool("count_include_pad")), batch);
  }
  Require(args.Int("divisor_override") != 0, "its divisor is 0");
  return b.Squeeze(SumPool(b, x, window, args.Float("divisor_override")), batch);
}

// Its indices count within a plane, and MaxUnpool's through the whole tensor.
Outcome Unpool(Builder& b, const Arguments& args, int64_t n) {
  const Value x = args["self"];
  const int64_t first = 2 - std::ssize(MissingBatch(x, n + 2));
  const Value outer = b.ShapeOf(x, 0, first);
  const Operands rows = {outer, SizeOfAxes(b, x, first)};
  Value plane = b.Cast(1, DType::kInt64);
  for (Value size : SizesOf(b, args, "output_size", n)) plane = plane * size;
  const Value zeros = b.Full({outer, plane}, 0, TypeOf(x));
  const Value filled =
      b.Op("ScatterElements", {zeros, b.Reshape(args["indices"], rows), b.Reshape(x, rows)},
           {{"axis", first}});
  return b.Reshape(filled, {outer, args["output_size"]});
}

}  // namespace

void AddPooling(Lowerings& lowerings) {
  const std::string max_limits = "a window that holds NaN or only -inf gives the runtime's result";
  for (const int n : {1, 2, 3}) {
    auto of_rank = [n](Outcome (*lower)(Builder&, const Arguments&, int64_t)) -> Lower {
      return [=](Builder& b, const Arguments& args) { return lower(b, args, n); };
    };
    const std::string window =
        fmt::format("Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0", n);
    for (const char* suffix : {"", "_with_indices"}) {
      lowerings.Add(fmt::format("max_pool{0}d{1}({2}, int[{0}] dilation=1, bool ceil_mode=False)",
                                n, suffix, window),
                    of_rank(FixedMax), max_limits);
    }
    lowerings.Add(fmt::format("avg_pool{}d({}, bool ceil_mode=False, bool count_include_pad=True, "
                              "int? divisor_override=None)",
                              n, window),
                  of_rank(FixedAverage));

    const std::string sized = fmt::format("{0}d(Tensor self, int[{0}] output_size)", n);
    const Lower average = [n](Builder& b, const Arguments& args) {
      return AdaptiveWindows(b, args, n).Average();
    };
    lowerings.Add("adaptive_avg_pool" + sized, average);
    if (n > 1) lowerings.Add("_adaptive_avg_pool" + sized, average);
    lowerings.Add(
        "adaptive_max_pool" + sized,
        [n](Builder& b, const Arguments& args) {
          return AdaptiveWindows(b, args, n).Max(IsResultUsed(args, 1));
        },
        max_limits);
  }
  lowerings.Add("max_unpool2d(Tensor self, Tensor indices, int[2] output_size)",
                [](Builder& b, const Arguments& args) { return Unpool(b, args, 2); });
  lowerings.Add(
      "max_unpool3d(Tensor self, Tensor indices, int[3] output_size, Any stride, Any padding)",
      [](Builder& b, const Arguments& args) { return Unpool(b, args, 3); });
}

}  // namespace onnxmend::aten
