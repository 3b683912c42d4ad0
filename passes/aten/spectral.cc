// The short-time Fourier transform, with its result as pairs of real numbers.
#include <algorithm>
#include <cmath>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"

namespace onnxmend::aten {
namespace {

constexpr int64_t kLongestFrame = 1 << 20;

Value Centered(Builder& b, Value x, const Arguments& args) {
  const std::string mode = args.String("pad_mode");
  const int64_t half = args.Int("n_fft") / 2;
  if (mode == "circular") {
    const Value size = b.SizeOf(x, 1);
    return b.Concat({b.Slice(x, 1, size - half, size), x, b.Slice(x, 1, 0, half)}, 1);
  }
  Require(mode == "constant" || mode == "reflect" || mode == "replicate",
          "its padding '{}' is not known", mode);
  return b.Op("Pad", {x, Ints{0, half, 0, half}}, {{"mode", mode == "replicate" ? "edge" : mode}});
}

bool IsOnlyViewedAsReal(Value result, const Options& options) {
  return !result.is_output() && std::ranges::all_of(result.uses(), [&](const Use& use) {
    return QualifiedName(use.node) == "aten::view_as_real" && !options.Keeps(use.node);
  });
}

// PyTorch takes only complex tensors here, so a real one is what Stft has made of its result.
Outcome ViewAsReal(Builder& /*unused*/, const Arguments& args) {
  const Value x = args["self"];
  Require(IsFloat(x.dtype()) && RankOf(x) > 0 && DimsOf(x).at(AxisOf(x, -1)) == 2,
          "its complex input does not come straight from stft");
  return x;
}

Outcome Stft(Builder& b, const Arguments& args, bool center) {
  auto is_set = [&](std::string_view name) { return args.Has(name) && args.Bool(name); };
  Require(!is_set("return_complex") || IsOnlyViewedAsReal(args.node().output(), b.options()),
          DeclineKind::kAdvised,
          "ONNX cannot compute with its complex result; apply torch.view_as_real to it first");
  Require(!is_set("align_to_window"), "align_to_window is not covered");
  const int64_t frame = args.Int("n_fft");
  const int64_t hop = args.Has("hop_length") ? args.Int("hop_length") : frame / 4;
  const int64_t length = args.Has("win_length") ? args.Int("win_length") : frame;
  Require(hop > 0 && length > 0 && length <= frame && frame <= kLongestFrame,
          "its hop, window and frame of {}, {} and {} do not fit together", hop, length, frame);

  const Ints batch = MissingBatch(args["self"], 2);
  Value x = b.Unsqueeze(args["self"], batch);
  if (center) x = Centered(b, x, args);
  Value window = args.Has("window") ? b.CastLike(args["window"], x)
                                    : b.Constant(Tensor::FromFloats(TypeOf(x), {length}, {1}));
  // A shorter window lies in the middle of the frame.
  auto zeros = [&](int64_t count) {
    return b.Constant(Tensor::FromFloats(TypeOf(x), {count}, {0}));
  };
  const int64_t spare = frame - length;
  if (spare > 0) window = b.Concat({zeros(spare / 2), window, zeros(spare - spare / 2)}, 0);

  const bool onesided = !args.Has("onesided") || args.Bool("onesided");
  Value y = b.Op("STFT", {b.Unsqueeze(x, {2}), hop, window, frame}, {{"onesided", onesided}});
  if (args.Bool("normalized")) y = y / std::sqrt(static_cast<double>(frame));
  return b.Squeeze(b.Transpose(y, {0, 2, 1, 3}), batch);
}

}  // namespace

void AddSpectral(Lowerings& lowerings) {
  const std::string limits =
      "real input; a complex result only for view_as_real; no align_to_window";
  lowerings.Add("view_as_real(Tensor self)", ViewAsReal, "only of the result of stft");
  const std::string head =
      "stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? "
      "window=None, ";
  const std::string tail =
      "bool normalized=False, bool? onesided=None, bool? return_complex=None, "
      "bool? align_to_window=None)";
  lowerings.Add(
      head + tail, [](Builder& b, const Arguments& args) { return Stft(b, args, false); }, limits);
  lowerings.Add(
      head + "bool center=True, str pad_mode='reflect', " + tail,
      [](Builder& b, const Arguments& args) { return Stft(b, args, args.Bool("center")); }, limits);
}

}  // namespace onnxmend::aten
