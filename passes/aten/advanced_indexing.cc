// x[i, :, j] and x[i, :, j] = v. The indexed axes are moved to the front, where GatherND and
// ScatterND address them.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"
#include "passes/aten/scattering.h"

namespace onnxmend::aten {
namespace {

bool IsMask(Value index) { return index.dtype() == DType::kBool || index.dtype() == DType::kUint8; }

class Indexing {
 public:
  Indexing(Builder& b, Value self, const Values& indices) : b_(b), rank_(RankOf(self)) {
    int64_t axis = 0;
    for (Value index : indices) {
      if (!index) {
        ++axis;
      } else if (IsMask(index)) {
        // Python turns x[True] into unsqueeze and an ordinary index before this operator runs.
        Require(RankOf(index) > 0, "a mask has no axes");
        const Value places = b.Op("NonZero", {b.Cast(index, DType::kBool)});
        for (int64_t i = 0; i < RankOf(index); ++i) Add(axis++, b.Gather(places, i, 0));
      } else {
        Require(IsInteger(TypeOf(index)), "an index is {}", Name(index.dtype()));
        Add(axis++, b.Cast(index, DType::kInt64));
      }
    }
    Require(!axes_.empty() && axis <= rank_, "its indices do not fit a tensor of rank {}", rank_);
  }

  bool is_single() const { return axes_.size() == 1; }
  Value Gather(Value self) const { return b_.Gather(self, columns_[0], axes_[0]); }

  // Brings the indexed axes to the front.
  Ints DataOrder() const {
    Ints perm = axes_;
    for (int64_t axis = 0; axis < rank_; ++axis) {
      if (std::ranges::count(axes_, axis) == 0) perm.push_back(axis);
    }
    return perm;
  }

  // [..., number of indexed axes], with the indices broadcast against each other.
  Value Coordinates() const {
    Operands parts;
    for (Value column : BroadcastTogether(b_, columns_)) {
      parts.emplace_back(b_.Unsqueeze(column, {RankOf(column)}));
    }
    return b_.Concat(parts, -1);
  }

  // The same places, as row numbers once the indexed axes of `data` are merged.
  Value Rows(Value data) const {
    Value rows;
    for (int64_t i = 0; i < std::ssize(columns_); ++i) {
      const Value size = b_.SizeOf(data, i);
      const Value place = b_.Where(columns_[i] < 0, columns_[i] + size, columns_[i]);
      rows = rows ? rows * size + place : place;
    }
    return rows;
  }

  // From GatherND's order to PyTorch's, which leaves the indices' axes in place if they are
  // adjacent.
  Ints ResultOrder(int64_t index_rank) const {
    Ints perm = Iota(0, index_rank + rank_ - std::ssize(axes_));
    if (axes_.back() - axes_.front() + 1 == std::ssize(axes_)) {
      std::rotate(perm.begin(), perm.begin() + index_rank,
                  perm.begin() + index_rank + axes_.front());
    }
    return perm;
  }

 private:
  void Add(int64_t axis, Value column) {
    axes_.push_back(axis);
    columns_.push_back(column);
  }

  Builder& b_;
  int64_t rank_;
  Ints axes_;
  Values columns_;
};

Outcome Index(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const Indexing indexing(b, self, args.Tensors("indices"));
  if (indexing.is_single()) return indexing.Gather(self);
  const Value coordinates = indexing.Coordinates();
  const Value picked = b.Op("GatherND", {b.Transpose(self, indexing.DataOrder()), coordinates});
  return b.Transpose(picked, indexing.ResultOrder(RankOf(coordinates) - 1));
}

// x[mask] = number
Value PutWhere(Builder& b, Value self, Value mask, Value number, bool accumulate) {
  number = b.Reshape(number, {});
  return b.Where(b.Unsqueeze(mask, Iota(RankOf(mask), RankOf(self))),
                 accumulate ? self + number : number, self);
}

Outcome IndexPut(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const Values indices = args.Tensors("indices");
  const bool accumulate = args.Bool("accumulate");
  Value values = b.CastLike(args["values"], self);
  if (indices.size() == 1 && IsMask(indices[0]) && Product(DimsOf(values)) == 1) {
    return PutWhere(b, self, indices[0], values, accumulate);
  }

  const Indexing indexing(b, self, indices);
  const Value data = b.Transpose(self, indexing.DataOrder());
  const Value coordinates = indexing.Coordinates();
  const int64_t index_rank = RankOf(coordinates) - 1;
  const Ints order = indexing.ResultOrder(index_rank);
  values = b.Squeeze(values, Iota(0, RankOf(values) - std::ssize(order)));
  values = b.Unsqueeze(values, Iota(0, std::ssize(order) - RankOf(values)));
  const int64_t depth = DimsOf(coordinates).at(AxisOf(coordinates, -1)).constant().value();
  values = b.Expand(b.Transpose(values, InverseOrder(order)),
                    {b.ShapeOf(coordinates, 0, index_rank), b.ShapeOf(data, depth)});
  Value written;
  if (accumulate) {
    // ScatterND can add too, but ONNX Runtime's threads then lose updates to a repeated place.
    const Value rows = MergeAxes(b, b.Unsqueeze(values, {0}), 0, index_rank);
    const Updates updates = Updates::OfSlices(b, 0, indexing.Rows(data), rows);
    written = b.Reshape(ScatterReduce(b, MergeAxes(b, data, 0, depth - 1), updates, "sum"),
                        {b.ShapeOf(data)});
  } else {
    written = b.Op("ScatterND", {data, coordinates, values});
  }
  return b.Transpose(written, InverseOrder(indexing.DataOrder()));
}

}  // namespace

void AddAdvancedIndexing(Lowerings& lowerings) {
  AddSynonyms(lowerings, {"index", "_unsafe_index"}, "(Tensor self, Tensor?[] indices)", Index);
  AddSynonyms(lowerings, {"index_put", "_unsafe_index_put"},
              "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)", IndexPut);
  lowerings.Add(
      "_index_put_impl(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, "
      "bool unsafe=False)",
      IndexPut);
}

}  // namespace onnxmend::aten
