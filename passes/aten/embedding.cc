// Table look-ups. The arguments that only concern gradients have no effect on the result.
#include <array>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/scattering.h"

namespace onnxmend::aten {
namespace {

// For each of `count` indices, the last bag that starts at or before it.
Value BagOfEachIndex(Builder& b, Value offsets, Value count) {
  const Updates starts = {0, offsets, b.Full({b.ShapeOf(offsets)}, 1, DType::kInt64)};
  const Value opened = ScatterReduce(b, b.Full({count + 1}, 0, DType::kInt64), starts, "sum");
  return b.Op("CumSum", {b.Slice(opened, 0, 0, count), 0}) - 1;
}

Outcome EmbeddingBag(Builder& b, const Arguments& args, Value padding) {
  static constexpr std::array kModes = {"sum", "mean", "amax"};
  for (int i = 1; i < args.node().num_outputs(); ++i) {
    const Value extra = args.node().output(i);
    Require(
        !extra || extra.use_count() == 0,
        "its output {} is used, which serves the gradient and differs between PyTorch's kernels",
        i);
  }
  const int64_t mode = args.Int("mode");
  Require(mode >= 0 && mode < std::ssize(kModes), "its mode {} is not known", mode);
  const Value indices = Ravel(b, args["indices"]);
  const Value offsets = args["offsets"];
  Value rows = b.Gather(args["weight"], indices, 0);
  if (args.Has("per_sample_weights")) {
    rows = rows * b.Unsqueeze(Ravel(b, args["per_sample_weights"]), {1});
  }

  // One more bag takes the padding, and what lies beyond a last offset.
  const Value bags = b.SizeOf(offsets, 0) - (args.Bool("include_last_offset") ? 1 : 0);
  Value bag = BagOfEachIndex(b, offsets, b.SizeOf(indices, 0));
  if (padding) bag = b.Where(b.Equal(indices, padding), bags, bag);
  const Value zeros = b.Full({bags + 1, b.SizeOf(rows, 1)}, 0, TypeOf(rows));
  const Value pooled =
      ScatterReduce(b, zeros, Updates::OfSlices(b, 0, bag, rows), kModes.at(mode), mode == 0);
  return b.Slice(pooled, 0, 0, bags);
}

}  // namespace

void AddEmbedding(Lowerings& lowerings) {
  lowerings.Add(
      "embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, "
      "bool sparse=False)",
      [](Builder& b, const Arguments& args) {
        return b.Gather(args["weight"], args["indices"], 0);
      });

  const std::string parameters =
      "(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, "
      "bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, "
      "int? padding_idx=None)";
  const std::string limits = "the first output only";
  lowerings.Add(
      "embedding_bag" + parameters,
      [](Builder& b, const Arguments& args) {
        Value padding = args["padding_idx"];
        if (padding) padding = b.Where(padding < 0, padding + b.SizeOf(args["weight"], 0), padding);
        return EmbeddingBag(b, args, padding);
      },
      limits);
  // Here a negative padding index means none, and indeed equals no index.
  AddSynonyms(
      lowerings, {"_embedding_bag", "_embedding_bag_forward_only"}, parameters,
      [](Builder& b, const Arguments& args) { return EmbeddingBag(b, args, args["padding_idx"]); },
      limits);
}

}  // namespace onnxmend::aten
