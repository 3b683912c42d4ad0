// Resize, one axis at a time: each result is a weighted sum of the elements around its source.
#include "passes/legalize/remedies.h"

namespace onnxmend::legalize {
namespace {

// Its values are float scalars.
struct Axis {
  int64_t index = 0;
  Value from;
  Value to;
  Value scale;
  // For tf_crop_and_resize, as fractions of the input.
  Value start;
  Value end;
};

class Resizer {
 public:
  Resizer(Node node, Builder& b, const ResizePart* part = nullptr)
      : node_(node),
        b_(b),
        part_(part),
        mode_(node.GetString("mode", "nearest")),
        coordinates_(node.GetString("coordinate_transformation_mode", "half_pixel")) {}

  Value Run() {
    const Value x = part_ ? part_->data : node_.input(0);
    Require(node_.opset() >= 11, "its opset is too old");
    Require(mode_ == "nearest" || IsFloat(TypeOf(x)),
            "the standard does not say how interpolated integers are rounded");
    Value y = mode_ == "nearest" ? x : b_.Cast(x, PromoteTypes(x.dtype(), DType::kFloat32));
    Value is_outside;
    for (const Axis& axis : ScaledAxes()) {
      const Value sources = Sources(axis);
      y = mode_ == "nearest" ? Fetch(y, axis, Nearest(sources)) : Interpolate(y, axis, sources);
      if (!axis.start) continue;
      const Value beyond =
          b_.Unsqueeze((sources < 0) | (sources > axis.from - 1), Iota(1, RankOf(x) - axis.index));
      is_outside = is_outside ? is_outside | beyond : beyond;
    }
    y = b_.CastLike(y, x);
    if (!is_outside) return y;
    return b_.Where(is_outside, b_.CastLike(node_.GetFloat("extrapolation_value", 0), x), y);
  }

 private:
  Value Float(const Operand& x) { return b_.Cast(x, DType::kFloat32); }
  Value Entry(int input, int64_t i) { return Float(b_.Gather(node_.input(input), i, 0)); }

  std::vector<Axis> ScaledAxes() {
    const Value x = node_.input(0);
    const Ints indices = node_.GetInts("axes", Iota(0, RankOf(x)));
    const bool has_sizes = node_.input(3) && node_.input(3).shape() != Shape{0};
    const bool crops = coordinates_ == "tf_crop_and_resize";
    Require(!crops || has_sizes, "runtimes disagree on the size of a scaled region");
    const std::string policy = node_.GetString("keep_aspect_ratio_policy", "stretch");
    const bool keeps_aspect = has_sizes && policy != "stretch";

    std::vector<Axis> axes;
    Value common;
    for (int64_t i = 0; i < std::ssize(indices); ++i) {
      Axis axis = {
          .index = AxisOf(x, indices[i]),
      };
      axis.from = Float(part_ ? part_->sizes[axis.index] : b_.SizeOf(x, axis.index));
      axis.scale = has_sizes ? Entry(3, i) / axis.from : Entry(2, i);
      axis.to = has_sizes ? Entry(3, i) : b_.Op("Floor", {axis.from * axis.scale});
      if (crops) {
        axis.start = Entry(1, i);
        axis.end = Entry(1, i + std::ssize(indices));
      }
      const bool is_whole = !crops || (axis.start.number() == 0.0 && axis.end.number() == 1.0);
      const bool keeps_size =
          has_sizes ? DimsOf(x).at(axis.index) == DimsOf(node_.output()).at(axis.index)
                    : axis.scale.number() == 1.0;
      if (part_ ? !part_->positions[axis.index] : is_whole && keeps_size && !keeps_aspect) continue;
      // The padding of an empty result is computed too.
      if (part_) axis.scale = b_.Max(axis.scale, 1e-20);
      common =
          b_.Op(policy == "not_larger" ? "Min" : "Max", {common ? common : axis.scale, axis.scale});
      axes.push_back(axis);
    }
    // A Gather is slow along the last axis, so that comes while the tensor is small.
    if (part_) std::ranges::reverse(axes);
    if (!keeps_aspect) return axes;
    for (Axis& axis : axes) {
      axis.scale = common;
      axis.to = b_.Op("Floor", {axis.from * common + 0.5});
    }
    return axes;
  }

  // Where in the input each position of the result lies.
  Value Sources(const Axis& axis) {
    const Value i = Float(part_ ? part_->positions[axis.index] : b_.Arange(axis.to));
    const Value last = axis.from - 1;
    const Value steps = b_.Max(axis.to - 1, 1);
    if (coordinates_ == "asymmetric") return i / axis.scale;
    if (coordinates_ == "align_corners") return i * last / steps;
    if (axis.start) {
      return b_.Where(axis.to > 1, axis.start * last + i * (axis.end - axis.start) * last / steps,
                      (axis.start + axis.end) * 0.5 * last);
    }
    const Value centred = (i + 0.5) / axis.scale;
    if (coordinates_ == "tf_half_pixel_for_nn") return centred;
    if (coordinates_ == "half_pixel") return centred - 0.5;
    if (coordinates_ == "pytorch_half_pixel") return b_.Where(axis.to > 1, centred - 0.5, 0);
    Require(coordinates_ == "half_pixel_symmetric", "its coordinates are {}", coordinates_);
    return axis.from / 2 * (1 - axis.to / (axis.scale * axis.from)) + centred - 0.5;
  }

  Value Nearest(Value sources) {
    const std::string rounding = node_.GetString("nearest_mode", "round_prefer_floor");
    if (rounding == "round_prefer_floor") return b_.Op("Ceil", {sources - 0.5});
    if (rounding == "round_prefer_ceil") return b_.Op("Floor", {sources + 0.5});
    return b_.Op(rounding == "floor" ? "Floor" : "Ceil", {sources});
  }

  // Beyond the border, the last element repeats.
  Value Fetch(Value x, const Axis& axis, Value positions) {
    const Value last = axis.from - 1;
    const Value inside = part_ ? b_.Where(positions > 0, b_.Min(positions, b_.Max(last, 0)), 0)
                               : b_.Max(b_.Min(positions, last), 0);
    return b_.Gather(x, b_.Cast(inside, DType::kInt64), axis.index);
  }

  Value Kernel(Value d) {
    if (mode_ == "linear") return b_.Max(1 - d, 0);
    Require(mode_ == "cubic", "its mode is {}", mode_);
    const double a = node_.GetFloat("cubic_coeff_a", -0.75F);
    return b_.Where(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1,
                    b_.Where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
  }

  // Antialiasing stretches the kernel by as much as the axis shrinks.
  Value Interpolate(Value x, const Axis& axis, Value sources) {
    const Value sharpness = node_.GetInt("antialias", 0) != 0 ? b_.Min(axis.scale, 1) : Float(1);
    const Value reach = b_.Op("Ceil", {(mode_ == "linear" ? 1 : 2) / sharpness});
    const Value centres = b_.Unsqueeze(sources, {1});
    const Value taps = b_.Op("Floor", {centres}) + (Float(b_.Arange(reach * 2)) - reach + 1);
    Value weights = Kernel(b_.Op("Abs", {taps - centres}) * sharpness);
    if (node_.GetInt("exclude_outside", 0) != 0)
      weights = b_.Where((taps < 0) | (taps >= axis.from), 0, weights);
    weights = weights / b_.Reduce("ReduceSum", weights, {1}, true);
    weights = b_.Unsqueeze(b_.CastLike(weights, x), Iota(2, RankOf(x) - axis.index + 1));
    return b_.Reduce("ReduceSum", Fetch(x, axis, taps) * weights, {axis.index + 1});
  }

  Node node_;
  Builder& b_;
  const ResizePart* part_;
  std::string mode_;
  std::string coordinates_;
};

}  // namespace

Outcome ResizeByWeights(Node node, Builder& b) { return Resizer(node, b).Run(); }

Value ResizePartly(Node node, Builder& b, const ResizePart& part) {
  return Resizer(node, b, &part).Run();
}

}  // namespace onnxmend::legalize
