// Activations, and softmax. Those that only clamp are in comparison.cc.
#include <cmath>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/numerics.h"
#include "passes/aten/reduction.h"

namespace onnxmend::aten {
namespace {

Outcome Relu(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return IsFloat(TypeOf(x)) ? b.Op("Relu", {x}) : b.Max(x, 0);
}

Outcome LeakyRelu(Builder& b, const Arguments& args) {
  return b.Op("LeakyRelu", {args["self"]}, {{"alpha", args.Float("negative_slope")}});
}

Outcome RandomizedRelu(Builder& b, const Arguments& args) {
  Require(!args.Bool("training"), DeclineKind::kAdvised,
          "its slopes are random in training; export in eval mode");
  const double slope = (args.Float("lower") + args.Float("upper")) / 2;
  return b.Op("LeakyRelu", {args["self"]}, {{"alpha", slope}});
}

Outcome Prelu(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value weight = args["weight"];
  return b.Op("PRelu", {x, RankOf(x) < 2 ? b.Reshape(weight, {})
                                         : AlongAxis(b, AtLeast1D(b, weight), 1, RankOf(x))});
}

// scale * (x > 0 ? x : alpha * (exp(x * input_scale) - 1))
Value Elu(Builder& b, Value x, double alpha, double scale, double input_scale) {
  if (input_scale == 1) return b.Op("Elu", {x}, {{"alpha", alpha}}) * scale;
  return b.Where(x > 0, x, Expm1(b, x * input_scale) * alpha) * scale;
}

Outcome Celu(Builder& b, const Arguments& args) {
  const double alpha = args.Float("alpha");
  Require(alpha != 0, "its alpha is 0");
  return Elu(b, args["self"], alpha, 1, 1 / alpha);
}

Outcome Gelu(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const std::string approximation = args.String("approximate");
  if (approximation == "none") return x * (b.Op("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5;
  Require(approximation == "tanh", "'{}' is no approximation of gelu", approximation);
  const Value inner = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (b.Op("Tanh", {inner}) + 1);
}

Value HardSigmoid(Builder& b, Value x) {
  return b.Op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}

Outcome Softplus(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const double beta = args.Float("beta");
  const double threshold = args.Float("threshold");
  const Value scaled = x * beta;
  const Value smooth = b.Op("Softplus", {scaled}) / beta;
  // From there on, the two differ by less than a float's rounding.
  if (threshold >= 20 && x.dtype() != DType::kFloat64) return smooth;
  return b.Where(scaled > threshold, x, smooth);
}

Outcome Hardshrink(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return Unless(b, x, Abs(b, x) <= b.CastLike(args["lambd"], x), 0);
}

Outcome Softshrink(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value bound = b.CastLike(args["lambd"], x);
  return x - b.Op("Clip", {x, -bound, bound});
}

Outcome Threshold(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  return Unless(b, x, x <= b.CastLike(args["threshold"], x), args["value"]);
}

Outcome Glu(Builder& b, const Arguments& args) {
  const Values halves = b.MultiOp(2, "Split", {args["self"]}, {{"axis", args.Int("dim")}});
  return halves[0] * b.Op("Sigmoid", {halves[1]});
}

Value Softmax(Builder& b, const Arguments& args, std::string_view op_type, DType dtype) {
  const Value x = AtLeast1D(b, b.Cast(args["self"], dtype));
  return ScalarIfLike(b, b.Op(op_type, {x}, {{"axis", args.Int("dim")}}), args["self"]);
}

// Gives 0 in place of NaN where a whole row is masked.
Outcome SafeSoftmax(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value weights = Softmax(b, args, "Softmax", args.Type("dtype", TypeOf(x)));
  const Reduction rows(b, x, {args.Int("dim")}, /*keep_axes=*/true);
  return Unless(b, weights, rows.All(b.Equal(x, -kInfinity)), 0);
}

}  // namespace

void AddActivations(Lowerings& lowerings) {
  const auto add = [&](const std::string& name, Value (*function)(Builder&, Value)) {
    lowerings.Add(name + "(Tensor self)", [function](Builder& b, const Arguments& args) {
      return function(b, args["self"]);
    });
  };
  add("hardsigmoid", HardSigmoid);
  add("hardswish", [](Builder& b, Value x) { return x * HardSigmoid(b, x); });
  add("log_sigmoid", [](Builder& b, Value x) { return -b.Op("Softplus", {-x}); });
  add("mish", [](Builder& b, Value x) { return x * b.Op("Tanh", {b.Op("Softplus", {x})}); });
  add("selu", [](Builder& b, Value x) { return b.Op("Selu", {x}); });
  add("silu", [](Builder& b, Value x) { return x * b.Op("Sigmoid", {x}); });

  lowerings.Add("celu(Tensor self, Scalar alpha=1.0)", Celu);
  lowerings.Add("elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)",
                [](Builder& b, const Arguments& args) {
                  return Elu(b, args["self"], args.Float("alpha"), args.Float("scale"),
                             args.Float("input_scale"));
                });
  lowerings.Add("gelu(Tensor self, str approximate='none')", Gelu);
  lowerings.Add("glu(Tensor self, int dim=-1)", Glu);
  lowerings.Add("hardshrink(Tensor self, Scalar lambd=0.5)", Hardshrink);
  lowerings.Add("leaky_relu(Tensor self, Scalar negative_slope=0.01)", LeakyRelu);
  lowerings.Add("prelu(Tensor self, Tensor weight)", Prelu);
  lowerings.Add("relu(Tensor self)", Relu);
  lowerings.Add(
      "rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, "
      "bool training=False, Any generator=None)",
      RandomizedRelu, "not in training");
  lowerings.Add("softplus(Tensor self, Scalar beta=1, Scalar threshold=20)", Softplus);
  lowerings.Add("softshrink(Tensor self, Scalar lambd=0.5)", Softshrink);
  lowerings.Add("threshold(Tensor self, Scalar threshold, Scalar value)", Threshold);

  const auto add_softmax = [&](const std::string& name, const char* op_type) {
    lowerings.Add(name + "(Tensor self, int dim, int? dtype=None)",
                  [op_type](Builder& b, const Arguments& args) {
                    return Softmax(b, args, op_type, args.Type("dtype", TypeOf(args["self"])));
                  });
    lowerings.Add("_" + name + "(Tensor self, int dim, bool half_to_float)",
                  [op_type](Builder& b, const Arguments& args) {
                    const bool widens = args.Bool("half_to_float");
                    return Softmax(b, args, op_type,
                                   widens ? DType::kFloat32 : TypeOf(args["self"]));
                  });
  };
  add_softmax("softmax", "Softmax");
  add_softmax("log_softmax", "LogSoftmax");
  lowerings.Add("_safe_softmax(Tensor self, int dim, int? dtype=None)", SafeSoftmax);
}

}  // namespace onnxmend::aten
