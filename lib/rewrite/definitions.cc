// --define: reads the user's functions, and inlines them in place of foreign nodes.
#include "onnxmend/definitions.h"

#include <algorithm>

#include "lib/io/decode.h"
#include "lib/io/fields.h"
#include "lib/io/recognize.h"
#include "lib/io/text.h"
#include "lib/io/wire.h"
#include "lib/ir/clone.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// FunctionProto.attribute: the names of those that have no default.
constexpr int kAttributeName = 6;
// PyTorch's exporter puts this before a namespace. Qualified names leave it out.
constexpr std::string_view kExporterPrefix = "org.pytorch.";

// A model with an empty graph and the functions of `bytes`, a FunctionProto or a ModelProto.
std::string OnlyFunctions(std::string_view bytes) {
  Message model;
  model.AddBytes(field::model::kGraph, "");
  for (const Field& field : Fields(bytes)) {
    // A model's first field is a number.
    if (field.number == field::function::kName && field.type == WireType::kBytes) {
      Message wrapper;
      wrapper.AddBytes(field::model::kGraph, "");
      wrapper.AddBytes(field::model::kFunctions, bytes);
      return wrapper.Flatten();
    }
    if (field.number == field::model::kFunctions || field.number == field::model::kOpsetImport)
      model.AddEncoded(field.whole);
  }
  return model.Flatten();
}

Model Decode(const std::string& path) {
  const auto buffer = Buffer::Map(path);
  if (!buffer.ok()) throw FormatError(std::string(buffer.status().message()));
  absl::StatusOr<std::string> bytes = std::string((*buffer)->bytes());
  if (LooksLikeText(*bytes)) bytes = FunctionsTextToBinary(*bytes);
  if (!bytes.ok()) throw FormatError(std::string(bytes.status().message()));

  Model model = DecodeModel(std::make_shared<const Buffer>(OnlyFunctions(*bytes)), path);
  if (!model.has_functions()) throw FormatError("it holds no function");
  for (const Function& function : model.impl().functions) {
    if (ImportedVersion(function.imports, "") == 0 && model.opset() == 0)
      throw FormatError(fmt::format("the function {} imports no opset of ONNX", function.name));
  }
  return model;
}

std::string Qualify(std::string_view domain, std::string_view name) {
  if (IsDefaultDomain(domain)) domain = "";
  if (domain.starts_with(kExporterPrefix)) domain.remove_prefix(kExporterPrefix.size());
  return fmt::format("{}::{}", domain, name);
}

bool Declares(const Function& function, const std::string& attribute) {
  for (const Field& field : Fields(function.encoded)) {
    if (field.number == kAttributeName && field.bytes() == attribute) return true;
  }
  return std::ranges::count(function.defaults, attribute, &Attribute::name) > 0;
}

// To drop an input or an attribute silently would change what the node computes.
std::optional<std::string> FindMisfit(const Function& function, Node node) {
  if (node.num_inputs() > std::ssize(function.body->inputs)) {
    return fmt::format("takes {} of its {} inputs", function.body->inputs.size(),
                       node.num_inputs());
  }
  for (const Attribute& attribute : node.attributes()) {
    const std::string& name = attribute.name();
    if (attribute.get<Graph>()) return fmt::format("cannot take the graph '{}'", name);
    const bool names_the_operator = name == "operator" || name == "overload_name";
    if (!Declares(function, name) && !(node.op_type() == "ATen" && names_the_operator))
      return fmt::format("does not declare its attribute '{}'", name);
  }
  return std::nullopt;
}

using Files = std::vector<std::shared_ptr<Model>>;

// The first definition of `name` that fits the node. `misfit` tells of one that does not.
const Function* Find(const Files& files, const std::string& name, Node node,
                     std::optional<std::string>& misfit) {
  for (const std::shared_ptr<Model>& file : files) {
    for (const Function& function : file->impl().functions) {
      if (Qualify(function.domain, function.name) != name) continue;
      misfit = FindMisfit(function, node);
      if (!misfit) return &function;
    }
  }
  return nullptr;
}

// Whether the function leads back to itself, by way of any others.
bool IsRecursive(const Files& files, const Function& function) {
  std::vector<const Function*> reached = {&function};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Node node : Graph(reached[i]->body).AllNodes()) {
      std::optional<std::string> misfit;
      const Function* called =
          node.schema() ? nullptr
                        : Find(files, Qualify(node.domain(), node.op_type()), node, misfit);
      if (called == &function) return true;
      if (called && std::ranges::count(reached, called) == 0) reached.push_back(called);
    }
  }
  return false;
}

// The body with the node's attributes in place, and named and traced as stand-ins for the node.
Graph Specialize(const Function& function, Node node) {
  Cloner cloner;
  cloner.BindAttributes(node.attributes(), function.defaults);
  const Graph body(cloner.CloneGraph(*function.body, *function.body->model, 0));
  for (Node inner : body.AllNodes()) {
    inner.impl()->origin = node.impl()->origin;
    inner.impl()->named = inner.impl()->writes_origin = false;
    for (Value output : inner.outputs()) {
      if (output) output.impl()->name.clear();
    }
  }
  return body;
}

Values InlineChecked(Builder& b, const Function& function, Node node) {
  ModelImpl& model = *node.graph().impl()->model;
  for (const std::shared_ptr<const Buffer>& buffer : function.body->model->buffers) {
    if (std::ranges::count(model.buffers, buffer) == 0) model.buffers.push_back(buffer);
  }
  const size_t first = model.nodes.size();
  Values results = b.Inline(Specialize(function, node), node.inputs());
  for (size_t i = first; i < model.nodes.size(); ++i) {
    const Node copy(&model.nodes[i]);
    if (copy.impl() == copy.graph().impl()->end || !copy.schema()) continue;
    const std::string problem =
        FindSignatureError(copy, *copy.schema())
            .value_or(copy.graph() == node.graph() ? ExtrasOf(*copy.impl()).failure : "");
    Require(problem.empty(), "the definition of {} has a wrong {}: {}", function.name,
            copy.op_type(), problem);
  }
  return results;
}

}  // namespace

absl::StatusOr<Definitions> Definitions::Load(const std::vector<std::string>& paths) {
  Definitions definitions;
  for (const std::string& path : paths) {
    try {
      definitions.files_.push_back(std::make_shared<Model>(Decode(path)));
    } catch (const FormatError& error) {
      return absl::InvalidArgumentError(
          fmt::format("cannot read definitions from '{}': {}", path, error.what()));
    }
  }
  return definitions;
}

std::optional<Values> Definitions::Inline(Builder& b, Node node, const std::string& name) const {
  std::optional<std::string> misfit;
  const Function* function = Find(files_, name, node, misfit);
  Require(!misfit, "the definition of {} {}", name, misfit.value_or(""));
  if (!function) return std::nullopt;
  Require(!IsRecursive(files_, *function), "the definition of {} calls itself", name);
  return InlineChecked(b, *function, node);
}

}  // namespace onnxmend
