// Operators that cut a tensor into a list. Where the number of parts is known they become plain
// tensors, which every target takes; elsewhere, a sequence.
#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

constexpr int64_t kMostParts = 4096;

// The number of parts, from the way in which the list is unpacked, or else from `computed`.
std::optional<int64_t> CountParts(Node node, Value computed) {
  if (IsUnpacked(node)) return node.num_outputs();
  for (const Use& use : node.output().uses()) {
    if (use.node.graph() == node.graph() && QualifiedName(use.node) == "prim::ListUnpack") {
      return use.node.num_outputs();
    }
  }
  const std::optional<double> count = computed.number();
  const bool is_in_range = count && *count >= 1 && *count <= kMostParts;
  if (!is_in_range) return std::nullopt;
  return static_cast<int64_t>(*count);
}

Values Split(Builder& b, Value x, int64_t dim, Value sizes, int64_t count) {
  if (count <= 1) return Values(count, x);
  return b.MultiOp(static_cast<int>(count), "Split", {x, sizes}, {{"axis", dim}});
}

Outcome SplitWithSizes(Builder& b, const Arguments& args) {
  const Value sizes = b.Vector({args["split_sizes"]});
  const int64_t dim = args.Int("dim");
  const std::optional<int64_t> count = CountParts(args.node(), b.CountOf(sizes));
  if (!count) return b.Op("SplitToSequence", {args["self"], sizes}, {{"axis", dim}});
  return ListResult(b, args.node(), Split(b, args["self"], dim, sizes, *count));
}

// Parts of `size`, and a last one with the rest. An empty axis gives `empty_parts` parts.
Outcome SplitEvenly(Builder& b, const Arguments& args, Value size, const Operand& empty_parts) {
  const Value x = args["self"];
  const int64_t dim = args.Int("dim");
  const Value whole = b.SizeOf(x, dim);
  const Value parts = b.Where(whole > 0, (whole + size - 1) / b.Max(size, 1), empty_parts);
  const std::optional<int64_t> count = CountParts(args.node(), parts);
  if (!count) {
    const Value sizes = b.Min(whole - b.Arange(parts) * size, size);
    return b.Op("SplitToSequence", {x, sizes}, {{"axis", dim}});
  }
  Require(*count > 0, "it has no outputs");
  Operands sizes(*count - 1, size);
  sizes.emplace_back(whole - size * (*count - 1));
  return ListResult(b, args.node(), Split(b, x, dim, b.Vector(sizes), *count));
}

Outcome Chunk(Builder& b, const Arguments& args) {
  const Value chunks = b.Max(args["chunks"], 1);
  const Value whole = b.SizeOf(args["self"], args.Int("dim"));
  return SplitEvenly(b, args, (whole + chunks - 1) / chunks, chunks);
}

Outcome Unbind(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const int64_t dim = args.Int("dim");
  const std::optional<int64_t> count = CountParts(args.node(), b.SizeOf(x, dim));
  if (!count) return b.Op("SplitToSequence", {x}, {{"axis", dim}, {"keepdims", 0}});
  Values parts;
  for (const int64_t i : Iota(0, *count)) parts.push_back(b.Gather(x, i, dim));
  return ListResult(b, args.node(), parts);
}

// `cuts` is a vector of the places to cut at, or the number of parts, the longer of which go first.
Outcome TensorSplit(Builder& b, const Arguments& args, int64_t dim) {
  const Value x = args["self"];
  const Value cuts = args["cuts"];
  const bool are_places = RankOf(cuts) > 0;
  const std::optional<int64_t> count =
      CountParts(args.node(), are_places ? b.CountOf(cuts) + 1 : cuts);
  Require(count > 0, "the number of its parts is not known");
  const Value whole = b.SizeOf(x, dim);
  const Value size = whole / *count;
  Values parts;
  Value start = b.Cast(0, DType::kInt64);
  for (const int64_t i : Iota(1, *count)) {
    const Value end =
        are_places ? b.Gather(cuts, i - 1, 0) : size * i + b.Min(whole - size * *count, i);
    parts.push_back(b.Slice(x, dim, start, end));
    start = end;
  }
  parts.push_back(b.Slice(x, dim, start, INT64_MAX));
  return ListResult(b, args.node(), parts);
}

void AddTensorSplits(Lowerings& lowerings, const std::string& cuts) {
  const std::string limits = "a known number of parts";
  lowerings.Add(
      "tensor_split(Tensor self, " + cuts + ", int dim=0)",
      [](Builder& b, const Arguments& args) { return TensorSplit(b, args, args.Int("dim")); },
      limits);
  int64_t axis = 0;
  for (const char* name : {"vsplit", "hsplit", "dsplit"}) {
    lowerings.Add(
        fmt::format("{}(Tensor self, {})", name, cuts),
        [axis](Builder& b, const Arguments& args) {
          return TensorSplit(b, args, RankOf(args["self"]) == 1 ? 0 : axis);
        },
        limits);
    ++axis;
  }
}

}  // namespace

void AddSplitting(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"split", "split_copy", "unsafe_split"},
              "(Tensor self, int split_size, int dim=0)", [](Builder& b, const Arguments& args) {
                return SplitEvenly(b, args, args["split_size"], 1);
              });
  AddSynonyms(lowerings,
              {"split", "split_with_sizes", "split_with_sizes_copy", "unsafe_split_with_sizes"},
              "(Tensor self, int[] split_sizes, int dim=0)", SplitWithSizes);
  AddSynonyms(lowerings, {"chunk", "unsafe_chunk"}, "(Tensor self, int chunks, int dim=0)", Chunk);
  AddSynonyms(lowerings, {"unbind", "unbind_copy"}, "(Tensor self, int dim=0)", Unbind);
  lowerings.Add("prim::ConstantChunk(Tensor self, int chunks, int dim)",
                [](Builder& b, const Arguments& args) {
                  // Its outputs are tensors even if there is just one.
                  return IsUnpacked(args.node()) ? Chunk(b, args) : Outcome(args["self"]);
                });
  AddTensorSplits(lowerings, "Tensor cuts");
  AddTensorSplits(lowerings, "int[] cuts");
}

}  // namespace onnxmend::aten
