// cat, and the operators that first give their operands more axes.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

using Lift = Value (*)(Builder&, Value);

Value AsVector(Builder& b, Value x) { return RaiseRank(b, x, 1); }
Value AsRows(Builder& b, Value x) { return RaiseRank(b, x, 2); }
Value AsPlanes(Builder& b, Value x) { return RankOf(x) > 2 ? x : b.Unsqueeze(AsRows(b, x), {2}); }
Value AsColumns(Builder& b, Value x) {
  return RankOf(x) > 1 ? x : b.Unsqueeze(AsVector(b, x), {1});
}

// The list in its common type. Unlike in arithmetic, scalars count as much as other tensors.
Values Promoted(Builder& b, const Arguments& args) {
  Values tensors = TensorList(args, "tensors");
  DType dtype = TypeOf(tensors[0]);
  for (Value x : tensors) dtype = PromoteTypes(dtype, TypeOf(x));
  Require(dtype != DType::kUnknown, "its tensors have no common type");
  for (Value& x : tensors) x = b.Cast(x, dtype);
  return tensors;
}

Value Cat(Builder& b, const Values& tensors, int64_t dim) {
  // An empty vector is skipped whatever the rank of the others, and no other vector is allowed.
  const bool has_matrix = std::ranges::any_of(tensors, [](Value x) { return x.rank() > 1; });
  Operands parts;
  for (Value x : tensors) {
    if (x.rank() != 1 || (!has_matrix && x.shape() != Shape{0})) parts.emplace_back(x);
  }
  if (parts.empty()) return tensors[0];
  // Vectors that are joined along an axis that they lack must all be empty.
  const bool are_vectors = std::ranges::all_of(tensors, [](Value x) { return x.rank() == 1; });
  return b.Concat(parts, are_vectors ? 0 : dim);
}

Outcome Stack(Builder& b, const Arguments& args) {
  const int64_t dim = args.Int("dim");
  Operands parts;
  for (Value x : Promoted(b, args)) parts.emplace_back(b.Unsqueeze(x, {dim}));
  return b.Concat(parts, dim);
}

Lower JoinLifted(Lift lift, int64_t axis) {
  return [=](Builder& b, const Arguments& args) {
    Values tensors = Promoted(b, args);
    for (Value& x : tensors) x = lift(b, x);
    return Cat(b, tensors, RankOf(tensors[0]) == 1 ? 0 : axis);
  };
}

// For a list that is made while the model runs.
Lower JoinSequence(bool stacks) {
  return [stacks](Builder& b, const Arguments& args) {
    const Value list = args["tensors"];
    Require(list.facts().kind == ValueKind::kSequence, "its argument 'tensors' is not a list");
    return b.Op("ConcatFromSequence", {list}, {{"axis", args.Int("dim")}, {"new_axis", stacks}});
  };
}

Outcome BlockDiagonal(Builder& b, const Arguments& args) {
  Values blocks = Promoted(b, args);
  Value width = b.Cast(0, DType::kInt64);
  for (Value& block : blocks) {
    block = AsRows(b, block);
    width = width + b.SizeOf(block, 1);
  }
  Operands bands;
  Value start = b.Cast(0, DType::kInt64);
  for (Value block : blocks) {
    auto zeros = [&](Value columns) {
      return b.Full({b.SizeOf(block, 0), columns}, 0, TypeOf(block));
    };
    const Value end = start + b.SizeOf(block, 1);
    bands.emplace_back(b.Concat({zeros(start), block, zeros(width - end)}, 1));
    start = end;
  }
  return b.Concat(bands, 0);
}

void AddAtLeast(Lowerings& lowerings, const std::string& name, Lift lift) {
  lowerings.Add(name + "(Tensor self)",
                [lift](Builder& b, const Arguments& args) { return lift(b, args["self"]); });
  lowerings.Add(name + "(Tensor[] tensors)", [lift](Builder& b, const Arguments& args) {
    Values tensors = TensorList(args, "tensors");
    for (Value& x : tensors) x = lift(b, x);
    return ListResult(b, args.node(), tensors);
  });
}

}  // namespace

void AddJoining(Lowerings& lowerings) {
  AddSynonyms(
      lowerings, {"cat", "concat", "concatenate"}, "(Tensor[] tensors, int dim=0)",
      [](Builder& b, const Arguments& args) { return Cat(b, Promoted(b, args), args.Int("dim")); });
  AddSynonyms(lowerings, {"cat", "concat", "concatenate"}, "(Any tensors, int dim=0)",
              JoinSequence(false));
  lowerings.Add("stack(Tensor[] tensors, int dim=0)", Stack);
  lowerings.Add("stack(Any tensors, int dim=0)", JoinSequence(true));
  AddSynonyms(lowerings, {"vstack", "row_stack"}, "(Tensor[] tensors)", JoinLifted(AsRows, 0));
  lowerings.Add("hstack(Tensor[] tensors)", JoinLifted(AsVector, 1));
  lowerings.Add("dstack(Tensor[] tensors)", JoinLifted(AsPlanes, 2));
  lowerings.Add("column_stack(Tensor[] tensors)", JoinLifted(AsColumns, 1));
  lowerings.Add("block_diag(Tensor[] tensors)", BlockDiagonal);
  AddAtLeast(lowerings, "atleast_1d", AsVector);
  AddAtLeast(lowerings, "atleast_2d", AsRows);
  AddAtLeast(lowerings, "atleast_3d", AsPlanes);
}

}  // namespace onnxmend::aten
