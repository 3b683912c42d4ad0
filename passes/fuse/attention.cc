// softmax(scale * Q * K + masks) * V, read backwards from the last product.
#include "passes/fuse/attention.h"

#include <algorithm>
#include <cmath>

#include "onnxmend/analysis.h"
#include "passes/fuse/layout.h"

namespace onnxmend::fuse {
namespace {

// Adding such a number to a score gives the number, as if it had replaced the score.
constexpr double kAbsorbing = -1e30;

// What lies between the first product and the Softmax, from the product on.
struct Scores {
  Node product;
  // Each with the position of its input that holds the scores.
  std::vector<Use> steps;
};

std::optional<Scores> FindScores(Value value, int reach = 8) {
  const Node node = value.producer();
  if (reach == 0 || value.use_count() != 1 || value.is_output() || !value.rank())
    return std::nullopt;
  if (node.Is("MatMul")) return Scores{node};
  for (int i = 0; i < node.num_inputs(); ++i) {
    double unused = 1;
    const bool holds_scores = node.Is("Add") || (node.Is("Reshape") && i == 0) ||
                              (node.Is("Where") && i > 0 && node.input(3 - i).number() &&
                               *node.input(3 - i).number() <= kAbsorbing) ||
                              Unscaled(value, unused) == node.input(i);
    if (std::optional<Scores> scores =
            holds_scores ? FindScores(node.input(i), reach - 1) : std::nullopt) {
      scores->steps.push_back({node, i});
      return scores;
    }
  }
  return std::nullopt;
}

// Whether each step leaves every score in its row and column, and adds no sample or head.
bool KeepsRows(const Scores& scores) {
  return std::ranges::all_of(scores.steps, [](Use step) {
    const Shape& before = DimsOf(step.node.input(step.index));
    const Shape& after = DimsOf(step.node.output());
    if (!step.node.Is("Reshape")) {
      auto has_rank = [](Value input) { return input.rank().has_value(); };
      return std::ranges::all_of(step.node.inputs(), has_rank) && before.size() >= 2 &&
             std::equal(before.begin(), before.end() - 2, after.begin(), after.end() - 2);
    }
    return after.size() >= 2 && std::equal(before.end() - 2, before.end(), after.end() - 2);
  });
}

// Best from the model's inputs, since reading a projection's size would keep it alive. May be null.
Value SizesOf(Builder& b, const Shape& sizes, const Scores& scores) {
  const Value from_inputs = b.Materialize(sizes, {});
  return from_inputs ? from_inputs : b.Materialize(sizes, scores.product.inputs());
}

// A mask for the scores after a Reshape.
Value Regrouped(Builder& b, Value mask, Node reshape, const Scores& scores) {
  const Shape& before = DimsOf(reshape.input(0));
  const Shape& after = DimsOf(reshape.output());
  const int64_t kept =
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first -
      before.rbegin();
  const int64_t others = std::max<int64_t>(RankOf(mask) - kept, 0);
  if (Product({DimsOf(mask).begin(), DimsOf(mask).begin() + others}) == 1)
    return b.Squeeze(mask, Iota(0, others));
  const Value from = SizesOf(b, before, scores);
  const Value to = SizesOf(b, after, scores);
  Require(from && to, "its mask cannot be regrouped");
  return b.Reshape(b.Expand(mask, {from}), {to});
}

// Does to the mask what the steps do to the scores.
void Replay(Builder& b, const Scores& scores, Attention& attention) {
  Value& mask = attention.mask;
  for (const auto [node, index] : scores.steps) {
    if (node.Is("Add")) {
      mask = mask ? mask + node.input(1 - index) : node.input(1 - index);
    } else if (node.Is("Where")) {
      Operands inputs = {node.input(0), node.input(1), node.input(2)};
      inputs[index] = mask ? Operand(mask) : Operand(0);
      mask = b.Op("Where", inputs);
    } else if (node.Is("Reshape")) {
      if (mask) mask = Regrouped(b, mask, node, scores);
    } else {
      Unscaled(node.output(), attention.scale);
      if (mask) mask = b.Op(node.op_type(), {mask, node.input(1 - index)});
    }
  }
}

// With an axis for the heads, where they are part of the batch.
Value WithHeads(Builder& b, Value value, int64_t rank) {
  return b.Unsqueeze(b.Unsqueeze(value, Iota(0, rank - RankOf(value))),
                     rank == 3 ? Ints{1} : Ints());
}

Value WithoutScale(Value value, Attention& attention) {
  while (const Value inner = value.use_count() == 1 ? Unscaled(value, attention.scale) : Value()) {
    attention.readers.push_back(value.producer());
    value = inner;
  }
  return value;
}

// [batch, heads, positions, width] by `perm`, to [batch, positions, heads * width].
Value JoinHeads(Builder& b, Value heads, const Ints& perm) {
  const Value apart = b.Transpose(heads, perm);
  return b.Op("Reshape",
              {apart, Ints{0, 0, (DimsOf(apart)[2] * DimsOf(apart)[3]).constant().value()}});
}

Value WriteMultiHead(Fuser& fuser, Builder& b, const Attention& a) {
  // Keys and values that are not fresh from a projection, such as a cache, are taken as they lie.
  const bool as_they_lie =
      !a.values.producer().Is("Transpose") && DimsOf(a.values)[3] == DimsOf(a.query)[3];
  const Value keys = as_they_lie ? b.Transpose(a.transposed_keys, {0, 1, 3, 2})
                                 : JoinHeads(b, a.transposed_keys, {0, 3, 1, 2});
  const Value values = as_they_lie ? a.values : JoinHeads(b, a.values, {0, 2, 1, 3});
  return fuser.Contributed(
      b, "MultiHeadAttention",
      {JoinHeads(b, a.query, {0, 2, 1, 3}), keys, values, Value(), Value(), a.mask},
      {{"num_heads", *DimsOf(a.query)[1].constant()}, {"scale", a.scale}});
}

// ONNX Runtime's own operators add the mask as the formula does. Its kernel for the standard's
// gives 0 where a row of the mask is the lowest float, and refuses empty tensors.
Value WriteOwn(Fuser& fuser, Builder& b, const Attention& attention, JoinedWeights& joined) {
  const std::optional<int64_t> heads = DimsOf(attention.query)[1].constant();
  const std::optional<int64_t> width = DimsOf(attention.values)[3].constant();
  if (heads < 1 || width < 1 || DimsOf(attention.query)[3].constant() < 1) return {};
  Value result = WritePacked(fuser, b, attention, joined);
  if (!result) result = WriteMultiHead(fuser, b, attention);
  return result ? b.Transpose(b.Op("Reshape", {result, Ints{0, 0, *heads, *width}}), {0, 2, 1, 3})
                : result;
}

Value WriteStandard(Fuser& fuser, Builder& b, const Attention& a) {
  return fuser.Standard(b, 23, "Attention",
                        {a.query, b.Transpose(a.transposed_keys, {0, 1, 3, 2}), a.values, a.mask},
                        {{"scale", a.scale}});
}

// No operand is broadcast, and none is empty unless the caller's input is.
bool OperandsFit(Value query, Value keys, Value values, Value result) {
  const int64_t rank = result.rank().value_or(0);
  if ((rank != 3 && rank != 4) || !IsFusable(result)) return false;
  return std::ranges::all_of(std::array{query, keys, values}, [&](Value operand) {
    return operand.rank() == rank && operand.dtype() == result.dtype() &&
           std::equal(DimsOf(result).begin(), DimsOf(result).end() - 2, DimsOf(operand).begin()) &&
           std::ranges::all_of(DimsOf(operand), IsPositiveIfInputsAre);
  });
}

// PyTorch puts 0 in place of the NaNs of a query whose keys are all hidden.
Value WithoutGuard(Value weights) {
  Value bare;
  auto is_guarded = [&](const m::Matcher& is_nan) {
    return Match(weights,
                 m::OneUse(m::Op("Where", m::OneUse(is_nan), m::Number(0), m::Same(bare))));
  };
  if (is_guarded(m::Op("IsNaN", m::Capture(bare)))) return bare.use_count() == 2 ? bare : weights;
  const bool compares = is_guarded(m::Op("Not", m::Op("Equal", m::Capture(bare), m::Same(bare))));
  return compares && bare.use_count() == 3 ? bare : weights;
}

// Gives the mask a row for each query and a column for each key, as kernels demand.
bool FitMask(Builder& b, Attention& attention, Dim rows, const Scores& scores) {
  const Shape sizes = {1, 1, rows, DimsOf(attention.values)[2]};
  if (!std::equal(sizes.end() - 2, sizes.end(), DimsOf(attention.mask).end() - 2)) {
    const Value full = SizesOf(b, sizes, scores);
    if (!full) return false;
    attention.mask = b.Expand(attention.mask, {full});
  }
  // Where the mask's rows are not proved to be the queries, one query may stand for all.
  if (rows != DimsOf(attention.query)[2])
    attention.query = b.Expand(attention.query, {b.SizeOf(attention.mask, 2), 1});
  return true;
}

Outcome FuseAttention(Fuser& fuser, JoinedWeights& joined, Node last, Builder& b) {
  const Value weights = WithoutGuard(last.input(0));
  const bool zeroes_hidden_rows = weights != last.input(0);
  const Node softmax = weights.producer();
  if (!softmax.Is("Softmax") || (!zeroes_hidden_rows && weights.use_count() != 1) ||
      weights.is_output() || weights.rank() < 3 ||
      AxisOf(weights, softmax.GetInt("axis", softmax.opset() < 13 ? 1 : -1)) != RankOf(weights) - 1)
    return NoMatch();
  const std::optional<Scores> scores = FindScores(softmax.input(0));
  if (!scores || scores->product.graph() != last.graph() ||
      !OperandsFit(scores->product.input(0), scores->product.input(1), last.input(1),
                   last.output()) ||
      weights.rank() != last.output().rank() || !KeepsRows(*scores))
    return NoMatch();
  const int64_t rank = RankOf(weights);
  const Shape shape = DimsOf(scores->product.output());
  if (!std::equal(shape.begin(), shape.end() - 2, DimsOf(weights).begin()) ||
      shape.back() != DimsOf(last.input(1))[rank - 2])
    return NoMatch();

  Attention attention{.readers = {scores->product, last}};
  Replay(b, *scores, attention);
  attention.query = WithHeads(b, WithoutScale(scores->product.input(0), attention), rank);
  attention.transposed_keys = WithHeads(b, WithoutScale(scores->product.input(1), attention), rank);
  attention.values = WithHeads(b, last.input(1), rank);
  if (!IsScale(attention.scale)) return NoMatch();
  const Value mask = attention.mask ? WithHeads(b, attention.mask, rank) : Value();
  attention.mask = mask;
  if (mask && !FitMask(b, attention, DimsOf(weights)[rank - 2], *scores)) return NoMatch();

  Value result = fuser.has_own_fusions() ? WriteOwn(fuser, b, attention, joined)
                                         : WriteStandard(fuser, b, attention);
  if (!result) return NoMatch();
  if (zeroes_hidden_rows && mask && !std::isfinite(RangeOf(mask).lowest))
    result = b.Where(b.Reduce("ReduceMax", mask, {3}, true) > -INFINITY, result, 0);
  return b.Squeeze(result, rank == 3 ? Ints{1} : Ints());
}

}  // namespace

void AddAttention(Fuser& fuser, Patterns& patterns) {
  auto joined = std::make_shared<JoinedWeights>();
  patterns.push_back({{"MatMul"}, "attention fused", [&fuser, joined](Node node, Builder& b) {
                        return FuseAttention(fuser, *joined, node, b);
                      }});
}

}  // namespace onnxmend::fuse
