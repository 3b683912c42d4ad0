// PyTorch promotes types silently, and its exporters have often left the Cast out.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

bool IsIllTyped(Node node) {
  const Schema* schema = node.schema();
  return schema && FindTypeError(node, *schema) && !FindSignatureError(node, *schema);
}

bool IsMask(DType dtype) { return dtype == DType::kBool || dtype == DType::kUint8; }

bool IsComparison(Node node) {
  return node.Is("Equal") || node.op_type().starts_with("Less") ||
         node.op_type().starts_with("Greater");
}

// Whether a constant would overflow or vanish in this type, as -1e9 and 1e-12 do in float16.
bool IsLostIn(Value value, DType dtype) {
  if (value.rank() != 0 || !value.number()) return false;
  const double before = *value.number();
  const double after = value.constant()->Cast(dtype).FloatAt(0);
  if (!IsFloat(dtype)) return after != before;
  return std::isinf(after) != std::isinf(before) || (after == 0) != (before == 0);
}

// Old exporters cast each comparison to uint8.
bool IsZeroOrOne(Value value) {
  auto keeps_values = [](Node node) {
    return std::ranges::any_of(std::array{"Cast", "Expand", "Gather", "Identity", "Reshape",
                                          "Slice", "Squeeze", "Transpose", "Unsqueeze"},
                               [&](const char* op_type) { return node.Is(op_type); });
  };
  while (value.dtype() != DType::kBool && keeps_values(value.producer()))
    value = value.producer().input(0);
  const std::optional<Ints> numbers = value.ints();
  return value.dtype() == DType::kBool ||
         (numbers && std::ranges::all_of(*numbers, [](int64_t n) { return n == 0 || n == 1; }));
}

// PyTorch's `/` gives floats from integers, and only the file's declarations tell it from `//`.
bool IsDeclaredFloat(Value value) {
  const std::vector<int> places = value.output_positions();
  return IsFloat(
      (places.empty() ? value.declared_type() : value.graph().output_type(places[0])).dtype);
}

// The type for inputs that must share one.
DType SharedType(Node node, const Values& values) {
  // In these, the data decides and the other operands follow.
  if (node.op_type().starts_with("Scatter") || node.Is("Pad")) return TypeOf(values[0]);
  if (node.Is("RoiAlign")) {
    const bool is_half =
        BitWidth(TypeOf(values[0])) == 16 && TypeOf(values[0]) != TypeOf(values.back());
    return is_half ? DType::kFloat32 : values[0].dtype();
  }
  const DType common = CommonType({values.begin(), values.end()});
  if (node.Is("Div") && IsInteger(common) && IsDeclaredFloat(node.output())) return DType::kFloat32;
  if (std::ranges::none_of(values, [&](Value v) { return IsLostIn(v, common); })) return common;
  if (IsFloat(common)) return PromoteTypes(common, DType::kFloat32);
  return IsComparison(node) || node.Is("Div") || node.Is("Mod") ? DType::kInt64 : common;
}

// What PyTorch would compute in where the parameter does not take `dtype`, if it changes the type.
DType Promoted(Node node, const Schema::Parameter& parameter, DType dtype) {
  const bool is_index = parameter.Allows(DType::kInt64) && parameter.dtypes.size() <= 2 &&
                        std::ranges::all_of(parameter.dtypes, IsInteger);
  if (is_index) {
    Require(!IsMask(dtype) || parameter.name != "indices",
            "its {} indices may be meant as a mask; cast them in the source model", Name(dtype));
    return DType::kInt64;
  }
  if (parameter.dtypes == std::vector{DType::kBool}) {
    const bool is_logic = node.Is("And") || node.Is("Or") || node.Is("Xor") || node.Is("Not");
    Require(!is_logic || !IsInteger(dtype) || std::ranges::all_of(node.inputs(), IsZeroOrOne),
            "on {} it may be meant as bitwise or as logical; cast to bool in the source model, or "
            "export at opset 18",
            Name(dtype));
    return DType::kBool;
  }
  if (IsFloat(dtype)) return dtype;
  if (node.Is("CumSum") || node.Is("ReduceSum") || node.Is("ReduceProd")) return DType::kInt64;
  if (node.Is("Div") && dtype == DType::kBool) return DType::kFloat32;
  // PyTorch keeps integers in those that take them at all.
  const bool keeps_integers = HasTrait(node, OpTrait::kSelects) ||
                              node.op_type().starts_with("Conv") ||
                              node.op_type().ends_with("Pool");
  const Schema::Parameter* newest = node.schema()->newest->input(0);
  const bool wants_floats = std::ranges::all_of(parameter.dtypes, IsFloat) &&
                            (parameter.dtypes.size() == 1 ||
                             (!keeps_integers && newest && !newest->Allows(DType::kInt64)));
  return wants_floats ? DType::kFloat32 : dtype;
}

// The few operators on which PyTorch does arithmetic with booleans, or leaves integers alone.
Outcome KeepTheType(Node node, Builder& b) {
  if (!IsIllTyped(node)) return NoMatch();
  const Values inputs = node.inputs();
  const DType dtype = CommonType({inputs.begin(), inputs.end()});
  if (node.Is("Floor") || node.Is("Ceil") || node.Is("Round"))
    return IsInteger(dtype) ? Outcome(inputs[0]) : NoMatch();
  if (dtype != DType::kBool && (!node.Is("Sum") || !IsInteger(dtype))) return NoMatch();
  Value result = b.Cast(inputs[0], dtype);
  for (size_t i = 1; i < inputs.size(); ++i)
    result = node.Is("Mul") || node.Is("Min") ? result * inputs[i] : result + inputs[i];
  return result;
}

// PyTorch counts up to the size itself. Its exporter rounds that to float16 first, which is not
// valid for a Range.
Outcome RangeToSize(Node range, Builder& b) {
  const Node cast = range.input(1).producer();
  if (!IsIllTyped(range) || !cast.Is("Cast") || !IsInteger(cast.input(0).dtype()) ||
      !IsFloat(range.input(0).dtype()) || range.input(0).dtype() != cast.output().dtype() ||
      range.input(2).dtype() != cast.output().dtype())
    return NoMatch();
  auto wide = [&](Value x) { return b.Cast(x, DType::kFloat32); };
  return b.CastLike(
      b.Op("Range", {wide(range.input(0)), wide(cast.input(0)), wide(range.input(2))}),
      range.input(0));
}

bool FitsFloat32(Value value) {
  const std::optional<Tensor>& tensor = value.constant();
  return value.dtype() != DType::kFloat64 ||
         (tensor && tensor->Cast(DType::kFloat32).Cast(DType::kFloat64) == *tensor);
}

// The node's types agree, but its operator does not take them.
Outcome Widen(Node node, Builder& b) {
  b.Describe("node computed in a type that its operator takes");
  const Schema* later = FindSchema(node.op_type(), b.options().highest_opset());
  const DType dtype = TypeOf(node.input(0));
  // Raising the opset is cheaper than casting, and there are no kernels for the other types.
  Require(!IsInteger(dtype) || !later || FindTypeError(node, *later) ||
              FindSignatureError(node, *later) || later->since_version <= node.opset(),
          "it takes {} only in a later opset", Name(dtype));

  // A parameter that only takes float, such as Resize's scales, does not decide the precision.
  bool may_narrow = true;
  for (int i = 0; i < node.num_inputs(); ++i) {
    may_narrow = may_narrow &&
                 (node.schema()->input(i)->Allows(DType::kFloat64) || FitsFloat32(node.input(i)));
  }
  may_narrow =
      b.options().Assumes("float32") || (may_narrow && node.schema()->input(0)->Allows(dtype));
  auto any = [](const TypeBinding&) { return true; };
  if (auto types = FindWiderTypes(node, may_narrow ? Doubles::kNarrow : Doubles::kAvoid, any))
    return b.ComputeIn(node, *types);
  Require(!FindWiderTypes(node, Doubles::kNarrow, any) ||
              std::ranges::all_of(node.inputs(), FitsFloat32),
          "it does not take double; if float is precise enough, pass --assume float32");
  Decline("no type that it takes is sure to give the same result; cast in the source model");
}

// Its items keep their own types: among indices, a mask that is cast would become positions.
bool IsForeignList(Node node) {
  return node.Is("SequenceConstruct") &&
         std::ranges::any_of(node.output().uses(),
                             [](const Use& use) { return use.node && !use.node.schema(); });
}

Outcome Promote(Node node, Builder& b) {
  if (!IsIllTyped(node) || IsForeignList(node)) return NoMatch();
  const Schema& schema = *node.schema();
  std::map<std::string, std::vector<int>> groups;
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i) && schema.input(i)->homogeneous)
      groups[schema.input(i)->type_variable].push_back(i);
  }

  Values inputs = node.inputs();
  for (const auto& [variable, members] : groups) {
    Values values;
    for (const int i : members) values.push_back(inputs[i]);
    const Schema::Parameter& parameter = *schema.input(members[0]);
    DType dtype = SharedType(node, values);
    if (!parameter.Allows(dtype)) dtype = Promoted(node, parameter, dtype);
    for (const int i : members) inputs[i] = b.Cast(inputs[i], dtype);
  }
  if (inputs == node.inputs()) return Widen(node, b);
  node.SetInputs(inputs);
  return Updated();
}

// On floats, opsets before 28 have only C's remainder. This is Python's, which has the divisor's
// sign.
Outcome FloatRemainder(Node node, Builder& b) {
  if (!IsFloat(node.output().dtype()) || node.GetInt("fmod", 0) != 0) return NoMatch();
  if (std::min(node.opset(), b.options().highest_opset()) >= 28) return NoMatch();
  const Value divisor = node.input(1);
  const Value rest = b.Op("Mod", {node.input(0), divisor}, {{"fmod", 1}});
  return b.Where(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)), rest + divisor, rest);
}

// A float that a Loop's body widens is wide from the start.
Outcome WidenCarried(Node loop, Builder& b) {
  const Values results = loop.GetGraph("body").outputs();
  for (int i = 2; i < loop.num_inputs(); ++i) {
    const Value initial = loop.input(i);
    const DType result = results.at(i - 1).dtype();
    if (initial.facts().kind != ValueKind::kTensor || !IsFloat(initial.dtype()) ||
        !IsFloat(result) || BitWidth(result) <= BitWidth(initial.dtype())) {
      continue;
    }
    loop.SetInput(i, b.Cast(initial, result));
    return Updated();
  }
  return NoMatch();
}

// Promotion must not change the interface: a float16 model still returns float16.
Outcome RestoreOutputTypes(Node node, Builder& b) {
  const Graph graph = node.graph();
  std::vector<int> places;
  for (int i = 0; !graph.parent() && i < node.num_outputs(); ++i)
    std::ranges::copy(node.output(i).output_positions(), std::back_inserter(places));
  if (places.empty() || IsIllTyped(node)) return NoMatch();
  for (const int i : places) {
    const Value output = graph.output(i);
    const DType actual = output.dtype();
    const DType declared = graph.output_type(i).dtype;
    if (actual == declared || actual == DType::kUnknown || declared == DType::kUnknown ||
        output.facts().kind != ValueKind::kTensor) {
      continue;
    }
    const bool is_harmless =
        IsFloat(actual) ? IsFloat(declared)
                        : IsInteger(declared) && PromoteTypes(actual, declared) == declared;
    Require(is_harmless, "it computes {} for an output that is declared {}", Name(actual),
            Name(declared));
    const Node copy = b.Clone(node);
    graph.SetOutput(i, b.Cast(copy.output(output.index()), declared));
    return copy.outputs();
  }
  return NoMatch();
}

}  // namespace
}  // namespace legalize

Pass InsertCasts() {
  Pass pass = PatternPass(
      "insert-casts", "Adds the Casts that the exporter left out, by PyTorch's promotion rules.",
      {{{"Add", "Ceil", "Floor", "Max", "Min", "Mul", "Round", "Sum"},
        "arithmetic on booleans or integers written in their own terms",
        legalize::KeepTheType},
       {{"Range"}, "node computed in a type that its operator takes", legalize::RangeToSize},
       {{}, "node given its missing Casts", legalize::Promote},
       {{"Mod"}, "remainder of floats spelt out", legalize::FloatRemainder},
       {{"Loop"}, "node given its missing Casts", legalize::WidenCarried},
       {{}, "output cast to its declared type", legalize::RestoreOutputTypes}});
  pass.repairs = {{{rules::kWrongType}}};
  return pass;
}

}  // namespace onnxmend
