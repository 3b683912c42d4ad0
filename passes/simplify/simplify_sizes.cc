// Exporters compute each size anew, from Shape through Gather and Unsqueeze to Concat. Inference
// knows what these values are, so most become constants or are shared.
#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include "onnxmend/analysis.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

bool MovesOnlyUnitAxes(Node transpose) {
  const std::optional<Shape>& shape = transpose.input(0).shape();
  Ints perm = transpose.GetInts("perm");
  if (!shape || !std::ranges::is_permutation(perm, Iota(0, std::ssize(*shape)))) return false;
  std::erase_if(perm, [&](int64_t axis) { return (*shape)[axis] == 1; });
  return std::ranges::is_sorted(perm);
}

// Whether the node leaves the elements in their order.
bool IsView(Node node) {
  return node.Is("Reshape") || node.Is("Flatten") || node.Is("Squeeze") || node.Is("Unsqueeze") ||
         (node.Is("Transpose") && MovesOnlyUnitAxes(node));
}

// The constant that makes Reshape turn `from` into `to`, with 0 for "as it was" and -1 for "the
// rest". The rest cannot be worked out if another size may be zero.
std::optional<Ints> ReshapeConstant(const std::optional<Shape>& from, const Shape& to) {
  Ints sizes;
  int open = 0;
  int copied = 0;
  for (size_t i = 0; i < to.size(); ++i) {
    const int64_t size = to[i].constant().value_or(0);
    const bool is_copy = size == 0 && from && i < from->size() && (*from)[i] == to[i];
    if (to[i] == 0 && !is_copy) return std::nullopt;
    sizes.push_back(size > 0 ? size : is_copy ? 0 : -1);
    open += sizes.back() == -1 ? 1 : 0;
    copied += is_copy && !Proven(AtLeast(to[i], 1)) ? 1 : 0;
  }
  return open == 0 || (open == 1 && copied == 0) ? std::optional(sizes) : std::nullopt;
}

// Whether a Reshape's result depends only on how many elements its input has.
bool IgnoresInputShape(Node node) {
  if (!node.Is("Reshape")) return false;
  const std::optional<std::vector<Dim>>& sizes = node.input(1).facts().elements;
  auto is_nonzero = [](Dim size) { return Proven(!Equal(size, 0)); };
  return node.GetInt("allowzero", 0) != 0 || (sizes && std::ranges::all_of(*sizes, is_nonzero));
}

// In an If's results, a Reshape tells the target that two branches have one shape.
bool StatesBranchShape(Node node) {
  return node.output().is_output() && node.graph().parent().Is("If");
}

Outcome ConstantShape(Node node, Builder& b) {
  if (node.input(1).constant() || !node.output().rank() || StatesBranchShape(node))
    return NoMatch();
  const std::optional<Ints> sizes = ReshapeConstant(node.input(0).shape(), DimsOf(node.output()));
  if (!sizes) return NoMatch();
  const Value result = b.Op("Reshape", {node.input(0), *sizes});
  return result.shape() == node.output().shape() ? Outcome(result) : NoMatch();
}

// Expand needs only the sizes that change.
Outcome ConstantExpansion(Node node, Builder& b) {
  const Value x = node.input(0);
  if (node.input(1).constant() || !x.rank() || node.output().rank() < x.rank()) return NoMatch();
  const Shape& to = DimsOf(node.output());
  const size_t added = to.size() - DimsOf(x).size();
  Ints sizes;
  for (size_t i = 0; i < to.size(); ++i) {
    const bool is_kept = i >= added && DimsOf(x).at(i - added) == to[i];
    if (!is_kept && !to[i].constant()) return NoMatch();
    sizes.push_back(is_kept ? 1 : *to[i].constant());
  }
  return b.Op("Expand", {x, sizes});
}

// The axes to put into `fewer` to get `more`, if they differ only by axes of size 1.
std::optional<Ints> UnitAxes(const Shape& fewer, const Shape& more) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(more); ++axis) {
    if (matched < fewer.size() && fewer[matched] == more[axis]) {
      ++matched;
    } else if (more[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == fewer.size() ? std::optional(axes) : std::nullopt;
}

Outcome TwoViews(Node node, Builder& b) {
  const Node first = node.input(0).producer();
  if (!IsView(first) || !IsView(node) || !node.output().rank() || StatesBranchShape(node))
    return NoMatch();
  const Value x = first.input(0);
  const Shape& to = DimsOf(node.output());
  if (x.shape() == to) return x;
  if (first.output().use_count() > 1 || first.graph() != node.graph()) return NoMatch();

  Value result;
  if (const std::optional<Ints> added = x.rank() ? UnitAxes(DimsOf(x), to) : std::nullopt) {
    result = b.Unsqueeze(x, *added);
  } else if (const std::optional<Ints> gone = x.rank() ? UnitAxes(to, DimsOf(x)) : std::nullopt) {
    result = b.Squeeze(x, *gone);
  } else if (const std::optional<Ints> sizes = ReshapeConstant(x.shape(), to)) {
    result = b.Op("Reshape", {x, *sizes});
  } else if (IgnoresInputShape(node)) {
    result = b.Clone(node, {{node.input(0), x}}).output();
  }
  return result.shape() == to ? Outcome(result) : NoMatch();
}

bool IsVisibleIn(Value value, Graph graph) {
  for (; graph; graph = graph.parent().graph()) {
    if (graph == value.graph()) return true;
  }
  return false;
}

// The integer tensors met so far, by their elements.
class KnownValues {
 public:
  static bool CanHold(Value value) {
    return value.facts().elements && !value.constant() && !IsFloat(value.dtype());
  }

  // The first value that is equal to this one, which may be itself.
  Value Find(Value value) const {
    auto found = first_.find(HashOf(value));
    if (found == first_.end()) return {};
    const Value old = found->second;
    const bool is_usable = !old.producer().is_erased() && IsVisibleIn(old, value.graph());
    return is_usable && old.facts() == value.facts() ? old : Value();
  }

  void Add(Value value) { first_[HashOf(value)] = value; }

 private:
  static size_t HashOf(Value value) {
    size_t hash = absl::HashOf(value.dtype(), value.rank());
    for (Dim element : *value.facts().elements) {
      hash = absl::HashOf(hash, element.expr(), element.constant());
    }
    return hash;
  }

  absl::flat_hash_map<size_t, Value> first_;
};

// The nodes of size arithmetic that serve only this one, and itself.
absl::flat_hash_set<Node> OwnArithmetic(Node root) {
  constexpr size_t kLargest = 128;
  absl::flat_hash_set<Node> own = {root};
  absl::flat_hash_map<Value, int> reads;
  for (std::vector<Node> open = {root}; !open.empty() && own.size() < kLargest;) {
    const Node node = open.back();
    open.pop_back();
    for (Value input : node.inputs()) {
      const Node producer = input.producer();
      if (!producer || !input.facts().elements || input.constant() || producer.num_outputs() != 1)
        continue;
      if (++reads[input] == input.use_count() && own.insert(producer).second)
        open.push_back(producer);
    }
  }
  return own;
}

// Computes the elements afresh, if that takes fewer nodes than it frees.
Outcome Recompute(Node node, Builder& b, const KnownValues& known) {
  const Value old = node.output();
  if (old.dtype() != DType::kInt64 || old.rank() != 1) return NoMatch();
  const absl::flat_hash_set<Node> freed = OwnArithmetic(node);
  if (freed.size() < 3) return NoMatch();
  const Value fresh = b.Materialize(*old.facts().elements, node.inputs());
  if (!fresh || fresh.facts() != old.facts()) return NoMatch();

  absl::flat_hash_set<Node> needed;
  for (Values open = {fresh}; !open.empty() && needed.size() < freed.size();) {
    const Value value = open.back();
    open.pop_back();
    const Node producer = value.producer();
    if (!producer || value.constant()) continue;
    const Value equal = KnownValues::CanHold(value) ? known.Find(value) : Value();
    const bool is_new = value.name().empty() && value.facts().elements;
    const bool costs =
        equal ? freed.contains(equal.producer()) : is_new || freed.contains(producer);
    if (!costs) continue;
    const Node payer = equal ? equal.producer() : producer;
    if (!needed.insert(payer).second) continue;
    for (Value input : payer.inputs()) open.push_back(input);
  }
  return needed.size() < freed.size() ? Outcome(fresh) : NoMatch();
}

absl::StatusOr<bool> SimplifyAllSizes(PassContext& context) {
  KnownValues known;
  auto share = [&](Node node, Builder& b) -> Outcome {
    const Value value = node.output();
    if (node.num_outputs() != 1 || !node.schema() || !KnownValues::CanHold(value) ||
        value.is_output() || !node.subgraphs().empty()) {
      return NoMatch();
    }
    if (const Value equal = known.Find(value)) return equal == value ? NoMatch() : Outcome(equal);
    if (node.Is("Concat") || node.Is("Where") || node.Is("Reshape") || node.Is("Cast")) {
      if (Outcome fresh = Recompute(node, b, known); fresh.kind != Outcome::Kind::kNoMatch)
        return fresh;
    }
    known.Add(value);
    return NoMatch();
  };
  const std::string simplified = "size computation simplified";
  return context.Apply(
      {{{}, simplified, share},
       {{"Reshape"}, simplified, ConstantShape},
       {{"Expand"}, simplified, ConstantExpansion},
       {{"Flatten", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}, "chain shortened", TwoViews}});
}

}  // namespace

Pass SimplifySizes() {
  return {"simplify-sizes",
          "Reduces size arithmetic and chains of Reshapes to their simplest form, keeping free "
          "sizes free.",
          SimplifyAllSizes};
}

}  // namespace onnxmend
