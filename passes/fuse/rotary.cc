// x * cos + concat(-x2, x1) * sin, where x1 and x2 are the halves of x's last axis.
#include <algorithm>

#include "passes/fuse/fuser.h"

namespace onnxmend::fuse {
namespace {

bool RowsRepeat(const Tensor& table) {
  const std::string_view bytes = table.bytes();
  const size_t half = table.shape().back() / 2 * BitWidth(table.dtype()) / 8;
  for (size_t row = 0; half > 0 && row < bytes.size(); row += 2 * half) {
    if (bytes.substr(row, half) != bytes.substr(row + half, half)) return false;
  }
  return true;
}

// The input whose last axis the node passes on entry by entry, or null.
Value SourceOfRows(Node node) {
  if (node.Is("Mul") && node.input(0).number()) return node.input(1);
  if (HasTrait(node, OpTrait::kElementwise))
    return node.num_inputs() == 1 || (node.Is("Mul") && node.input(1).number()) ? node.input(0)
                                                                                : Value();
  const Value x = node.input(0);
  if (x.rank() < 1 || DimsOf(x).back() != DimsOf(node.output()).back()) return {};
  if (node.Is("Gather")) return AxisOf(x, node.GetInt("axis", 0)) < RankOf(x) - 1 ? x : Value();
  if (node.Is("Slice")) return !node.input(4) || node.input(4).number() == 1.0 ? x : Value();
  return HasTrait(node, OpTrait::kView) || node.Is("Expand") ? x : Value();
}

// The operator takes one angle for each pair, where the formula has one for each entry.
bool HalvesAgree(Value angles) {
  constexpr int kFarthest = 16;
  for (int step = 0; step < kFarthest && angles.rank() > 0; ++step) {
    if (angles.constant()) return RowsRepeat(*angles.constant());
    const Node node = angles.producer();
    if (node.Is("Concat"))
      return node.num_inputs() == 2 && node.input(0) == node.input(1) &&
             AxisOf(angles, node.GetInt("axis", 1)) == RankOf(angles) - 1;
    angles = SourceOfRows(node);
  }
  return false;
}

bool IsHalf(Value value, Value x, int64_t which) {
  const std::optional<Part> part = AsPart(value);
  return part && part->whole == x && part->axis == 3 && part->size > 0 &&
         DimsOf(x)[3] == 2 * part->size && part->start == which * part->size;
}

bool IsSharedAlong(Value angles, int64_t axis) {
  const int64_t own = axis - (4 - RankOf(angles));
  return own < 0 || DimsOf(angles)[own] == 1;
}

Outcome Rotary(Fuser& fuser, Node node, Builder& b) {
  Value x, first, second, rotated, cos, sin;  // NOLINT(readability-isolate-declaration)
  const m::Matcher swapped =
      m::Capture(rotated, m::Op("Concat", m::Op("Neg", m::Capture(second)), m::Capture(first)));
  if (!Match(node, m::Op("Add", m::Op("Mul", swapped, m::Capture(sin)), m::Op("Mul"))))
    return NoMatch();
  x = first.producer().input(0);
  if (!Match(node, m::Op("Add", m::Op("Mul", m::Same(rotated), m::Same(sin)),
                         m::Op("Mul", m::Same(x), m::Capture(cos)))) ||
      !IsFusable(x) || x.rank() != 4 || rotated.shape() != x.shape() ||
      rotated.producer().num_inputs() != 2 || node.output().shape() != x.shape() ||
      !IsHalf(first, x, 0) || !IsHalf(second, x, 1))
    return NoMatch();
  const int64_t width = *DimsOf(x)[3].constant();
  for (const Value angles : {cos, sin}) {
    if (angles.rank() < 1 || DimsOf(angles).back() != width || !HalvesAgree(angles))
      return NoMatch();
  }
  // The heads come before the positions, or after them.
  const int64_t heads = IsSharedAlong(cos, 1) && IsSharedAlong(sin, 1) ? 1 : 2;
  const std::optional<int64_t> count = DimsOf(x)[heads].constant();
  if (!IsSharedAlong(cos, heads) || !IsSharedAlong(sin, heads) || count < 1) return NoMatch();

  const Value sizes = b.Vector({b.SizeOf(x, 0), b.SizeOf(x, 3 - heads), 1});
  auto table = [&](Value angles) {
    const Value half = b.Slice(b.Unsqueeze(angles, Iota(0, 4 - RankOf(angles))), 3, 0, width / 2);
    return b.Expand(b.Squeeze(half, {heads}), {sizes});
  };
  if (heads == 1)
    return OrNoMatch(fuser.Standard(b, 23, "RotaryEmbedding", {x, table(cos), table(sin)}));
  const Value joined = b.Op("Reshape", {x, Ints{0, 0, *count * width}});
  const Value result = fuser.Standard(b, 23, "RotaryEmbedding", {joined, table(cos), table(sin)},
                                      {{"num_heads", *count}});
  return result ? Outcome(b.Op("Reshape", {result, Ints{0, 0, *count, width}})) : NoMatch();
}

}  // namespace

void AddRotaryEmbeddings(Fuser& fuser, Patterns& patterns) {
  patterns.push_back({{"Add"}, "rotary embedding fused", std::bind_front(Rotary, std::ref(fuser))});
}

}  // namespace onnxmend::fuse
