// PyTorch promotes types silently, and its exporters have often left the Cast out.
#include <algorithm>
#include <map>

#include "onnxmend/schema.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// What PyTorch would compute in, for an operator that does not take `dtype`.
DType Admissible(const Schema::Parameter& parameter, DType dtype) {
  if (parameter.Allows(dtype)) return dtype;
  const bool takes_only_indices = std::ranges::all_of(parameter.dtypes, IsInteger);
  if (takes_only_indices && parameter.Allows(DType::kInt64)) return DType::kInt64;
  if (parameter.dtypes == std::vector{DType::kBool}) return DType::kBool;
  const bool takes_only_floats = std::ranges::all_of(parameter.dtypes, IsFloat);
  Require(takes_only_floats && !IsFloat(dtype), "its '{}' has no counterpart for {}",
          parameter.name, Name(dtype));
  return DType::kFloat32;
}

Outcome Promote(Node node, Builder& b) {
  const Schema* schema = node.schema();
  if (!schema || !FindTypeError(node, *schema) || FindSignatureError(node, *schema))
    return NoMatch();
  std::map<std::string, std::vector<int>> groups;
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i) && schema->input(i)->homogeneous)
      groups[schema->input(i)->type_variable].push_back(i);
  }

  Values inputs = node.inputs();
  for (const auto& [variable, members] : groups) {
    Operands operands;
    for (const int i : members) operands.emplace_back(inputs[i]);
    // In these, the data decides and the other operands follow.
    const bool data_leads =
        node.op_type().starts_with("Scatter") || node.Is("Pad") || node.Is("RoiAlign");
    const DType common = data_leads ? TypeOf(inputs[members[0]]) : CommonType(operands);
    const Schema::Parameter& parameter = *schema->input(members[0]);
    const Schema::Parameter* newest = schema->newest->input(members[0]);
    Require(parameter.Allows(common) || !newest || !newest->Allows(common),
            "it takes {} only in a later opset", Name(common));
    for (const int i : members) inputs[i] = b.Cast(inputs[i], Admissible(parameter, common));
  }
  if (inputs == node.inputs()) return NoMatch();
  node.SetInputs(inputs);
  return Updated();
}

}  // namespace

Pass InsertCasts() {
  return PatternPass("insert-casts",
                     "Adds the Casts that the exporter left out, by PyTorch's promotion rules.",
                     {{{}, "node given its missing Casts", Promote}});
}

}  // namespace onnxmend
