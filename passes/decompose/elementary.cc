// Everyday operators, for runtimes that lack them or some of their types.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// erf(x) = tanh(x * p(x * x)), where p is a minimax fit for |x| up to 4. Beyond that erf rounds to
// 1. In float the relative error stays below 3e-7, as that of the runtimes' own kernels does.
Outcome Erf(Node node, Builder& b) {
  constexpr std::array kCoefficients = {-5.66847587e-6, 8.76373297e-5, -6.19784667e-4,
                                        -1.9183079e-4,  0.102769056,   1.12837927};
  Require(IsFloat(TypeOf(node.input(0))), "it has no meaning for integers");
  Require(node.input(0).dtype() != DType::kFloat64 || b.options().Assumes("float32"),
          "its formula has only the digits of a float; if that is enough, pass --assume float32");
  const Value x = b.Cast(node.input(0), DType::kFloat32);
  const Value square = b.Min(x * x, 16);
  Value sum = b.CastLike(1.41852232e-7, x);
  for (const double coefficient : kCoefficients) sum = sum * square + coefficient;
  return b.CastLike(b.Op("Tanh", {x * sum}), node.input(0));
}

Outcome PRelu(Node node, Builder& b) {
  const Value x = node.input(0);
  return node.opset() < 7 ? NoMatch() : Outcome(b.Where(x < 0, x * node.input(1), x));
}

Outcome Clip(Node node, Builder& b) {
  Value x = node.input(0);
  auto bound = [&](int input, std::string_view name) {
    const std::optional<float> number = node.Get<float>(name);
    return number ? b.CastLike(*number, x) : node.input(input);
  };
  if (const Value low = bound(1, "min")) x = b.Op("Max", {x, low});
  if (const Value high = bound(2, "max")) x = b.Op("Min", {x, high});
  return x;
}

Outcome Gemm(Node node, Builder& b) {
  auto operand = [&](int i, std::string_view flag) {
    return node.GetInt(flag, 0) != 0 ? b.MoveAxis(node.input(i), -1, -2) : node.input(i);
  };
  auto scaled = [&](Value x, std::string_view name) {
    const float factor = node.GetFloat(name, 1);
    Require(IsFloat(TypeOf(x)) || (std::abs(factor) < 0x1p31 && factor == std::trunc(factor)),
            "the standard does not say how integers are rounded under its {} of {}", name, factor);
    return x * b.CastLike(factor, x);
  };
  const Value product =
      scaled(b.Op("MatMul", {operand(0, "transA"), operand(1, "transB")}), "alpha");
  const bool has_bias = node.input(2) && node.GetFloat("beta", 1) != 0;
  return has_bias ? product + scaled(node.input(2), "beta") : product;
}

Outcome Mean(Node node, Builder& b) {
  const Values inputs = node.inputs();
  return b.Op("Sum", {inputs.begin(), inputs.end()}) / node.num_inputs();
}

Outcome GlobalPool(Node node, Builder& b) {
  const Value x = node.input(0);
  if (RankOf(x) < 3) return NoMatch();
  return b.Reduce(node.Is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", x, Iota(2, RankOf(x)),
                  true);
}

// The standard's log(1 + exp(x)) overflows.
Outcome Softplus(Node node, Builder& b) {
  const Value x = node.input(0);
  return b.Max(x, 0) + b.Op("Log", {b.Op("Exp", {-b.Op("Abs", {x})}) + 1});
}

}  // namespace

void AddElementary(Decompositions& table) {
  table["Clip"] = {Clip};
  table["Erf"] = {Erf};
  table["Gemm"] = {Gemm};
  table["GlobalAveragePool"] = table["GlobalMaxPool"] = {GlobalPool};
  table["Mean"] = {Mean};
  table["PRelu"] = {PRelu};
  table["Softplus"] = {Softplus};
}

}  // namespace onnxmend::decompose
