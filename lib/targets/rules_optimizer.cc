// Patterns that ONNX Runtime's graph optimizer, which is on by default, rewrites wrongly.
#include <algorithm>
#include <cmath>

#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

template <int kFirst, int kLast = INT32_MAX>
bool InReleases(const Target& target) {
  return target.IsOnnxRuntime() && target.version() >= Version{1, kFirst} &&
         (kLast == INT32_MAX || target.version() <= Version{1, kLast});
}

// The optimizer fuses a node only into its one reader.
Node OnlyReader(Value value) {
  if (value.use_count() != 1 || value.is_output()) return {};
  const Node reader = value.uses().front().node;
  return reader.graph() == value.graph() ? reader : Node();
}

bool IsNeverNegative(Value x) {
  const Node node = x.producer();
  return IsUnsigned(x.dtype()) || node.Is("Relu") || node.Is("Sigmoid") || node.Is("Abs") ||
         (node.Is("Clip") && (node.input(1).number() >= 0 || node.Get<float>("min") >= 0));
}

// The zeros become the pool's own padding, which a maximum ignores and an average may not count.
Detail FusedPadding(Node pad, const Survey& survey) {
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
    return DetailIf(InReleases<19, 20>(survey.target) && pool.FindAttribute("pads") &&
                        pool.GetInt("count_include_pad", 0) == 0,
                    "its zeros and the pool's own padding are counted alike");
  }
  const bool is_dilated =
      std::ranges::any_of(pool.GetInts("dilations"), [](int64_t d) { return d != 1; });
  return DetailIf(is_dilated || !IsNeverNegative(pad.input(0)),
                  "its zeros are dropped, so a window of negative numbers gets another maximum");
}

// x / sqrt(mean(x ^ 2) + epsilon) in float16, with a gain after it.
bool IsHalfNormalization(Node div) {
  const Node root = div.input(1).producer();
  const Node sum = root.input(0).producer();
  const Node mean = sum.input(sum.input(0).constant() ? 1 : 0).producer();
  const Node square = mean.input(0).producer();
  return div.output().dtype() == DType::kFloat16 && root.Is("Sqrt") && sum.Is("Add") &&
         mean.Is("ReduceMean") && square.Is("Pow") && square.input(1).number() == 2.0 &&
         square.input(0).producer().op_type() == div.input(0).producer().op_type() &&
         OnlyReader(div.output()).Is("Mul");
}

// From opset 17 on, one that is centred and has a bias becomes a LayerNormalization.
bool BecomesLayerNormalization(Node div) {
  const Node centred = div.input(0).producer();
  return div.opset() >= 17 && centred.Is("Sub") && centred.input(1).producer().Is("ReduceMean") &&
         OnlyReader(OnlyReader(div.output()).output()).Is("Add");
}

Detail HalfNormalization(Node div, const Survey& /*unused*/) {
  return DetailIf(IsHalfNormalization(div) && !BecomesLayerNormalization(div),
                  "the optimizer throws as it fuses this float16 normalization");
}

Detail NormalizationAfterCast(Node div, const Survey& /*unused*/) {
  Node source = div.input(0).producer().input(0).producer();
  if (source.Is("Identity")) source = source.input(0).producer();
  return DetailIf(source.Is("Cast") && IsHalfNormalization(div) && BecomesLayerNormalization(div),
                  "the optimizer drops the Cast before this float16 normalization");
}

Detail ReluBeforeClip(Node clip, const Survey& /*unused*/) {
  const Value x = clip.input(0);
  return DetailIf(x.producer().Is("Relu") && OnlyReader(x) && clip.input(1).constant() &&
                      (IsInteger(x.dtype()) || x.dtype() == DType::kFloat64),
                  "the optimizer joins the two only for float and float16, and throws otherwise");
}

Detail IntegerReciprocal(Node div, const Survey& /*unused*/) {
  return DetailIf(IsInteger(div.output().dtype()) && div.input(0).number() == 1.0 &&
                      OnlyReader(div.output()).Is("Mul"),
                  "1 / x * y becomes y / x, though the first quotient is truncated");
}

Detail TransposedTimesVector(Node matmul, const Survey& /*unused*/) {
  Node source = matmul.input(0).producer();
  if (source.Is("Cast")) source = source.input(0).producer();
  return DetailIf(
      source.Is("Transpose") && matmul.input(1).rank() == 1 && IsFloat(matmul.output().dtype()),
      "the Transpose is fused, and then ignored beside a vector");
}

Detail ExpandsToNothing(Node expand, const Survey& /*unused*/) {
  const Ints sizes = expand.input(1).ints().value_or(Ints());
  const Shape from = expand.input(0).shape().value_or(Shape());
  if (sizes.size() > from.size()) return std::nullopt;
  return DetailIf(!std::equal(sizes.rbegin(), sizes.rend(), from.rbegin(),
                              [](int64_t to, Dim size) { return to != 0 || size == 0; }),
                  "it is removed as idle, though it empties an axis");
}

}  // namespace

void AddOptimizerRules(Rules& rules) {
  auto add = [&](std::string_view id, std::string_view title, std::string_view op_type,
                 Detail (*check)(Node, const Survey&), bool (*applies)(const Target&),
                 std::string_view message = "") {
    AddRule(rules, {.id = id, .title = title, .op_types = {op_type}, .check_node = check},
            {{applies, "measured in ONNX Runtime 1.16 to 1.32", message,
              message.empty() ? Severity::kMisread : Severity::kRefused}});
  };
  add("fused-padding", "Pad that the optimizer fuses into a pool", "Pad", FusedPadding,
      InReleases<17, 31>);
  add("fused-half-normalization", "float16 normalization that the optimizer fails on", "Div",
      HalfNormalization, InReleases<23, 27>,
      "Attempting to get index by a name which does not exist");
  add("fused-normalization-cast", "float16 normalization whose Cast the optimizer drops", "Div",
      NormalizationAfterCast, InReleases<20>,
      "of Optype (LayerNormalization) bound to different types");
  add("fused-relu-clip", "Relu and Clip that the optimizer fails on", "Clip", ReluBeforeClip,
      InReleases<0>, "Unexpected data type for Clip 'min' input");
  add("fused-reciprocal", "integer Div that the optimizer fuses into a Mul", "Div",
      IntegerReciprocal, InReleases<0>);
  add("dropped-expand", "Expand to a size of 0, which the optimizer removes", "Expand",
      ExpandsToNothing, InReleases<0>);
  add("fused-transpose", "Transpose that the optimizer fuses into a product with a vector",
      "MatMul", TransposedTimesVector, InReleases<0>);
}

}  // namespace onnxmend
