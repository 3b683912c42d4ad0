// ONNX Runtime has kernels for only some of the types and opsets that the standard allows.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/targets/capabilities.h"
#include "lib/targets/runtime_rules.h"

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
  if (node.Is("Bernoulli") && !kernels.Has(*FindSchema("RandomUniformLike", node.opset())))
    return "there is no CPU kernel for the RandomUniformLike that defines it";
  if (kernels.Expands(node) && !definition_fails) return std::nullopt;
  const std::string kernel = fmt::format("{}-{}", node.op_type(), node.schema()->since_version);
  if (!kernels.Has(*node.schema())) return "there is no CPU kernel for " + kernel;
  return fmt::format("there is no CPU kernel for {} on {}", kernel, fmt::join(names, ", "));
}

// Lacking a kernel, ONNX Runtime expands the definition, in its form for opset 13.
Detail HalfSoftmax(Node node, const Survey& /*unused*/) {
  return DetailIf(node.opset() >= 18 && node.input(0).dtype() == DType::kFloat16,
                  "it is float16, at opset 18 or later");
}

Detail RacingScatter(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetString("reduction", "none") != "none",
                  "on several threads, updates to one place can be lost; run it on one thread");
}

Detail MayReverseNothing(Node node, const Survey& /*unused*/) {
  const Node maker = node.input(1).producer();
  const std::optional<Ints> lengths = node.input(1).ints();
  const bool is_guarded = (maker.Is("Where") && maker.input(1).number() == 1.0) ||
                          (node.input(0).rank() && Product(*node.input(0).shape()) == 0);
  return DetailIf(!is_guarded && (!lengths || std::ranges::count(*lengths, 0) > 0),
                  "a sequence of length 0 is left unwritten, not copied");
}

bool HasKernelTable(const Target& target) { return Kernels(target.version()).is_tabulated(); }

}  // namespace

void AddKernelRules(Rules& rules) {
  AddRule(rules,
          {.id = "racing-scatter",
           .title = "ScatterND with a reduction, which may lose updates",
           .op_types = {"ScatterND"},
           .check_node = RacingScatter},
          {{OnOnnxRuntime, kOnnxRuntimeRun, "", Severity::kWarning}});
  AddRule(rules,
          {.id = "empty-reversal",
           .title = "ReverseSequence whose lengths may be 0",
           .op_types = {"ReverseSequence"},
           .check_node = MayReverseNothing},
          {{[](const Target& t) { return t.IsOnnxRuntime() && t.version() < Version{1, 28}; },
            "measured in ONNX Runtime 1.16 to 1.32", "", Severity::kMisread},
           AsWarning({OnTensorRT, "ONNX Runtime, which the result is compared with"})});
  AddRule(rules,
          {.id = "missing-kernel",
           .title = "operator without a kernel for its types or opset",
           .check_node = MissingKernel},
          {{OnOnnxRuntime, "each release's own kernel registry",
            "Could not find an implementation for; Failed to find kernel for", Severity::kRefused,
            HasKernelTable}});
  AddRule(rules,
          {.id = "half-softmax",
           .title = "Softmax that is expanded wrongly",
           .op_types = {"Softmax"},
           .check_node = HalfSoftmax},
          {{OnOldOnnxRuntime, kOldOnnxRuntimeRun,
            "Unrecognized attribute: axes for operator ReduceMax"}});
}

}  // namespace onnxmend
