#include "lib/io/decode.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/io/carried.h"
#include "lib/io/fields.h"
#include "lib/io/ordering.h"
#include "lib/io/plain_attributes.h"
#include "lib/io/scope.h"
#include "lib/io/tensor_codec.h"
#include "lib/io/text.h"
#include "lib/io/type_codec.h"

namespace onnxmend {
namespace {

using Imports = std::vector<OpsetImport>;

OpsetImport DecodeImport(std::string_view message) {
  OpsetImport import;
  for (const Field& field : Fields(message)) {
    if (field.number == field::opset::kDomain && !field.bytes().empty()) {
      import.domain = field.bytes();
    } else if (field.number == field::opset::kVersion && field.integer() != 0) {
      import.version = field.integer();
    } else {
      import.encoded += field.whole;
    }
  }
  return import;
}

class Decoder {
 public:
  Decoder(ModelImpl& model, std::shared_ptr<const Buffer> buffer, const std::filesystem::path& path)
      : model_(model), buffer_(std::move(buffer)), files_(path) {
    model_.buffers.push_back(buffer_);
  }

  void ReadModel();
  Function ReadFunction(std::string_view message);

 private:
  GraphImpl* ReadGraph(std::string_view message, Scope* outer);
  void ReadWeights(std::string_view message, Scope& scope);
  void ReadNodes(const std::vector<std::string_view>& messages, Scope& scope);
  NodeImpl* ReadNodeHead(std::string_view message, Scope& scope);
  Attribute ReadAttribute(std::string_view message, Scope& scope);
  Field Carry(const Field& field, MessageKind parent);

  ModelImpl& model_;
  std::shared_ptr<const Buffer> buffer_;
  ExternalFiles files_;
  // Of the function being read.
  Imports function_imports_;
};

// A field that can be written back as it is, wherever the model goes.
Field Decoder::Carry(const Field& field, MessageKind parent) {
  std::optional<std::string> whole = WithDataInside(field, parent, buffer_, files_);
  if (!whole) return field;
  return *Fields(
      model_.buffers.emplace_back(std::make_shared<const Buffer>(*std::move(whole)))->bytes());
}

Attribute Decoder::ReadAttribute(std::string_view message, Scope& scope) {
  namespace f = field::attribute;
  std::string name;
  std::string encoded;
  std::optional<Attribute::Data> data;
  int declared_field = 0;
  int found_field = 0;
  for (const Field& field : Fields(message)) {
    if (field.number == f::kName && !field.bytes().empty()) {
      name = field.bytes();
    } else if (field.number == f::kTensor) {
      data = DecodeTensor(FindMessage(message, f::kTensor), TensorName::kKeep, buffer_, files_);
    } else if (field.number == f::kGraph) {
      data = Graph(ReadGraph(FindMessage(message, f::kGraph), &scope));
    } else if (field.number == f::kGraphs) {
      throw FormatError("an attribute holds a list of graphs, which is not supported");
    } else {
      encoded += Carry(field, MessageKind::kAttribute).whole;
      if (field.number == f::kType) declared_field = f::FieldOf(field.integer() & 0xFF);
      if (field.number >= f::kFloat && field.number <= f::kStrings) found_field = field.number;
      if (field.number == f::kReference && !field.bytes().empty()) {
        data = Attribute::Reference{std::string(field.bytes())};
      }
    }
  }
  // The oldest files leave the type out.
  if (!data) data = DecodePlainData(message, declared_field > 1 ? declared_field : found_field);
  Attribute attribute(std::move(name), *std::move(data));
  AttributeEncoding::Of(attribute) = std::move(encoded);
  return attribute;
}

// Everything but inputs and attributes, which may refer to nodes further down.
NodeImpl* Decoder::ReadNodeHead(std::string_view message, Scope& scope) {
  namespace f = field::node;
  NodeImpl* node = NewNode(scope.graph(), "");
  auto origin = std::make_shared<Origin>();
  for (const Field& field : Fields(message)) {
    if (field.number == f::kInput || field.number == f::kAttribute) continue;
    if (field.number == f::kOutput && field.bytes().empty()) {
      node->outputs.push_back(nullptr);
    } else if (field.number == f::kOutput) {
      scope.Announce(AddOutput(*node, std::string(field.bytes())));
    } else if (field.number == f::kName && !field.bytes().empty()) {
      node->name = origin->name = field.bytes();
    } else if (field.number == f::kOpType && !field.bytes().empty()) {
      node->op_type = field.bytes();
    } else if (field.number == f::kDomain && !field.bytes().empty()) {
      node->domain = field.bytes();
    } else if (field.number == f::kOverload && !field.bytes().empty()) {
      EditExtras(*node).overload = field.bytes();
    } else {
      if (field.number == f::kDomain) node->domain.clear();
      if (field.number == f::kOverload) EditExtras(*node).overload.clear();
      origin->encoded += field.whole;
      if (field.number == f::kDocString) origin->doc_string = field.bytes();
      if (field.number == f::kMetadata) origin->metadata.push_back(DecodeEntry(field.bytes()));
    }
  }
  node->origin = std::move(origin);
  node->writes_origin = node->named = true;
  node->opset = ImportedVersion(function_imports_, node->domain);
  if (node->opset == 0) node->opset = ImportedVersion(model_.imports, node->domain);
  LinkBefore(*node, *scope.graph().end);
  return node;
}

void Decoder::ReadNodes(const std::vector<std::string_view>& messages, Scope& scope) {
  for (std::string_view message : messages) ReadNodeHead(message, scope);
  NodeImpl* node = scope.graph().first;
  for (std::string_view message : messages) {
    for (const Field& field : Fields(message)) {
      if (field.number == field::node::kAttribute) {
        node->attributes.push_back(ReadAttribute(field.bytes(), scope));
      }
      if (field.number != field::node::kInput) continue;
      ValueImpl* input = field.bytes().empty() ? nullptr : scope.Resolve(field.bytes());
      if (!input && !field.bytes().empty()) {
        throw FormatError(fmt::format("{} node '{}' reads '{}', which nothing defines",
                                      node->op_type, node->name, field.bytes()));
      }
      Node(node).SetInput(static_cast<int>(node->inputs.size()), Value(input));
    }
    AdoptSubgraphs(*node);
    for (ValueImpl* output : node->outputs) {
      if (output) scope.Define(output);
    }
    node = node->next;
  }
  if (scope.is_unsorted()) SortTopologically(scope.graph());
}

void Decoder::ReadWeights(std::string_view message, Scope& scope) {
  namespace f = field::graph;
  auto weight_named = [&](std::string_view name) {
    ValueImpl* value = scope.FindLocal(name);
    if (!value || value->initializer)
      scope.Define(value = NewValue(scope.graph(), std::string(name)));
    return scope.graph().initializers.emplace_back(value);
  };
  for (const Field& field : Fields(message)) {
    buffer_->NoteRead(field.whole.substr(0, 1));
    if (field.number == f::kInitializer) {
      weight_named(FindBytes(field.bytes(), field::tensor::kName))->initializer =
          DecodeTensor(field.bytes(), TensorName::kDrop, buffer_, files_);
    } else if (field.number == f::kSparseInitializer) {
      const std::string_view values = FindMessage(field.bytes(), field::sparse_tensor::kValues);
      weight_named(FindBytes(values, field::tensor::kName))->pinned = true;
    }
  }
  for (ValueImpl* weight : scope.graph().initializers) weight->pinned |= model_.has_training_info;
}

void PinQuantizationParameters(std::string_view annotation, const Scope& scope) {
  for (const Field& field : Fields(annotation)) {
    if (field.number != field::annotation::kParameterNames) continue;
    if (ValueImpl* value = scope.FindLocal(DecodeEntry(field.bytes()).second)) value->pinned = true;
  }
}

void AddOutputNamed(Declaration declaration, Scope& scope) {
  ValueImpl* value = scope.Resolve(declaration.name);
  if (!value) throw FormatError(fmt::format("nothing defines the output '{}'", declaration.name));
  AddGraphOutput(scope.graph(), value, std::move(declaration));
}

ValueImpl* AddInputNamed(std::string name, Scope& scope) {
  ValueImpl* value = scope.graph().inputs.emplace_back(NewValue(scope.graph(), std::move(name)));
  value->is_input = true;
  scope.Define(value);
  return value;
}

GraphImpl* Decoder::ReadGraph(std::string_view message, Scope* outer) {
  namespace f = field::graph;
  GraphImpl* graph = NewGraph(model_, outer ? outer->graph().depth + 1 : 0);
  if (graph->depth > kMaxNesting) {
    throw FormatError(fmt::format("its subgraphs nest more than {} deep", kMaxNesting));
  }
  Scope scope(*graph, outer);
  std::vector<std::string_view> nodes;
  for (const Field& field : Fields(message)) {
    buffer_->NoteRead(field.whole.substr(0, 1));
    if (field.number == f::kNode) {
      nodes.push_back(field.bytes());
    } else if (field.number == f::kName && !field.bytes().empty()) {
      graph->name = field.bytes();
    } else if (field.number == f::kInput) {
      Declaration* declaration = NewDeclaration(model_, DecodeDeclaration(field.bytes()));
      declaration->value = AddInputNamed(declaration->name, scope);
      declaration->value->declaration = declaration;
    } else if (field.number != f::kInitializer && field.number != f::kOutput &&
               field.number != f::kValueInfo) {
      graph->encoded += Carry(field, MessageKind::kGraph).whole;
    }
  }
  ReadWeights(message, scope);
  ReadNodes(nodes, scope);

  for (const Field& field : Fields(message)) {
    buffer_->NoteRead(field.whole.substr(0, 1));
    if (field.number == f::kOutput) AddOutputNamed(DecodeDeclaration(field.bytes()), scope);
    if (field.number == f::kQuantizationAnnotation) PinQuantizationParameters(field.bytes(), scope);
    if (field.number != f::kValueInfo) continue;
    Declaration* info = NewDeclaration(model_, DecodeDeclaration(field.bytes()));
    info->value = scope.FindLocal(info->name);
    if (info->value && !info->value->declaration) info->value->declaration = info;
    graph->value_info.push_back(info);
  }
  return graph;
}

Function Decoder::ReadFunction(std::string_view message) {
  namespace f = field::function;
  Function function{.body = NewGraph(model_, 0), .encoded = message};
  Scope scope(*function.body, nullptr);
  std::vector<std::string_view> nodes;
  for (const Field& field : Fields(message)) {
    if (field.number == f::kName) function.name = function.body->name = field.bytes();
    if (field.number == f::kDomain) function.domain = field.bytes();
    if (field.number == f::kOverload) function.overload = field.bytes();
    if (field.number == f::kOpsetImport) function.imports.push_back(DecodeImport(field.bytes()));
    if (field.number == f::kInput) AddInputNamed(std::string(field.bytes()), scope);
    if (field.number == f::kNode) nodes.push_back(field.bytes());
  }
  function_imports_ = function.imports;
  ReadNodes(nodes, scope);
  for (const Field& field : Fields(message)) {
    if (field.number == f::kOutput) AddOutputNamed({.name = std::string(field.bytes())}, scope);
    if (field.number != f::kAttributeProto) continue;
    Scope nothing(*function.body, nullptr);
    function.defaults.push_back(ReadAttribute(field.bytes(), nothing));
  }
  function_imports_.clear();
  return function;
}

bool IsWholeGraph(std::string_view graph) {
  return !FindBytes(graph, field::graph::kName).empty() &&
         !FindBytes(graph, field::graph::kNode).empty() &&
         !FindBytes(graph, field::graph::kOutput).empty();
}

void Decoder::ReadModel() {
  namespace f = field::model;
  std::vector<std::string_view> graphs;
  std::vector<Field> functions;
  for (const Field& field : Fields(buffer_->bytes())) {
    if (field.number == f::kIrVersion && field.integer() != 0) {
      model_.ir_version = field.integer();
    } else if (field.number == f::kOpsetImport) {
      model_.imports.push_back(DecodeImport(field.bytes()));
    } else if (field.number == f::kGraph) {
      graphs.push_back(field.bytes());
    } else if (field.number == f::kFunctions) {
      functions.push_back(field);
    } else {
      model_.encoded += Carry(field, MessageKind::kModel).whole;
      if (field.number == f::kProducerName) model_.producer_name = field.bytes();
      if (field.number == f::kProducerVersion) model_.producer_version = field.bytes();
      if (field.number == f::kTrainingInfo) model_.has_training_info = true;
    }
  }
  if (graphs.empty())
    throw FormatError("the file holds no graph: it is truncated or not an ONNX model");
  if (graphs.size() > 1 && std::ranges::count_if(graphs, IsWholeGraph) > 1)
    throw FormatError("the file holds two graphs, as if two models were concatenated");
  if (graphs.size() > 1) throw SplitMessage();
  // The imports follow the graph, so a cut just there leaves a valid protobuf.
  if (model_.imports.empty() && model_.ir_version >= 3) {
    throw FormatError("the model imports no opset: the file is truncated or was written wrongly");
  }
  model_.graph = ReadGraph(graphs.front(), nullptr);
  for (const Field& function : functions) {
    model_.functions.push_back(ReadFunction(function.bytes()));
    model_.functions.back().encoded = Carry(function, MessageKind::kModel).bytes();
  }
  IndexFunctions(model_);
  CheckCalls(model_);
  model_.external_files = files_.paths();
}

Model DecodeAsItIs(const std::shared_ptr<const Buffer>& buffer, const std::filesystem::path& path) {
  auto model = std::make_unique<ModelImpl>();
  model->source_path = path;
  Decoder(*model, buffer, path).ReadModel();
  return Model(std::move(model));
}

}  // namespace

Model DecodeModel(const std::shared_ptr<const Buffer>& buffer, const std::filesystem::path& path) {
  try {
    return DecodeAsItIs(buffer, path);
  } catch (const SplitMessage&) {
    return DecodeAsItIs(std::make_shared<const Buffer>(MergeSplitMessages(buffer->bytes())), path);
  }
}

Function DecodeFunction(std::string bytes, ModelImpl& model) {
  auto buffer = std::make_shared<const Buffer>(std::move(bytes));
  return Decoder(model, buffer, {}).ReadFunction(buffer->bytes());
}

}  // namespace onnxmend
