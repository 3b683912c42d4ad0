#include <algorithm>

#include "onnxmend/analysis.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// A fold may add this much to the file: enough for shapes and index lists, and no weights.
constexpr int64_t kFreeBytes = 512;
// Beyond this, a result is not worth holding in memory.
constexpr int64_t kLargestResult = 1 << 20;

// The bytes that folding the node would release.
int64_t BytesOnlyItReads(Node node) {
  int64_t bytes = 0;
  for (Value input : node.inputs()) {
    if (input.constant() && input.use_count() == 1) bytes += std::ssize(input.constant()->bytes());
  }
  return bytes;
}

Outcome Fold(Node node, Builder& b) {
  if (node.Is("Constant") || !node.schema() || node.num_outputs() == 0) return NoMatch();
  const Values inputs = node.inputs();
  const bool reads_constants =
      std::ranges::all_of(inputs, [](Value v) { return !v || v.constant(); });
  if (!reads_constants && !node.output().constant()) return NoMatch();
  // Another name for a weight costs nothing.
  if (node.Is("Identity") && node.input(0).is_literal()) return node.input(0);

  const int64_t budget = BytesOnlyItReads(node) + kFreeBytes;
  std::vector<Tensor> results;
  for (Value output : node.outputs()) {
    std::optional<Tensor> result = EvaluateConstant(output, std::min(budget, kLargestResult));
    if (!result || std::ssize(result->bytes()) > std::max(budget, 4 * kFreeBytes)) return NoMatch();
    results.push_back(*std::move(result));
  }
  Values constants;
  for (const Tensor& result : results) constants.push_back(b.Constant(result));
  return constants;
}

}  // namespace

Pass FoldConstants() {
  return PatternPass(
      "fold-constants",
      "Replaces what is the same on every run by a constant, unless the file would grow.",
      {{{}, "node folded to a constant", Fold}});
}

}  // namespace onnxmend
