#include <algorithm>
#include <array>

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

}  // namespace

Outcome MaskedWrite(Node scatter, Builder& b) {
  const Value data = scatter.input(0);
  const Value mask = MaskOf(scatter.input(1));
  if (mask.rank().value_or(0) == 0 || !scatter.input(2).rank()) return NoMatch();
  Lifter lifter(b, mask, scatter.input(2));
  Value updates = lifter.StartsLikeMask(data) ? lifter.Lift(scatter.input(2)) : Value();
  if (!updates) return NoMatch();
  const std::string reduction = scatter.GetString("reduction", "none");
  if (reduction != "none") updates = Combine(b, reduction, data, updates);
  return b.Where(b.Unsqueeze(mask, Iota(RankOf(mask), RankOf(data))), updates, data);
}

}  // namespace onnxmend::shape_tensors
