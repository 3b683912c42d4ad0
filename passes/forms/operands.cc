// Operands that a runtime cannot take as they are: broadcast, counted from the end, or empty.
#include <cmath>

#include "onnxmend/analysis.h"
#include "passes/forms/forms.h"

namespace onnxmend::forms {
namespace {

Outcome ExpandOperands(Node node, Builder& b) {
  const bool is_matmul = node.Is("MatMul");
  if (!is_matmul && (!HasTrait(node, OpTrait::kElementwise) || node.Is("Clip"))) return NoMatch();
  if (!b.target().ObjectsTo(node, "broadcast") && !b.target().ObjectsTo(node, "rank"))
    return NoMatch();
  const int64_t rank = RankOf(node.output());
  if (node.num_inputs() < 2 || rank == 0) return NoMatch();
  // Of two sizes that broadcast, the result has the first unless that is 1.
  Value sizes;
  for (Value x : node.inputs()) {
    if (is_matmul && RankOf(x) < 2) return NoMatch();
    const Value own = b.Vector({Ints(rank - RankOf(x), 1), b.ShapeOf(x)});
    sizes = sizes ? b.Where(b.Equal(sizes, 1), own, sizes) : own;
  }
  Call call(node, b);
  for (int i = 0; i < node.num_inputs(); ++i)
    call[i] =
        b.Expand(call[i], is_matmul ? Operands{b.Slice(sizes, 0, 0, -2), 1, 1} : Operands{sizes});
  return call.Build();
}

Outcome CountIndicesFromFront(Node node, Builder& b) {
  const Value x = node.input(0);
  Call call(node, b);
  const Value indices = call[1];
  if (RangeOf(indices).lowest >= 0) return NoMatch();
  Value sizes;
  if (node.op_type().ends_with("ND")) {
    const int64_t first = node.GetInt("batch_dims", 0);
    sizes = b.ShapeOf(x, first, first + DimsOf(indices).at(AxisOf(indices, -1)).constant().value());
  } else {
    sizes = b.SizeOf(x, node.GetInt("axis", 0));
  }
  call[1] = b.Op("Mod", {indices, b.CastLike(b.Max(sizes, 1), indices)});
  return call.Build();
}

// What leaves the result of a reduction as it is. Nothing for the others.
std::optional<Operand> NeutralOf(Node node) {
  const DType dtype = TypeOf(node.input(0));
  if (node.Is("ReduceProd")) return 1;
  if (IsOneOf(node, {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSum", "ReduceSumSquare"}))
    return 0;
  const bool is_least = IsOneOf(node, {"ReduceMax", "ReduceLogSumExp"});
  if (!is_least && !node.Is("ReduceMin")) return std::nullopt;
  if (IsFloat(dtype)) return is_least ? -INFINITY : INFINITY;
  if (dtype == DType::kBool) return Operand(!is_least);
  if (IsUnsigned(dtype)) return is_least ? 0 : -1;
  const int64_t highest = INT64_MAX >> (64 - BitWidth(dtype));
  return is_least ? -highest - 1 : highest;
}

// How many of the first axes the operator treats one entry at a time. The others stay in the result
// if it works along them, and are its business otherwise.
int64_t SeparateAxes(Node node) {
  const int64_t rank = RankOf(node.input(0));
  if (node.Is("MatMul"))
    return node.input(1).rank() <= 2 || node.input(1).rank() == rank ? rank - 1 : 0;
  if (node.Is("Gemm"))
    return node.GetInt("transA", 0) == 0 && node.input(2).rank().value_or(0) < 2 ? 1 : 0;
  if (IsOneOf(node, {"LayerNormalization", "RMSNormalization"}))
    return node.input(1).rank() < rank ? AxisOf(node.input(0), node.GetInt("axis", -1)) : 0;
  if (IsOneOf(node, {"Hardmax", "LogSoftmax", "Softmax"}) && node.opset() < 13)
    return AxisOf(node.input(0), node.GetInt("axis", 1));
  if (node.num_inputs() == 1 && HasTrait(node, OpTrait::kElementwise)) return rank;
  const bool by_sample =
      node.op_type().ends_with("Pool") ||
      IsOneOf(node, {"BatchNormalization", "Conv", "ConvTranspose", "DepthToSpace",
                     "GroupNormalization", "InstanceNormalization", "LRN", "SpaceToDepth"});
  return by_sample && !node.Is("MaxRoiPool") && !node.Is("MaxUnpool") &&
                 node.GetInt("training_mode", 0) == 0
             ? 1
             : 0;
}

// One entry more on each axis that may be empty, whose results are cut off again.
Outcome AddSpareEntry(Node node, Builder& b) {
  if (!node.schema() || !node.input(0).rank() || !b.target().ObjectsTo(node, "shapes"))
    return NoMatch();
  const Value x = node.input(0);
  const std::optional<Ints> along =
      InputsAlongAxes(node) == 1 && !node.Is("Gather") ? AxesOf(node, b) : std::nullopt;
  const bool drops = along && node.GetInt("keepdims", 1) == 0;
  Call call(node, b);
  // Each axis of the results that has a spare entry, with its true size.
  std::vector<std::pair<int64_t, Value>> cuts;
  for (const int64_t axis : Iota(0, RankOf(x))) {
    if (!MayVanish(DimsOf(x)[axis])) continue;
    const bool is_worked_on = along && std::ranges::count(*along, axis) > 0;
    std::optional<Operand> fill = 0;
    if (is_worked_on && IsReduction(node)) {
      fill = NeutralOf(node);
    } else if (is_worked_on && IsOneOf(node, {"LogSoftmax", "Softmax"})) {
      fill = -INFINITY;
    } else if (is_worked_on ? !IsOneOf(node, {"CumSum", "LpNormalization"})
                            : !along && axis >= SeparateAxes(node)) {
      fill.reset();
    }
    Require(fill.has_value(), "its axis {} may be empty, and no entry can be added there", axis);
    auto extend = [&](Value& operand) {
      const Operands sizes = {b.ShapeOf(operand, 0, axis), 1, b.ShapeOf(operand, axis + 1)};
      operand = b.Concat({operand, b.Full(sizes, *fill, TypeOf(x))}, axis);
    };
    extend(call[0]);
    const bool is_batch = node.Is("MatMul") && axis + 2 < RankOf(node.input(1));
    if (is_batch && DimsOf(node.input(1))[axis] != 1) {
      Require(DimsOf(node.input(1))[axis] == DimsOf(x)[axis],
              "its operands may broadcast along axis {}", axis);
      extend(call[1]);
    }
    if (is_worked_on && IsReduction(node)) continue;
    const int64_t gone =
        drops ? std::ranges::count_if(*along, [&](int64_t a) { return a < axis; }) : 0;
    cuts.emplace_back(axis - gone, b.SizeOf(x, axis));
  }
  if (call[0] == x) return NoMatch();
  Values results = call.Build();
  for (Value& result : results) {
    for (const auto& [axis, size] : cuts) result = b.Slice(result, axis, 0, size);
  }
  return results;
}

}  // namespace

RepairDefs OperandRepairs() {
  const std::vector<std::string> form = {rules::kOperatorForm};
  return {{form,
           {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"},
           "indices counted from the front",
           CountIndicesFromFront},
          {form, {}, "operand that may be empty given a spare entry", AddSpareEntry},
          {{rules::kOperatorForm, rules::kOperatorType},
           {},
           "operands expanded to one shape",
           ExpandOperands}};
}

}  // namespace onnxmend::forms
