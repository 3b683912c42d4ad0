// Operators that read a shape, or rearrange a tensor as a whole.
#include <algorithm>
#include <numeric>

#include "lib/shapes/bounds.h"
#include "lib/shapes/elements.h"
#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

void ShapeOf(Site& s) {
  s.SetShape({kAnySize});
  const int64_t rank = s.rank();
  auto bound = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  const int64_t start = bound(s.node.GetInt("start", 0));
  const int64_t end = std::max(start, bound(s.node.GetInt("end", rank)));
  s.SetShape({end - start});
  s.outputs[0].elements.emplace(s.shape().begin() + start, s.shape().begin() + end);
}

void SizeOfTensor(Site& s) {
  s.SetShape({});
  s.outputs[0].elements = {{Product(s.shape())}};
}

// The size that a -1 at `open` stands for, if the others divide the count as polynomials.
std::optional<Dim> OpenSize(Dim count, Shape sizes, size_t open) {
  sizes[open] = 1;
  return DivideExactly(count, Product(sizes));
}

// A computed 0 means "copy this axis" to ONNX, but an empty axis to the framework that wrote the
// node. The readings differ only in the shape of an empty tensor if the sizes just regroup the
// input's, and there the framework's is taken. Elsewhere ONNX's is spelled out.
void ResolveComputedZeros(const Site& s, Shape& sizes, std::optional<size_t> open) {
  const std::optional<Shape>& from = s.in(0).shape;
  if (from && std::ranges::count(sizes, Dim(kAnySize)) == (open ? 1 : 0)) {
    const Dim count = Product(*from);
    if (open ? OpenSize(count, sizes, *open).has_value() : count == Product(sizes)) return;
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i].constant() || ProvenAtLeast(sizes[i], 1) || (from && i >= from->size())) continue;
    sizes[i] = from ? Select(Equal(sizes[i], 0), (*from)[i], sizes[i]) : kAnySize;
  }
}

void Reshape(Site& s) {
  Shape sizes = s.SymbolicList("shape", 1);
  const std::optional<Shape>& from = s.in(0).shape;
  const bool zero_copies = s.node.GetInt("allowzero", 0) == 0;
  std::optional<size_t> open;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == -1) {
      Site::Require(!open, "its shape holds -1 twice");
      open = i;
    } else if (sizes[i] == 0 && zero_copies) {
      sizes[i] = from ? (*from)[Site::Axis(static_cast<int64_t>(i), s.rank())] : kAnySize;
    } else if (!ProvenAtLeast(sizes[i], 0)) {
      sizes[i] = kAnySize;
    }
  }
  if (zero_copies) ResolveComputedZeros(s, sizes, open);

  if (from && std::ranges::count(sizes, Dim(kAnySize)) == (open ? 1 : 0)) {
    const Dim count = Product(*from);
    if (open) {
      sizes[*open] = 1;
      const Dim others = Product(sizes);
      sizes[*open] = others == 0 ? kAnySize : FloorDiv(count, others);
      if (others == 0) return s.SetShape(std::move(sizes));
    }
    if (const Dim total = Product(sizes); count.constant() && total.constant()) {
      Site::Same(count, total);
    }
  }
  s.SetShape(std::move(sizes));
}

void Flatten(Site& s) {
  s.SetShape({kAnySize, kAnySize});
  const int64_t stated = s.node.GetInt("axis", 1);
  const auto cut = s.shape().begin() + (stated == s.rank() ? stated : Site::Axis(stated, s.rank()));
  s.SetShape({Product({s.shape().begin(), cut}), Product({cut, s.shape().end()})});
}

void Squeeze(Site& s) {
  const std::optional<Ints> axes = s.List("axes", 1);
  if (!axes) return s.SetShape(Shape(std::max<int64_t>(s.rank() - s.length(1), 0), kAnySize));
  std::vector<bool> dropped(s.rank());
  for (int64_t axis : *axes) {
    dropped[Site::Axis(axis, s.rank())] = true;
    Site::Same(s.shape()[Site::Axis(axis, s.rank())], 1);
  }
  Shape shape;
  for (int64_t i = 0; i < s.rank(); ++i) {
    const Dim drop = axes->empty() ? Equal(s.shape()[i], 1) : Dim(dropped[i] ? 1 : 0);
    if (!drop.constant()) return;
    if (drop == 0) shape.push_back(s.shape()[i]);
  }
  s.SetShape(std::move(shape));
}

void Unsqueeze(Site& s) {
  std::optional<Ints> axes = s.List("axes", 1);
  if (!axes) return s.SetShape(Shape(s.rank() + s.length(1), kAnySize));
  for (int64_t& axis : *axes) axis = Site::Axis(axis, s.rank() + std::ssize(*axes));
  std::ranges::sort(*axes);
  Site::Require(std::ranges::adjacent_find(*axes) == axes->end(), "an axis is repeated");
  Shape shape = s.shape();
  for (int64_t axis : *axes) shape.insert(shape.begin() + axis, 1);
  s.SetShape(std::move(shape));
}

void Transpose(Site& s) {
  const std::optional<Ints> perm = s.node.Get<Ints>("perm");
  if (!perm) return s.SetShape({s.shape().rbegin(), s.shape().rend()});
  s.SetShape(Shape(perm->size(), kAnySize));
  s.RequireRank(0, std::ssize(*perm), std::ssize(*perm));
  Shape shape;
  for (int64_t axis : *perm) shape.push_back(s.shape()[Site::Axis(axis, s.rank())]);
  s.SetShape(std::move(shape));
}

void Expand(Site& s) {
  Shape sizes = s.elements(1);
  for (Dim& size : sizes) size = s.Size(size);
  s.SetShape(Site::Broadcast(s.shape(), sizes));
}

void Tile(Site& s) {
  s.SetShape(Shape(s.in(0).shape ? s.rank() : s.length(1), kAnySize));
  if (s.node.opset() < 6) return;
  s.RequireRank(0, s.length(1), s.length(1));
  Shape shape = s.shape();
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] * s.Size(s.elements(1).at(i));
  s.SetShape(std::move(shape));
}

void Concat(Site& s) {
  // Runtimes skip an empty operand whatever its other sizes, so those count only if all agree.
  std::vector<const Shape*> parts;
  bool complete = true;
  for (const Facts* input : s.inputs) {
    if (input->shape) parts.push_back(&*input->shape);
    complete = complete && input->shape;
  }
  if (parts.empty()) return;
  auto is_empty = [](const Shape* part) { return Product(*part) == 0; };
  auto filled = std::ranges::find_if_not(parts, is_empty);
  Shape shape = **(filled == parts.end() ? parts.begin() : filled);
  const int64_t axis = Site::Axis(s.node.GetInt("axis", 1), std::ssize(shape));
  shape[axis] = 0;
  for (const Shape* part : parts) {
    const bool skipped = is_empty(part) && filled != parts.end();
    if (skipped && part->size() != shape.size()) {
      s.is_ill_shaped = true;
      continue;
    }
    Site::Require(part->size() == shape.size(), "its inputs differ in rank");
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      if (i == axis) shape[i] = shape[i] + (*part)[i];
      if (i != axis && !skipped) shape[i] = Site::Same(shape[i], (*part)[i]);
      if (i != axis && Equal(shape[i], (*part)[i]) == 0) s.is_ill_shaped = true;
    }
  }
  if (!complete) shape[axis] = kAnySize;
  s.SetShape(std::move(shape));
}

void Split(Site& s) {
  Shape shape = s.shape();
  const int64_t axis = Site::Axis(s.node.GetInt("axis", 0), s.rank());
  const Dim whole = std::exchange(shape[axis], kAnySize);
  s.SetAllShapes(shape);
  const int count = s.node.num_outputs();
  std::vector<Dim> sizes = s.SymbolicList("split", 1);
  if (sizes.empty()) {
    const bool may_be_uneven = s.node.opset() >= 18;
    sizes.assign(count, may_be_uneven ? CeilDiv(whole, count) : FloorDiv(whole, count));
    if (may_be_uneven) sizes.back() = whole - sizes.front() * (count - 1);
  }
  if (count == 1) sizes = {whole};
  for (int i = 0; i < count; ++i) {
    shape[axis] = s.Size(sizes.at(i));
    s.SetShape(shape, i);
  }
}

void Pad(Site& s) {
  s.SetShape(Shape(s.rank(), kAnySize));
  std::optional<Ints> axes = s.List("axes", 3);
  if (!axes) return;
  if (!s.Has(3)) axes->resize(s.rank()), std::iota(axes->begin(), axes->end(), 0);
  const std::vector<Dim> pads = s.SymbolicList(s.node.opset() < 2 ? "paddings" : "pads", 1);
  Site::Require(pads.size() == 2 * axes->size(), "its amounts do not fit the rank");
  Shape shape = s.shape();
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[Site::Axis((*axes)[i], s.rank())];
    size = s.Size(size + pads[i] + pads[i + axes->size()]);
  }
  s.SetShape(std::move(shape));
}

void Blocks(Site& s) {
  s.SetShape(Shape(4, kAnySize));
  s.RequireRank(0, 4, 4);
  const Dim block = s.node.GetInt("blocksize", 0);
  Site::Require(*block.constant() > 0 && *block.constant() < 1 << 15, "its block size is wrong");
  const Shape& x = s.shape();
  if (s.node.Is("DepthToSpace")) {
    s.SetShape({x[0], FloorDiv(x[1], block * block), x[2] * block, x[3] * block});
  } else {
    s.SetShape({x[0], x[1] * block * block, FloorDiv(x[2], block), FloorDiv(x[3], block)});
  }
}

void CenterCropPad(Site& s) {
  s.SetShape(Shape(s.rank(), kAnySize));
  const Ints axes = s.node.GetInts("axes");
  Shape shape = s.shape();
  for (int64_t i = 0; i < s.length(1); ++i) {
    shape[Site::Axis(axes.empty() ? i : axes.at(i), s.rank())] = s.Size(s.elements(1).at(i));
  }
  s.SetShape(std::move(shape));
}

}  // namespace

void AddLayoutRules(RuleTable& table) {
  AddRule(table, {"DepthToSpace", "SpaceToDepth"}, Blocks);
  table["CenterCropPad"] = CenterCropPad;
  table["Concat"] = Concat;
  table["Expand"] = Expand;
  table["Flatten"] = Flatten;
  table["Identity"] = [](Site& s) { s.outputs[0] = s.in(0); };
  table["Pad"] = Pad;
  table["Reshape"] = Reshape;
  table["Shape"] = ShapeOf;
  table["Size"] = SizeOfTensor;
  table["Split"] = Split;
  table["Squeeze"] = Squeeze;
  table["Tile"] = Tile;
  table["Transpose"] = Transpose;
  table["Unsqueeze"] = Unsqueeze;
}

}  // namespace onnxmend
