#include "lib/verify/input_uses.h"

#include <algorithm>
#include <initializer_list>

#include <absl/container/flat_hash_set.h>

namespace onnxmend {
namespace {

bool IsAny(Node node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view op_type) { return node.Is(op_type); });
}

// The uses of a value, and of the results of each use that `follow` picks.
std::vector<Use> UsesThrough(Value start, bool (*follow)(Use)) {
  std::vector<Use> uses;
  std::vector<Value> pending = {start};
  absl::flat_hash_set<Value> seen = {start};
  auto offer = [&](Value value) {
    if (value && seen.insert(value).second) pending.push_back(value);
  };
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Use use : value.uses()) {
      uses.push_back(use);
      if (follow(use)) std::ranges::for_each(use.node.outputs(), offer);
      const Graph callee = use.node.callee();
      if (callee && use.index < std::ssize(callee.inputs())) offer(callee.inputs()[use.index]);
    }
  }
  return uses;
}

// True if the node's results hold elements of this input.
bool MovesElements(Use use) {
  if (IsAny(use.node, {"Concat", "Max", "Min"})) return true;
  if (use.node.Is("Where")) return use.index > 0;
  return use.index == 0 &&
         IsAny(use.node, {"Cast", "CastLike", "Compress", "Expand", "Flatten", "Gather",
                          "GatherElements", "GatherND", "Identity", "Pad", "Reshape", "Slice",
                          "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

std::optional<int64_t> SizeOf(Value value, int64_t axis) {
  const int rank = value.rank().value_or(0);
  if (axis < -rank || axis >= rank) return std::nullopt;
  return (*value.shape())[axis < 0 ? axis + rank : axis].constant();
}

std::optional<int64_t> Least(std::optional<int64_t> a, std::optional<int64_t> b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

std::optional<int64_t> LimitAt(Use use) {
  const auto [node, index] = use;
  const Value data = node.input(0);
  if (index == 0 && node.Is("OneHot") && node.input(1).constant() && node.input(1).number())
    return node.input(1).constant()->IntAt(0);
  if (index == 2 && node.Is("RoiAlign")) return SizeOf(data, 0);
  if (index == 4 && IsAny(node, {"GRU", "LSTM", "RNN"}))
    return SizeOf(data, node.GetInt("layout", 0));
  if (index != 1) return std::nullopt;
  if (IsAny(node, {"Gather", "GatherElements", "Scatter", "ScatterElements"}))
    return SizeOf(data, node.GetInt("axis", 0));
  if (IsAny(node, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"})) return SizeOf(data, 1);
  if (node.Is("TopK")) return SizeOf(data, node.GetInt("axis", -1));
  if (node.Is("ReverseSequence")) return SizeOf(data, node.GetInt("time_axis", 0));
  if (!IsAny(node, {"GatherND", "ScatterND"})) return std::nullopt;
  std::optional<int64_t> limit;
  const int64_t depth =
      std::min<int64_t>(SizeOf(node.input(1), -1).value_or(1), data.rank().value_or(0));
  for (int64_t i = 0; i < depth; ++i)
    limit = Least(limit, SizeOf(data, node.GetInt("batch_dims", 0) + i));
  return limit;
}

}  // namespace

std::optional<int64_t> IndexLimit(Value input) {
  std::optional<int64_t> limit;
  for (const Use use : UsesThrough(input, MovesElements)) limit = Least(limit, LimitAt(use));
  return limit;
}

bool IsMask(Value input) {
  if (!IsInteger(input.dtype()) || BitWidth(input.dtype()) < 32 || input.rank() < 2 ||
      IndexLimit(input))
    return false;
  auto feeds_attention = [](Use use) { return use.node.op_type().ends_with("Attention"); };
  auto follow = [](Use use) { return MovesElements(use) || IsAny(use.node, {"ReduceSum", "Sub"}); };
  return std::ranges::any_of(UsesThrough(input, follow), feeds_attention) ||
         std::ranges::any_of(UsesThrough(input, MovesElements), [](Use use) {
           return (use.node.Is("Sub") && use.index == 1 && use.node.input(0).number() == 1.0) ||
                  (use.node.Is("Cast") && use.node.output().dtype() == DType::kBool);
         });
}

bool IsCacheLength(Value input) {
  return std::ranges::any_of(UsesThrough(input, MovesElements), [](Use use) {
    return use.node.op_type() == "GroupQueryAttention" && (use.index == 5 || use.index == 6);
  });
}

Ints ValuesTestedFor(Value input) {
  Ints values;
  for (const Use use :
       IsInteger(input.dtype()) ? UsesThrough(input, MovesElements) : std::vector<Use>()) {
    const Value other = use.node.Is("Equal") ? use.node.input(1 - use.index) : Value();
    if (other.number() && other.ints()) values.push_back(other.ints()->front());
  }
  return values;
}

bool MayDivideIntegers(Value input) {
  auto reads_elements = [](Use use) { return !IsAny(use.node, {"Shape", "Size"}); };
  return std::ranges::any_of(UsesThrough(input, reads_elements), [](Use use) {
    return use.index == 1 && IsAny(use.node, {"Div", "Mod"}) && !IsFloat(use.node.input(1).dtype());
  });
}

}  // namespace onnxmend
