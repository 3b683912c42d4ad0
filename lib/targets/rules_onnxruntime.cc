#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/targets/rule.h"
#include "lib/targets/runtime_rules.h"
#include "onnxmend/capabilities.h"

namespace onnxmend {
namespace {

Detail MissingKernel(Node node, const Survey& survey) {
  const Kernels kernels(survey.target.version());
  // An opset that is too new is another rule's finding.
  if (!kernels.Lack(node) || node.schema()->since_version > survey.target.max_opset())
    return std::nullopt;
  const TypeBinding types = TypesOf(node);
  std::vector<std::string_view> names;
  for (const auto& [variable, dtype] : types) names.push_back(Name(dtype));
  // No arithmetic that a definition could use has a kernel for bfloat16.
  const bool definition_fails = node.input(0).dtype() == DType::kBFloat16 && !node.Is("CastLike") &&
                                !node.Is("CenterCropPad");
  if (kernels.Expands(node) && !definition_fails) return std::nullopt;
  const std::string kernel = fmt::format("{}-{}", node.op_type(), node.schema()->since_version);
  if (!kernels.Has(*node.schema())) return "there is no CPU kernel for " + kernel;
  return fmt::format("there is no CPU kernel for {} on {}", kernel, fmt::join(names, ", "));
}

bool HasKernelTable(const Target& target) {
  return target.IsOnnxRuntime() && Kernels(target.version()).is_tabulated();
}

bool BorrowsKernelTable(const Target& target) {
  return target.IsOnnxRuntime() && !HasKernelTable(target);
}

}  // namespace

void AddOnnxRuntimeRules(Rules& rules) {
  const std::string_view message = "Could not find an implementation for";
  rules.push_back({.id = "missing-kernel",
                   .title = "operator without a kernel for its types or opset",
                   .message = message,
                   .source = "the release's own kernel registry",
                   .applies = HasKernelTable,
                   .check_node = MissingKernel});
  rules.push_back({.id = "maybe-missing-kernel",
                   .title = "operator without a kernel in a nearby release",
                   .severity = Severity::kWarning,
                   .message = message,
                   .source = "the nearest release's kernel registry",
                   .applies = BorrowsKernelTable,
                   .check_node = MissingKernel});
}

}  // namespace onnxmend
