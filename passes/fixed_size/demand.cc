// A later `[:k]` caps what comes before it, as long as the operators between keep the entries of
// that axis apart and in their places.
#include "passes/fixed_size/demand.h"

#include <algorithm>

#include "onnxmend/analysis.h"
#include "onnxmend/builder.h"

namespace onnxmend::fixed_size {
namespace {

// How many uses one question may look at.
constexpr int kMostUses = 96;

// Where the axis is in the node's result, if each entry there depends only on that of the input.
std::optional<int64_t> AxisAfter(Use use, int64_t axis) {
  const Node node = use.node;
  const Value x = node.input(use.index);
  const int64_t added = RankOf(node.output()) - RankOf(x);
  if (HasTrait(node, OpTrait::kElementwise)) {
    // A result that is stretched reads the one entry for all.
    const bool is_same = DimsOf(node.output()).at(axis + added) == DimsOf(x)[axis];
    return is_same ? std::optional(axis + added) : std::nullopt;
  }
  if (node.Is("Concat")) return axis;
  if (node.Is("Gather")) {
    const int64_t along = AxisOf(node.input(0), node.GetInt("axis", 0));
    if (use.index == 1) return along + axis;
    return axis == along ? std::nullopt : std::optional(axis < along ? axis : axis + added);
  }
  if (use.index != 0) return std::nullopt;
  const bool moves_axes = node.Is("Squeeze") || node.Is("Unsqueeze") || node.Is("Transpose");
  const Shape& after = DimsOf(node.output());
  if (!moves_axes || std::ranges::count(after, DimsOf(x)[axis]) != 1) return std::nullopt;
  return std::ranges::find(after, DimsOf(x)[axis]) - after.begin();
}

class Reader {
 public:
  explicit Reader(bool is_size_kept) : is_size_kept_(is_size_kept) {}

  std::optional<Dim> Of(Value value, int64_t axis) {
    if (value.is_output()) return std::nullopt;
    Dim most = 0;
    for (const Use use : value.uses()) {
      const std::optional<Dim> read = --budget_ > 0 ? By(use, axis) : std::nullopt;
      if (!read) return std::nullopt;
      most = Max(most, *read);
    }
    return most;
  }

 private:
  std::optional<Dim> By(Use use, int64_t axis) {
    const Node node = use.node;
    if (!node.schema() || FindSignatureError(node, *node.schema()) || !node.output().rank())
      return std::nullopt;
    if (node.Is("Shape") || node.Is("Size"))
      return is_size_kept_ ? std::optional(Dim(0)) : std::nullopt;
    if (node.Is("Slice") && use.index == 0) return BySlice(node, axis);
    if (node.Is("GatherND") && use.index == 1 && axis == 0 && RankOf(node.input(1)) > 1 &&
        node.GetInt("batch_dims", 0) == 0)
      return Of(node.output(), 0);
    // Other operands would keep their true size.
    const bool has_peers = node.Is("Concat") || HasTrait(node, OpTrait::kElementwise);
    if (!is_size_kept_ && has_peers && node.num_inputs() > 1) return std::nullopt;
    const std::optional<int64_t> after = AxisAfter(use, axis);
    return after ? Of(node.output(), *after) : std::nullopt;
  }

  std::optional<Dim> BySlice(Node slice, int64_t axis) {
    const std::optional<std::vector<Dim>>& starts = slice.input(1).facts().elements;
    const std::optional<std::vector<Dim>>& ends = slice.input(2).facts().elements;
    std::optional<Ints> axes = slice.GetIntsOrInput("axes", 3);
    if (!starts || !ends || !axes) return std::nullopt;
    if (axes->empty()) axes = Iota(0, std::ssize(*starts));
    for (size_t i = 0; i < axes->size(); ++i) {
      if (AxisOf(slice.input(0), (*axes)[i]) != axis) continue;
      const bool goes_forward = !slice.input(4) || slice.input(4).ints().value().at(i) > 0;
      if (!goes_forward || !Proven(AtLeast(starts->at(i), 0)) || !Proven(AtLeast(ends->at(i), 0)) ||
          ends->at(i).constant() >= INT32_MAX)
        return std::nullopt;
      return BoundOf(ends->at(i));
    }
    return Of(slice.output(), axis);
  }

  bool is_size_kept_;
  int budget_ = kMostUses;
};

}  // namespace

std::optional<Dim> Demand(Value value, int64_t axis, bool is_size_kept) {
  if (!value) return 0;
  return Reader(is_size_kept).Of(value, axis);
}

}  // namespace onnxmend::fixed_size
