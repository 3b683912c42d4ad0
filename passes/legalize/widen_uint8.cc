// TensorRT takes uint8 only as a model's input or output, and casts it only to and from floats.
// Between those, each uint8 value gets an int32 twin, and its readers move over to that.
#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

bool IsUint8(Value value) { return value.dtype() == DType::kUint8; }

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

class Widener {
 public:
  Outcome Rewrite(Node node, Builder& b) {
    const Values inputs = node.inputs();
    if (!node.schema() || FindSignatureError(node, *node.schema())) return NoMatch();
    if (IsQuantized(node) || FindTypeError(node, *node.schema())) return NoMatch();
    if (node.Is("ConstantOfShape") && IsUint8(node.output())) {
      const Tensor fill = node.Get<Tensor>("value").value();
      return Narrow(b, b.Full({node.input(0)}, fill.IntAt(0), DType::kInt32));
    }
    if (std::ranges::none_of(inputs, IsUint8)) return NoMatch();
    const bool reads_edge = !inputs[0].producer() || inputs[0].is_literal();
    if (node.Is("Cast") || node.Is("CastLike")) {
      if (node.Is("Cast") && reads_edge) return NoMatch();
      const Value x = IsUint8(inputs[0]) ? Twin(b, inputs[0]) : inputs[0];
      return b.CastLike(x, node.output());
    }
    if (reads_edge && (node.Is("Shape") || node.Is("Size") || node.Is("Identity")))
      return NoMatch();
    // One result under two names.
    if (node.Is("Identity") && IsModelOutput(inputs[0]) && IsModelOutput(node.output()))
      return NoMatch();
    return Compute(node, b);
  }

 private:
  Outcome Compute(Node node, Builder& b) {
    Require(node.subgraphs().empty() && !node.Is("BitCast"), "uint8 is not widened across {}",
            node.op_type());
    for (Value output : node.outputs()) {
      Require(output.facts().kind != ValueKind::kSequence, "it makes a sequence of uint8");
      for (Use use : output.uses()) Require(!IsQuantized(use.node), "it moves quantized values");
    }
    Values inputs = node.inputs();
    const Schema& schema = *node.schema();
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (!IsUint8(inputs[i])) continue;
      // MaxPool takes no int32.
      const bool takes_int32 = schema.input(i)->Allows(DType::kInt32);
      Require(takes_int32 || OnlySelects(node), "{} does not take int32", node.op_type());
      inputs[i] = b.Cast(Twin(b, inputs[i]), takes_int32 ? DType::kInt32 : DType::kFloat32);
    }
    Values results = Recompute(node, b, inputs);
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (!IsUint8(node.output(i))) continue;
      results[i] =
          Narrow(b, OnlySelects(node) ? b.Cast(results[i], DType::kInt32) : Wrap(b, results[i]));
    }
    return results;
  }

  Value Twin(Builder& b, Value x) {
    if (const auto found = twins_.find(x); found != twins_.end()) return found->second;
    const Node producer = x.producer();
    if (!producer || x.is_literal()) return b.Cast(b.Cast(x, DType::kFloat32), DType::kInt32);
    Require(producer.Is("Cast") || producer.Is("Identity"), "its input comes from {} as uint8",
            producer.op_type());
    return IsUint8(producer.input(0)) ? Twin(b, producer.input(0)) : Wrap(b, producer.input(0));
  }

  // The result is erased again unless it leaves the model.
  Value Narrow(Builder& b, Value twin) {
    const Value narrow = b.Cast(b.Cast(twin, DType::kFloat32), DType::kUint8);
    if (narrow.producer()) twins_[narrow] = twin;
    return narrow;
  }

  absl::flat_hash_map<Value, Value> twins_;
};

absl::StatusOr<bool> WidenAll(PassContext& context) {
  if (!context.target().IsTensorRT()) return false;
  Widener widener;
  return context.Apply({{{}, "node moved from uint8 to int32", [&](Node node, Builder& b) {
                           return widener.Rewrite(node, b);
                         }}});
}

}  // namespace
}  // namespace legalize

Pass WidenUint8() {
  return {"widen-uint8", "For TensorRT, computes uint8 values in int32, with the same wrap-around.",
          legalize::WidenAll};
}

}  // namespace onnxmend
