// Other names for operators that the families lower.
#include <array>
#include <string_view>

#include <absl/strings/str_split.h>

#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

// In each row, the first name is the one that has the lowering.
constexpr std::array kSynonyms = {
    "Bool is_nonzero prim::Bool",
    "Float FloatImplicit prim::Float",
    "Int IntImplicit prim::Int",
    "_unique2 _unique",
    "abs absolute prim::abs",
    "acos arccos",
    "acosh arccosh",
    "amax max_values",
    "amin min_values",
    "aminmax _aminmax",
    "asin arcsin",
    "asinh arcsinh",
    "atan arctan",
    "atan2 arctan2",
    "atanh arctanh",
    "bitwise_and __and__",
    "bitwise_left_shift __lshift__",
    "bitwise_or __or__",
    "bitwise_right_shift __rshift__",
    "bitwise_xor __xor__",
    "clamp clip",
    "clone alias alias_copy contiguous detach detach_copy lift_fresh lift_fresh_copy",
    "digamma special_digamma special_psi",
    "div divide",
    "erf special_erf",
    "erfc special_erfc",
    "erfinv special_erfinv",
    "exp2 special_exp2",
    "expm1 special_expm1",
    "ge greater_equal",
    "gt greater",
    "item ScalarImplicit _local_scalar_dense prim::ImplicitTensorToNum",
    "le less_equal",
    "lgamma special_gammaln",
    "log1p special_log1p",
    "log_softmax special_log_softmax",
    "logical_not __not__",
    "logit special_logit",
    "logsumexp special_logsumexp",
    "lt less",
    "maximum prim::max",
    "minimum prim::min",
    "mul multiply",
    "ne not_equal",
    "neg negative",
    "nonzero argwhere",
    "numel sym_numel",
    "positive conj conj_physical real resolve_conj resolve_neg prim::data prim::unchecked_cast",
    "round special_round",
    "sigmoid special_expit",
    "sign sgn",
    "sinc special_sinc",
    "size _shape_as_tensor sym_size prim::shape",
    "softmax special_softmax",
    "sub subtract",
    "tensor as_tensor",
    "trunc fix",
    "where _s_where",
    "xlogy special_xlogy",
};

std::string Qualified(std::string_view name) {
  return (name.find("::") == std::string_view::npos ? "aten::" : "") + std::string(name);
}

}  // namespace

void AddAliases(Lowerings& lowerings) {
  for (const char* row : kSynonyms) {
    const std::vector<std::string> names = absl::StrSplit(row, ' ');
    for (size_t i = 1; i < names.size(); ++i) lowerings.AddAlias(names[i], Qualified(names[0]));
  }
}

}  // namespace onnxmend::aten
