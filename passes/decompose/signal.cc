// Fourier transforms as products with their matrix, which the graph computes so that the file stays
// small and the length may vary.
#include <cmath>
#include <numbers>

#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// Its two matrices then take 512 MB.
constexpr int64_t kLongestTransform = 8192;

// Null where the imaginary part is zero.
struct Complex {
  Value real;
  Value imaginary;
};

Complex PartsOf(Builder& b, Value x) {
  const std::optional<int64_t> parts = DimsOf(x).at(AxisOf(x, -1)).constant();
  Require(parts == 1 || parts == 2, "it is not known whether its input is real or complex");
  return {b.Gather(x, 0, -1), parts == 2 ? b.Gather(x, 1, -1) : Value()};
}

// exp(±2 pi i row column / length). Reducing the product in integers keeps the angles precise.
Complex FourierMatrix(Builder& b, Value rows, Value columns, Value length, bool inverse,
                      DType dtype) {
  const Value steps = b.Op("Mod", {b.Unsqueeze(b.Arange(rows), {1}) * b.Arange(columns), length});
  const Value signed_steps = b.Where(steps * 2 > length, steps - length, steps);
  const Value turns = b.Cast(signed_steps, dtype) / b.Cast(length, dtype);
  const Value angles = turns * ((inverse ? 2 : -2) * std::numbers::pi);
  // The sine of pi, once that is rounded, is not 0.
  return {b.Op("Cos", {angles}), b.Where(b.Equal(steps * 2, length), 0, b.Op("Sin", {angles}))};
}

int64_t TransformedAxis(Node node) {
  std::optional<Ints> stated = Ints{node.GetInt("axis", node.opset() < 20 ? 1 : -2)};
  if (node.input(2)) stated = node.input(2).ints();
  Require(stated && stated->size() == 1, "its axis is not constant");
  const int64_t axis = AxisOf(node.input(0), stated->front());
  Require(axis < RankOf(node.input(0)) - 1, "its axis is that of the complex parts");
  return axis;
}

Outcome Dft(Node node, Builder& b) {
  const int64_t axis = TransformedAxis(node);
  const bool inverse = node.GetInt("inverse", 0) != 0;
  const bool onesided = node.GetInt("onesided", 0) != 0;
  const bool to_real = inverse && onesided;
  const DType dtype = WorkingFloat(node.input(0));
  Value x = b.MoveAxis(b.Cast(node.input(0), dtype), axis, -2);
  Value length = to_real ? (b.SizeOf(x, -2) - 1) * 2 : b.SizeOf(x, -2);
  if (node.input(1)) length = b.Reshape(b.Cast(node.input(1), DType::kInt64), {});
  Require(length.number().value_or(1) >= 1 && length.number().value_or(1) <= kLongestTransform,
          "only lengths from 1 to {} are computed as a matrix product", kLongestTransform);

  // A shorter signal needs no padding: the matrix just has fewer rows.
  const Value half = length / 2 + 1;
  x = b.Slice(x, -2, 0, to_real ? half : length);
  const Value rows = b.SizeOf(x, -2);
  if (to_real) {
    // Each bin stands for its mirror image too, unless it is its own.
    const Value bins = PositionsAlong(b, x, -2);
    x = x * b.Cast(b.Where(b.Equal(bins, 0) | b.Equal(bins * 2, length), 1, 2), dtype);
  }
  const Complex signal = PartsOf(b, x);
  const Complex matrix =
      FourierMatrix(b, rows, onesided && !inverse ? half : length, length, inverse, dtype);
  auto times = [&](Value left, Value right) { return b.Op("MatMul", {left, right}); };
  Complex product = {times(signal.real, matrix.real), times(signal.real, matrix.imaginary)};
  if (signal.imaginary) {
    product = {product.real - times(signal.imaginary, matrix.imaginary),
               product.imaginary + times(signal.imaginary, matrix.real)};
  }
  const int64_t last = RankOf(x) - 1;
  Value y = b.Unsqueeze(product.real, {last});
  if (!to_real) y = b.Concat({y, b.Unsqueeze(product.imaginary, {last})}, last);
  if (inverse) y = y / b.Cast(length, dtype);
  return b.CastLike(b.MoveAxis(y, -2, axis), node.input(0));
}

Outcome Stft(Node node, Builder& b) {
  // PyTorch's exporters leave the last axis off a real signal.
  const Value signal = RankOf(node.input(0)) == 2 ? b.Unsqueeze(node.input(0), {2}) : node.input(0);
  Require(RankOf(signal) == 3, "its signal has rank {}", RankOf(signal));
  const Value window = node.input(2);
  Require(window || node.input(3), "it has neither a window nor a frame length");
  auto scalar = [&](Value number) { return b.Reshape(b.Cast(number, DType::kInt64), {}); };
  const Value step = scalar(node.input(1));
  const Value length = window ? b.SizeOf(window, 0) : scalar(node.input(3));
  const Value starts = b.Arange((b.SizeOf(signal, 1) - length) / step + 1) * step;
  Value frames = b.Gather(signal, b.Unsqueeze(starts, {1}) + b.Arange(length), 1);
  if (window) frames = frames * b.Unsqueeze(window, {1});
  const bool onesided = node.GetInt("onesided", 1) != 0;
  Require(!onesided || DimsOf(signal).at(2) != 2, "a complex signal has no one-sided spectrum");
  return b.Op("DFT", {frames}, {{"axis", 2}, {"onesided", onesided}});
}

// The edges of the triangles are rounded down to whole bins, so they are worked out here in double.
Outcome MelWeightMatrix(Node node, Builder& b) {
  std::vector<double> arguments;
  for (Value input : node.inputs()) {
    Require(input.number().has_value(), "its arguments are not constant");
    arguments.push_back(*input.number());
  }
  const double length = arguments.at(1);
  Require(arguments[0] >= 1 && arguments[0] <= kLongestTransform && arguments.at(2) > 0,
          "its number of bands or its sample rate is out of range");
  const auto bands = static_cast<int64_t>(arguments[0]);
  auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double lowest = to_mel(arguments.at(3));
  const double step = (to_mel(arguments.at(4)) - lowest) / static_cast<double>(bands + 2);
  std::vector<double> edges;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double hertz = 700 * (std::pow(10, (lowest + step * static_cast<double>(i)) / 2595) - 1);
    edges.push_back(std::floor((length + 1) * hertz / arguments[2]));
  }

  const DType dtype = WorkingFloat(node.output());
  auto edge = [&](int64_t first) {
    const auto begin = edges.begin() + first;
    return b.Constant(Tensor::FromFloats(dtype, {bands}, {begin, begin + bands}));
  };
  const Value bins =
      b.Unsqueeze(b.Cast(b.Arange(b.Reshape(node.input(1), {}) / 2 + 1), dtype), {1});
  const Value rising = (bins - edge(0)) / b.Max(edge(1) - edge(0), 1);
  const Value falling = (edge(2) - bins) / b.Max(edge(2) - edge(1), 1);
  const Value slopes = b.Max(b.Where(bins < edge(1), rising, falling), 0);
  return b.CastLike(b.Where(b.Equal(bins, edge(1)), 1, slopes), node.output());
}

Outcome CosineWindow(Node node, Builder& b) {
  const DType dtype = WorkingFloat(node.output());
  const Value size = b.Reshape(b.Cast(node.input(0), DType::kInt64), {});
  const Value period = b.Cast(size - (node.GetInt("periodic", 1) != 0 ? 0 : 1), dtype);
  const Value angles = b.Cast(b.Arange(size), dtype) * (2 * std::numbers::pi) / period;
  const Value wave = b.Op("Cos", {angles});
  if (node.Is("HannWindow")) return b.CastLike(0.5 - wave * 0.5, node.output());
  if (node.Is("BlackmanWindow"))
    return b.CastLike(0.42 - wave * 0.5 + b.Op("Cos", {angles * 2}) * 0.08, node.output());
  auto setting = [&](std::string_view name, float before_29) {
    const Schema::AttributeSpec* spec = node.schema()->FindAttribute(name);
    return node.GetFloat(
        name, spec && spec->default_value ? std::get<float>(*spec->default_value) : before_29);
  };
  return b.CastLike(setting("alpha", 25.0F / 46) - wave * setting("beta", 21.0F / 46),
                    node.output());
}

}  // namespace

void AddSignal(Decompositions& table) {
  table["BlackmanWindow"] = table["HammingWindow"] = table["HannWindow"] = {CosineWindow};
  table["DFT"] = {Dft, {rules::kDftOneSided}};
  table["MelWeightMatrix"] = {MelWeightMatrix};
  table["STFT"] = {Stft, {rules::kPartlySupported, rules::kComputedLiteral}};
}

}  // namespace onnxmend::decompose
