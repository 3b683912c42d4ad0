#include "lib/ops/libonnx.h"

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include <absl/container/flat_hash_map.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "lib/io/encode.h"
#include "lib/io/type_codec.h"
#include "lib/ops/catalog.h"
#include "lib/ops/signature.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;
using onnx::OpSchemaRegistry;

Attribute::Data DataOf(const AttributeProto& proto, AttributeProto::AttributeType type) {
  switch (type) {
    case AttributeProto::INT:
      return proto.i();
    case AttributeProto::FLOAT:
      return proto.f();
    case AttributeProto::STRING:
      return proto.s();
    case AttributeProto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case AttributeProto::TENSOR:
      return Tensor::FromInts(DType::kFloat32, {}, {0});
    case AttributeProto::GRAPH:
      return Graph();
    case AttributeProto::TYPE_PROTO:
      return DeclaredType();
    default:
      return Attribute::Opaque{};
  }
}

Schema::Parameter Convert(const OpSchema::FormalParameter& formal) {
  Schema::Parameter parameter{.name = formal.GetName(),
                              .type_variable = formal.GetTypeStr(),
                              .optional = formal.GetOption() == OpSchema::Optional,
                              .variadic = formal.GetOption() == OpSchema::Variadic,
                              .homogeneous = formal.GetIsHomogeneous()};
  for (const std::string* type : formal.GetTypes()) {
    const std::string_view text = *type;
    const size_t open = text.rfind("tensor(");
    if (open == std::string_view::npos || text.find("map(") != std::string_view::npos) continue;
    (text.find("seq(") == std::string_view::npos ? parameter.takes_tensor
                                                 : parameter.takes_sequence) = true;
    const std::string_view element = text.substr(open + 7, text.find(')') - open - 7);
    for (int number = 1; ToDType(number) != DType::kUnknown; ++number) {
      const DType dtype = ToDType(number);
      if (Name(dtype) == element && !parameter.Allows(dtype)) parameter.dtypes.push_back(dtype);
    }
  }
  std::ranges::sort(parameter.dtypes);
  return parameter;
}

Schema Convert(const OpSchema& source) {
  Schema schema{.domain = source.domain(),
                .op_type = source.Name(),
                .since_version = source.since_version(),
                .deprecated = source.deprecated(),
                .has_definition = source.HasFunction() || source.HasContextDependentFunction(),
                .min_inputs = source.min_input(),
                .max_inputs = source.max_input(),
                .min_outputs = source.min_output(),
                .max_outputs = source.max_output()};
  for (const auto& input : source.inputs()) schema.inputs.push_back(Convert(input));
  for (const auto& output : source.outputs()) schema.outputs.push_back(Convert(output));
  for (const auto& [name, attribute] : source.attributes()) {
    Attribute::Data data = DataOf(attribute.default_value, attribute.type);
    Schema::AttributeSpec spec{name, data.index(), attribute.required, std::nullopt};
    if (attribute.default_value.has_type()) spec.default_value = std::move(data);
    schema.attributes.push_back(std::move(spec));
  }
  std::ranges::sort(schema.attributes, {}, &Schema::AttributeSpec::name);
  return schema;
}

// Makes a schema when it is first asked for: from our list for ONNX's main domain, since libonnx
// may be old and takes longer to set up than most repairs do. Nothing in a schema changes after
// that.
class SchemaCache {
 public:
  const Schema* Get(const std::string& op_type, int opset, const std::string& domain) {
    const std::scoped_lock lock(mutex_);
    return GetLocked(op_type, opset, domain, GetLocked(op_type, kNewestOpset, domain, nullptr));
  }

 private:
  const Schema* GetLocked(const std::string& op_type, int opset, const std::string& domain,
                          const Schema* newest) {
    const OpSchema* linked =
        domain.starts_with("ai.onnx.") ? OpSchemaRegistry::Schema(op_type, opset, domain) : nullptr;
    const ListedSignature listed =
        domain.empty() ? FindListedSignature(domain, op_type, opset) : ListedSignature();
    if (!linked && listed.text.empty()) return nullptr;
    auto [entry, is_new] = schemas_.try_emplace(
        {domain, op_type, linked ? linked->since_version() : listed.since_version});
    if (is_new) {
      entry->second = linked ? Convert(*linked) : ParseSchema(listed.text);
      entry->second.newest = newest ? newest : &entry->second;
      entry->second.definition = StandardDefinitionOf(domain.empty() ? op_type : "");
    }
    return &entry->second;
  }

  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, int>, Schema> schemas_;
};

// Null if libonnx knows only another version of the operator.
const OpSchema* SourceOf(Node node) {
  const OpSchema* linked = OpSchemaRegistry::Schema(std::string(node.op_type()), node.opset(),
                                                    std::string(node.domain()));
  return linked && linked->since_version() == node.schema()->since_version ? linked : nullptr;
}

// With positional names, as new values have none yet.
onnx::NodeProto ToProto(Node node) {
  onnx::NodeProto proto;
  if (!proto.ParseFromString(EncodeNode(*node.impl()).Flatten())) return {};
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i)) proto.set_input(i, "input" + std::to_string(i));
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i)) proto.set_output(i, "output" + std::to_string(i));
  }
  return proto;
}

std::vector<onnx::TypeProto> ToProtos(const std::vector<DeclaredType>& types) {
  std::vector<onnx::TypeProto> protos(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].kind == ValueKind::kUnknown) continue;
    if (!protos[i].ParseFromString(EncodeType(types[i]).Flatten())) protos[i].Clear();
  }
  return protos;
}

// Before ONNX 1.14 the context takes no options.
template <typename Context, typename Types>
Context MakeContext(onnx::NodeProto& node, const Types& types,
                    const onnx::ShapeInferenceOptions& options) {
  if constexpr (requires { Context(node, types, {}, {}, options); }) {
    return Context(node, types, {}, {}, options);
  } else {
    return Context(node, types, {}, {});
  }
}

}  // namespace

const Schema* FindSchema(std::string_view op_type, int opset, std::string_view domain) {
  if (domain.empty() && opset > kNewestOpset) return nullptr;
  static auto* const cache = new SchemaCache;
  // The registry's lookup builds strings, and the cache takes a lock.
  thread_local absl::flat_hash_map<std::pair<std::string_view, int>, const Schema*> seen;
  if (auto found = seen.find({op_type, opset}); found != seen.end() && domain.empty())
    return found->second;
  const Schema* schema = cache->Get(std::string(op_type), opset, std::string(domain));
  if (schema && domain.empty()) seen[{schema->op_type, opset}] = schema;
  return schema;
}

std::vector<std::string> StandardOperators() {
  std::vector<std::string> names = ListedOperators();
  for (const OpSchema& schema : OpSchemaRegistry::get_all_schemas()) names.push_back(schema.Name());
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::optional<Schema> LinkedSchema(const std::string& op_type, int opset) {
  const OpSchema* linked = OpSchemaRegistry::Schema(op_type, opset, "");
  return linked ? std::optional(Convert(*linked)) : std::nullopt;
}

std::vector<DeclaredType> InferWithLibonnx(Node node, const std::vector<DeclaredType>& inputs) {
  const OpSchema* schema = SourceOf(node);
  if (!schema || !schema->has_type_and_shape_inference_function()) return {};
  onnx::NodeProto proto = ToProto(node);
  std::vector<onnx::TypeProto> types = ToProtos(inputs);
  std::unordered_map<std::string, onnx::TypeProto*> types_by_name;
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (!node.input(i)) continue;
    if (inputs[i].dtype == DType::kUnknown || !inputs[i].shape) return {};
    types_by_name[proto.input(i)] = &types[i];
  }
  try {
    const onnx::ShapeInferenceOptions options;
    auto context =
        MakeContext<onnx::shape_inference::InferenceContextImpl>(proto, types_by_name, options);
    schema->GetTypeAndShapeInferenceFunction()(context);
    std::vector<DeclaredType> outputs;
    outputs.reserve(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i) {
      outputs.push_back(DecodeType(context.getOutputType(i)->SerializeAsString()));
    }
    return outputs;
  } catch (const std::exception&) {
    return {};
  }
}

std::optional<std::string> FindDefinition(Node node, const std::vector<DeclaredType>& inputs) {
  const OpSchema* schema = SourceOf(node);
  if (!schema) return std::nullopt;
  try {
    if (schema->HasContextDependentFunction()) {
      // A definition lists every optional output, yet computes only those that the node has.
      onnx::NodeProto proto = ToProto(node);
      while (proto.output_size() < std::ssize(schema->outputs())) proto.add_output();
      for (int i = 0; i < proto.output_size(); ++i)
        proto.set_output(i, "output" + std::to_string(i));
      const onnx::FunctionBodyBuildContextImpl context(proto, ToProtos(inputs));
      onnx::FunctionProto function;
      if (!schema->BuildContextDependentFunction(context, function)) return std::nullopt;
      return function.SerializeAsString();
    }
    if (const onnx::FunctionProto* function = schema->GetFunction()) {
      return function->SerializeAsString();
    }
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace onnxmend
