// ONNX Runtime has kernels for only some of the types and opsets that the standard allows.
#include <algorithm>
#include <cmath>
#include <map>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// Each formula stands for a node that has no kernel, or returns null.

Value WhereByLogic(Node node, Builder& b) {
  if (node.input(1).dtype() != DType::kBool) return {};
  return b.Where(node.input(0), node.input(1), node.input(2));
}

Value ReluByMax(Node node, Builder& b) {
  return IsInteger(TypeOf(node.input(0))) ? b.Max(node.input(0), 0) : Value();
}

Value PReluByWhere(Node node, Builder& b) {
  const Value x = node.input(0);
  return node.opset() < 7 ? Value() : b.Where(x < 0, x * node.input(1), x);
}

Value ClipByMinMax(Node node, Builder& b) {
  Value x = node.input(0);
  auto bound = [&](int input, std::string_view name) {
    const std::optional<float> number = node.Get<float>(name);
    return number ? b.CastLike(*number, x) : node.input(input);
  };
  if (const Value low = bound(1, "min")) x = b.Op("Max", {x, low});
  if (const Value high = bound(2, "max")) x = b.Op("Min", {x, high});
  return x;
}

Value GemmByMatMul(Node node, Builder& b) {
  if (!IsInteger(TypeOf(node.input(0)))) return {};
  auto operand = [&](int i, std::string_view flag) {
    return node.GetInt(flag, 0) != 0 ? b.Transpose(node.input(i), {1, 0}) : node.input(i);
  };
  auto scaled = [&](Value x, std::string_view name) {
    const float factor = node.GetFloat(name, 1);
    Require(std::abs(factor) < 0x1p31 && factor == std::trunc(factor),
            "the standard does not say how integers are rounded under its {} of {}", name, factor);
    return x * static_cast<int64_t>(factor);
  };
  const Value product =
      scaled(b.Op("MatMul", {operand(0, "transA"), operand(1, "transB")}), "alpha");
  return node.input(2) ? product + scaled(node.input(2), "beta") : product;
}

Value NonZeroOfMask(Node node, Builder& b) {
  if (TypeOf(node.input(0)) == DType::kString) return {};
  return b.Op("NonZero", {b.Cast(node.input(0), DType::kBool)});
}

Value OneHotByGather(Node node, Builder& b) {
  const Value hot = b.OpAt(
      node.opset(), 1, "OneHot",
      {b.Cast(node.input(0), DType::kInt64), b.Cast(node.input(1), DType::kInt64), Ints{0, 1}},
      node.attributes())[0];
  return b.Gather(node.input(2), hot, 0);
}

Value EyeOfIntegers(Node node, Builder& b) {
  const Value like = b.Full({b.ShapeOf(node.input(0))}, 0, DType::kInt64);
  return b.CastLike(b.Op("EyeLike", {like}, {{"k", node.GetInt("k", 0)}}), node.output());
}

Value MeanBySum(Node node, Builder& b) {
  const Values inputs = node.inputs();
  return b.Op("Sum", {inputs.begin(), inputs.end()}) / node.num_inputs();
}

Value GlobalPoolByReduce(Node node, Builder& b) {
  const Value x = node.input(0);
  if (RankOf(x) < 3) return {};
  return b.Reduce(node.Is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", x, Iota(2, RankOf(x)),
                  true);
}

// The standard's log(1 + exp(x)) overflows.
Value StableSoftplus(Node node, Builder& b) {
  const Value x = node.input(0);
  return b.Max(x, 0) + b.Op("Log", {b.Op("Exp", {-b.Op("Abs", {x})}) + 1});
}

// Moves the elements' positions, in a type that has a kernel, and then fetches the elements.
Value MovePositions(Node node, Builder& b) {
  if (!OnlySelects(node)) return {};
  const Value x = node.input(0);
  const DType dtype = node.Is("Resize") || node.Is("Upsample") ? DType::kInt32 : DType::kFloat64;
  if (x.dtype() == dtype) return {};
  Values inputs = node.inputs();
  inputs[0] = b.Reshape(b.Cast(b.Arange(b.CountOf(x)), dtype), {b.ShapeOf(x)});
  const Value positions = b.Cast(Recompute(node, b, inputs)[0], DType::kInt64);
  return b.Gather(b.Reshape(x, {-1}), positions, 0);
}

using Formula = Value (*)(Node, Builder&);

Value ByFormula(Node node, Builder& b, const std::map<std::string_view, Formula>& formulas) {
  const auto found = formulas.find(node.op_type());
  return found == formulas.end() ? Value() : found->second(node, b);
}

// These cost no more than casting would.
const std::map<std::string_view, Formula> kCheapFormulas = {
    {"EyeLike", EyeOfIntegers}, {"Gemm", GemmByMatMul}, {"NonZero", NonZeroOfMask},
    {"OneHot", OneHotByGather}, {"Relu", ReluByMax},    {"Where", WhereByLogic}};

const std::map<std::string_view, Formula> kLastResorts = {{"Clip", ClipByMinMax},
                                                          {"DepthToSpace", MovePositions},
                                                          {"GlobalAveragePool", GlobalPoolByReduce},
                                                          {"GlobalMaxPool", GlobalPoolByReduce},
                                                          {"Mean", MeanBySum},
                                                          {"PRelu", PReluByWhere},
                                                          {"Resize", MovePositions},
                                                          {"Softplus", StableSoftplus},
                                                          {"SpaceToDepth", MovePositions},
                                                          {"Upsample", MovePositions}};

bool Uses(Node node, DType dtype) {
  return std::ranges::any_of(TypesOf(node),
                             [&](const auto& bound) { return bound.second == dtype; });
}

Doubles DoublesFor(Node node, const Options& options) {
  if (options.Assumes("float32") && Uses(node, DType::kFloat64)) return Doubles::kNarrow;
  // TensorRT would narrow them silently.
  return options.target.IsTensorRT() ? Doubles::kAvoid : Doubles::kUse;
}

Outcome Supply(Node node, Builder& b, const Kernels& kernels) {
  if (!kernels.Lack(node)) return NoMatch();
  const Schema& schema = *node.schema();
  // It gets another turn when its opset has been converted.
  if (schema.since_version > b.options().opset.value_or(b.target().max_opset())) return NoMatch();
  if (!kernels.Has(schema)) {
    // A definition's own nodes lack kernels only for these types.
    const bool is_at_risk = Uses(node, DType::kFloat64) || Uses(node, DType::kBFloat16);
    // Range's is a Loop, where converting the opset gives a Range in float.
    const bool is_exempt = node.Is("CastLike") || node.Is("Range");
    if (!kernels.Expands(node) || is_exempt || !is_at_risk) return NoMatch();
    return b.InlineDefinition(node);
  }
  if (const Value result = ByFormula(node, b, kCheapFormulas)) return result;
  auto has_kernel = [&](const TypeBinding& types) { return kernels.Has(schema, types); };
  const Doubles doubles = DoublesFor(node, b.options());
  if (const std::optional<TypeBinding> types = FindWiderTypes(node, doubles, has_kernel)) {
    b.Describe("node computed in a type that has a kernel");
    return ComputeIn(node, b, *types);
  }
  if (const Value result = ByFormula(node, b, kLastResorts)) return result;
  if (schema.has_definition) return b.InlineDefinition(node);
  Require(!FindWiderTypes(node, Doubles::kNarrow, has_kernel) || !Uses(node, DType::kFloat64),
          "it has no kernel for double; if float is precise enough, pass --assume float32");
  Decline("no type that has a kernel holds all its values; cast its inputs in the source model");
}

absl::StatusOr<bool> SupplyAll(PassContext& context) {
  const std::optional<Kernels> kernels = KernelsFor(context.target());
  if (!kernels) return false;
  return context.Apply({{{},
                         "node without a kernel written with others",
                         [&](Node node, Builder& b) { return Supply(node, b, *kernels); }}});
}

}  // namespace
}  // namespace legalize

Pass SupplyKernels() {
  return {"supply-kernels", "Computes in another type or form what ONNX Runtime has no kernel for.",
          legalize::SupplyAll};
}

}  // namespace onnxmend
