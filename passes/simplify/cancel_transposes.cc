// Elementwise operators, Concat and reductions can work in any order of the axes. Where a region of
// them is fed by Transposes of one order, it is rebuilt in the order that came before those.
#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "passes/passes.h"

namespace onnxmend {
namespace transposes {
namespace {

constexpr int kLargestRegion = 32;

// By an axis after the Transpose, the axis that it was before. Empty if that is not known.
Ints OrderOf(Node transpose) {
  Ints reversed = Iota(0, transpose.input(0).rank().value_or(0));
  std::ranges::reverse(reversed);
  const Ints perm = transpose.GetInts("perm", reversed);
  return std::ranges::is_permutation(perm, reversed) ? perm : Ints();
}

Ints Inverse(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

bool IsReduction(Node node) { return node.op_type().starts_with("Reduce"); }

// Nothing unless they are constant, and not all.
std::optional<Ints> ReducedAxes(Node node) {
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  if (!axes || axes->empty() || !node.input(0).rank()) return std::nullopt;
  for (int64_t& axis : *axes) axis = AxisOf(node.input(0), axis);
  return axes;
}

bool WorksInAnyOrder(Node node) {
  if (!node.is_standard() || !node.domain().empty() || !node.output().rank() ||
      FindSignatureError(node, *node.schema()) || FindTypeError(node, *node.schema()))
    return false;
  if (IsReduction(node)) return ReducedAxes(node).has_value();
  return node.Is("Concat") || HasTrait(node, OpTrait::kElementwise);
}

// The inputs that have the axes. The others are scalars, or list axes.
Values DataOf(Node node) {
  return IsReduction(node) || node.Is("Clip") ? Values{node.input(0)} : node.inputs();
}

// Runtimes recognise a normalization only over the last axis.
bool BeginsNormalization(Node node) {
  return node.Is("ReduceMean") &&
         std::ranges::count(*ReducedAxes(node), RankOf(node.input(0)) - 1) > 0;
}

// It costs nothing to put this in another order.
bool IsFree(Value value) {
  if (!value) return true;
  if (!value.rank() || value.producer().Is("DequantizeLinear")) return value.rank() == 0;
  constexpr int64_t kLargestMoved = 4096;
  return std::ranges::count(*value.shape(), Dim(1)) + 1 >= *value.rank() ||
         (value.constant() && value.constant()->size() <= kLargestMoved);
}

class Region {
 public:
  // `last` computes the region's result.
  explicit Region(Node last) : last_(last), rank_(DataRank(last)) {}

  // False if something feeds it in another order, or something else reads a part of it.
  bool Explore() {
    if (!Include(last_)) return false;
    return !order_.empty() && std::ranges::all_of(nodes_, [&](Node node) {
      return node == last_ || IsReadOnlyHere(node.output());
    });
  }

  const Ints& order() const { return order_; }
  // How many Transposes would be left without a reader.
  int64_t saved() const {
    return std::ranges::count_if(transposed_, [&](Value value) { return IsReadOnlyHere(value); });
  }

  // The node's result, as it is before a Transpose by order().
  Value Rebuild(Node node, Builder& b) {
    Operands inputs;
    for (Value input : DataOf(node)) inputs.emplace_back(Untransposed(input, b));
    if (IsReduction(node)) {
      Ints axes = ReducedAxes(node).value();
      for (int64_t& axis : axes) axis = order_[axis];
      std::ranges::sort(axes);
      Attributes attributes = {{"keepdims", node.GetInt("keepdims", 1)}};
      if (node.input(1)) {
        inputs.emplace_back(axes);
      } else {
        attributes.emplace_back("axes", axes);
      }
      return b.OpAt(node.opset(), 1, node.op_type(), inputs, attributes).front();
    }
    for (int i = 1; node.Is("Clip") && i < node.num_inputs(); ++i)
      inputs.emplace_back(node.input(i));
    const Attributes attributes =
        node.Is("Concat")
            ? Attributes{{"axis", order_[AxisOf(node.output(), node.GetInt("axis", 1))]}}
            : node.attributes();
    return b.OpAt(node.opset(), 1, node.op_type(), inputs, attributes).front();
  }

 private:
  static int64_t DataRank(Node node) {
    return RankOf(IsReduction(node) ? node.input(0) : node.output());
  }

  bool Include(Node node) {
    if (!nodes_.insert(node).second) return true;
    return std::ssize(nodes_) <= kLargestRegion &&
           std::ranges::all_of(DataOf(node), [&](Value input) { return Admit(input); });
  }

  bool Admit(Value value) {
    const Node node = value.producer();
    if (node.Is("Transpose") && value.rank() == rank_ && !IsFree(value)) {
      if (order_.empty()) order_ = OrderOf(node);
      transposed_.insert(value);
      return !order_.empty() && order_ == OrderOf(node);
    }
    const bool is_inner = value.rank() == rank_ && node.graph() == last_.graph() &&
                          !value.constant() && node.num_inputs() <= kLargestRegion &&
                          WorksInAnyOrder(node);
    if (is_inner && IsReduction(node))
      return RankOf(node.input(0)) == rank_ && !BeginsNormalization(node) && Include(node);
    return IsFree(value) || (is_inner && Include(node));
  }

  bool IsReadOnlyHere(Value value) const {
    constexpr int kMostUses = 4 * kLargestRegion;
    return !value.is_output() && value.use_count() <= kMostUses &&
           std::ranges::all_of(value.uses(), [&](Use use) { return nodes_.contains(use.node); });
  }

  Value Untransposed(Value value, Builder& b) {
    if (transposed_.contains(value)) return value.producer().input(0);
    const bool is_inner = nodes_.contains(value.producer());
    if (!value || (!is_inner && Product(DimsOf(value)) == 1)) return value;
    if (const auto found = rebuilt_.find(value); found != rebuilt_.end()) return found->second;
    const Value result = is_inner ? Rebuild(value.producer(), b) : Moved(value, b);
    return rebuilt_[value] = result;
  }

  Value Moved(Value free, Builder& b) const {
    const Value full = b.Unsqueeze(free, Iota(0, rank_ - RankOf(free)));
    if (free.constant()) return b.Transpose(full, Inverse(order_));
    // Its one long axis needs only other neighbours.
    const int64_t axis = std::ranges::find_if(DimsOf(full), [](Dim size) { return size != 1; }) -
                         DimsOf(full).begin();
    if (axis == rank_) return full;
    Ints before = Iota(0, rank_);
    Ints after = before;
    std::erase(before, axis);
    std::erase(after, order_[axis]);
    return b.Unsqueeze(b.Squeeze(full, before), after);
  }

  Node last_;
  int64_t rank_;
  Ints order_;
  absl::flat_hash_set<Node> nodes_;
  absl::flat_hash_set<Value> transposed_;
  absl::flat_hash_map<Value, Value> rebuilt_;
};

// What is left of the order once a reduction has dropped its axes.
Ints OrderAfter(Node node, const Ints& order) {
  if (!IsReduction(node) || node.GetInt("keepdims", 1) != 0) return order;
  const Ints dropped = ReducedAxes(node).value();
  Ints kept;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) kept.push_back(order[axis]);
  }
  Ints ranks;
  for (const int64_t axis : kept)
    ranks.push_back(std::ranges::count_if(kept, [&](int64_t other) { return other < axis; }));
  return ranks;
}

Outcome Cancel(Node root, Builder& b) {
  const bool ends_in_transpose = root.Is("Transpose");
  const Node last = ends_in_transpose ? root.input(0).producer() : root;
  if (ends_in_transpose && (last.output().use_count() > 1 || OrderOf(root).empty()))
    return NoMatch();
  if (!WorksInAnyOrder(last) || last.graph() != root.graph()) return NoMatch();
  if (!ends_in_transpose && BeginsNormalization(last) && last.input(0).use_count() > 1)
    return NoMatch();
  Region region(last);
  if (!region.Explore()) return NoMatch();
  Ints order = OrderAfter(last, region.order());
  if (ends_in_transpose) {
    const Ints first = std::exchange(order, OrderOf(root));
    for (int64_t& axis : order) axis = first.at(axis);
  }
  const int64_t before = region.saved() + (ends_in_transpose ? 1 : 0);
  if (before <= (std::ranges::is_sorted(order) ? 0 : 1)) return NoMatch();
  return b.Transpose(region.Rebuild(last, b), order);
}

absl::StatusOr<bool> Run(PassContext& context) {
  if (!context.model().MayContain("Transpose")) return false;
  // A region ends where a Transpose can merge or vanish, or where several meet.
  std::vector<std::string> ends = Reductions();
  for (const char* op_type :
       {"Transpose", "Concat", "Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Where"})
    ends.emplace_back(op_type);
  return context.Apply({{ends, "Transposes cancelled", Cancel}});
}

}  // namespace
}  // namespace transposes

Pass CancelTransposes() {
  return {"cancel-transposes",
          "Moves Transposes past elementwise operators, reductions and Concat, where fewer remain.",
          transposes::Run};
}

}  // namespace onnxmend
