#include "passes/aten/layout.h"

#include <algorithm>

namespace onnxmend::aten {

void AddSynonyms(Lowerings& lowerings, std::initializer_list<std::string_view> names,
                 std::string_view parameters, const Lower& lower, const std::string& limits) {
  for (const std::string_view name : names) {
    lowerings.Add(std::string(name).append(parameters), lower, limits);
  }
}

int64_t WrapDim(Value x, int64_t dim) {
  return RankOf(x) == 0 && (dim == 0 || dim == -1) ? 0 : AxisOf(x, dim);
}

int64_t LengthOf(Value vector) {
  const std::optional<int64_t> length = DimsOf(vector).at(0).constant();
  Require(length.has_value(), "the length of the list '{}' is not known", vector.name());
  // Lists hold an item for each axis or each result, and callers build nodes for each.
  Require(*length <= 1 << 16, "a list of {} items is too long", *length);
  return *length;
}

Ints InverseOrder(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse.at(perm[i]) = i;
  return inverse;
}

Value RaiseRank(Builder& b, Value x, int64_t rank) {
  return b.Unsqueeze(x, Iota(0, rank - RankOf(x)));
}

Value Ravel(Builder& b, Value x) { return x.rank() == 1 ? x : b.Reshape(x, {-1}); }

Value MergeAxes(Builder& b, Value x, int64_t first, int64_t last) {
  const int64_t rank = RankOf(x);
  Require(first <= last, "it merges the axes from {} back to {}", first, last);
  if (first == 0 && last >= rank - 1) return Ravel(b, x);
  if (first == last) return x;
  if (first == 1 && last == rank - 1) return b.Op("Flatten", {x}, {{"axis", 1}});
  if (first == 0 && last == rank - 2) return b.Op("Flatten", {x}, {{"axis", rank - 1}});
  // A -1 would be ambiguous beside an empty axis.
  Value size = b.SizeOf(x, first);
  for (const int64_t axis : Iota(first + 1, last + 1)) size = size * b.SizeOf(x, axis);
  return b.Reshape(x, {b.ShapeOf(x, 0, first), size, b.ShapeOf(x, last + 1)});
}

Value MoveAxes(Builder& b, Value x, const Ints& from, const Ints& to) {
  Require(from.size() == to.size(), "it moves {} axes to {} places", from.size(), to.size());
  if (RankOf(x) == 0) return x;
  Ints perm(RankOf(x), -1);
  Ints others = Iota(0, RankOf(x));
  for (size_t i = 0; i < from.size(); ++i) {
    int64_t& place = perm[AxisOf(x, to[i])];
    Require(place < 0 && std::erase(others, AxisOf(x, from[i])) == 1, "an axis is repeated");
    place = AxisOf(x, from[i]);
  }
  for (const int64_t axis : others) *std::ranges::find(perm, -1) = axis;
  return b.Transpose(x, perm);
}

Value AlongAxis(Builder& b, Value vector, int64_t axis, int64_t rank) {
  return b.Unsqueeze(vector, Iota(1, rank - axis));
}

Values BroadcastTogether(Builder& b, Values tensors) {
  Value& first = tensors.at(0);
  for (Value x : tensors) first = b.Expand(first, {b.ShapeOf(x)});
  for (Value& x : tensors) x = b.Expand(x, {b.ShapeOf(first)});
  return tensors;
}

Values TensorList(const Arguments& args, std::string_view name) {
  Values tensors = args.Tensors(name);
  Require(!tensors.empty() && std::ranges::count(tensors, Value()) == 0,
          "its list '{}' is empty or holds None", name);
  return tensors;
}

bool IsUnpacked(Node node) { return node.FindAttribute("_outputs") || node.num_outputs() != 1; }

Outcome ListResult(Builder& b, Node node, const Values& items) {
  if (!IsUnpacked(node)) return b.Op("SequenceConstruct", {items.begin(), items.end()});
  Require(std::ssize(items) == node.num_outputs(), "it gives {} results, but has {} outputs",
          items.size(), node.num_outputs());
  return items;
}

}  // namespace onnxmend::aten
