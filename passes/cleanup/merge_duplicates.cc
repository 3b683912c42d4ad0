// Besides saving work, this is what shows that two NonZero nodes on one mask count alike.
#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/hash/hash.h>

#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"
#include "onnxmend/weights.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// Nodes of one hash may still differ: in a NaN, or past the part of a tensor that is hashed.
constexpr size_t kMostAlike = 16;

// Exporters write a Constant for each use, so small ones are compared by content.
const Tensor* SmallConstant(Value value) {
  constexpr int64_t kLargestCompared = 256;
  const std::optional<Tensor>& tensor = value.constant();
  return tensor && ByteSize(*tensor) <= kLargestCompared ? &*tensor : nullptr;
}

size_t HashOf(const Attribute& attribute) {
  if (const auto* number = attribute.get<int64_t>()) return absl::HashOf(*number);
  if (const auto* number = attribute.get<float>()) return absl::HashOf(*number);
  if (const auto* list = attribute.get<Ints>()) return absl::HashOf(*list);
  if (const auto* list = attribute.get<std::vector<float>>()) return absl::HashOf(*list);
  if (const auto* text = attribute.get<std::string>()) return absl::HashOf(*text);
  if (const auto* list = attribute.get<std::vector<std::string>>()) return absl::HashOf(*list);
  if (const auto* tensor = attribute.get<Tensor>()) return Fingerprint(*tensor);
  return 0;
}

size_t HashOf(Node node) {
  size_t hash = absl::HashOf(node.op_type());
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Value input = node.input(i);
    const Tensor* tensor = SmallConstant(input);
    hash = tensor ? absl::HashOf(hash, Fingerprint(*tensor)) : absl::HashOf(hash, input);
  }
  for (const Attribute& attribute : node.attributes())
    hash += absl::HashOf(attribute.name(), HashOf(attribute));
  return hash;
}

bool ComputeTheSame(Node a, Node b) {
  if (a.schema() != b.schema() || a.num_inputs() != b.num_inputs() ||
      a.num_outputs() != b.num_outputs() || a.attributes().size() != b.attributes().size()) {
    return false;
  }
  for (int i = 0; i < a.num_inputs(); ++i) {
    const Tensor* x = SmallConstant(a.input(i));
    const Tensor* y = SmallConstant(b.input(i));
    if (x && y ? *x != *y : a.input(i) != b.input(i)) return false;
  }
  for (int i = 0; i < a.num_outputs(); ++i) {
    if (!a.output(i) != !b.output(i)) return false;
  }
  for (const Attribute& attribute : a.attributes()) {
    const Attribute* other = b.FindAttribute(attribute.name());
    if (!other || attribute.get<Attribute::Opaque>() || other->data() != attribute.data())
      return false;
  }
  return true;
}

bool IsVisibleIn(Node earlier, Graph graph) {
  for (; graph; graph = graph.parent().graph()) {
    if (graph == earlier.graph()) return true;
  }
  return false;
}

bool CanMerge(Node node) {
  // Runtimes fuse each quantized operator with Q and DQ nodes of its own.
  if (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) return false;
  if (node.Is("Constant") || node.Is("Identity")) return false;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i).is_output()) return false;
  }
  return node.schema() && node.subgraphs().empty() && !HasEffects(node);
}

absl::StatusOr<bool> Run(PassContext& context) {
  absl::flat_hash_map<size_t, absl::InlinedVector<Node, 1>> seen;
  seen.reserve(context.model().graph().AllNodes().size());
  auto merge = [&](Node node, Builder&) -> Outcome {
    if (!CanMerge(node)) return NoMatch();
    auto& candidates = seen[HashOf(node)];
    auto is_gone = [&](Node old) { return old.is_erased() || !IsVisibleIn(old, node.graph()); };
    candidates.erase(std::ranges::remove_if(candidates, is_gone).begin(), candidates.end());
    for (Node candidate : candidates) {
      if (ComputeTheSame(candidate, node)) return candidate.outputs();
    }
    if (candidates.size() < kMostAlike) candidates.push_back(node);
    return NoMatch();
  };
  return context.Apply({{{}, "duplicate node merged", merge}});
}

}  // namespace

Pass MergeDuplicates() {
  return {"merge-duplicates", "Computes once what several nodes compute from the same inputs.",
          Run};
}

}  // namespace onnxmend
