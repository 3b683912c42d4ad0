// Operators that select elements, by position or by value.
#include <algorithm>
#include <numeric>

#include "lib/shapes/bounds.h"
#include "lib/shapes/elements.h"
#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

Dim FromEnd(Dim index, Dim size) {
  // Exporters say "to the end" with the largest numbers there are.
  if (index.constant() >= kLargestSize) return size;
  if (index.constant() && *index.constant() < -kLargestSize) return -1;
  return Select(AtLeast(index, 0), index, index + size);
}

Dim SliceLength(Dim size, Dim start, Dim end, Dim stride) {
  if (!stride.constant()) return kAnySize;
  Site::Require(stride != 0, "its step is zero");
  const int64_t step = std::clamp(*stride.constant(), -kLargestSize, kLargestSize);
  const Dim first = Max(FromEnd(start, size), 0);
  if (step > 0) return CeilDiv(Max(Min(FromEnd(end, size), size) - first, 0), step);
  // ONNX Runtime reads a huge end as "to the beginning" here, and the standard as "nothing".
  if (end.constant() >= kLargestSize) return kAnySize;
  return CeilDiv(Max(Min(first, size - 1) - Max(FromEnd(end, size), -1), 0), -step);
}

void Slice(Site& s) {
  s.SetShape(Shape(s.rank(), kAnySize));
  std::optional<Ints> axes = s.List("axes", 3);
  if (!axes) return;
  const std::vector<Dim> starts = s.SymbolicList("starts", 1);
  const std::vector<Dim> ends = s.SymbolicList("ends", 2);
  const std::vector<Dim> steps = s.Has(4) ? s.elements(4) : std::vector<Dim>(starts.size(), 1);
  if (axes->empty()) axes->resize(starts.size()), std::iota(axes->begin(), axes->end(), 0);
  Shape shape = s.shape();
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = Site::Axis((*axes)[i], s.rank());
    shape[axis] = SliceLength(s.shape()[axis], starts.at(i), ends.at(i), steps.at(i));
  }
  s.SetShape(std::move(shape));
}

void Gather(Site& s) {
  if (!s.in(0).shape || !s.in(1).shape) return;
  Shape shape = s.shape();
  const int64_t axis = Site::Axis(s.node.GetInt("axis", 0), s.rank());
  if (s.in(1).elements && shape[axis].constant()) {
    const int64_t size = *shape[axis].constant();
    for (Dim index : s.elements(1)) {
      const int64_t at = index.constant().value_or(0);
      Site::Require(!index.constant() || (at >= -size && at < size), "an index is out of range");
    }
  }
  shape.insert(shape.erase(shape.begin() + axis), s.shape(1).begin(), s.shape(1).end());
  s.SetShape(std::move(shape));
}

void GatherElements(Site& s) {
  if (s.in(0).shape) s.RequireRank(1, s.rank(), s.rank());
  s.SetShape(s.in(1).shape ? s.shape(1) : Shape(s.rank(), kAnySize));
}

void GatherND(Site& s) {
  s.RequireRank(1, 1, kInfinity);
  Shape shape = s.shape(1);
  const std::optional<int64_t> depth = shape.back().constant();
  if (!depth) return;
  const int64_t used = *depth + Site::Axis(s.node.GetInt("batch_dims", 0), s.rank());
  Site::Require(used <= s.rank(), "its indices are deeper than its data");
  shape.pop_back();
  shape.insert(shape.end(), s.shape().begin() + used, s.shape().end());
  s.SetShape(std::move(shape));
}

void OneHot(Site& s) {
  Shape shape = s.shape();
  const int64_t axis = Site::Axis(s.node.GetInt("axis", -1), s.rank() + 1);
  shape.insert(shape.begin() + axis, s.in(1).elements ? s.Size(s.elements(1).at(0)) : kAnySize);
  s.SetShape(std::move(shape));
}

void TopK(Site& s) {
  Shape shape = s.shape();
  const int64_t axis = Site::Axis(s.node.GetInt("axis", -1), s.rank());
  if (!s.Has(1)) {
    shape[axis] = s.Size(s.node.GetInt("k", 0));
  } else {
    shape[axis] = s.in(1).elements ? s.Size(s.elements(1).at(0)) : s.Unknown(axis, shape[axis]);
  }
  s.SetAllShapes(shape);
}

void NonZero(Site& s) {
  s.SetShape({kAnySize, kAnySize});
  // Runtimes disagree about a scalar.
  if (s.rank() == 0) return;
  const std::optional<Tensor>& data = s.in(0).constant;
  if (data && data->is_numeric() && data->size() <= kMaxEvaluated) {
    return s.SetShape({s.rank(), data->size() - std::ranges::count(data->floats(), 0.0)});
  }
  s.SetShape({s.rank(), s.Unknown(1, Product(s.shape()))});
}

void NonMaxSuppression(Site& s) {
  s.SetShape({kAnySize, 3});
  s.RequireRank(0, 3, 3);
  s.RequireRank(1, 3, 3);
  const Shape& scores = s.shape(1);
  Dim boxes = s.in(0).shape ? Site::Same(s.shape(0)[1], scores[2]) : scores[2];
  boxes = s.Has(2) ? Min(boxes, Max(s.ScalarOr(2, boxes), 0)) : 0;
  s.SetShape({s.Unknown(0, scores[0] * scores[1] * boxes), 3});
}

void Compress(Site& s) {
  const std::optional<int64_t> stated = s.node.Get<int64_t>("axis");
  if (!stated) s.SetShape({kAnySize});
  Shape shape = stated ? s.shape() : Shape{Product(s.shape())};
  const int64_t axis = Site::Axis(stated.value_or(0), std::ssize(shape));
  shape[axis] = s.Unknown(axis, shape[axis]);
  s.SetShape(std::move(shape));
}

void Unique(Site& s) {
  for (int i = 1; i < 4; ++i) s.SetShape({kAnySize}, i);
  const std::optional<int64_t> stated = s.node.Get<int64_t>("axis");
  if (!stated) s.SetShape({kAnySize});
  Shape shape = stated ? s.shape() : Shape{Product(s.shape())};
  const int64_t axis = Site::Axis(stated.value_or(0), std::ssize(shape));
  s.SetShape({shape[axis]}, 2);
  shape[axis] = s.Unknown(axis, shape[axis]);
  for (const int i : {1, 3}) s.SetShape({shape[axis]}, i);
  s.SetShape(std::move(shape));
}

void Multinomial(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("dtype", static_cast<int64_t>(DType::kInt32)));
  s.SetShape({s.in(0).shape ? s.shape().at(0) : kAnySize, s.Size(s.node.GetInt("sample_size", 1))});
}

}  // namespace

void AddIndexingRules(RuleTable& table) {
  AddRule(table, {"Scatter", "ScatterElements", "ScatterND"},
          [](Site& s) { s.outputs[0].shape = s.in(0).shape; });
  table["Compress"] = Compress;
  table["Gather"] = Gather;
  table["GatherElements"] = GatherElements;
  table["GatherND"] = GatherND;
  table["Multinomial"] = Multinomial;
  table["NonMaxSuppression"] = NonMaxSuppression;
  table["NonZero"] = NonZero;
  table["OneHot"] = OneHot;
  table["Slice"] = Slice;
  table["TopK"] = TopK;
  table["Unique"] = Unique;
}

}  // namespace onnxmend
