#include <algorithm>
#include <array>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"
#include "passes/shape_tensors/rows.h"
#include "passes/shape_tensors/scatters.h"

namespace onnxmend::shape_tensors {
namespace {

// The mask, if `indices` lists the places where it holds.
Value MaskOf(Value indices) {
  const Node step = indices.producer();
  if (step.Is("Transpose") && step.GetInts("perm", {1, 0}) == Ints{1, 0} &&
      step.input(0).producer().Is("NonZero")) {
    return step.input(0).producer().input(0);
  }
  return {};
}

// These cannot fail, so they may also be computed where the mask does not hold.
bool IsHarmless(Node node) {
  if (!node.schema() || FindSignatureError(node, *node.schema())) return false;
  static constexpr auto kOpTypes =
      std::to_array<std::string_view>({"Abs", "Add", "Cast", "Clip", "Exp", "Log", "Max", "Min",
                                       "Mul", "Neg", "Relu", "Sigmoid", "Sqrt", "Sub", "Tanh"});
  if (node.Is("Div") || node.Is("Pow")) return IsFloat(node.output().dtype());
  return node.domain().empty() && std::ranges::count(kOpTypes, node.op_type()) > 0;
}

// Turns a computation on the selected rows [count, ...] into the same one on all [mask..., ...].
class Lifter {
 public:
  Lifter(Builder& b, Value mask, Value updates) : b_(b), mask_(mask), rank_(RankOf(updates)) {}

  // Null if the value depends on which rows were selected.
  Value Lift(Value value) {
    const Node node = value.producer();
    if (!value.rank() || ++steps_ > kMostSteps) return {};
    if (*value.rank() < rank_) return value;
    if (DimsOf(value).at(0) == 1) return b_.Squeeze(value, {0});
    if (node.Is("GatherND") && node.GetInt("batch_dims", 0) == 0 &&
        MaskOf(node.input(1)) == mask_) {
      return StartsLikeMask(node.input(0)) ? node.input(0) : Value();
    }
    if (node.Is("Expand")) return Lift(node.input(0));
    if (node.Is("ConstantOfShape")) {
      return b_.Constant(node.Get<Tensor>("value")
                             .value_or(Tensor::FromInts(DType::kFloat32, {}, {0}))
                             .Reshaped({}));
    }
    if (!IsHarmless(node)) return {};
    Operands inputs;
    for (Value input : node.inputs()) {
      const Value lifted = input ? Lift(input) : input;
      if (input && !lifted) return {};
      inputs.emplace_back(lifted);
    }
    return b_.OpAt(node.opset(), 1, node.op_type(), inputs, node.attributes()).front();
  }

  bool StartsLikeMask(Value x) const {
    const Shape& mask = DimsOf(mask_);
    return x.rank() && x.shape()->size() >= mask.size() &&
           std::equal(mask.begin(), mask.end(), x.shape()->begin());
  }

 private:
  static constexpr int kMostSteps = 64;

  Builder& b_;
  Value mask_;
  int64_t rank_;
  int steps_ = 0;
};

// The same for any computation that treats the rows apart. It keeps its form, with one row for each
// place of the mask.
class RowLifter {
 public:
  RowLifter(Builder& b, Value indices)
      : b_(b), mask_(MaskOf(indices)), count_(DimsOf(indices)[0]), all_(b.CountOf(mask_)) {}

  // Null if a row may depend on which others were selected.
  Value Lift(Value value) {
    if (const auto found = lifted_.find(value); found != lifted_.end()) return found->second;
    if (!value.rank() || lifted_.size() + ++depth_ > kMostValues) return {};
    const Value result = HasRows(value) ? LiftRows(value) : IsFixed(value) ? value : Value();
    --depth_;
    return lifted_[value] = result;
  }

 private:
  static constexpr size_t kMostValues = 512;

  bool HasRows(Value value) const { return value.rank() > 0 && DimsOf(value)[0] == count_; }

  // What is computed from the rows, as their mean is, has no rows and yet depends on the selection.
  bool IsFixed(Value value) {
    if (!value.producer() || value.constant()) return true;
    if (IsSizedByData(value) || !value.producer().subgraphs().empty()) return false;
    return std::ranges::all_of(value.producer().inputs(),
                               [&](Value input) { return !input || Lift(input) == input; });
  }

  Value SizesOf(Value value) const {
    Operands sizes = {all_};
    for (const Dim size : Shape(DimsOf(value).begin() + 1, DimsOf(value).end())) {
      if (!size.constant()) return {};
      sizes.emplace_back(*size.constant());
    }
    return b_.Vector(sizes);
  }

  Value LiftRows(Value value) {
    const Node node = value.producer();
    const Value sizes = SizesOf(value);
    if (!sizes || !node) return {};
    const Value x = node.input(0);
    if (node.Is("GatherND") && node.GetInt("batch_dims", 0) == 0 && MaskOf(node.input(1)) == mask_)
      return Lifter(b_, mask_, value).StartsLikeMask(x) ? b_.Reshape(x, {sizes}) : Value();
    if (node.Is("ConstantOfShape")) return b_.Clone(node, {{x, sizes}}).output();
    if (node.Is("Expand") || node.Is("Reshape")) {
      const Value source = Lift(x);
      const bool keeps_rows =
          node.Is("Expand") ? !HasRows(x) || x.rank() == value.rank() : HasRows(x);
      if (!source || !keeps_rows) return {};
      return node.Is("Expand") ? b_.Expand(source, {sizes}) : b_.Reshape(source, {sizes});
    }
    const std::optional<AxisLabels> labels = LabelAxes(node);
    const int64_t label = labels ? labels->outputs[value.index()][0] : AxisLabels::kMixed;
    const bool may_divide_by_zero = (node.Is("Div") || node.Is("Mod") || node.Is("Pow")) &&
                                    !IsFloat(value.dtype()) && !node.input(1).constant();
    if (label == AxisLabels::kMixed || may_divide_by_zero || node.Is("GatherND") ||
        node.Is("ScatterElements"))
      return {};
    Builder::Replacements replacements;
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value input = node.input(i);
      Value lifted = input ? Lift(input) : input;
      if (input && (!lifted || (HasRows(input) && labels->inputs[i][0] != label))) return {};
      // A row that was not selected may hold any index.
      if (i == 1 && node.op_type().starts_with("Gather") && HasRows(input)) {
        const Value size = b_.CastLike(b_.SizeOf(Lift(x), node.GetInt("axis", 0)), lifted);
        lifted = b_.Max(b_.Min(lifted, size - 1), -size);
      }
      if (input) replacements.emplace_back(input, lifted);
    }
    return b_.Clone(node, replacements).output(value.index());
  }

  Builder& b_;
  Value mask_;
  Dim count_;
  Value all_;
  absl::flat_hash_map<Value, Value> lifted_;
  size_t depth_ = 0;
};

// That computes more rows, so it is only for a target that minds the scatter or its indices.
Value LiftByRows(Builder& b, Node scatter) {
  const Target& target = b.target();
  if (!b.options().fixed_size && target.Supports("NonZero") && !target.Minds(rules::kShapeTensor))
    return {};
  const Value updates = scatter.input(2);
  if (updates.rank() == 0 || DimsOf(updates)[0] != DimsOf(scatter.input(1))[0]) return {};
  const Value rows = RowLifter(b, scatter.input(1)).Lift(updates);
  return rows ? b.Reshape(rows, {b.ShapeOf(scatter.input(0))}) : rows;
}

}  // namespace

Outcome MaskedWrite(Node scatter, Builder& b) {
  const Value data = scatter.input(0);
  const Value mask = MaskOf(scatter.input(1));
  if (mask.rank().value_or(0) == 0 || !scatter.input(2).rank()) return NoMatch();
  Lifter lifter(b, mask, scatter.input(2));
  if (!lifter.StartsLikeMask(data)) return NoMatch();
  Value updates = lifter.Lift(scatter.input(2));
  if (!updates) updates = LiftByRows(b, scatter);
  if (!updates) return NoMatch();
  const std::string reduction = scatter.GetString("reduction", "none");
  if (reduction != "none") updates = Combine(b, reduction, data, updates);
  return b.Where(b.Unsqueeze(mask, Iota(RankOf(mask), RankOf(data))), updates, data);
}

}  // namespace onnxmend::shape_tensors
