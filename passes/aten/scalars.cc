// TorchScript's numbers and lists. A number is a scalar tensor, and a list of numbers a vector.
#include <algorithm>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

// Python's floats are doubles, but they promote as float32 does. So one is widened only where the
// model hands it out.
Value AsFloatNumber(Builder& b, const Arguments& args) {
  const Value x = b.Reshape(args["self"], {});
  return args.node().output().is_output() ? b.Cast(x, DType::kFloat64) : Widen(b, x);
}

Value AsNumber(Builder& b, const Arguments& args, DType dtype) {
  return b.Cast(b.Reshape(args["self"], {}), dtype);
}

Outcome Item(Builder& b, const Arguments& args) {
  const DType dtype = TypeOf(args["self"]);
  if (IsFloat(dtype)) return AsFloatNumber(b, args);
  return AsNumber(b, args, dtype == DType::kBool ? dtype : DType::kInt64);
}

Outcome TensorOfNumbers(Builder& b, const Arguments& args) {
  const Value data = args["data"];
  return b.Cast(data, args.Type("dtype", IsFloat(TypeOf(data)) ? DType::kFloat32 : data.dtype()));
}

bool IsListConstruct(Node node) {
  return node && (node.Is("SequenceConstruct") || QualifiedName(node) == "prim::ListConstruct");
}

Outcome ListConstruct(Builder& b, const Arguments& args) {
  const Node node = args.node();
  bool is_sequence = false;
  for (const Use& use : node.output().uses()) {
    // A foreign node reads the items for itself.
    if (!use.node.schema()) return NoMatch();
    is_sequence = is_sequence || use.node.op_type().find("Sequence") != std::string_view::npos;
  }
  const Values items = node.inputs();
  const auto is_size = [](Value item) {
    return TypeOf(item) == DType::kInt64 && RankOf(item) == 0;
  };
  if (!is_sequence && std::ranges::all_of(items, is_size))
    return b.Vector({items.begin(), items.end()});
  return b.Op("SequenceConstruct", {items.begin(), items.end()});
}

Value Length(Builder& b, Value list) {
  if (IsListConstruct(list.producer())) return b.Cast(list.producer().num_inputs(), DType::kInt64);
  if (list.facts().kind == ValueKind::kSequence) return b.Op("SequenceLength", {list});
  return b.SizeOf(list, 0);
}

Value ItemAt(Builder& b, Value list, Value index) {
  const Node producer = list.producer();
  if (const std::optional<Ints> known = index.ints(); known && IsListConstruct(producer)) {
    const int64_t place = known->at(0);
    const int count = producer.num_inputs();
    Require(place >= -count && place < count, "a list of {} has no item {}", count, place);
    return producer.input(static_cast<int>(place < 0 ? place + count : place));
  }
  if (list.facts().kind == ValueKind::kSequence) return b.Op("SequenceAt", {list, index});
  Require(list.facts().kind == ValueKind::kTensor, "the type of its list is not known");
  return b.Gather(list, index, 0);
}

// Arguments would turn the list into a vector.
Value ListOf(const Arguments& args) {
  Require(static_cast<bool>(args.node().input(0)), "its list is None");
  return args.node().input(0);
}

Outcome ListUnpack(Builder& b, const Arguments& args) {
  Values items;
  for (int i = 0; i < args.node().num_outputs(); ++i)
    items.push_back(ItemAt(b, ListOf(args), b.Cast(i, DType::kInt64)));
  return items;
}

}  // namespace

void AddScalars(Lowerings& lowerings) {
  const auto add = [&](const std::string& name, Value (*question)(Builder&, Value)) {
    lowerings.Add(name + "(Tensor self)", [question](Builder& b, const Arguments& args) {
      return question(b, args["self"]);
    });
  };
  add("size", [](Builder& b, Value x) { return b.ShapeOf(x); });
  add("numel", [](Builder& b, Value x) { return b.CountOf(x); });
  add("dim", [](Builder& b, Value x) { return b.CountOf(b.ShapeOf(x)); });
  add("is_floating_point",
      [](Builder& b, Value x) { return b.Cast(Operand(IsFloat(TypeOf(x))), DType::kBool); });
  add("prim::dtype",
      [](Builder& b, Value x) { return b.Cast(ScalarTypeNumber(TypeOf(x)), DType::kInt64); });
  add("prim::NumToTensor", [](Builder&, Value x) { return x; });
  lowerings.Add("size(Tensor self, int dim)", [](Builder& b, const Arguments& args) {
    const Value dim = args["dim"];
    return dim.constant() ? b.SizeOf(args["self"], args.Int("dim"))
                          : b.Gather(b.ShapeOf(args["self"]), dim, 0);
  });

  lowerings.Add("item(Tensor self)", Item);
  lowerings.Add("Float(Tensor self)", AsFloatNumber);
  lowerings.Add("Int(Tensor self)",
                [](Builder& b, const Arguments& args) { return AsNumber(b, args, DType::kInt64); });
  lowerings.Add("Bool(Tensor self)",
                [](Builder& b, const Arguments& args) { return AsNumber(b, args, DType::kBool); });
  lowerings.Add("tensor(Tensor data, int? dtype=None, Any device=None, Any requires_grad=None)",
                TensorOfNumbers, "no lists that are built at run time");
  lowerings.Add(
      "prim::Constant(Tensor value)", [](Builder&, const Arguments& args) { return args["value"]; },
      "numbers only");

  lowerings.Add("prim::ListConstruct(Tensor?[] items=[])", ListConstruct);
  lowerings.Add("prim::ListUnpack(Any list)", ListUnpack);
  lowerings.Add("len(Any list)",
                [](Builder& b, const Arguments& args) { return Length(b, ListOf(args)); });
  lowerings.Add("__getitem__(Any list, int index)", [](Builder& b, const Arguments& args) {
    return ItemAt(b, ListOf(args), args["index"]);
  });
}

}  // namespace onnxmend::aten
