#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

// PyTorch lists (before, after) from the last axis back; ONNX lists all befores, then all afters.
Value OnnxAmounts(Builder& b, Value pad, int64_t rank) {
  const std::optional<int64_t> count = DimsOf(pad).at(0).constant();
  Require(count && *count % 2 == 0 && *count <= 2 * rank, "its amounts do not fit rank {}", rank);
  Ints order(2 * rank, *count);
  for (int64_t i = 0; i < *count; ++i) order[(i % 2) * rank + rank - 1 - i / 2] = i;
  return b.Gather(b.Vector({pad, 0}), order, 0);
}

Value PadCircularly(Builder& b, Value x, Value amounts) {
  const int64_t rank = RankOf(x);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value before = b.Gather(amounts, axis, 0);
    const Value after = b.Gather(amounts, rank + axis, 0);
    if (before.number() == 0.0 && after.number() == 0.0) continue;
    // Negative amounts crop first, and the rest wraps around what is left.
    x = b.Slice(x, axis, b.Max(-before, 0), b.SizeOf(x, axis) + b.Min(after, 0));
    const Value size = b.SizeOf(x, axis);
    x = b.Concat({b.Slice(x, axis, size - before, size), x, b.Slice(x, axis, 0, b.Max(after, 0))},
                 axis);
  }
  return x;
}

Outcome Pad(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value amounts = OnnxAmounts(b, args["pad"], RankOf(x));
  const std::string mode = args.String("mode");
  if (mode == "circular") return PadCircularly(b, x, amounts);
  if (mode == "constant")
    return b.Op("Pad", {x, amounts, args.Has("value") ? b.CastLike(args["value"], x) : Value()});
  Require(mode == "reflect" || mode == "replicate", "its mode '{}' is not known", mode);
  return b.Op("Pad", {x, amounts}, {{"mode", mode == "reflect" ? "reflect" : "edge"}});
}

}  // namespace

void AddPadding(Lowerings& lowerings) {
  lowerings.Add("pad(Tensor self, int[] pad, str mode='constant', float? value=None)", Pad);
}

}  // namespace onnxmend::aten
