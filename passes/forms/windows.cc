// Convolutions and pools with less in them: what else they did becomes a node beside them.
#include <cmath>

#include "passes/forms/forms.h"

namespace onnxmend::forms {
namespace {

// More would make the model larger than it is worth.
constexpr int64_t kMostGroups = 64;

Ints Steps(Node node, std::string_view name) {
  const int64_t count = RankOf(node.input(0)) - 2;
  Require(count >= 1, "it has no spatial axes");
  Ints list = node.GetInts(name, Ints(count, 1));
  Require(std::ssize(list) == count && std::ranges::min(list) >= 1, "its {} do not fit its rank",
          name);
  return list;
}

// Before each spatial axis, and then after each.
Value Padding(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t count = RankOf(x) - 2;
  const std::string mode = node.GetString("auto_pad", "NOTSET");
  if (!mode.starts_with("SAME")) return b.Vector({node.GetInts("pads", Ints(2 * count))});
  const Value kernel =
      node.Is("Conv") ? b.ShapeOf(node.input(1), 2) : b.Vector({node.GetInts("kernel_shape")});
  const Value sizes = b.ShapeOf(x, 2);
  const Value strides = b.Vector({Steps(node, "strides")});
  const Value reach = (kernel - 1) * b.Vector({Steps(node, "dilations")}) + 1;
  const Value total = b.Max((sizes + strides - 1) / strides * strides - strides + reach - sizes, 0);
  const Value before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
  return b.Vector({before, total - before});
}

Outcome StatePadding(Node node, Builder& b) {
  if (node.GetString("auto_pad", "NOTSET") == "NOTSET") return NoMatch();
  const std::optional<Ints> pads = Padding(node, b).ints();
  return pads ? Outcome(Call(node, b).Remove("auto_pad").Set("pads", *pads).Build()) : NoMatch();
}

Outcome PadApart(Node node, Builder& b) {
  const Value x = node.input(0);
  const bool is_neutral = node.Is("Conv") || node.Is("LpPool") ||
                          node.GetInt("count_include_pad", 0) != 0 ||
                          (node.Is("MaxPool") && IsFloat(TypeOf(x)) && node.num_outputs() == 1);
  const Value pads = Padding(node, b);
  const int64_t count = RankOf(x) - 2;
  if (!is_neutral || node.GetInt("ceil_mode", 0) != 0 || pads.ints() == Ints(2 * count))
    return NoMatch();
  Call call(node, b);
  call[0] = b.Op(
      "Pad",
      {x, b.Vector({0, 0, b.Slice(pads, 0, 0, count), 0, 0, b.Slice(pads, 0, count, 2 * count)}),
       node.Is("MaxPool") ? b.CastLike(-INFINITY, x) : Value()});
  return call.Remove("auto_pad").Remove("pads").Remove("count_include_pad").Build();
}

Outcome BiasApart(Node node, Builder& b) {
  if (!node.input(2)) return NoMatch();
  const Value y = Call(node, b).Remove("B").Build()[0];
  return y + b.Unsqueeze(node.input(2), Iota(1, RankOf(y) - 1));
}

Outcome StrideApart(Node node, Builder& b) {
  const Ints strides = Steps(node, "strides");
  if (std::ranges::max(strides) == 1 || node.GetString("auto_pad", "").starts_with("SAME") ||
      node.GetInt("ceil_mode", 0) != 0 || node.num_outputs() > 1)
    return NoMatch();
  Value y = Call(node, b).Remove("strides").Build()[0];
  for (int64_t axis = 2; const int64_t stride : strides)
    y = b.Slice(y, axis++, 0, INT64_MAX, stride);
  return y;
}

Outcome GroupsApart(Node node, Builder& b) {
  const int64_t groups = node.GetInt("group", 1);
  if (groups <= 1) return NoMatch();
  Require(groups <= kMostGroups, "it has more than {} groups", kMostGroups);
  Operands parts;
  for (int64_t group = 0; group < groups; ++group) {
    Call call(node, b);
    for (int i = 0; i < node.num_inputs() && call[i]; ++i) {
      const Value share = b.SizeOf(call[i], i == 0 ? 1 : 0) / groups;
      call[i] = b.Slice(call[i], i == 0 ? 1 : 0, share * group, share * (group + 1));
    }
    parts.emplace_back(call.Remove("group").Build()[0]);
  }
  return b.Concat(parts, 1);
}

}  // namespace

RepairDefs WindowRepairs() {
  const std::vector<std::string> form = {rules::kOperatorForm};
  const std::vector<std::string> sliding = {"AveragePool", "Conv", "LpPool", "MaxPool"};
  return {{form, sliding, "auto_pad written as amounts", StatePadding},
          {form, sliding, "padding made a Pad", PadApart},
          {form, {"Conv", "ConvTranspose"}, "bias made an Add", BiasApart},
          {form, {"Conv", "ConvTranspose"}, "groups convolved one by one", GroupsApart},
          {form, sliding, "strides made a Slice", StrideApart}};
}

}  // namespace onnxmend::forms
