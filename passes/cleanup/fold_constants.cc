// A fold that makes more bytes than it frees is paid for by the folds before it, so the file does
// not grow.
#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "onnxmend/analysis.h"
#include "onnxmend/weights.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// What a fold gets for nothing: enough for shapes and index lists, and no weights.
constexpr int64_t kFreeBytes = 512;
// About what a node takes besides its names: attributes, and its result's type.
constexpr int64_t kNodeBytes = 64;
// Beyond this, a result is not worth holding in memory.
constexpr int64_t kLargestResult = 1 << 20;

// The bytes of the node itself, and of the constants that only it reads.
int64_t BytesFreed(Node node) {
  int64_t bytes = std::ssize(node.name()) + std::ssize(node.op_type());
  for (Value input : node.inputs()) {
    bytes += std::ssize(input.name());
    if (input.is_literal() && input.constant() && input.use_count() == 1)
      bytes += StoredSize(*input.constant());
  }
  return bytes;
}

bool IsRepetition(Node node) {
  return node.Is("ConstantOfShape") || node.Is("Expand") || node.Is("Range") || node.Is("Tile");
}

// fold-weights does that as the file is written.
bool TransposesWeight(Node node) {
  const Value input = node.input(0);
  return node.Is("Transpose") && input.is_literal() && input.use_count() == 1 &&
         input.rank() == 2 &&
         (input.dtype() == DType::kFloat32 || input.dtype() == DType::kFloat16) &&
         input.constant() && ByteSize(*input.constant()) >= kSmallestDerived;
}

bool IsEmptyAndPassedOn(Value value) {
  return Product(value.shape().value_or(Shape())) == 0 &&
         (value.is_output() ||
          std::ranges::any_of(value.uses(), [](Use use) { return use.node.Is("Loop"); }));
}

class Folder {
 public:
  absl::StatusOr<bool> Run(PassContext& context) {
    const Patterns patterns = {
        {{}, "node folded to a constant", [this](Node node, Builder& b) { return Fold(node, b); }}};
    absl::StatusOr<bool> changed = context.Apply(patterns);
    // Early nodes could not yet spend what later ones saved.
    if (!changed.ok() || !*changed || !wanted_more_) return changed;
    FindFixedNodes(context.model().graph());
    const absl::Status status = context.Apply(patterns).status();
    return status.ok() ? changed : status;
  }

 private:
  void FindFixedNodes(Graph graph) {
    auto is_fixed = [&](Value v) { return !v || v.constant() || fixed_.contains(v.producer()); };
    for (Node node : graph.AllNodes()) {
      if (node.schema() && node.subgraphs().empty() && std::ranges::all_of(node.inputs(), is_fixed))
        fixed_.insert(node);
    }
  }

  // A repetition is the best form of its result, unless that is only a step to another constant.
  bool MaySpend(Node node) const {
    if (!fixed_.contains(node) || node.Is("Cast")) return false;
    auto goes_on = [&](const Use& use) { return fixed_.contains(use.node); };
    return !IsRepetition(node) ||
           (!node.output().is_output() && std::ranges::all_of(node.output().uses(), goes_on));
  }

  // Floats that the model computes with, which the node holds in a shorter form.
  bool MakesWeight(Node node) const {
    if (!(IsRepetition(node) || node.Is("Cast")) || !IsFloat(node.output().dtype())) return false;
    auto varies = [](Value value) { return value && !value.constant(); };
    return std::ranges::any_of(node.output().uses(), [&](const Use& use) {
      return !fixed_.contains(use.node) && std::ranges::any_of(use.node.inputs(), varies);
    });
  }

  Outcome Fold(Node node, Builder& b) {
    if (node.Is("Constant") || !SignatureOf(node) || b.options().Keeps(node) ||
        node.num_outputs() == 0)
      return NoMatch();
    const bool reads_constants =
        std::ranges::all_of(node.inputs(), [](Value v) { return !v || v.constant(); });
    if (!reads_constants && !node.output().constant()) return NoMatch();
    if (b.target().Minds(rules::kEmptyConstant) && IsEmptyAndPassedOn(node.output()))
      return NoMatch();
    // Another name for a weight costs nothing.
    if (node.Is("Identity") && node.input(0).is_literal()) return node.input(0);
    if (TransposesWeight(node)) return NoMatch();

    const int64_t freed = BytesFreed(node);
    const int64_t budget = freed + kFreeBytes + (MaySpend(node) ? std::max<int64_t>(saved_, 0) : 0);
    const int64_t limit = MakesWeight(node) ? freed + kNodeBytes : std::max(budget, 4 * kFreeBytes);
    std::vector<Tensor> results;
    int64_t made = 0;
    for (Value output : node.outputs()) {
      std::optional<Tensor> result =
          EvaluateConstant(output, std::min(budget - made, kLargestResult));
      if (result) made += ByteSize(*result);
      if (!result || made > limit) {
        wanted_more_ = true;
        return NoMatch();
      }
      results.push_back(*std::move(result));
    }
    saved_ += freed - made;
    Values constants;
    for (const Tensor& result : results) constants.push_back(b.Constant(result));
    return constants;
  }

  int64_t saved_ = 0;
  bool wanted_more_ = false;
  // Those that compute the same on every run.
  absl::flat_hash_set<Node> fixed_;
};

}  // namespace

Pass FoldConstants() {
  return {"fold-constants",
          "Replaces what is the same on every run by a constant, unless the file would grow.",
          [](PassContext& context) { return Folder().Run(context); }};
}

}  // namespace onnxmend
