// Dropout is the identity outside training. In training it draws from the runtime's generator.
#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"

namespace onnxmend::aten {
namespace {

Value DrawKept(Builder& b, Value sizes, double probability) {
  Require(probability >= 0 && probability <= 1, "its probability is {}", probability);
  if (probability == 1) return b.Full({sizes}, Operand(false), DType::kBool);
  return ~(b.Op("RandomUniformLike", {b.Full({sizes}, 0, DType::kFloat32)}) < probability);
}

Value Rescaled(Builder& b, Value x, Value kept, double probability) {
  return x * (b.CastLike(kept, x) * (probability == 1 ? 0.0 : 1 / (1 - probability)));
}

// Dropped elements take SELU's lowest value, and the result keeps its mean and variance.
Value RescaledForSelu(Builder& b, Value x, Value kept, double probability) {
  if (probability == 1) return x * 0;
  constexpr double kAlpha = 1.7580993408473766;
  const double gain = 1 / std::sqrt((kAlpha * kAlpha * probability + 1) * (1 - probability));
  return (b.Where(kept, x, -kAlpha) + kAlpha * probability) * gain;
}

Lower Dropout(bool whole_channels, Value (*rescale)(Builder&, Value, Value, double)) {
  return [=](Builder& b, const Arguments& args) -> Outcome {
    const Value x = args["input"];
    if (!args.Bool("train") || args.Float("p") == 0) return x;
    Require(!whole_channels || RankOf(x) >= 2, "its input has no channels");
    const Value sizes =
        whole_channels ? b.Vector({b.ShapeOf(x, 0, 2), Ints(RankOf(x) - 2, 1)}) : b.ShapeOf(x);
    return rescale(b, x, DrawKept(b, sizes, args.Float("p")), args.Float("p"));
  };
}

Outcome DropoutWithMask(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  if ((args.Has("train") && !args.Bool("train")) || args.Float("p") == 0) {
    return Values{x, b.Full({b.ShapeOf(x)}, Operand(true), DType::kBool)};
  }
  const Value kept = DrawKept(b, b.ShapeOf(x), args.Float("p"));
  return Values{Rescaled(b, x, kept, args.Float("p")), kept};
}

}  // namespace

Value Drop(Builder& b, Value x, double probability) {
  if (probability == 0) return x;
  return Rescaled(b, x, DrawKept(b, b.ShapeOf(x), probability), probability);
}

void AddDropout(Lowerings& lowerings) {
  const std::string limits = "in training, the random numbers are the runtime's";
  const std::string parameters = "(Tensor input, float p, bool train)";
  lowerings.Add("dropout" + parameters, Dropout(false, Rescaled), limits);
  lowerings.Add("feature_dropout" + parameters, Dropout(true, Rescaled), limits);
  lowerings.Add("alpha_dropout" + parameters, Dropout(false, RescaledForSelu), limits);
  lowerings.Add("feature_alpha_dropout" + parameters, Dropout(true, RescaledForSelu), limits);
  lowerings.Add("native_dropout(Tensor input, float p, bool? train)", DropoutWithMask, limits);
}

}  // namespace onnxmend::aten
