// TensorRT takes uint8 only as a model's input or output, and casts it only to and from floats.
// Between those, each uint8 value gets an int32 twin, and its readers move over to that.
#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "onnxmend/conversion.h"
#include "passes/passes.h"

namespace onnxmend {
namespace widen_uint8 {
namespace {

bool IsUint8(Value value) {
  return value.dtype() == DType::kUint8 && value.facts().kind == ValueKind::kTensor;
}

bool IsModelOutput(Value value) { return value.is_output() && !value.graph().parent(); }

bool IsQuantized(Node node) {
  const std::string_view op = node.op_type();
  return op.ends_with("uantizeLinear") || op.starts_with("QLinear") || op.ends_with("Integer");
}

Value Wrap(Builder& b, Value x) {
  if (x.dtype() == DType::kBool) return b.Cast(x, DType::kInt32);
  const Value whole = b.Cast(x, x.dtype() == DType::kInt64 ? DType::kInt64 : DType::kInt32);
  return b.Cast(b.Op("Mod", {whole, 256}), DType::kInt32);
}

Values Twin(Builder& b, Value x, Value like) {
  const Node producer = x.producer();
  if (!producer || x.is_literal()) return {b.Cast(b.Cast(x, DType::kFloat32), DType::kInt32)};
  Require(producer.Is("Cast") || producer.Is("Identity"), "its input comes from {} as uint8",
          producer.op_type());
  const Value source = producer.input(0);
  return IsUint8(source) ? Twin(b, source, like) : Values{Wrap(b, source)};
}

Value Narrow(Builder& b, const Values& twin, Value /*like*/) {
  return b.Cast(b.Cast(twin[0], DType::kFloat32), DType::kUint8);
}

Outcome Compute(Node node, ConversionBuilder& b) {
  Require(node.subgraphs().empty() && !node.Is("BitCast"), "uint8 is not widened across {}",
          node.op_type());
  for (Value output : node.outputs()) {
    Require(output.facts().kind != ValueKind::kSequence, "it makes a sequence of uint8");
    for (Use use : output.uses()) Require(!IsQuantized(use.node), "it moves quantized values");
  }
  const bool selects = HasTrait(node, OpTrait::kSelects);
  Values inputs = node.inputs();
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (!IsUint8(inputs[i])) continue;
    // MaxPool takes no int32.
    const bool takes_int32 = node.schema()->input(i)->Allows(DType::kInt32);
    Require(takes_int32 || selects, "{} does not take int32", node.op_type());
    inputs[i] = b.Cast(b.PartsOf(inputs[i])[0], takes_int32 ? DType::kInt32 : DType::kFloat32);
  }
  Values results = b.Recompute(node, inputs);
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!IsUint8(node.output(i))) continue;
    const Value twin = selects ? b.Cast(results[i], DType::kInt32) : Wrap(b, results[i]);
    results[i] = b.Join({twin}, node.output(i));
  }
  return results;
}

Outcome Widen(Node node, ConversionBuilder& b) {
  const Values inputs = node.inputs();
  const bool fills = node.Is("ConstantOfShape") && IsUint8(node.output());
  if ((!fills && std::ranges::none_of(inputs, IsUint8)) || !node.schema() || IsQuantized(node) ||
      node.Is("Loop") || FindSignatureError(node, *node.schema()) ||
      FindTypeError(node, *node.schema()))
    return NoMatch();
  if (fills) {
    const Tensor fill = node.Get<Tensor>("value").value();
    return b.Join({b.Full({node.input(0)}, fill.IntAt(0), DType::kInt32)}, node.output());
  }
  const bool reads_edge = !inputs[0].producer() || inputs[0].is_literal();
  if (node.Is("Cast") || node.Is("CastLike")) {
    if (node.Is("Cast") && reads_edge) return NoMatch();
    return b.CastLike(IsUint8(inputs[0]) ? b.PartsOf(inputs[0])[0] : inputs[0], node.output());
  }
  if (reads_edge && (node.Is("Shape") || node.Is("Size") || node.Is("Identity"))) return NoMatch();
  // One result under two names.
  if (node.Is("Identity") && IsModelOutput(inputs[0]) && IsModelOutput(node.output()))
    return NoMatch();
  return Compute(node, b);
}

absl::StatusOr<bool> WidenAll(PassContext& context) {
  if (!context.target().Minds(rules::kInnerUint8)) return false;
  const std::string moved = "node moved from uint8 to int32";
  auto carry = [](Node node, ConversionBuilder& b) { return b.CarryParts(node); };
  return context.Convert(
      {IsUint8, Twin, Narrow, {{{"If", "Loop"}, moved, carry}, {{}, moved, Widen}}});
}

}  // namespace
}  // namespace widen_uint8

Pass WidenUint8() {
  return {
      .name = "widen-uint8",
      .summary =
          "Computes uint8 values in int32, with the same wrap-around, if the target needs that.",
      .run = widen_uint8::WidenAll,
      .repairs = {{{rules::kInnerUint8}}}};
}

}  // namespace onnxmend
