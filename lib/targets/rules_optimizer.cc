// Patterns that a runtime's own graph optimizer, which is on by default, rewrites wrongly.
#include <algorithm>
#include <cmath>

#include "lib/targets/rules.h"
#include "onnxmend/match.h"

namespace onnxmend {
namespace {

// The optimizer fuses a node only into its one reader.
Node OnlyReader(Value value) {
  if (value.use_count() != 1 || value.is_output()) return {};
  const Node reader = value.uses().front().node;
  return reader.graph() == value.graph() ? reader : Node();
}

Detail FeedsQuantizedProduct(Node dequantize) {
  auto is_product = [](Use use) {
    return use.index > 0 && (use.node.Is("Gemm") || use.node.Is("MatMul")) &&
           use.node.input(0).producer().Is("DequantizeLinear");
  };
  const bool is_odd = dequantize.input(0).dtype() == DType::kInt32 || !dequantize.input(1).number();
  return DetailIf(is_odd && dequantize.input(0).constant() &&
                      std::ranges::any_of(dequantize.output().uses(), is_product),
                  "it gives that node an int32 bias, or weights with a scale for each column");
}

bool IsNeverNegative(Value x) {
  const Node node = x.producer();
  return IsUnsigned(x.dtype()) || node.Is("Relu") || node.Is("Sigmoid") || node.Is("Abs") ||
         (node.Is("Clip") && (node.input(1).number() >= 0 || node.Get<float>("min") >= 0));
}

// The zeros become the pool's own padding, which a maximum ignores and an average may not count.
Detail FusedPadding(Node pad, const RuleContext& context) {
  const Ints amounts = pad.GetIntsOrInput("pads", 1).value_or(Ints());
  const std::optional<double> fill =
      pad.input(2) ? pad.input(2).number() : std::abs(pad.GetFloat("value", 0));
  Node pool = OnlyReader(pad.output());
  for (int skipped = 0; skipped < 8 && (pool.Is("Cast") || pool.Is("Identity")); ++skipped)
    pool = OnlyReader(pool.output());
  const Ints kernel = pool.GetInts("kernel_shape");
  const size_t rank = kernel.size() + 2;
  if (!(pool.Is("MaxPool") || pool.Is("AveragePool")) || pool.num_outputs() > 1 ||
      pool.GetString("auto_pad", "NOTSET") != "NOTSET" || pad.input(3) || fill != 0.0 ||
      std::signbit(*fill) || pad.GetString("mode", "constant") != "constant" ||
      amounts.size() != 2 * rank || std::ranges::min(amounts) < 0 ||
      std::ranges::max(amounts) == 0) {
    return std::nullopt;
  }
  const Ints own = pool.GetInts("pads", Ints(2 * kernel.size()));
  bool is_too_wide = false;
  for (size_t i = 0, next = 0; i < amounts.size(); ++i) {
    if (i % rank < 2 && amounts[i] != 0) return std::nullopt;
    if (i % rank >= 2 && next < own.size())
      is_too_wide |= amounts[i] + own[next++] >= kernel[i % rank - 2];
  }
  if (is_too_wide) return "its amounts become padding that is as wide as the pool's window";
  if (pool.GetInt("ceil_mode", 0) != 0)
    return "its zeros become padding, which moves the pool's last window";
  if (pool.Is("AveragePool")) {
    return DetailIf(context.target.Has(TargetTrait::kCountsFusedPadding) &&
                        pool.FindAttribute("pads") && pool.GetInt("count_include_pad", 0) == 0,
                    "its zeros and the pool's own padding are counted alike");
  }
  return DetailIf(IsDilated(pool) || !IsNeverNegative(pad.input(0)),
                  "its zeros are dropped, so a window of negative numbers gets another maximum");
}

// x / sqrt(mean(x ^ 2) + epsilon) in float16, with a gain after it.
bool IsHalfNormalization(Node div) {
  if (div.output().dtype() != DType::kFloat16 || !OnlyReader(div.output()).Is("Mul")) return false;
  Value x;
  const m::Matcher mean = m::Op("ReduceMean", m::Op("Pow", m::Capture(x), m::Number(2)));
  return Match(div.input(1), m::Op("Sqrt", m::Op("Add", mean))) &&
         x.producer().op_type() == div.input(0).producer().op_type();
}

// From opset 17 on, one that is centred and has a bias becomes a LayerNormalization.
bool BecomesLayerNormalization(Node div) {
  return div.opset() >= 17 && Match(div.input(0), m::Op("Sub", m::Any(), m::Op("ReduceMean"))) &&
         OnlyReader(OnlyReader(div.output()).output()).Is("Add");
}

Detail HalfNormalization(Node div, const RuleContext& context) {
  const bool has_own_rule = context.target.Minds(rules::kFusedNormalizationCast);
  return DetailIf(IsHalfNormalization(div) && !(has_own_rule && BecomesLayerNormalization(div)),
                  "the optimizer throws as it fuses this float16 normalization");
}

Detail NormalizationAfterCast(Node div) {
  return DetailIf(IsHalfNormalization(div) && BecomesLayerNormalization(div) &&
                      Match(div.input(0), m::Op("Sub", m::Maybe("Identity", m::Op("Cast")))),
                  "the optimizer drops the Cast before this float16 normalization");
}

Detail ReluBeforeClip(Node clip) {
  const Value x = clip.input(0);
  return DetailIf(x.producer().Is("Relu") && OnlyReader(x) && clip.input(1).constant() &&
                      (IsInteger(x.dtype()) || x.dtype() == DType::kFloat64),
                  "the optimizer joins the two only for float and float16, and throws otherwise");
}

Detail IntegerReciprocal(Node div) {
  return DetailIf(IsInteger(div.output().dtype()) && div.input(0).number() == 1.0 &&
                      OnlyReader(div.output()).Is("Mul"),
                  "1 / x * y becomes y / x, though the first quotient is truncated");
}

Detail TransposedTimesVector(Node matmul) {
  return DetailIf(matmul.input(1).rank() == 1 && IsFloat(matmul.output().dtype()) &&
                      Match(matmul.input(0), m::Maybe("Cast", m::Op("Transpose"))),
                  "the Transpose is fused, and then ignored beside a vector");
}

Detail BiasWithUnitAxes(Node add) {
  Value bias;
  if (!Match(add, m::Op("Add", m::Op("MatMul", m::Any(), m::Constant()),
                        m::Capture(bias, m::Constant()))))
    return std::nullopt;
  const Ints& sizes = bias.constant()->shape();
  return DetailIf(sizes.size() > 2 && bias.constant()->size() == sizes.back(),
                  "the two become a Gemm, whose bias may have two axes at most");
}

Detail TanhGelu(Node mul) {
  const m::Matcher cubic = m::Op("Add", m::Any(), m::Op("Mul", m::Any(), m::Op("Mul")));
  const m::Matcher gate =
      m::Op("Add", m::Number(1), m::Op("Tanh", m::Op("Mul", m::Constant(), cubic)));
  return DetailIf(Match(mul, m::Op("Mul", m::Any(), m::OneUse(m::Op("Mul", m::Any(), gate)))),
                  "the optimizer crashes as it matches this form of Gelu");
}

Detail TestsSharedValue(Node node) {
  return DetailIf(node.input(0).use_count() > 1,
                  "fused with its neighbours, it overwrites its input");
}

Detail DividesForElu(Node div) {
  const Node elu = OnlyReader(div.output());
  return DetailIf(div.input(1).constant() && elu.Is("Elu") && OnlyReader(elu.output()).Is("Mul"),
                  "the optimizer crashes as it takes these three nodes for a Celu");
}

Detail AddsForLogarithm(Node add) {
  Value offset;
  return DetailIf(Match(add, m::Op("Add", m::Op("Exp"), m::Capture(offset, m::Constant()))) &&
                      offset.number() != 1.0 && OnlyReader(add.output()).Is("Log"),
                  "log(exp(x) + c) becomes a Softplus, whatever c is");
}

Detail ResizesAfterRecurrence(Node resize, const RuleContext& context) {
  auto follows = [&](const char* op_type) {
    return context.descends_from(resize.input(0), op_type);
  };
  return DetailIf(!resize.input(0).static_shape() &&
                      std::ranges::any_of(std::array{"GRU", "LSTM", "RNN"}, follows),
                  "the compiler fails on a Resize of a free length after a recurrent layer");
}

Detail ExpandsToNothing(Node expand) {
  const Ints sizes = expand.input(1).ints().value_or(Ints());
  const Shape from = expand.input(0).shape().value_or(Shape());
  if (sizes.size() > from.size()) return std::nullopt;
  return DetailIf(!std::equal(sizes.rbegin(), sizes.rend(), from.rbegin(),
                              [](int64_t to, Dim size) { return to != 0 || size == 0; }),
                  "it is removed as idle, though it empties an axis");
}

}  // namespace

RuleDefs OptimizerRules() {
  return {
      {rules::kFusedPadding, "Pad that the optimizer fuses into a pool", {"Pad"}, FusedPadding},
      {rules::kFusedHalfNormalization,
       "float16 normalization that the optimizer fails on",
       {"Div"},
       HalfNormalization},
      {rules::kFusedNormalizationCast,
       "float16 normalization whose Cast the optimizer drops",
       {"Div"},
       NormalizationAfterCast},
      {rules::kFusedBias,
       "MatMul and a bias that the optimizer fails on",
       {"Add"},
       BiasWithUnitAxes},
      {rules::kFusedQuantizedProduct,
       "quantized Gemm or MatMul that the optimizer fails on",
       {"DequantizeLinear"},
       FeedsQuantizedProduct},
      {rules::kFusedTanhGelu, "Gelu by Tanh that the optimizer fails on", {"Mul"}, TanhGelu},
      {rules::kResizeAfterRecurrence,
       "Resize after a recurrent layer",
       {"Resize"},
       ResizesAfterRecurrence},
      {rules::kFusedCelu, "Div, Elu and Mul that the optimizer fails on", {"Div"}, DividesForElu},
      {rules::kFusedSoftplus,
       "Add that the optimizer fuses into a Softplus",
       {"Add"},
       AddsForLogarithm},
      {rules::kFusedIsNaN,
       "IsNaN or IsInf of a value that is read again",
       {"IsInf", "IsNaN"},
       TestsSharedValue},
      {rules::kFusedReluClip,
       "Relu and Clip that the optimizer fails on",
       {"Clip"},
       ReluBeforeClip},
      {rules::kFusedReciprocal,
       "integer Div that the optimizer fuses into a Mul",
       {"Div"},
       IntegerReciprocal},
      {rules::kDroppedExpand,
       "Expand to a size of 0, which the optimizer removes",
       {"Expand"},
       ExpandsToNothing},
      {rules::kFusedTranspose,
       "Transpose that the optimizer fuses into a product with a vector",
       {"MatMul"},
       TransposedTimesVector},
  };
}

}  // namespace onnxmend
