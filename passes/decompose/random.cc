// Draws from the same distribution. The numbers drawn are the runtime's own in any case.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

Value UniformLike(Builder& b, Node node, Value like) {
  Attributes attributes = {{"dtype", DType::kFloat32}};
  if (const std::optional<float> seed = node.Get<float>("seed"))
    attributes.emplace_back("seed", *seed);
  return b.Op("RandomUniformLike", {like}, std::move(attributes));
}

// The standard's definition compares the other way round, and so gives 1 with probability 1 - p.
Outcome Bernoulli(Node node, Builder& b) {
  const Value p = b.Cast(node.input(0), DType::kFloat32);
  return b.CastLike(UniformLike(b, node, p) < p, node.output());
}

// A sample is the number of classes whose cumulative probability a uniform draw has reached.
Outcome Multinomial(Node node, Builder& b) {
  const Value logits = b.Cast(node.input(0), DType::kFloat32);
  Require(RankOf(logits) == 2, "its input is no matrix");
  const Value cumulative = b.Unsqueeze(b.Op("CumSum", {b.Op("Softmax", {logits}), 1}), {1});
  const Value slots =
      b.Full({b.SizeOf(logits, 0), node.GetInt("sample_size", 1), 1}, 0, DType::kFloat32);
  // Rounding leaves the total a little off 1.
  const Value draws = UniformLike(b, node, slots) * b.Gather(cumulative, Ints{-1}, 2);
  const Value reached = b.Cast(b.Slice(cumulative, 2, 0, -1) <= draws, DType::kInt32);
  return b.CastLike(b.Reduce("ReduceSum", reached, {2}), node.output());
}

// Without `dtype`, the result has the type of the input.
Outcome WithoutType(Node node, Builder& b) {
  Attributes attributes = node.attributes();
  if (std::erase_if(attributes, [](const Attribute& a) { return a.name() == "dtype"; }) == 0)
    return NoMatch();
  return b.Op(node.op_type(), {b.CastLike(node.input(0), node.output())}, std::move(attributes));
}

}  // namespace

void AddRandom(Decompositions& table) {
  for (const char* op_type : {"RandomNormalLike", "RandomUniformLike"})
    table[op_type] = {WithoutType, {}, /*is_for_old_opsets=*/false};
  table["Bernoulli"] = {Bernoulli};
  table["Multinomial"] = {Multinomial};
}

}  // namespace onnxmend::decompose
