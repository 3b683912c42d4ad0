#include "passes/legalize/widening.h"

#include <algorithm>
#include <vector>

namespace onnxmend::legalize {
namespace {

bool IsOneOf(Node node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type()) > 0;
}

// For these the type is part of the meaning.
bool DependsOnItsTypes(Node node) {
  const std::string_view op = node.op_type();
  return op.find("Cast") != op.npos || op.find("uantize") != op.npos || op.ends_with("Integer") ||
         op.starts_with("QLinear") || !node.subgraphs().empty() ||
         std::ranges::any_of(node.inputs(), [](Value input) {
           return input.facts().kind == ValueKind::kSequence || input.facts().has_element;
         });
}

// These give the same bits for signed and for unsigned integers.
bool IgnoresSign(Node node) {
  return IsOneOf(
      node, {"Add", "CumSum", "Einsum", "Equal", "MatMul", "Mul", "Pad", "Sub", "Trilu", "Where"});
}

// The type itself, and then those that can stand in for it, best first. Integer arithmetic stays
// with integers, so that the cast back wraps around as the narrow type would have.
std::vector<DType> Candidates(Node node, DType dtype, Doubles doubles) {
  std::vector<DType> candidates = {dtype};
  auto add_if = [&](bool is_exact, DType wider) {
    if (is_exact && wider != dtype && (wider != DType::kFloat64 || doubles != Doubles::kAvoid))
      candidates.push_back(wider);
  };
  const int bits = BitWidth(dtype);
  if (IsFloat(dtype)) {
    add_if(bits < 32 || doubles == Doubles::kNarrow, DType::kFloat32);
    add_if(true, DType::kFloat64);
  } else if (IsInteger(dtype) || (dtype == DType::kBool && OnlySelects(node))) {
    add_if(bits < 32, DType::kInt32);
    add_if(bits < 64 || IgnoresSign(node), DType::kInt64);
    add_if(bits < 32 && IsUnsigned(dtype), DType::kUint32);
    add_if(bits <= 16 && OnlySelects(node), DType::kFloat32);
    add_if(bits <= 32 && OnlySelects(node), DType::kFloat64);
  }
  return candidates;
}

// The maximum of nothing is the type's lowest value, which the wider type has changed.
Value KeepEmptyExtremum(Node node, Builder& b, Value result) {
  const Value x = node.input(0);
  if (IsFloat(x.dtype()) || (x.shape() && Proven(AtLeast(Product(*x.shape()), 1)))) return result;
  const bool is_signed = x.dtype() != DType::kBool && !IsUnsigned(x.dtype());
  const int bits = x.dtype() == DType::kBool ? 1 : BitWidth(x.dtype()) - (is_signed ? 1 : 0);
  const int64_t highest = (int64_t{1} << bits) - 1;
  return node.Is("ReduceMin") ? b.Min(result, highest)
                              : b.Max(result, is_signed ? -highest - 1 : 0);
}

}  // namespace

std::optional<Kernels> KernelsFor(const Target& target) {
  if (target.IsOnnxRuntime()) return Kernels(target.version());
  return target.IsTensorRT() ? std::optional(Kernels(Target().version())) : std::nullopt;
}

bool OnlySelects(Node node) {
  if (IsOneOf(node, {"Resize", "Upsample"})) {
    return node.GetString("mode", "nearest") == "nearest" &&
           node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  if (node.op_type().starts_with("Scatter")) return node.GetString("reduction", "none") == "none";
  return IsOneOf(node,
                 {"ArgMax",         "ArgMin",      "Clip",         "Compress",       "Concat",
                  "DepthToSpace",   "Equal",       "Expand",       "Flatten",        "Gather",
                  "GatherElements", "GatherND",    "Greater",      "GreaterOrEqual", "Identity",
                  "Less",           "LessOrEqual", "Max",          "MaxPool",        "Min",
                  "NonZero",        "Pad",         "ReduceMax",    "ReduceMin",      "Relu",
                  "Reshape",        "Slice",       "SpaceToDepth", "Split",          "Squeeze",
                  "Tile",           "TopK",        "Transpose",    "Trilu",          "Unique",
                  "Unsqueeze",      "Where"});
}

std::optional<TypeBinding> FindWiderTypes(Node node, Doubles doubles,
                                          const std::function<bool(const TypeBinding&)>& accepts) {
  if (DependsOnItsTypes(node)) return std::nullopt;
  const TypeBinding own = TypesOf(node);
  std::vector<TypeBinding> choices = {own};
  for (const auto& [variable, dtype] : own) {
    const std::vector<Schema::Parameter>& inputs = node.schema()->inputs;
    const auto parameter = std::ranges::find(inputs, variable, &Schema::Parameter::type_variable);
    if (parameter == inputs.end()) continue;
    std::vector<TypeBinding> extended;
    for (TypeBinding& choice : choices) {
      for (const DType candidate : Candidates(node, dtype, doubles)) {
        choice[variable] = candidate;
        if (parameter->Allows(candidate)) extended.push_back(choice);
      }
    }
    choices = std::move(extended);
  }
  const auto found = std::ranges::find_if(choices, accepts);
  return found == choices.end() || *found == own ? std::nullopt : std::optional(*found);
}

Values Recompute(Node node, Builder& b, const Values& inputs) {
  Values results = b.OpAt(node.opset(), node.num_outputs(), node.op_type(),
                          {inputs.begin(), inputs.end()}, node.attributes());
  if (results[0].producer() && node.doc_string().starts_with("onnxmend:"))
    results[0].producer().SetDocString(std::string(node.doc_string()));
  if (IsOneOf(node, {"ReduceMax", "ReduceMin"}) && inputs[0].dtype() != node.input(0).dtype())
    results[0] = KeepEmptyExtremum(node, b, results[0]);
  return results;
}

Values ComputeIn(Node node, Builder& b, const TypeBinding& types) {
  const Schema& schema = *node.schema();
  Values inputs = node.inputs();
  for (int i = 0; i < node.num_inputs(); ++i) {
    const auto wider = types.find(schema.input(i)->type_variable);
    if (inputs[i] && wider != types.end()) inputs[i] = b.Cast(inputs[i], wider->second);
  }
  Values results = Recompute(node, b, inputs);
  const TypeBinding own = TypesOf(node);
  for (int i = 0; i < node.num_outputs(); ++i) {
    const auto narrow = own.find(schema.output(i)->type_variable);
    if (narrow != own.end()) results[i] = b.Cast(results[i], narrow->second);
  }
  return results;
}

}  // namespace onnxmend::legalize
