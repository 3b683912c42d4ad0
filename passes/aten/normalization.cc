// Normalization layers. Each becomes the standard operator, which runtimes fuse, unless its
// statistics are read too or it needs the precision of double.
#include <limits>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

// Beyond this, a weight of ones is not stored in the file.
constexpr int64_t kLargestStoredFill = 1 << 16;

bool FitsOperator(Value x) { return TypeOf(x) != DType::kFloat64; }
bool AreStatisticsUsed(const Arguments& args) {
  return IsResultUsed(args, 1) || IsResultUsed(args, 2);
}

// The parameter in the type of x; if it is null, `fill` in the shape of the axes [from, to).
Value OrFilled(Builder& b, Value parameter, double fill, Value x, int64_t from, int64_t to) {
  if (parameter) return b.CastLike(parameter, x);
  const Value sizes = b.ShapeOf(x, from, to);
  const std::optional<Ints> known = sizes.ints();
  if (known &&
      SizeOfAxes(b, x, from, to).number().value_or(kLargestStoredFill) < kLargestStoredFill)
    return b.Constant(Tensor::FromFloats(TypeOf(x), *known, {fill}));
  return b.Full({sizes}, fill, TypeOf(x));
}

Value Affine(Builder& b, Value y, Value weight, Value bias) {
  if (weight) y = y * b.CastLike(weight, y);
  return bias ? y + b.CastLike(bias, y) : y;
}

Value PerChannel(Builder& b, Value parameter, Value x) {
  return parameter ? AlignTable(b, parameter, x, 1) : parameter;
}

Value ChannelAffine(Builder& b, Value y, const Arguments& args) {
  return Affine(b, y, PerChannel(b, args["weight"], y), PerChannel(b, args["bias"], y));
}

Value InverseRoot(Builder& b, Value x, double eps) {
  return b.Op("Reciprocal", {b.Op("Sqrt", {x + b.CastLike(eps, x)})});
}

// In float or double. The statistics keep their axes.
struct Standardized {
  Standardized(Builder& b, Value x, const Ints& axes, double eps) {
    Require(!axes.empty(), "it has no axis to normalize over");
    x = Widen(b, x);
    mean = b.Reduce("ReduceMean", x, axes, true);
    const Value centered = x - mean;
    inverse_deviation =
        InverseRoot(b, b.Reduce("ReduceMean", centered * centered, axes, true), eps);
    y = centered * inverse_deviation;
  }

  Value y;
  Value mean;
  Value inverse_deviation;
};

Ints LastAxes(Value x, int64_t count) {
  Require(count > 0 && count <= RankOf(x), "its normalized shape does not fit rank {}", RankOf(x));
  return Iota(RankOf(x) - count, RankOf(x));
}

Outcome LowerLayerNorm(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const int64_t count = LengthOf(args["normalized_shape"]);
  if (!AreStatisticsUsed(args))
    return LayerNorm(b, x, count, args["weight"], args["bias"], args.Float("eps"));
  const Standardized s(b, x, LastAxes(x, count), args.Float("eps"));
  return Values{b.CastLike(Affine(b, s.y, args["weight"], args["bias"]), x), b.CastLike(s.mean, x),
                b.CastLike(s.inverse_deviation, x)};
}

Outcome RmsNorm(Builder& b, const Arguments& args) {
  const Value x = Widen(b, args["input"]);
  const double smallest = TypeOf(x) == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                       : std::numeric_limits<float>::epsilon();
  const Value mean_square =
      b.Reduce("ReduceMean", x * x, LastAxes(x, LengthOf(args["normalized_shape"])), true);
  const Value inverse = InverseRoot(b, mean_square, args.Has("eps") ? args.Float("eps") : smallest);
  return Values{b.CastLike(Affine(b, x * inverse, args["weight"], {}), args["input"]), inverse};
}

Value NormalizeInstances(Builder& b, Value x, Value weight, Value bias, double eps) {
  weight = OrFilled(b, weight, 1, x, 1, 2);
  bias = OrFilled(b, bias, 0, x, 1, 2);
  if (FitsOperator(x)) {
    const Value whole = b.Op("InstanceNormalization", {x, weight, bias}, {{"epsilon", eps}});
    if (!whole.producer() || b.target().InputsToMakeLiteral(whole.producer()).empty()) return whole;
  }
  const Value y = Standardized(b, x, Iota(2, RankOf(x)), eps).y;
  return b.CastLike(Affine(b, y, PerChannel(b, weight, x), PerChannel(b, bias, x)), x);
}

// Runtimes know this form; GroupNormalization would raise the opset to 21.
Outcome GroupNorm(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const int64_t groups = args.Int("num_groups");
  Require(groups > 0 && RankOf(x) >= 2, "it has no groups, or its input no channels");
  // Without allowzero, which would raise the opset: an empty batch is copied as such.
  const Value length = b.SizeOf(x, 1) / groups * SizeOfAxes(b, x, 2);
  const Value grouped = b.Op("Reshape", {x, b.Vector({0, groups, length})});
  auto finish = [&](Value y) {
    return b.CastLike(ChannelAffine(b, b.Op("Reshape", {y, b.ShapeOf(x)}), args), x);
  };
  if (!AreStatisticsUsed(args))
    return finish(NormalizeInstances(b, grouped, {}, {}, args.Float("eps")));
  const Standardized s(b, grouped, {2}, args.Float("eps"));
  return Values{finish(s.y), b.CastLike(b.Squeeze(s.mean, {2}), x),
                b.CastLike(b.Squeeze(s.inverse_deviation, {2}), x)};
}

Value WithRunningStatistics(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  Require(args.Has("running_mean") && args.Has("running_var"), "it lacks its running statistics");
  // Half-precision data often comes with statistics in float.
  const Value wide = b.Cast(x, PromoteTypes(TypeOf(x), TypeOf(args["running_var"])));
  const Value mean = b.CastLike(args["running_mean"], wide);
  const Value variance = b.CastLike(args["running_var"], wide);
  const Operands inputs = {wide, OrFilled(b, args["weight"], 1, wide, 1, 2),
                           OrFilled(b, args["bias"], 0, wide, 1, 2), mean, variance};
  return b.CastLike(b.Op("BatchNormalization", inputs, {{"epsilon", args.Float("eps")}}), x);
}

Outcome InstanceNorm(Builder& b, const Arguments& args) {
  if (!args.Bool("use_input_stats")) return WithRunningStatistics(b, args);
  return NormalizeInstances(b, args["input"], args["weight"], args["bias"], args.Float("eps"));
}

Outcome BatchNorm(Builder& b, const Arguments& args, bool training) {
  const Value x = args["input"];
  Require(RankOf(x) >= 2, "its input has no channels");
  if (!training) {
    const Value none = b.CastLike(Ints(), x);
    return Values{WithRunningStatistics(b, args), none, none};
  }
  Ints axes = Iota(0, RankOf(x));
  axes.erase(axes.begin() + 1);
  const Standardized s(b, x, axes, args.Float("eps"));
  return Values{b.CastLike(ChannelAffine(b, s.y, args), x), b.CastLike(b.Squeeze(s.mean, axes), x),
                b.CastLike(b.Squeeze(s.inverse_deviation, axes), x)};
}

// Over all axes but `dim`; -1 stands for none.
Value NormExcept(Builder& b, Value v, int64_t power, int64_t dim) {
  Require(power > 0, "its power is {}", power);
  Ints axes = Iota(0, RankOf(v));
  if (dim != -1) axes.erase(axes.begin() + AxisOf(v, dim));
  const Value magnitudes = b.Op("Abs", {Widen(b, v)});
  if (axes.empty()) return magnitudes;
  if (power == 2) return b.Reduce("ReduceL2", magnitudes, axes, dim != -1);
  const Value powers = b.Op("Pow", {magnitudes, b.CastLike(power, magnitudes)});
  return b.Op("Pow",
              {b.Reduce("ReduceSum", powers, axes, dim != -1), b.CastLike(1.0 / power, powers)});
}

Outcome WeightNorm(Builder& b, const Arguments& args) {
  const Value v = args["v"];
  const Value norms = NormExcept(b, v, 2, args.Int("dim"));
  return Values{v * b.CastLike(args["g"] / norms, v), norms};
}

}  // namespace

Value LayerNorm(Builder& b, Value x, int64_t axes, Value weight, Value bias, double eps) {
  const Ints last = LastAxes(x, axes);
  if (!FitsOperator(x)) return Affine(b, Standardized(b, x, last, eps).y, weight, bias);
  return b.Op("LayerNormalization",
              {x, OrFilled(b, weight, 1, x, last.front(), RankOf(x)),
               OrFilled(b, bias, 0, x, last.front(), RankOf(x))},
              {{"axis", last.front()}, {"epsilon", eps}});
}

void AddNormalization(Lowerings& lowerings) {
  const std::string affine = "Tensor? weight=None, Tensor? bias=None, float eps=1e-05";
  lowerings.Add(
      "layer_norm(Tensor input, int[] normalized_shape, " + affine + ", Any cudnn_enabled=True)",
      LowerLayerNorm);
  lowerings.Add("native_layer_norm(Tensor input, int[] normalized_shape, " + affine + ")",
                LowerLayerNorm);
  AddSynonyms(lowerings, {"rms_norm", "_fused_rms_norm"},
              "(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None)",
              RmsNorm);
  lowerings.Add("group_norm(Tensor input, int num_groups, " + affine + ", Any cudnn_enabled=True)",
                GroupNorm);
  lowerings.Add(
      "native_group_norm(Tensor input, Tensor? weight, Tensor? bias, Any N, Any C, Any HxW, "
      "int num_groups, float eps)",
      GroupNorm);

  const std::string limits = "running statistics are not updated";
  const std::string head =
      "(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, ";
  const Lower as_told = [](Builder& b, const Arguments& args) {
    return BatchNorm(b, args, args.Bool("training"));
  };
  const Lower frozen = [](Builder& b, const Arguments& args) { return BatchNorm(b, args, false); };
  lowerings.Add(
      "instance_norm" + head + "bool use_input_stats, Any momentum, float eps, Any cudnn_enabled)",
      InstanceNorm, limits);
  lowerings.Add("batch_norm" + head + "bool training, Any momentum, float eps, Any cudnn_enabled)",
                as_told, limits);
  AddSynonyms(lowerings, {"native_batch_norm", "_native_batch_norm_legit"},
              head + "bool training, Any momentum, float eps)", as_told, limits);
  lowerings.Add(
      "_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, bool training, "
      "Any momentum, float eps)",
      [](Builder& b, const Arguments& args) {
        Require(args.Bool("training"), "it lacks its running statistics");
        return BatchNorm(b, args, true);
      },
      limits);
  lowerings.Add("_native_batch_norm_legit_no_training" + head + "Any momentum, float eps)", frozen);

  AddSynonyms(lowerings, {"_weight_norm", "_weight_norm_interface"},
              "(Tensor v, Tensor g, int dim=0)", WeightNorm);
  lowerings.Add(
      "norm_except_dim(Tensor v, int pow=2, int dim=0)", [](Builder& b, const Arguments& args) {
        return b.CastLike(NormExcept(b, args["v"], args.Int("pow"), args.Int("dim")), args["v"]);
      });
}

}  // namespace onnxmend::aten
