// upsample_*, which is F.interpolate. Resize takes over where it provably reads the same places.
// Elsewhere PyTorch's arithmetic is spelled out, one axis at a time, since the two round
// differently and derive the output's size from a scale in different precisions.
#include <algorithm>
#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

enum class Filter : uint8_t { kNearest, kNearestExact, kLinear, kCubic };

struct Upsampler {
  std::string_view name;
  int64_t axes;
  Filter filter;
  bool antialias = false;

  bool is_nearest() const { return filter == Filter::kNearest || filter == Filter::kNearestExact; }
};

struct Axis {
  int64_t index;
  Value size;
  Value count;
  // Set if coordinates follow it, and not count / size.
  std::optional<double> scale;
};

struct Fraction {
  int64_t numerator;
  int64_t denominator;
};

// A fraction that gives floor(size * scale), as computed in double, for every size. 3/5 does for
// 0.6, but 7/10 does not for 0.7, of which 90 times is just below 63.
std::optional<Fraction> AsFraction(double scale) {
  for (int64_t q = 1; q <= 256; ++q) {
    const auto denominator = static_cast<double>(q);
    const double p = std::round(scale * denominator);
    if (p / denominator == scale && std::fma(scale, denominator, -p) >= -p * 0x1p-54) {
      return Fraction{static_cast<int64_t>(p), q};
    }
  }
  return std::nullopt;
}

Value ScaledSize(Builder& b, Value size, double scale) {
  Require(scale > 0 && scale < 1e6, "its scale {} is out of range", scale);
  if (const std::optional<double> known = size.number()) {
    return b.Cast(std::floor(*known * scale), DType::kInt64);
  }
  if (const std::optional<Fraction> f = AsFraction(scale))
    return size * f->numerator / f->denominator;
  return b.Cast(b.Cast(size, DType::kFloat64) * b.Cast(scale, DType::kFloat64), DType::kInt64);
}

// count / size, if that is a constant and the scale, if any, says the same.
std::optional<Fraction> ExactFactor(const Axis& axis) {
  const auto& sizes = axis.size.facts().elements;
  const auto& counts = axis.count.facts().elements;
  if (!sizes || !counts) return std::nullopt;
  const Dim size = sizes->front();
  const Dim count = counts->front();
  std::optional<Fraction> factor = axis.scale ? AsFraction(*axis.scale) : std::nullopt;
  for (int64_t whole = 1; !axis.scale && !factor && whole <= 64; ++whole) {
    if (size * whole == count) factor = Fraction{whole, 1};
  }
  return factor && size * factor->numerator == count * factor->denominator ? factor : std::nullopt;
}

// PyTorch multiplies by the rounded reciprocal, which for 41 and some others falls short.
bool RepeatsEvenly(const Axis& axis) {
  const std::optional<Fraction> factor = ExactFactor(axis);
  if (!factor || factor->denominator != 1 || factor->numerator < 1) return false;
  const auto whole = static_cast<double>(factor->numerator);
  return static_cast<float>(1 / whole) * whole >= 1;
}

class Resampling {
 public:
  Resampling(Builder& b, const Upsampler& kind, bool align_corners, std::vector<Axis> axes)
      : b_(b), kind_(kind), align_corners_(align_corners), axes_(std::move(axes)) {}

  Value Apply(Value x) const {
    if (kind_.is_nearest()) {
      if (std::ranges::all_of(axes_, RepeatsEvenly)) return Repeat(x);
      for (const Axis& axis : axes_) x = Nearest(x, axis);
      return x;
    }
    Require(IsFloat(TypeOf(x)), "PyTorch interpolates {} in fixed point", Name(TypeOf(x)));
    auto follows_sizes = [](const Axis& axis) { return !axis.scale || ExactFactor(axis); };
    if (!kind_.antialias && TypeOf(x) != DType::kFloat64 &&
        std::ranges::all_of(axes_, follows_sizes))
      return Resize(x);
    Value y = Widen(b_, x);
    for (const Axis& axis : axes_) y = kind_.antialias ? Smooth(y, axis) : Interpolate(y, axis);
    return b_.CastLike(y, x);
  }

 private:
  Value Repeat(Value x) const {
    std::vector<double> scales = {1, 1};
    for (const Axis& axis : axes_) scales.push_back(ExactFactor(axis)->numerator);
    const Value factors = b_.Constant(Tensor::FromFloats(DType::kFloat32, {RankOf(x)}, scales));
    return b_.Op("Resize", {x, Value(), factors},
                 {{"mode", "nearest"},
                  {"coordinate_transformation_mode", "asymmetric"},
                  {"nearest_mode", "floor"}});
  }

  Value Resize(Value x) const {
    Operands sizes = {b_.ShapeOf(x, 0, 2)};
    for (const Axis& axis : axes_) sizes.emplace_back(axis.count);
    return b_.Op(
        "Resize", {x, Value(), Value(), b_.Vector(sizes)},
        {{"mode", kind_.filter == Filter::kLinear ? "linear" : "cubic"},
         {"coordinate_transformation_mode", align_corners_ ? "align_corners" : "half_pixel"}});
  }

  // The distance between two outputs, in inputs.
  Value Step(const Axis& axis, DType dtype) const {
    if (align_corners_) {
      const Value step = b_.Cast(axis.size - 1, dtype) / b_.Cast(b_.Max(axis.count - 1, 1), dtype);
      return step * b_.Cast(axis.count > 1, dtype);
    }
    if (axis.scale) return b_.Cast(1 / *axis.scale, dtype);
    return b_.Cast(axis.size, dtype) / b_.Cast(axis.count, dtype);
  }

  // Some of PyTorch's kernels ignore the scale where the size grows by just this factor.
  Value StepUnless(int64_t factor, const Axis& axis, Value step) const {
    if (!axis.scale) return step;
    return b_.Where(b_.Equal(axis.size * factor, axis.count), b_.CastLike(1.0 / factor, step),
                    step);
  }

  Value Positions(const Axis& axis, DType dtype) const {
    return b_.Cast(b_.Arange(axis.count), dtype);
  }

  Value Clamped(Value places, const Axis& axis) const {
    return b_.Min(b_.Max(b_.Cast(places, DType::kInt64), 0), axis.size - 1);
  }

  Value NearestPlaces(const Axis& axis, Value step) const {
    Value positions = Positions(axis, TypeOf(step));
    if (kind_.filter == Filter::kNearestExact) positions = positions + 0.5;
    return Clamped(b_.Cast(positions * step, DType::kFloat32), axis);
  }

  Value Nearest(Value x, const Axis& axis) const {
    const bool is_double = TypeOf(x) == DType::kFloat64;
    Value places = NearestPlaces(axis, Step(axis, is_double ? DType::kFloat64 : DType::kFloat32));
    const bool has_shortcuts = axis.scale && kind_.filter == Filter::kNearest;
    if (kind_.axes == 2 && (is_double || has_shortcuts)) {
      // PyTorch has another kernel for small images, which computes in float.
      Value step = Step(axis, DType::kFloat32);
      if (has_shortcuts) step = StepUnless(2, axis, StepUnless(1, axis, step));
      const Value is_small = axes_[0].count + axes_[1].count <= 128;
      places = b_.Where(is_small, NearestPlaces(axis, step), places);
    }
    return b_.Gather(x, places, axis.index);
  }

  // The triangle, or Keys' cubic with parameter `a`.
  Value Weights(Value offsets, double a) const {
    const Value d = b_.Op("Abs", {offsets});
    if (kind_.filter == Filter::kLinear) return b_.Max(1 - d, 0);
    const Value near = (d * (a + 2) - (a + 3)) * d * d + 1;
    const Value far = (((d - 5) * d + 8) * d - 4) * a;
    return b_.Where(d < 1, near, b_.Where(d < 2, far, 0));
  }

  Value Blend(Value x, const Axis& axis, Value places, Value weights) const {
    const Value taken = b_.Gather(x, Clamped(places, axis), axis.index);
    return b_.Reduce("ReduceSum", taken * AlignTable(b_, weights, x, axis.index), {axis.index + 1});
  }

  Value Interpolate(Value x, const Axis& axis) const {
    const bool is_linear = kind_.filter == Filter::kLinear;
    Value step = Step(axis, TypeOf(x));
    if (is_linear) step = StepUnless(1, axis, step);
    const Value positions = b_.Unsqueeze(Positions(axis, TypeOf(x)), {1});
    const Value sources = align_corners_ ? positions * step : (positions + 0.5) * step - 0.5;
    const Value places =
        b_.Op("Floor", {sources}) + b_.CastLike(is_linear ? Iota(0, 2) : Iota(-1, 3), x);
    return Blend(x, axis, places, Weights(sources - places, -0.75));
  }

  // As in Pillow: the filter widens with the step, and what falls outside has no weight.
  Value Smooth(Value x, const Axis& axis) const {
    const Value step = StepUnless(1, axis, Step(axis, TypeOf(x)));
    const Value width = b_.Max(step, 1);
    const Value reach = width * (kind_.filter == Filter::kLinear ? 1 : 2);
    const Value centers = (b_.Unsqueeze(Positions(axis, TypeOf(x)), {1}) + 0.5) * step;
    const Value taps = b_.Cast(b_.Op("Ceil", {reach}), DType::kInt64) * 2 + 1;
    const Value first = b_.Max(b_.Op("Floor", {centers - reach + 0.5}), 0);
    const Value places = first + b_.CastLike(b_.Arange(taps), x);
    const Value weights = b_.Where(places < b_.CastLike(axis.size, x),
                                   Weights((places - centers + 0.5) / width, -0.5), 0);
    return Blend(x, axis, places, weights / b_.Reduce("ReduceSum", weights, {1}, true));
  }

  Builder& b_;
  Upsampler kind_;
  bool align_corners_;
  std::vector<Axis> axes_;
};

// A scale that is not positive stands for none.
Outcome Upsample(Builder& b, const Arguments& args, const Upsampler& kind,
                 const std::vector<double>& scales) {
  const Value x = args["self"];
  Require(RankOf(x) == kind.axes + 2, "its input has rank {}, not {}", RankOf(x), kind.axes + 2);
  Require(scales.empty() ? args.Has("output_size") : std::ssize(scales) == kind.axes,
          "it needs an output size, or {} scales", kind.axes);
  const bool align_corners = !kind.is_nearest() && args.Bool("align_corners");
  const Values counts =
      args.Has("output_size") ? SizesOf(b, args, "output_size", kind.axes) : Values();
  std::vector<Axis> axes;
  for (int64_t i = 0; i < kind.axes; ++i) {
    const Value size = b.SizeOf(x, i + 2);
    Axis axis{i + 2, size, counts.empty() ? ScaledSize(b, size, scales[i]) : counts[i]};
    if (!scales.empty() && scales[i] > 0 && !align_corners) axis.scale = scales[i];
    Require(axis.scale.value_or(1) < 1e6, "its scale is out of range");
    axes.push_back(axis);
  }
  return Resampling(b, kind, align_corners, std::move(axes)).Apply(x);
}

void AddUpsampler(Lowerings& lowerings, const Upsampler& kind) {
  const std::string limits = kind.is_nearest() ? "constant scales" : "constant scales; floats only";
  const std::string_view corners = kind.is_nearest() ? "" : ", bool align_corners";
  lowerings.Add(
      fmt::format("{}(Tensor self, int[]? output_size{}, float[]? scale_factors)", kind.name,
                  corners),
      [kind](Builder& b, const Arguments& args) {
        return Upsample(b, args, kind, args.FloatList("scale_factors"));
      },
      limits);

  std::vector<std::string> names = {"scales_d", "scales_h", "scales_w"};
  names.erase(names.begin(), names.end() - kind.axes);
  std::string parameters;
  for (const std::string& name : names) parameters += fmt::format(", float? {}=None", name);
  lowerings.Add(
      fmt::format("{}(Tensor self, int[{}] output_size{}{})", kind.name, kind.axes, corners,
                  parameters),
      [kind, names](Builder& b, const Arguments& args) {
        std::vector<double> scales;
        for (const std::string& name : names)
          scales.push_back(args.Has(name) ? args.Float(name) : 0);
        return Upsample(b, args, kind, scales);
      },
      limits);
}

}  // namespace

void AddUpsampling(Lowerings& lowerings) {
  using enum Filter;
  for (const Upsampler& kind : std::initializer_list<Upsampler>{
           {"upsample_nearest1d", 1, kNearest},
           {"upsample_nearest2d", 2, kNearest},
           {"upsample_nearest3d", 3, kNearest},
           {"_upsample_nearest_exact1d", 1, kNearestExact},
           {"_upsample_nearest_exact2d", 2, kNearestExact},
           {"_upsample_nearest_exact3d", 3, kNearestExact},
           {"upsample_linear1d", 1, kLinear},
           {"upsample_bilinear2d", 2, kLinear},
           {"upsample_trilinear3d", 3, kLinear},
           {"upsample_bicubic2d", 2, kCubic},
           {"_upsample_bilinear2d_aa", 2, kLinear, true},
           {"_upsample_bicubic2d_aa", 2, kCubic, true},
       }) {
    AddUpsampler(lowerings, kind);
  }
}

}  // namespace onnxmend::aten
