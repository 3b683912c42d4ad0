// Losses. Each gives its terms, which the `reduction` argument then sums or averages.
#include <cmath>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

enum ReductionMode : uint8_t { kNone, kMean, kSum };

Value SumOfAll(Builder& b, Value x) { return b.Reduce("ReduceSum", x, {}); }

// The mean divides by `count`.
Value Reduced(Builder& b, const Arguments& args, Value terms, Value count) {
  const int64_t reduction = args.Int("reduction");
  Require(reduction >= kNone && reduction <= kSum, "its reduction {} is not known", reduction);
  if (reduction == kNone) return terms;
  if (!IsFloat(TypeOf(terms)) && reduction == kSum)
    return SumOfAll(b, b.Cast(terms, DType::kInt64));
  const Value sum = SumOfAll(b, Widen(b, terms));
  const Value result = reduction == kSum ? sum : sum / b.CastLike(count, sum);
  return IsFloat(TypeOf(terms)) ? b.CastLike(result, terms) : result;
}

Value Log(Builder& b, Value x) { return b.Op("Log", {x}); }
Value Weighted(Value terms, Value weight) { return weight ? terms * weight : terms; }

// log(1 + exp(x))
Value LogOnePlusExp(Builder& b, Value x) {
  return b.Max(x, 0) + Log(b, b.Op("Exp", {-Abs(b, x)}) + 1);
}

Value SquaredError(Builder& /*unused*/, const Arguments& args) {
  const Value error = args["self"] - args["target"];
  return error * error;
}

Value AbsoluteError(Builder& b, const Arguments& args) {
  return Abs(b, args["self"] - args["target"]);
}

// Quadratic below `knee`, and of slope 1 above.
Value SmoothError(Builder& b, const Arguments& args, double knee) {
  const Value error = AbsoluteError(b, args);
  if (knee == 0) return error;
  const Value quadratic = error * error * (0.5 / knee);
  const Value linear = error - 0.5 * knee;
  return b.Where(error < knee, quadratic, linear);
}

Value SmoothL1(Builder& b, const Arguments& args) {
  return SmoothError(b, args, args.Float("beta"));
}

Value Huber(Builder& b, const Arguments& args) {
  return SmoothError(b, args, args.Float("delta")) * args.Float("delta");
}

Value SoftMargin(Builder& b, const Arguments& args) {
  return LogOnePlusExp(b, -(args["self"] * args["target"]));
}

Value BinaryCrossEntropy(Builder& b, const Arguments& args) {
  const Value p = args["self"];
  const Value target = b.Reshape(args["target"], {b.ShapeOf(p)});
  const Value if_false = (target - 1) * b.Max(Log(b, 1 - p), -100);
  return Weighted(if_false - target * b.Max(Log(b, p), -100), args["weight"]);
}

Value BinaryCrossEntropyOfLogits(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value target = args["target"];
  Value surprise = LogOnePlusExp(b, -x);
  if (args.Has("pos_weight")) surprise = surprise * ((args["pos_weight"] - 1) * target + 1);
  return Weighted((1 - target) * x + surprise, args["weight"]);
}

Value KlDivergence(Builder& b, const Arguments& args) {
  const Value target = args["target"];
  if (args.Bool("log_target")) return b.Op("Exp", {target}) * (target - args["self"]);
  return target * (Log(b, b.Where(b.Equal(target, 0), 1, target)) - args["self"]);
}

Value Poisson(Builder& b, const Arguments& args) {
  const DType dtype = CommonType({args["input"], args["target"], 1.0});
  const Value x = b.Cast(args["input"], dtype);
  const Value target = b.Cast(args["target"], dtype);
  const Value terms = args.Bool("log_input") ? b.Op("Exp", {x}) - target * x
                                             : x - target * Log(b, x + args.Float("eps"));
  if (!args.Bool("full")) return terms;
  const Value stirling =
      target * Log(b, target) - target + Log(b, target * (2 * std::numbers::pi)) * 0.5;
  return terms + b.Where(target > 1, stirling, 0);
}

Value HingeEmbedding(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value apart = b.Where(b.Equal(args["target"], 1), 0, b.Max(args.Float("margin") - x, 0));
  return apart + b.Where(b.Equal(args["target"], -1), 0, x);
}

Value MarginRanking(Builder& b, const Arguments& args) {
  return b.Max(args["target"] * (args["input2"] - args["input1"]) + args.Float("margin"), 0);
}

Value CosineEmbedding(Builder& b, const Arguments& args) {
  auto dot = [&](std::string_view x, std::string_view y) {
    const Value products = args[x] * args[y];
    return b.Reduce("ReduceSum", b.Cast(products, CommonType({products, 1.0})), {-1});
  };
  const Value first = dot("input1", "input1") + 1e-12;
  const Value lengths = b.Op("Sqrt", {first * (dot("input2", "input2") + 1e-12)});
  const Value cosine = dot("input1", "input2") / lengths;
  const Value apart =
      b.Where(b.Equal(args["target"], -1), b.Max(cosine - args.Float("margin"), 0), 0);
  return apart + b.Where(b.Equal(args["target"], 1), 1 - cosine, 0);
}

Value TripletMargin(Builder& b, const Arguments& args) {
  const double p = args.Float("p");
  Require(p > 0, "its p is {}", p);
  auto distance = [&](std::string_view x, std::string_view y) {
    const Value gaps = Abs(b, args[x] - args[y] + args.Float("eps"));
    if (std::isinf(p)) return b.Reduce("ReduceMax", gaps, {-1});
    const Value sum = b.Reduce("ReduceSum", b.Op("Pow", {gaps, b.CastLike(p, gaps)}), {-1});
    return b.Op("Pow", {sum, b.CastLike(1 / p, sum)});
  };
  Value negative = distance("anchor", "negative");
  if (args.Bool("swap")) negative = b.Min(negative, distance("positive", "negative"));
  return b.Max(distance("anchor", "positive") + args.Float("margin") - negative, 0);
}

// Scores are [batch, classes, ...], or [classes] for a single sample.
int64_t ClassAxis(Value scores) { return RankOf(scores) > 1 ? 1 : 0; }

Value ScoreOf(Builder& b, Value scores, Value labels) {
  const int64_t axis = ClassAxis(scores);
  const Value picked =
      b.Op("GatherElements", {scores, b.Unsqueeze(labels, {axis})}, {{"axis", axis}});
  return b.Squeeze(picked, {axis});
}

Value MultiMargin(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  Require(RankOf(x) <= 2, "its input has rank {}", RankOf(x));
  const Value rows = b.Unsqueeze(x, Iota(0, 2 - RankOf(x)));
  const Value labels = b.Reshape(args["target"], {b.SizeOf(rows, 0), 1});
  const Value own = b.Op("GatherElements", {rows, labels}, {{"axis", 1}});
  Value excess = b.Max(rows - own + args.Float("margin"), 0);
  if (args.Float("p") != 1) excess = excess * excess;
  if (args.Has("weight")) excess = excess * b.Gather(args["weight"], labels, 0);
  const Value classes = b.SizeOf(rows, 1);
  const Value sums =
      b.Reduce("ReduceSum", b.Where(b.Equal(b.Arange(classes), labels), 0, excess), {1});
  const Value terms = sums / b.CastLike(classes, x);
  return RankOf(args["target"]) == 0 ? b.Squeeze(terms, {0}) : terms;
}

// The second result is the sum of the samples' weights.
Values NegativeLogLikelihood(Builder& b, const Arguments& args, Value log_p, double smoothing) {
  const int64_t axis = ClassAxis(log_p);
  Value target = b.Cast(args["target"], DType::kInt64);
  if (RankOf(log_p) == 1) target = b.Reshape(target, {});
  const Value ignored = b.Equal(target, args["ignore_index"]);
  const Value labels = b.Where(ignored, 0, target);
  const Value weight = args["weight"];
  const Value weights = weight ? b.Gather(weight, labels, 0) : b.CastLike(1, log_p);
  Value gains = ScoreOf(b, log_p, labels) * weights;
  if (smoothing > 0) {
    const Value all = Weighted(log_p, weight ? AlignTable(b, weight, log_p, axis) : weight);
    gains = gains * (1 - smoothing);
    gains = gains + b.Reduce("ReduceMean", all, {axis}) * smoothing;
  }
  const Value total = SumOfAll(b, Widen(b, b.Where(ignored, 0, weights)));
  const bool is_counted = args.Int("reduction") != kNone || RankOf(log_p) == 1;
  return {Reduced(b, args, b.Where(ignored, 0, -gains), total),
          is_counted ? b.CastLike(total, log_p) : b.CastLike(0, log_p)};
}

Outcome CrossEntropy(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t axis = ClassAxis(x);
  const Value log_p = b.Op("LogSoftmax", {x}, {{"axis", axis}});
  const double smoothing = args.Float("label_smoothing");
  Value target = args["target"];
  if (!IsFloat(TypeOf(target))) return NegativeLogLikelihood(b, args, log_p, smoothing).front();
  // The target holds probabilities.
  if (smoothing > 0) {
    target = target * (1 - smoothing);
    target = target + smoothing / b.CastLike(b.SizeOf(x, axis), target);
  }
  if (args.Has("weight")) target = target * AlignTable(b, args["weight"], x, axis);
  const Value terms = -b.Reduce("ReduceSum", log_p * target, {axis});
  return Reduced(b, args, terms, b.CountOf(terms));
}

}  // namespace

void AddLosses(Lowerings& lowerings) {
  auto add = [&](const std::string& signature, Value (*terms_of)(Builder&, const Arguments&)) {
    lowerings.Add(signature, [=](Builder& b, const Arguments& args) {
      const Value terms = terms_of(b, args);
      return Reduced(b, args, terms, b.CountOf(terms));
    });
  };
  const std::string pair = "(Tensor self, Tensor target, ";
  const std::string triple = "(Tensor input1, Tensor input2, Tensor target, ";
  add("mse_loss" + pair + "int reduction=1)", SquaredError);
  add("l1_loss" + pair + "int reduction=1)", AbsoluteError);
  add("smooth_l1_loss" + pair + "int reduction=1, float beta=1.0)", SmoothL1);
  add("huber_loss" + pair + "int reduction=1, float delta=1.0)", Huber);
  add("soft_margin_loss" + pair + "int reduction=1)", SoftMargin);
  add("binary_cross_entropy" + pair + "Tensor? weight=None, int reduction=1)", BinaryCrossEntropy);
  add("binary_cross_entropy_with_logits" + pair +
          "Tensor? weight=None, Tensor? pos_weight=None, int reduction=1)",
      BinaryCrossEntropyOfLogits);
  add("kl_div" + pair + "int reduction=1, bool log_target=False)", KlDivergence);
  add("poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, "
      "int reduction)",
      Poisson);
  add("hinge_embedding_loss" + pair + "float margin=1.0, int reduction=1)", HingeEmbedding);
  add("margin_ranking_loss" + triple + "float margin=0.0, int reduction=1)", MarginRanking);
  add("cosine_embedding_loss" + triple + "float margin=0.0, int reduction=1)", CosineEmbedding);
  add("triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, "
      "float p=2, float eps=1e-06, bool swap=False, int reduction=1)",
      TripletMargin);
  add("multi_margin_loss" + pair +
          "Scalar p=1, Scalar margin=1, Tensor? weight=None, int reduction=1)",
      MultiMargin);

  const std::string labelled = pair + "Tensor? weight=None, int reduction=1, int ignore_index=-100";
  AddSynonyms(lowerings,
              {"nll_loss", "nll_loss2d", "nll_loss_nd", "nll_loss_forward", "nll_loss2d_forward"},
              labelled + ")", [](Builder& b, const Arguments& args) {
                return NegativeLogLikelihood(b, args, args["self"], 0);
              });
  lowerings.Add("cross_entropy_loss" + labelled + ", float label_smoothing=0.0)", CrossEntropy);
}

}  // namespace onnxmend::aten
