// Weights that are too large for the evaluator: none of them is read before the model is saved.
#include <algorithm>
#include <cstring>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/weights.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// The weight that only this node reads. Rewriting a shared one would put it in the file twice.
const Tensor* OwnWeight(Node node) {
  const Value input = node.input(0);
  const bool is_own = input.is_literal() && input.use_count() == 1 && input.constant();
  return is_own && input.constant()->is_numeric() ? &*input.constant() : nullptr;
}

// As initializers, equal constants can be merged.
Outcome ConstantNode(Node node, Builder& b) {
  const Value value = node.output();
  if (!value.constant() || value.is_output()) return NoMatch();
  // A list of integers may take eight times less room than a tensor.
  if (node.FindAttribute("value_ints") && ByteSize(*value.constant()) >= kSmallestDerived)
    return NoMatch();
  return b.Constant(*value.constant());
}

template <size_t kWidth>
std::string Transposed(std::string_view bytes, int64_t rows, int64_t columns) {
  // In tiles, which stay in the cache.
  constexpr int64_t kTile = 32;
  std::string result(bytes.size(), '\0');
  for (int64_t top = 0; top < rows && columns > 0; top += kTile) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < std::min(rows, top + kTile); ++row) {
        std::memcpy(&result[(column * rows + row) * kWidth],
                    &bytes[(row * columns + column) * kWidth], kWidth);
      }
    }
  }
  return result;
}

Outcome TransposedMatrix(Node node, Builder& b) {
  const Tensor* weight = OwnWeight(node);
  if (!weight || weight->shape().size() != 2 || node.GetInts("perm", {1, 0}) != Ints{1, 0} ||
      !IsFloat(weight->dtype()) || BitWidth(weight->dtype()) > 32 ||
      ByteSize(*weight) > kLargestDerived) {
    return NoMatch();
  }
  const int64_t rows = weight->shape()[0];
  const int64_t columns = weight->shape()[1];
  const auto transposed = BitWidth(weight->dtype()) == 32 ? Transposed<4> : Transposed<2>;
  return b.Constant(Derive(*weight, weight->dtype(), {columns, rows}, [=](std::string_view bytes) {
    return transposed(bytes, rows, columns);
  }));
}

// Quantization tools look a tensor's parameters up by their names, and its pair by its readers.
bool IsQuantized(Value value) {
  const std::vector<Use> uses = value.uses();
  return std::ranges::any_of(uses, [](const Use& use) {
    return use.node.Is("QuantizeLinear") || use.node.Is("DequantizeLinear");
  });
}

// Only the main graph's initializers can be read from everywhere, and in any order.
bool MergeEqualWeights(PassContext& context) {
  // Weights that begin alike must not all be compared with each other.
  constexpr size_t kMostCandidates = 4;
  const Graph graph = context.model().graph();
  absl::flat_hash_map<uint64_t, Values> seen;
  int merged = 0;
  for (Value value : graph.initializers()) {
    // An unnamed one is a fold's result, which will reach its output through an Identity.
    const bool names_output = value.is_output() && !value.name().empty();
    if (!value.constant() || value.use_count() == 0 || names_output || IsQuantized(value)) continue;
    Values& candidates = seen[Fingerprint(*value.constant())];
    auto equal = std::ranges::find(candidates, value.constant(), &Value::constant);
    if (equal != candidates.end()) {
      value.ReplaceAllUsesWith(*equal);
      ++merged;
    } else if (candidates.size() < kMostCandidates) {
      candidates.push_back(value);
    }
  }
  context.Record("duplicate weight merged", merged);
  return merged > 0;
}

absl::StatusOr<bool> FoldAllWeights(PassContext& context) {
  absl::StatusOr<bool> changed =
      context.Apply({{{"Constant"}, "", ConstantNode},
                     {{"Transpose"}, "node folded to a constant", TransposedMatrix}});
  if (!changed.ok()) return changed;
  return MergeEqualWeights(context) || *changed;
}

}  // namespace

Pass FoldWeights() {
  return {"fold-weights",
          "Transposes large weights once, and keeps one of each that is there twice.",
          FoldAllWeights};
}

}  // namespace onnxmend
