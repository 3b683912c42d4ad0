// Convolutions, direct and transposed.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layers.h"
#include "passes/legalize/windows.h"

namespace onnxmend::aten {
namespace {

struct Convolution {
  // Reads the arguments that all signatures have, but for the padding.
  Convolution(Builder& builder, const Arguments& args)
      : b(builder),
        n(RankOf(args["weight"]) - 2),
        batch(MissingBatch(args["input"], n + 2)),
        x(b.Unsqueeze(args["input"], batch)),
        weight(b.CastLike(args["weight"], x)),
        bias(args.Has("bias") ? b.CastLike(args["bias"], x) : Value()),
        groups(args.Int("groups")) {
    Require(n > 0 && groups > 0, "its weight has no spatial axis, or it has no groups");
    // The operators take the kernel from the weight.
    window = {Ints(n, 1), PerAxis(args, "stride"), PerAxis(args, "dilation"), Ints(n), Ints(n)};
  }

  Ints PerAxis(const Arguments& args, std::string_view name) const {
    const Ints list = args.IntList(name);
    return list.size() == 1 ? Ints(n, list[0]) : list;
  }

  Attributes ToAttributes() const {
    window.Check();
    Attributes attributes = window.ToAttributes();
    std::erase_if(attributes, [](const Attribute& a) { return a.name() == "kernel_shape"; });
    attributes.emplace_back("group", groups);
    return attributes;
  }

  Ints StaticKernel() const {
    Ints kernel;
    for (int64_t i = 0; i < n; ++i) {
      const std::optional<int64_t> size = DimsOf(weight).at(i + 2).constant();
      Require(size.has_value(), DeclineKind::kAdvised,
              "the size of its kernel is not known; --input-shape can pin it");
      kernel.push_back(*size);
    }
    return kernel;
  }

  // The odd element goes to the end.
  void PadToSameSize() {
    window.kernel = StaticKernel();
    window.Check();
    for (int64_t i = 0; i < n; ++i) {
      window.before[i] = (window.Span(i) - 1) / 2;
      window.after[i] = window.Span(i) / 2;
    }
  }

  Value Direct() {
    if (IsFloat(TypeOf(x)))
      return b.Squeeze(b.Op("Conv", {x, weight, bias}, ToAttributes()), batch);
    // Conv takes no integers, and floats would round them.
    window.kernel = StaticKernel();
    window.Check();
    const Value patches = Patches(b, x, window);
    const Value images = b.SizeOf(x, 0);
    const Value depth = SizeOfAxes(b, weight, 1);
    const Value rows = b.Reshape(weight, {groups, b.SizeOf(weight, 0) / groups, depth});
    const Value columns =
        b.Reshape(patches, {images, groups, depth, SizeOfAxes(b, patches, n + 2)});
    const Value y = b.Reshape(b.Op("MatMul", {rows, columns}),
                              {images, b.SizeOf(weight, 0), b.ShapeOf(patches, n + 2)});
    return b.Squeeze(bias ? y + AlignTable(b, bias, y, 1) : y, batch);
  }

  Value Transposed(const Ints& output_padding) {
    Require(std::ssize(output_padding) == n, "its output padding does not have {} items", n);
    // ONNX Runtime misplaces the result if that padding reaches the stride, which dilation allows.
    if (!IsFloat(TypeOf(x)) || !std::ranges::equal(output_padding, window.strides, std::less()))
      return TransposedAsDirect(output_padding);
    Attributes attributes = ToAttributes();
    attributes.emplace_back("output_padding", output_padding);
    return b.Squeeze(b.Op("ConvTranspose", {x, weight, bias}, attributes), batch);
  }

  // Spreads the input by the stride, and convolves that with the mirrored kernel.
  Value TransposedAsDirect(const Ints& output_padding) {
    window.kernel = StaticKernel();
    window.Check();
    for (int64_t i = 0; i < n; ++i) {
      Require(output_padding[i] >= 0 && output_padding[i] <= INT32_MAX, "its output padding is {}",
              output_padding[i]);
      const int64_t axis = i + 2;
      const int64_t margin = window.Span(i) - 1 - window.before[i];
      const Value last = (b.SizeOf(x, axis) - 1) * window.strides[i];
      const Value places = b.Arange(last + (1 + 2 * margin + output_padding[i])) - margin;
      const Value sources = b.Min(b.Max(places, 0), last) / window.strides[i];
      x = Take(b, x, axis, {sources, b.Equal(sources * window.strides[i], places)}, 0);
      weight = b.Slice(weight, axis, -1, INT64_MIN, -1);
    }
    const Value inputs = b.SizeOf(weight, 0) / groups;
    const Value outputs = b.SizeOf(weight, 1);
    weight = b.MoveAxis(b.Reshape(weight, {groups, inputs, outputs, window.kernel}), 1, 2);
    weight = b.Reshape(weight, {outputs * groups, inputs, window.kernel});
    window = {window.kernel, Ints(n, 1), window.dilations, Ints(n), Ints(n)};
    return Direct();
  }

  Builder& b;
  int64_t n;
  Ints batch;
  Value x;
  Value weight;
  Value bias;
  int64_t groups;
  Window window;
};

Outcome Convolve(Builder& b, const Arguments& args, bool transposed) {
  Convolution conv(b, args);
  conv.window.before = conv.window.after = conv.PerAxis(args, "padding");
  return transposed ? conv.Transposed(conv.PerAxis(args, "output_padding")) : conv.Direct();
}

Outcome ConvolveWithNamedPadding(Builder& b, const Arguments& args) {
  Convolution conv(b, args);
  const std::string padding = args.String("padding");
  Require(padding == "same" || padding == "valid", "its padding '{}' is not known", padding);
  if (padding == "same") conv.PadToSameSize();
  return conv.Direct();
}

// The input is [time, batch, channels], and the weight [kernel, inputs, outputs].
Outcome ConvolveTimeFirst(Builder& b, const Arguments& args) {
  const Operands inputs = {b.Transpose(args["self"], {1, 2, 0}),
                           b.Transpose(args["weight"], {2, 1, 0}), args["bias"]};
  return b.Transpose(b.Op("Conv", inputs, {{"pads", Ints(2, args.Int("pad"))}}), {2, 0, 1});
}

}  // namespace

void AddConvolution(Lowerings& lowerings) {
  const std::string limits = "integers and padding='same' need a kernel of known size";
  const std::string general =
      "convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
      "int[] dilation, bool transposed, int[] output_padding, int groups";
  const Lower either = [](Builder& b, const Arguments& args) {
    return Convolve(b, args, args.Bool("transposed"));
  };
  lowerings.Add(general + ")", either, limits);
  lowerings.Add(
      "_" + general + ", Any benchmark, Any deterministic, Any cudnn_enabled, Any allow_tf32=None)",
      either, limits);
  lowerings.Add(
      "_convolution_mode(Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, "
      "int[] dilation, int groups)",
      ConvolveWithNamedPadding, limits);

  for (const int n : {1, 2, 3}) {
    const std::string head =
        fmt::format("{0}d(Tensor input, Tensor weight, Tensor? bias=None, int[{0}] stride=1", n);
    lowerings.Add(
        fmt::format("conv{0}, int[{1}] padding=0, int[{1}] dilation=1, int groups=1)", head, n),
        [](Builder& b, const Arguments& args) { return Convolve(b, args, false); }, limits);
    lowerings.Add(
        fmt::format("conv{}, str padding='valid', int[{}] dilation=1, int groups=1)", head, n),
        ConvolveWithNamedPadding, limits);
    lowerings.Add(
        fmt::format("conv_transpose{0}, int[{1}] padding=0, int[{1}] output_padding=0, "
                    "int groups=1, int[{1}] dilation=1)",
                    head, n),
        [](Builder& b, const Arguments& args) { return Convolve(b, args, true); }, limits);
  }
  lowerings.Add("conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0)", ConvolveTimeFirst);
}

}  // namespace onnxmend::aten
