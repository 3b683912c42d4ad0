#include <algorithm>
#include <span>

#include "lib/targets/capabilities.h"

namespace onnxmend {
namespace {

struct KernelRow {
  std::string_view op_type;
  int first_version;
  int last_version;
  int since_release;
  std::string_view kernels;
};

#include "lib/targets/onnxruntime_kernels.inc"

// Operators that have kernels got their definitions with this opset.
constexpr int kOpsetOfLateDefinitions = 18;

template <typename Predicate>
bool AnyPart(std::string_view text, char separator, Predicate holds) {
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (holds(part)) return true;
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return false;
}

// `constraint` is "T=float,int32", "T!bfloat16" or "*".
bool Violates(std::string_view constraint, const TypeBinding& types) {
  const size_t mark = constraint.find_first_of("=!");
  const auto bound = types.find(constraint.substr(0, mark));
  if (bound == types.end()) return false;
  const bool is_listed = AnyPart(constraint.substr(mark + 1), ',', [&](std::string_view name) {
    return name == Name(bound->second);
  });
  return is_listed == (constraint[mark] == '!');
}

bool Match(std::string_view kernels, const TypeBinding& types) {
  return AnyPart(kernels, '|', [&](std::string_view kernel) {
    return !AnyPart(kernel, ' ', [&](std::string_view part) { return Violates(part, types); });
  });
}

std::span<const KernelRow> RowsOf(std::string_view op_type) {
  return {std::ranges::lower_bound(kKernelRows, op_type, {}, &KernelRow::op_type),
          std::ranges::upper_bound(kKernelRows, op_type, {}, &KernelRow::op_type)};
}

}  // namespace

TypeBinding TypesOf(Node node) {
  TypeBinding types;
  auto bind = [&](Value value, const Schema::Parameter* parameter) {
    if (parameter && value.dtype() != DType::kUnknown)
      types.try_emplace(parameter->type_variable, value.dtype());
  };
  for (int i = 0; i < node.num_inputs(); ++i) bind(node.input(i), node.schema()->input(i));
  for (int i = 0; i < node.num_outputs(); ++i) bind(node.output(i), node.schema()->output(i));
  return types;
}

Kernels::Kernels(Version release) : release_(release), table_(kTabulatedReleases[0]) {
  for (const int minor : kTabulatedReleases) {
    if (Version{1, minor} <= release) table_ = minor;
  }
}

bool Kernels::is_tabulated() const { return release_ == Version{1, table_}; }

bool Kernels::Has(const Schema& schema, const TypeBinding& types) const {
  std::string_view kernels;
  for (const KernelRow& row : RowsOf(schema.op_type)) {
    if (row.since_release <= table_ && row.first_version <= schema.since_version &&
        schema.since_version <= row.last_version) {
      kernels = row.kernels;
    }
  }
  TypeBinding as_float = types;
  for (auto& [variable, dtype] : as_float) {
    if (dtype == DType::kComplex64 || dtype == DType::kComplex128) return false;
    if (dtype == DType::kFloat16) dtype = DType::kFloat32;
  }
  return Match(kernels, types) || Match(kernels, as_float);
}

bool Kernels::Expands(Node node) const {
  const Schema& schema = *node.schema();
  return schema.has_definition && (node.opset() >= kOpsetOfLateDefinitions || !Has(schema));
}

bool Kernels::Lack(Node node) const {
  const Schema* schema = node.schema();
  if (!schema || !node.domain().empty() || node.Is("Constant")) return false;
  return !Has(*schema, TypesOf(node)) && !FindSignatureError(node, *schema) &&
         !FindTypeError(node, *schema);
}

}  // namespace onnxmend
