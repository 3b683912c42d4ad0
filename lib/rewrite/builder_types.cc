// Building a node again, in other types.
#include "onnxmend/builder.h"

namespace onnxmend {
namespace {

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

Values Builder::Recompute(Node node, const Values& inputs) {
  Values results = OpAt(node.opset(), node.num_outputs(), node.op_type(),
                        {inputs.begin(), inputs.end()}, node.attributes());
  if (results[0].producer() && node.doc_string().starts_with("onnxmend:"))
    results[0].producer().SetDocString(std::string(node.doc_string()));
  if ((node.Is("ReduceMax") || node.Is("ReduceMin")) && inputs[0].dtype() != node.input(0).dtype())
    results[0] = KeepEmptyExtremum(node, *this, results[0]);
  return results;
}

Values Builder::ComputeIn(Node node, const TypeBinding& types) {
  Require(node.schema() && !FindSignatureError(node, *node.schema()), "it is no standard node");
  const Schema& schema = *node.schema();
  Values inputs = node.inputs();
  for (int i = 0; i < node.num_inputs(); ++i) {
    const auto wider = types.find(schema.input(i)->type_variable);
    if (inputs[i] && wider != types.end()) inputs[i] = Cast(inputs[i], wider->second);
  }
  Values results = Recompute(node, inputs);
  const TypeBinding own = TypesOf(node);
  for (int i = 0; i < node.num_outputs(); ++i) {
    const auto narrow = own.find(schema.output(i)->type_variable);
    if (narrow != own.end()) results[i] = Cast(results[i], narrow->second);
  }
  return results;
}

}  // namespace onnxmend
