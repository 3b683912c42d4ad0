#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

// PyTorch lists (before, after) from the last axis back; ONNX lists all befores, then all afters.
Value OnnxAmounts(Builder& b, Value pad, int64_t rank) {
  const int64_t count = LengthOf(pad);
  Require(count % 2 == 0 && count <= 2 * rank, "its amounts do not fit rank {}", rank);
  Ints order(2 * rank, count);
  for (int64_t i = 0; i < count; ++i) order[(i % 2) * rank + rank - 1 - i / 2] = i;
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

// A negative amount crops, but what it crops may still be copied to the other side.
Value PadWithCopies(Builder& b, Value x, Value amounts, const char* mode) {
  const int64_t rank = RankOf(x);
  x = b.Op("Pad", {x, b.Max(amounts, 0)}, {{"mode", mode}});
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value before = b.Max(-b.Gather(amounts, axis, 0), 0);
    const Value after = b.Max(-b.Gather(amounts, rank + axis, 0), 0);
    x = b.Slice(x, axis, before, b.SizeOf(x, axis) - after);
  }
  return x;
}

Value Pad(Builder& b, const Arguments& args, const std::string& mode) {
  const Value x = args["self"];
  const Value amounts = OnnxAmounts(b, args["pad"], RankOf(x));
  if (RankOf(x) == 0) return x;
  if (mode == "circular") return PadCircularly(b, x, amounts);
  if (mode == "constant")
    return b.Op("Pad", {x, amounts, args.Has("value") ? b.CastLike(args["value"], x) : Value()});
  Require(mode == "reflect" || mode == "replicate", "its mode '{}' is not known", mode);
  return PadWithCopies(b, x, amounts, mode == "reflect" ? "reflect" : "edge");
}

Lower InMode(const char* mode) {
  return [mode](Builder& b, const Arguments& args) { return Pad(b, args, mode); };
}

Outcome PadSequence(Builder& b, const Arguments& args) {
  const Values sequences = TensorList(args, "sequences");
  const bool pads_left = args.String("padding_side") == "left";
  const int64_t batch_axis = args.Bool("batch_first") ? 0 : 1;
  Value longest = b.SizeOf(sequences[0], 0);
  for (Value x : sequences) longest = b.Max(longest, b.SizeOf(x, 0));
  Operands padded;
  for (Value x : sequences) {
    x = b.CastLike(x, sequences[0]);
    const Value fill =
        b.Full({longest - b.SizeOf(x, 0), b.ShapeOf(x, 1)}, args["padding_value"], TypeOf(x));
    padded.emplace_back(
        b.Unsqueeze(b.Concat({pads_left ? fill : x, pads_left ? x : fill}, 0), {batch_axis}));
  }
  return b.Concat(padded, batch_axis);
}

}  // namespace

void AddPadding(Lowerings& lowerings) {
  lowerings.Add(
      "pad(Tensor self, int[] pad, str mode='constant', float? value=None)",
      [](Builder& b, const Arguments& args) { return Pad(b, args, args.String("mode")); });
  lowerings.Add("constant_pad_nd(Tensor self, int[] pad, Scalar value=0)", InMode("constant"));
  lowerings.Add("_pad_circular(Tensor self, int[] pad)", InMode("circular"));
  for (const int n : {1, 2, 3}) {
    const std::string rest = fmt::format("_pad{}d(Tensor self, int[{}] pad)", n, 2 * n);
    lowerings.Add("reflection" + rest, InMode("reflect"));
    lowerings.Add("replication" + rest, InMode("replicate"));
  }
  lowerings.Add(
      "pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0.0, "
      "str padding_side='right')",
      PadSequence);
}

}  // namespace onnxmend::aten
