#include "lib/io/encode.h"

#include "lib/io/fields.h"
#include "lib/io/type_codec.h"

namespace onnxmend {
namespace {

Message EncodeGraph(const GraphImpl& graph, ExternalSink* sink);

// Writes an attribute's payload, and returns the number of the field that holds it.
struct PayloadWriter {
  Message& message;
  ExternalSink* sink;

  int operator()(int64_t value) const {
    message.AddInteger(field::attribute::kInt, value);
    return field::attribute::kInt;
  }
  int operator()(float value) const {
    message.AddFloat(field::attribute::kFloat, value);
    return field::attribute::kFloat;
  }
  int operator()(const std::string& value) const {
    message.AddBytes(field::attribute::kString, value);
    return field::attribute::kString;
  }
  int operator()(const Tensor& value) const {
    message.AddMessage(field::attribute::kTensor, EncodeTensor(value, "", sink));
    return field::attribute::kTensor;
  }
  int operator()(Graph value) const {
    message.AddMessage(field::attribute::kGraph, EncodeGraph(*value.impl(), sink));
    return field::attribute::kGraph;
  }
  int operator()(const Ints& values) const {
    for (int64_t value : values) message.AddInteger(field::attribute::kInts, value);
    return field::attribute::kInts;
  }
  int operator()(const std::vector<float>& values) const {
    for (float value : values) message.AddFloat(field::attribute::kFloats, value);
    return field::attribute::kFloats;
  }
  int operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) message.AddBytes(field::attribute::kStrings, value);
    return field::attribute::kStrings;
  }
  int operator()(const DeclaredType& value) const {
    message.AddMessage(field::attribute::kTypeProto, EncodeType(value));
    return field::attribute::kTypeProto;
  }
  // These two come only from a file, with their encoding.
  int operator()(Attribute::Opaque /*unused*/) const { return field::attribute::FieldOf(0); }
  int operator()(const Attribute::Reference& /*unused*/) const {
    return field::attribute::FieldOf(0);
  }
};

Message EncodeAttribute(const Attribute& attribute, ExternalSink* sink) {
  namespace f = field::attribute;
  const std::string& encoded = AttributeEncoding::Of(attribute);
  Message message;
  message.AddText(f::kName, attribute.name());
  message.AddEncoded(encoded);
  if (encoded.empty() || attribute.get<Tensor>() || attribute.get<Graph>()) {
    Message payload;
    const int payload_field = std::visit(PayloadWriter{payload, sink}, attribute.data());
    if (encoded.empty()) message.AddInteger(f::kType, f::TypeOf(payload_field));
    message.Append(payload);
  }
  return message;
}

Message EncodeNode(const NodeImpl& node, ExternalSink* sink) {
  namespace f = field::node;
  Message message;
  if (node.writes_origin) message.AddEncoded(node.origin->encoded);
  message.AddText(f::kDocString, ExtrasOf(node).doc_string);
  for (const NodeImpl::Input& input : node.inputs) {
    message.AddBytes(f::kInput, Value(input.value).name());
  }
  for (ValueImpl* output : node.outputs) message.AddBytes(f::kOutput, Value(output).name());
  message.AddText(f::kName, node.name);
  message.AddText(f::kOpType, node.op_type);
  for (const Attribute& attribute : node.attributes) {
    message.AddMessage(f::kAttribute, EncodeAttribute(attribute, sink));
  }
  message.AddText(f::kDomain, node.domain);
  message.AddText(f::kOverload, ExtrasOf(node).overload);
  return message;
}

Message EncodeGraph(const GraphImpl& graph, ExternalSink* sink) {
  namespace f = field::graph;
  Message message;
  message.AddEncoded(graph.encoded);
  if (graph.file_order.empty()) {
    for (const NodeImpl* node = graph.first; node != graph.end; node = node->next) {
      message.AddMessage(f::kNode, EncodeNode(*node, sink));
    }
  }
  for (const NodeImpl* node : graph.file_order) {
    if (!node->erased) message.AddMessage(f::kNode, EncodeNode(*node, sink));
  }
  message.AddText(f::kName, graph.name);
  for (const ValueImpl* weight : graph.initializers) {
    if (weight->erased || !weight->initializer) continue;
    message.AddMessage(f::kInitializer, EncodeTensor(*weight->initializer, weight->name, sink));
  }
  for (const ValueImpl* input : graph.inputs) {
    message.AddMessage(f::kInput, EncodeDeclaration(*input->declaration, input->name));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string& name = graph.end->inputs[i].value->name;
    message.AddMessage(f::kOutput, EncodeDeclaration(*graph.outputs[i], name));
  }
  // Neighbours mostly have one type, which is then encoded once.
  const DeclaredType* last = nullptr;
  Message type;
  for (const Declaration* info : graph.value_info) {
    if (info->value && info->value->erased) continue;
    const std::string& name = info->value ? info->value->name : info->name;
    if (!info->encoded_type && (!last || *last != info->type))
      type = EncodeType(*(last = &info->type));
    message.AddMessage(f::kValueInfo, EncodeDeclaration(*info, name, &type));
  }
  return message;
}

}  // namespace

Message EncodeNode(const NodeImpl& node) { return EncodeNode(node, nullptr); }

Message EncodeModel(const ModelImpl& model, ExternalSink* sink) {
  namespace f = field::model;
  Message message;
  if (model.ir_version != 0) message.AddInteger(f::kIrVersion, model.ir_version);
  // A stated version of 0 is among these, and only written back if it has not been replaced.
  for (const Field& field : Fields(model.encoded)) {
    if (field.number != f::kIrVersion || model.ir_version == 0) message.AddEncoded(field.whole);
  }
  message.AddMessage(f::kGraph, EncodeGraph(*model.graph, sink));
  for (const OpsetImport& import : model.imports) {
    Message entry;
    entry.AddEncoded(import.encoded);
    entry.AddText(field::opset::kDomain, import.domain);
    if (import.version != 0) entry.AddInteger(field::opset::kVersion, import.version);
    message.AddMessage(f::kOpsetImport, entry);
  }
  for (const Function& function : model.functions)
    message.AddBytes(f::kFunctions, function.encoded);
  return message;
}

}  // namespace onnxmend
