// An operator that works along some axes, but not along these, or not in this direction.
#include "passes/forms/forms.h"

namespace onnxmend::forms {
namespace {

Outcome CountAxesFromFront(Node node, Builder& b) {
  if (!node.schema() || !node.domain().empty()) return NoMatch();
  Call call(node, b);
  const std::string_view name = call.Takes("axes") ? "axes" : "axis";
  std::optional<Ints> axes = call.Takes(name) ? call.Get(name) : std::nullopt;
  if (!axes || axes->empty() || std::ranges::min(*axes) >= 0) return NoMatch();
  const Value whole = IsOneOf(node, {"OneHot", "Unsqueeze"}) ? node.output() : node.input(0);
  for (int64_t& axis : *axes) axis += axis < 0 ? RankOf(whole) : 0;
  return call.Set(name, *axes).Build();
}

Outcome CountAxisFromEnd(Node node, Builder& b) {
  const std::optional<Ints> axes = AxesOf(node, b);
  if (!axes || node.opset() < 11 || *axes != Ints{RankOf(node.input(0)) - 1}) return NoMatch();
  return Call(node, b).Set(AxisArgument(node), {-1}).Build();
}

bool DropsAxes(Node node) {
  return node.schema()->FindAttribute("keepdims") && node.GetInt("keepdims", 1) == 0;
}

// `place` is where the first of the axes goes, and -1 puts them last.
template <int kPlace>
Outcome MoveAxes(Node node, Builder& b) {
  const std::optional<Ints> axes = AxesOf(node, b);
  if (!axes || axes->empty()) return NoMatch();
  const int64_t rank = RankOf(node.input(0));
  const int64_t count = std::ssize(*axes);
  const int64_t place = kPlace < 0 ? rank - count : kPlace;
  Ints perm = Iota(0, rank);
  std::erase_if(perm, [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; });
  if (place > std::ssize(perm) || std::ssize(perm) + count != rank) return NoMatch();
  perm.insert(perm.begin() + place, axes->begin(), axes->end());
  if (perm == Iota(0, rank)) return NoMatch();

  Call call(node, b);
  for (int i = 0; i < InputsAlongAxes(node); ++i) call[i] = b.Transpose(call[i], perm);
  Values results = call.Set(AxisArgument(node), Iota(place, place + count)).Build();
  if (DropsAxes(node)) return results;
  // Gather puts as many axes there as its indices have.
  const int64_t made = node.Is("Gather") ? RankOf(node.input(1)) : 0;
  Ints back(rank);
  for (const int64_t i : Iota(0, rank)) back[perm[i]] = i;
  if (node.Is("Gather")) {
    for (int64_t& axis : back) axis += axis > place ? made - 1 : 0;
    const Ints own = Iota(place, place + made);
    back.insert(back.erase(back.begin() + axes->front()), own.begin(), own.end());
  }
  for (Value& result : results) result = b.Transpose(result, back);
  return results;
}

Outcome FlipKeepDims(Node node, Builder& b) {
  const std::optional<Ints> axes = AxesOf(node, b);
  if (!axes) return NoMatch();
  const Value result = Call(node, b).Set({"keepdims", DropsAxes(node)}).Build()[0];
  return DropsAxes(node) ? b.Squeeze(result, *axes) : b.Unsqueeze(result, *axes);
}

// For what can be done in steps, and is not a mean or a norm.
Outcome OneAxisAtATime(Node node, Builder& b) {
  const std::optional<Ints> axes = AxesOf(node, b);
  if (!axes || axes->size() < 2) return NoMatch();
  Value x = node.input(0);
  for (const int64_t axis : *axes) x = b.Reduce(node.op_type(), x, {axis}, true);
  return DropsAxes(node) ? b.Squeeze(x, *axes) : x;
}

// Before opset 13, these work on all axes from `axis` on.
Outcome AlongLastOfTwo(Node node, Builder& b) {
  if (node.opset() >= 13) return NoMatch();
  const Value x = node.input(0);
  Call call(node, b);
  call[0] = b.Op("Flatten", {x}, {{"axis", AxisOf(x, node.GetInt("axis", 1))}});
  return b.Reshape(call.Set("axis", {1}).Build()[0], {b.ShapeOf(x)});
}

Value Reversed(Builder& b, Value x, int64_t axis) {
  const Value size = b.SizeOf(x, axis);
  return b.Gather(x, size - 1 - b.Arange(size), axis);
}

Outcome FirstOfReversed(Node node, Builder& b) {
  if (node.GetInt("select_last_index", 0) == 0) return NoMatch();
  const int64_t axis = AxesOf(node, b).value().at(0);
  Call call(node, b);
  call[0] = Reversed(b, call[0], axis);
  return b.SizeOf(node.input(0), axis) - 1 - call.Remove("select_last_index").Build()[0];
}

Outcome PlainRunningSum(Node node, Builder& b) {
  const bool is_reversed = node.GetInt("reverse", 0) != 0;
  const bool is_exclusive = node.GetInt("exclusive", 0) != 0;
  if (!is_reversed && !is_exclusive) return NoMatch();
  const int64_t axis = AxesOf(node, b).value().at(0);
  Call call(node, b);
  Value x = is_reversed ? Reversed(b, call[0], axis) : call[0];
  if (is_exclusive) {
    const Value zeros = b.Full({b.ShapeOf(x, 0, axis), 1, b.ShapeOf(x, axis + 1)}, 0, TypeOf(x));
    x = b.Slice(b.Concat({zeros, x}, axis), axis, 0, b.SizeOf(x, axis));
  }
  call[0] = x;
  const Value sums = call.Remove("reverse").Remove("exclusive").Build()[0];
  return is_reversed ? Reversed(b, sums, axis) : sums;
}

// -1 - x turns the order of integers round without overflow.
Outcome LargestOfOpposite(Node node, Builder& b) {
  if (node.GetInt("largest", 1) != 0 || IsUnsigned(TypeOf(node.input(0)))) return NoMatch();
  auto opposite = [](Value x) { return IsFloat(x.dtype()) ? -x : -1 - x; };
  Call call(node, b);
  call[0] = opposite(call[0]);
  const Values results = call.Remove("largest").Build();
  return Values{opposite(results[0]), results[1]};
}

}  // namespace

RepairDefs AxisRepairs() {
  const std::vector<std::string> form = {rules::kOperatorForm};
  std::vector<std::string> reducing = Reductions();
  reducing.insert(reducing.end(), {"ArgMax", "ArgMin"});
  return {
      {form, {}, "axis counted from the front", CountAxesFromFront},
      {form, {}, "axis counted from the end", CountAxisFromEnd},
      {form, reducing, "reduced axes kept or dropped apart", FlipKeepDims},
      {form, {"ArgMax", "ArgMin"}, "last index found as the first of the reverse", FirstOfReversed},
      {form, {"CumSum"}, "running sum shifted or reversed apart", PlainRunningSum},
      {form, {"TopK"}, "smallest found as the largest of the opposite", LargestOfOpposite},
      {form, {"Hardmax", "LogSoftmax", "Softmax"}, "axes joined by a Flatten", AlongLastOfTwo},
      {form, {}, "axis moved last", MoveAxes<-1>},
      {form, {}, "axis moved first", MoveAxes<0>},
      {form, {}, "axis moved second", MoveAxes<1>},
      {form,
       {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"},
       "reduced one axis at a time",
       OneAxisAtATime}};
}

}  // namespace onnxmend::forms
