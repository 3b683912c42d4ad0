// Convolution, pooling and resampling.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/shapes/bounds.h"
#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

struct Window {
  Window(const Site& s, Shape kernel_shape)
      : kernel(std::move(kernel_shape)),
        strides(s.node.GetInts("strides", Ints(kernel.size(), 1))),
        dilations(s.node.GetInts("dilations", Ints(kernel.size(), 1))),
        pads(s.node.GetInts("pads", Ints(2 * kernel.size()))),
        pads_itself(s.node.GetString("auto_pad", "").starts_with("SAME")) {
    if (s.node.GetString("auto_pad", "") == "VALID") std::ranges::fill(pads, 0);
    Site::Require(std::ranges::all_of(strides, [](int64_t stride) { return stride > 0; }),
                  "a stride is not positive");
  }

  Dim Span(size_t i) const { return (kernel[i] - 1) * dilations.at(i) + 1; }
  Dim Padding(size_t i) const { return Dim(pads.at(i)) + pads.at(i + kernel.size()); }

  Dim Positions(Site& s, size_t i, Dim size, bool ceil_mode) const {
    const int64_t stride = strides.at(i);
    if (pads_itself) return CeilDiv(size, stride);
    const Dim slack = size + Padding(i) - Span(i);
    if (!ceil_mode) return s.Size(FloorDiv(slack, stride) + 1, 1);
    // Runtimes and frameworks drop a last window that would start in the padding.
    return s.Size(Min(CeilDiv(slack, stride) + 1, CeilDiv(size + pads[i], stride)), 1);
  }

  Shape kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  bool pads_itself;
};

// The shape of the data, whose rank is known from elsewhere.
Shape DataShape(const Site& s, int64_t rank, int input = 0) {
  s.RequireRank(input, rank, rank);
  return s.in(input).shape.value_or(Shape(rank, kAnySize));
}

template <typename SizeOfAxis>
void SetSpatial(Site& s, Shape shape, SizeOfAxis size_of_axis) {
  for (size_t i = 2; i < shape.size(); ++i) {
    if (shape[i] != kAnySize) shape[i] = size_of_axis(i - 2, shape[i]);
  }
  s.SetAllShapes(shape);
}

Shape KernelOf(const Site& s, int weights) {
  s.RequireRank(weights, 3, kInfinity);
  return {s.shape(weights).begin() + 2, s.shape(weights).end()};
}

void Conv(Site& s) {
  const int weights = s.node.Is("QLinearConv") ? 3 : 1;
  if (s.in(0).shape) s.SetShape(Shape(s.rank(), kAnySize));
  const Window window(s, KernelOf(s, weights));
  Shape shape = DataShape(s, s.rank(weights));
  shape[1] = s.shape(weights)[0];
  SetSpatial(s, shape, [&](size_t i, Dim size) { return window.Positions(s, i, size, false); });
}

void ConvTranspose(Site& s) {
  if (s.in(0).shape) s.SetShape(Shape(s.rank(), kAnySize));
  const Window window(s, KernelOf(s, 1));
  const Ints stated = s.node.GetInts("output_shape");
  const Ints extra = s.node.GetInts("output_padding", Ints(window.kernel.size()));
  Shape shape = DataShape(s, s.rank(1));
  shape[1] = s.Size(s.shape(1)[1] * s.node.GetInt("group", 1));
  SetSpatial(s, shape, [&](size_t i, Dim size) {
    if (!stated.empty()) return s.Size(stated.at(stated.size() - window.kernel.size() + i));
    const Dim full = (size - 1) * window.strides.at(i) + extra.at(i) + window.Span(i);
    if (!window.pads_itself) return s.Size(full - window.Padding(i));
    return ProvenAtLeast(full, size * window.strides[i]) ? size * window.strides[i] : kAnySize;
  });
}

Window PoolWindow(const Site& s) {
  const Ints kernel = s.node.GetInts("kernel_shape");
  return {s, Shape(kernel.begin(), kernel.end())};
}

void Pool(Site& s) {
  const Window window = PoolWindow(s);
  const bool ceil_mode = s.node.GetInt("ceil_mode", 0) != 0;
  SetSpatial(s, DataShape(s, std::ssize(window.kernel) + 2), [&](size_t i, Dim size) {
    // ONNX Runtime works out these pads without the dilation, and the standard with it.
    const bool is_disputed = window.pads_itself && window.dilations.at(i) != 1;
    return is_disputed ? kAnySize : window.Positions(s, i, size, ceil_mode);
  });
}

void MaxUnpool(Site& s) {
  const Window window = PoolWindow(s);
  s.SetShape(Shape(window.kernel.size() + 2, kAnySize));
  if (s.Has(2)) {
    Shape shape = s.elements(2);
    for (Dim& size : shape) size = s.Size(size);
    return s.SetShape(std::move(shape));
  }
  SetSpatial(s, DataShape(s, std::ssize(window.kernel) + 2), [&](size_t i, Dim size) {
    return s.Size((size - 1) * window.strides.at(i) - window.Padding(i) + window.Span(i));
  });
}

void GlobalPool(Site& s) {
  SetSpatial(s, s.shape(), [](size_t, Dim) { return 1; });
}

void Col2Im(Site& s) {
  s.SetShape(Shape(2 + s.length(1), kAnySize));
  s.RequireRank(0, 3, 3);
  Shape shape = {s.shape()[0], s.Size(FloorDiv(s.shape()[1], Product(s.elements(2))))};
  for (Dim size : s.elements(1)) shape.push_back(s.Size(size));
  s.SetShape(std::move(shape));
}

Dim Scaled(Dim size, double scale) {
  Site::Require(scale > 0, "a scale is not positive");
  if (scale > 1e6) return kAnySize;
  if (size.constant() && *size.constant() <= kLargestSize) {
    const double exact = std::floor(static_cast<double>(*size.constant()) * scale);
    const float rounded = static_cast<float>(*size.constant()) * static_cast<float>(scale);
    return exact == std::floor(rounded) ? static_cast<int64_t>(exact) : kAnySize;
  }
  // Other scales round in float, which no expression follows.
  constexpr int64_t kDenominator = 64;
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator)) return kAnySize;
  return FloorDiv(size * static_cast<int64_t>(numerator), kDenominator);
}

void Resize(Site& s) {
  const bool has_sizes = s.Has(3) && s.in(3).shape != Shape{0};
  const int amounts = has_sizes ? 3 : (s.node.Is("Resize") && s.node.opset() >= 11 ? 2 : 1);
  Ints axes = s.node.GetInts("axes");
  Shape shape = DataShape(s, s.in(0).shape || !axes.empty() ? s.rank() : s.length(amounts));
  const Shape from = shape;
  if (axes.empty()) axes.resize(shape.size()), std::iota(axes.begin(), axes.end(), 0);
  for (int64_t& axis : axes) shape[axis = Site::Axis(axis, std::ssize(shape))] = kAnySize;
  s.SetShape(shape);

  if (has_sizes) {
    if (s.node.GetString("keep_aspect_ratio_policy", "stretch") != "stretch") return;
    Site::Require(s.elements(3).size() == axes.size(), "its sizes do not fit the rank");
    for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = s.Size(s.elements(3)[i]);
    return s.SetShape(std::move(shape));
  }
  if (s.node.GetString("coordinate_transformation_mode", "") == "tf_crop_and_resize") return;
  const auto stated = s.node.Get<std::vector<float>>("scales");
  if (!stated && !s.in(amounts).constant) return;
  const std::vector<double> scales = stated ? std::vector<double>(stated->begin(), stated->end())
                                            : s.in(amounts).constant->floats();
  Site::Require(scales.size() == axes.size(), "its scales do not fit the rank");
  for (size_t i = 0; i < axes.size(); ++i) {
    if (from[axes[i]] != kAnySize) shape[axes[i]] = Scaled(from[axes[i]], scales[i]);
  }
  s.SetShape(std::move(shape));
}

void GridSample(Site& s) {
  // Before opset 20 the standard knows only images, but ONNX Runtime samples volumes too.
  const bool has_rank = s.in(0).shape || s.in(1).shape;
  const int64_t rank = s.node.opset() < 20 && !has_rank ? 4 : s.rank(s.in(0).shape ? 0 : 1);
  Site::Require(rank >= 3, "its input has no spatial axis");
  const Shape data = DataShape(s, rank);
  const Shape grid = DataShape(s, rank, 1);
  const bool both_known = s.in(0).shape && s.in(1).shape;
  Shape shape = {both_known ? Site::Same(data[0], grid[0]) : (s.in(0).shape ? data : grid)[0],
                 data[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  s.SetShape(std::move(shape));
}

void AffineGrid(Site& s) {
  Shape shape = s.elements(1);
  Site::Require(shape.size() >= 3, "its size has no spatial axis");
  shape.erase(shape.begin() + 1);
  for (Dim& size : shape) size = s.Size(size);
  shape.emplace_back(std::ssize(shape) - 1);
  s.SetShape(std::move(shape));
}

void RoiPool(Site& s) {
  const Ints bins = s.node.GetInts(
      "pooled_shape", {s.node.GetInt("output_height", 1), s.node.GetInt("output_width", 1)});
  // Exporters write the indices as a column, which a pass repairs.
  s.RequireRank(2, 1, 2);
  s.SetShape({DataShape(s, 2, 1)[0], DataShape(s, 4)[1], s.Size(bins.at(0)), s.Size(bins.at(1))});
}

}  // namespace

void AddWindowRules(RuleTable& table) {
  AddRule(table, {"Conv", "ConvInteger", "DeformConv", "QLinearConv"}, Conv);
  AddRule(table, {"AveragePool", "LpPool", "MaxPool"}, Pool);
  AddRule(table, {"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, GlobalPool);
  AddRule(table, {"Resize", "Upsample"}, Resize);
  AddRule(table, {"MaxRoiPool", "RoiAlign"}, RoiPool);
  table["AffineGrid"] = AffineGrid;
  table["Col2Im"] = Col2Im;
  table["ConvTranspose"] = ConvTranspose;
  table["GridSample"] = GridSample;
  table["MaxUnpool"] = MaxUnpool;
}

}  // namespace onnxmend
