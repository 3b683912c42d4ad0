// A tensor with more axes than the target has is held as its elements and its sizes. Each rule
// merges the axes that its operator treats alike, and reshapes the result. Those Reshapes then
// cancel against the next node's, and Shape reads the sizes.
#include "onnxmend/conversion.h"
#include "passes/conversions/fewer_axes.h"
#include "passes/passes.h"

namespace onnxmend {
namespace lower_ranks {
namespace {

using fewer_axes::ShapeOfView;

// What a Transpose needs to move one axis.
constexpr int64_t kLeastLimit = 4;

int64_t Limit(const Builder& b) { return b.target().LimitOf(TargetLimit::kRank).value(); }

bool IsHigh(Value value, int64_t limit) {
  return value.facts().kind == ValueKind::kTensor && value.rank() > limit;
}

Outcome View(Node view, Builder& b) {
  Value source = view.input(0);
  while (IsHigh(source, Limit(b)) && HasTrait(source.producer(), OpTrait::kView))
    source = source.producer().input(0);
  if (IsHigh(view.output(), Limit(b)) || IsHigh(source, Limit(b))) return NoMatch();
  return b.Reshape(source, {ShapeOfView(view, b)});
}

Outcome Measure(Node node, Builder& b) {
  const Node view = node.input(0).producer();
  if (!HasTrait(view, OpTrait::kView)) return NoMatch();
  if (node.Is("Size")) return b.CountOf(view.input(0));
  return b.Slice(ShapeOfView(view, b), 0, node.GetInt("start", 0),
                 node.GetInt("end", RankOf(view.output())));
}

absl::StatusOr<bool> LowerAll(PassContext& context) {
  const int64_t limit = context.target().LimitOf(TargetLimit::kRank).value_or(0);
  auto is_too_high = [&](Node node) { return context.Violates(node, rules::kRank); };
  if (limit < kLeastLimit || std::ranges::none_of(context.model().graph().AllNodes(), is_too_high))
    return false;

  ValueConversion conversion = {
      [limit](Value value) { return IsHigh(value, limit); },
      [](Builder& b, Value x, Value /*like*/) { return Values{b.Reshape(x, {-1}), b.ShapeOf(x)}; },
      [](Builder& b, const Values& parts, Value like) {
        const std::optional<Ints> fixed = like.static_shape();
        return b.Reshape(parts[0], {fixed ? b.Vector({*fixed}) : parts[1]});
      }};
  auto add = [&](std::vector<std::string> op_types, auto rewrite) {
    auto if_too_high = [=](Node node, ConversionBuilder& b) -> Outcome {
      return is_too_high(node) ? rewrite(node, b) : NoMatch();
    };
    conversion.rules.push_back({std::move(op_types), "node computed with fewer axes", if_too_high});
  };
  add({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}, View);
  add({"Shape", "Size"}, Measure);
  add({"If", "Loop"}, [](Node node, ConversionBuilder& b) { return b.CarryParts(node); });
  add({}, [limit](Node node, Builder& b) -> Outcome {
    const bool has_own_rule = HasTrait(node, OpTrait::kView) || node.Is("Shape") ||
                              node.Is("Size") || node.Is("If") || node.Is("Loop");
    return has_own_rule ? NoMatch() : fewer_axes::Compute(node, b, limit);
  });
  return context.Convert(conversion);
}

}  // namespace
}  // namespace lower_ranks

Pass LowerRanks() {
  return {.name = "lower-ranks",
          .summary = "Merges axes, where a tensor has more than the target takes.",
          .run = lower_ranks::LowerAll,
          .repairs = {{{rules::kRank}}}};
}

}  // namespace onnxmend
