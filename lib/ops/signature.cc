#include "lib/ops/signature.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"

namespace onnxmend {

// Made by cmake/embed.cmake.
std::map<std::string_view, std::string_view> SignatureFiles();

namespace {

void Expect(bool holds, std::string_view what, std::string_view found) {
  if (!holds) throw std::invalid_argument(fmt::format("expected {}, not '{}'", what, found));
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  const bool has_it = text.ends_with(suffix);
  if (has_it) text.remove_suffix(suffix.size());
  return has_it;
}

// What stands between the next `open` and `close`.
std::string_view TakeEnclosed(std::string_view& text, std::string_view open,
                              std::string_view close) {
  Expect(text.starts_with(open) && text.find(close) != std::string_view::npos,
         fmt::format("{}...{}", open, close), text);
  text.remove_prefix(open.size());
  return TakeUntil(text, close);
}

// "com.microsoft::Gelu-1"
Schema ParseHead(std::string_view head) {
  Schema schema;
  if (head.find("::") != std::string_view::npos) schema.domain = TakeUntil(head, "::");
  schema.op_type = TakeUntil(head, "-");
  schema.since_version = 1;
  Expect(!schema.op_type.empty(), "an operator's name", head);
  Expect(head.empty() || absl::SimpleAtoi(std::string(head), &schema.since_version), "a version",
         head);
  return schema;
}

void AllowTypes(std::string_view words, Schema::Parameter& parameter) {
  parameter.takes_tensor = true;
  for (const std::string_view word : Pieces(words, " ")) {
    if (word.ends_with("sequences")) {
      parameter.takes_sequence = true;
      parameter.takes_tensor = word == "sequences";
      continue;
    }
    const std::vector<DType> dtypes = TypesNamed(word);
    Expect(!dtypes.empty(), "an element type or a type variable", word);
    parameter.dtypes.insert(parameter.dtypes.end(), dtypes.begin(), dtypes.end());
  }
  std::ranges::sort(parameter.dtypes);
}

using Clauses = std::map<std::string_view, std::string_view>;

std::vector<Schema::Parameter> ParseParameters(std::string_view list, const Clauses& variables,
                                               int& least, int& most) {
  std::vector<Schema::Parameter> parameters;
  for (std::string_view type : Pieces(list, ",")) {
    std::string_view name = TakeUntil(type, ":");
    Expect(!type.empty(), "NAME: TYPE", name);
    Schema::Parameter& parameter = parameters.emplace_back();
    parameter.homogeneous = !TakeSuffix(name, "*");
    parameter.variadic = TakeSuffix(name, "...") || !parameter.homogeneous;
    const bool may_be_absent = TakeSuffix(name, "?");
    parameter.optional = may_be_absent && !parameter.variadic;
    parameter.name = name;
    const auto variable = variables.find(type);
    parameter.type_variable = variable == variables.end() ? fmt::format("tensor({})", type) : type;
    AllowTypes(variable == variables.end() ? type : variable->second, parameter);
    most = parameter.variadic ? INT32_MAX : static_cast<int>(parameters.size());
    if (!parameter.optional) least = static_cast<int>(parameters.size()) - (may_be_absent ? 1 : 0);
  }
  return parameters;
}

Attribute::Data ParseData(std::string_view kind, std::string_view text) {
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  for (const std::string_view piece : Pieces(text, " ")) {
    const std::string& word = strings.emplace_back(piece);
    if (kind.starts_with("int"))
      Expect(absl::SimpleAtoi(word, &ints.emplace_back()), "an integer", word);
    if (kind.starts_with("float"))
      Expect(absl::SimpleAtof(word, &floats.emplace_back()), "a number", word);
  }
  if (kind == "int") return ints.empty() ? int64_t{0} : ints.front();
  if (kind == "float") return floats.empty() ? 0.0F : floats.front();
  if (kind == "string") return std::string(text);
  if (kind == "ints") return ints;
  if (kind == "floats") return floats;
  if (kind == "strings") return strings;
  if (kind == "tensor") return Tensor::FromInts(DType::kFloat32, {}, {0});
  if (kind == "graph") return Graph();
  if (kind == "type") return DeclaredType();
  Expect(kind == "other", "an attribute's type, such as int or floats", kind);
  return Attribute::Opaque{};
}

Schema::AttributeSpec ParseAttribute(std::string_view text) {
  const bool has_default = text.find('=') != std::string_view::npos;
  std::string_view name = TakeUntil(text, ":");
  const std::string_view kind = TakeUntil(text, "=");
  const bool is_required = !TakeSuffix(name, "?") && !has_default;
  Attribute::Data data = ParseData(kind, text);
  const size_t index = data.index();
  return {std::string(name), index, is_required,
          has_default ? std::optional(std::move(data)) : std::nullopt};
}

// By domain and operator, the oldest version first.
using Listing = std::map<std::pair<std::string, std::string>, std::vector<ListedSignature>>;

const Listing& AllListed() {
  static const Listing* const all = [] {
    auto* listing = new Listing;
    for (const auto& [name, text] : SignatureFiles()) {
      for (const std::string_view line : Pieces(text, "\n")) {
        if (line.starts_with('#')) continue;
        const Schema head = ParseHead(line.substr(0, line.find(' ')));
        (*listing)[{head.domain, head.op_type}].push_back({head.since_version, line});
      }
    }
    return listing;
  }();
  return *all;
}

}  // namespace

Schema ParseSchema(std::string_view signature) {
  std::string_view rest = Trimmed(signature);
  const size_t head = std::min(rest.find('('), rest.size());
  Schema schema = ParseHead(Trimmed(rest.substr(0, head)));
  rest.remove_prefix(head);
  const std::string_view inputs = TakeEnclosed(rest, "(", ")");
  Expect(TakeUntil(rest, "->").empty(), "->", signature);
  const std::string_view outputs = TakeEnclosed(rest, "(", ")");
  for (const std::string_view text :
       Pieces(rest.starts_with('<') ? TakeEnclosed(rest, "<", ">") : "", ","))
    schema.attributes.push_back(ParseAttribute(text));
  std::ranges::sort(schema.attributes, {}, &Schema::AttributeSpec::name);

  Clauses clauses;
  for (std::string_view clause : Pieces(rest, ";")) {
    const std::string_view name = TakeUntil(clause, ":");
    clauses[name] = clause;
  }
  schema.has_definition = clauses.contains("function");
  schema.takes_any_attribute = clauses.contains("any-attribute");
  schema.deprecated = clauses.contains("deprecated");
  schema.inputs = ParseParameters(inputs, clauses, schema.min_inputs, schema.max_inputs);
  schema.outputs = ParseParameters(outputs, clauses, schema.min_outputs, schema.max_outputs);
  return schema;
}

ListedSignature FindListedSignature(std::string_view domain, std::string_view op_type, int opset) {
  const auto versions = AllListed().find({std::string(domain), std::string(op_type)});
  ListedSignature found;
  if (versions == AllListed().end()) return found;
  for (const ListedSignature& version : versions->second) {
    if (version.since_version <= opset) found = version;
  }
  return found;
}

std::vector<std::string> ListedOperators() {
  std::vector<std::string> names;
  for (const auto& [key, versions] : AllListed()) {
    if (key.first.empty()) names.push_back(key.second);
  }
  return names;
}

}  // namespace onnxmend
