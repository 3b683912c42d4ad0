#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/ops/catalog.h"
#include "lib/ops/signature.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

const Schema::Parameter* ParameterAt(const std::vector<Schema::Parameter>& parameters, int index) {
  if (index < std::ssize(parameters)) return &parameters[index];
  return !parameters.empty() && parameters.back().variadic ? &parameters.back() : nullptr;
}

[[gnu::noinline]] const Schema* LookUpSchema(Node node) {
  node.impl()->has_schema = true;
  return node.impl()->schema = FindSchema(node.op_type(), node.opset(), node.domain());
}

}  // namespace

bool Schema::Parameter::Allows(DType dtype) const {
  return std::ranges::find(dtypes, dtype) != dtypes.end();
}

const Schema::Parameter* Schema::input(int index) const { return ParameterAt(inputs, index); }
const Schema::Parameter* Schema::output(int index) const { return ParameterAt(outputs, index); }

const Schema::AttributeSpec* Schema::FindAttribute(std::string_view name) const {
  auto found = std::ranges::find(attributes, name, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

bool IsBeyondKnownOpsets(const Model& model) {
  return model.opset() > kNewestOpset ||
         std::ranges::any_of(model.impl().functions, [](const Function& function) {
           return ImportedVersion(function.imports, "") > kNewestOpset;
         });
}

std::vector<DType> TypesNamed(std::string_view word) {
  std::vector<DType> dtypes;
  for (int number = 1; ToDType(number) != DType::kUnknown; ++number) {
    const DType dtype = ToDType(number);
    const bool is_float8 = dtype >= DType::kFloat8E4M3FN && dtype <= DType::kFloat8E5M2FNUZ;
    if (word == Name(dtype) || (word == "floats" && IsFloat(dtype)) ||
        (word == "integers" && IsInteger(dtype)) || (word == "float8s" && is_float8))
      dtypes.push_back(dtype);
  }
  return dtypes;
}

const Schema* Node::schema() const {
  if (!impl_) return nullptr;
  return impl_->has_schema ? impl_->schema : LookUpSchema(*this);
}

const Schema* SignatureOf(Node node) {
  if (!node || node.schema()) return node.schema();
  const auto& added = node.impl()->graph->model->added_operators;
  if ((added.empty() && node.domain() != kContributedDomain) || node.callee()) return nullptr;
  const std::string name = QualifiedName(node);
  const auto latest = std::find_if(added.rbegin(), added.rend(), [&](const auto& schema) {
    return name == schema->domain + "::" + schema->op_type;
  });
  if (latest != added.rend()) return latest->get();
  return node.domain() == kContributedDomain ? FindContributedSchema(node.op_type()) : nullptr;
}

std::shared_ptr<const Schema> DefineOperator(OpDef definition) {
  Schema schema = ParseSchema(definition.signature);
  const auto both =
      std::make_shared<std::pair<Schema, OpDef>>(std::move(schema), std::move(definition));
  both->first.newest = &both->first;
  both->first.definition = &both->second;
  return {both, &both->first};
}

std::string QualifiedName(Node node) {
  // PyTorch's exporter puts this before the namespace of any operator that it passes through.
  constexpr std::string_view kPrefix = "org.pytorch.";
  const std::string_view domain =
      node.domain().substr(node.domain().starts_with(kPrefix) ? kPrefix.size() : 0);
  if (node.op_type() == "ATen" && (domain == "aten" || domain.empty())) {
    const Attribute* stated = node.FindAttribute("operator");
    const std::string* name = stated ? stated->get<std::string>() : nullptr;
    if (!name) return "aten::";
    return name->find("::") == std::string::npos ? "aten::" + *name : *name;
  }
  return std::string(domain).append("::").append(node.op_type());
}

std::string OperatorKey(Node node) {
  return node.schema() && node.domain().empty() ? std::string(node.op_type()) : QualifiedName(node);
}

bool MayOccur(const std::vector<std::string>& keys, const Model& model) {
  return keys.empty() || std::ranges::any_of(keys, [&](std::string_view key) {
           const size_t colons = key.rfind("::");
           if (colons == std::string_view::npos) return model.MayContain(key);
           return model.MayContain(key.substr(colons + 2)) || model.MayContain("ATen");
         });
}

bool FitsItsSignature(Node node) {
  if (node.schema()) return node.impl()->well_formed;
  const Schema* schema = SignatureOf(node);
  return !schema || !FindSignatureError(node, *schema);
}

TypeBinding TypesOf(Node node) {
  TypeBinding types;
  const Schema* schema = SignatureOf(node);
  if (!schema) return types;
  auto bind = [&](Value value, const Schema::Parameter* parameter) {
    if (parameter && value.dtype() != DType::kUnknown)
      types.try_emplace(parameter->type_variable, value.dtype());
  };
  for (int i = 0; i < node.num_inputs(); ++i) bind(node.input(i), schema->input(i));
  for (int i = 0; i < node.num_outputs(); ++i) bind(node.output(i), schema->output(i));
  return types;
}

std::optional<std::string> FindSignatureError(Node node, const Schema& schema) {
  if (node.num_inputs() < schema.min_inputs || node.num_inputs() > schema.max_inputs) {
    return fmt::format("it cannot have {} inputs", node.num_inputs());
  }
  if (node.num_outputs() < schema.min_outputs || node.num_outputs() > schema.max_outputs) {
    return fmt::format("it cannot have {} outputs", node.num_outputs());
  }
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i) || schema.input(i)->optional) continue;
    return fmt::format("its input '{}' is missing", schema.input(i)->name);
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i) || schema.output(i)->optional || schema.output(i)->variadic) continue;
    return fmt::format("its output '{}' is missing", schema.output(i)->name);
  }
  for (const Attribute& attribute : node.attributes()) {
    const Schema::AttributeSpec* spec = schema.FindAttribute(attribute.name());
    // The standard leaves names with two leading underscores to tools.
    const bool is_ignored = schema.takes_any_attribute || attribute.name().starts_with("__");
    if (!spec && is_ignored && !attribute.get<Graph>()) continue;
    if (!spec) return fmt::format("it cannot have an attribute '{}'", attribute.name());
    if (spec->data_index == attribute.data().index()) continue;
    return fmt::format("its attribute '{}' has the wrong type", attribute.name());
  }
  for (const Schema::AttributeSpec& spec : schema.attributes) {
    if (!spec.required || node.FindAttribute(spec.name)) continue;
    return fmt::format("its attribute '{}' is missing", spec.name);
  }
  return std::nullopt;
}

std::optional<std::string> FindTypeError(Node node, const Schema& schema) {
  NodeImpl* const cached = &schema == node.schema() && !node.impl()->stale ? node.impl() : nullptr;
  if (cached && cached->is_known_well_typed) return std::nullopt;
  absl::InlinedVector<std::pair<std::string_view, DType>, 4> bound;
  auto check = [&](Value value, const Schema::Parameter* parameter) -> std::optional<std::string> {
    const DType dtype = value.dtype();
    if (!parameter || dtype == DType::kUnknown) return std::nullopt;
    if (!parameter->Allows(dtype)) {
      return fmt::format("its '{}' cannot be {}", parameter->name, Name(dtype));
    }
    if (value.facts().kind == ValueKind::kSequence && !parameter->takes_sequence) {
      return fmt::format("its '{}' cannot be a sequence", parameter->name);
    }
    if (!parameter->homogeneous) return std::nullopt;
    for (auto [variable, earlier] : bound) {
      if (variable != parameter->type_variable) continue;
      if (earlier == dtype) return std::nullopt;
      return fmt::format("it mixes {} and {}", Name(earlier), Name(dtype));
    }
    bound.emplace_back(parameter->type_variable, dtype);
    return std::nullopt;
  };
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (auto error = check(node.input(i), schema.input(i))) return error;
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (auto error = check(node.output(i), schema.output(i))) return error;
  }
  if (cached) cached->is_known_well_typed = true;
  return std::nullopt;
}

}  // namespace onnxmend
