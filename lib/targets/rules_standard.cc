// What no runtime takes, and what the standard forbids.
#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/schema/schema.h"
#include "lib/targets/capabilities.h"
#include "lib/targets/foreign.h"
#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

// Exporters write the arguments of foreign nodes in ways that are wrong by themselves.
bool OnlyServesForeign(Node node, const Survey& survey) {
  const std::vector<Use> uses = node.output().uses();
  return !uses.empty() &&
         std::ranges::all_of(uses, [&](Use use) { return IsForeign(use.node, survey); });
}

Detail Malformed(Node node, const Survey& survey) {
  if (!node.schema() || node.impl()->well_formed || OnlyServesForeign(node, survey))
    return std::nullopt;
  return FindSignatureError(node, *node.schema())
      .value_or("its subgraph has too many or too few inputs or outputs");
}

Detail Mismatch(std::string_view what, DType held, DType given) {
  if (held == given || held == DType::kUnknown || given == DType::kUnknown) return std::nullopt;
  return fmt::format("it puts {} into {} of {}", Name(given), what, Name(held));
}

// What a signature cannot say.
Detail FindClash(Node node) {
  if (node.Is("Mod") && node.opset() < 28 && node.GetInt("fmod", 0) == 0)
    return DetailIf(IsFloat(node.input(0).dtype()), "on floats it needs fmod=1");
  if (node.Is("SequenceInsert"))
    return Mismatch("a sequence", node.input(0).dtype(), node.input(1).dtype());
  if (!node.Is("Loop")) return std::nullopt;
  const std::vector<Value> results = node.GetGraph("body").outputs();
  for (int i = 2; i < node.num_inputs(); ++i) {
    if (Detail clash =
            Mismatch("a carried value", node.input(i).dtype(), results.at(i - 1).dtype()))
      return clash;
  }
  return std::nullopt;
}

Detail IllTyped(Node node, const Survey& /*unused*/) {
  if (!node.impl()->well_formed) return std::nullopt;
  const Detail error = FindTypeError(node, *node.schema());
  return error ? error : FindClash(node);
}

Detail Impossible(Node node, const Survey& /*unused*/) {
  // In a subgraph it may never be reached.
  return DetailIf(!node.impl()->failure.empty() && !node.graph().parent(), node.impl()->failure);
}

// OpenVINO sees through a sequence that is only built, and read at constant positions.
bool IsOnlyIndexed(Value sequence) {
  const Node maker = sequence.producer();
  return (maker.Is("SequenceConstruct") ||
          (maker.Is("SplitToSequence") && maker.input(0).static_shape())) &&
         !sequence.is_output() && std::ranges::all_of(sequence.uses(), [](Use use) {
           return use.node.Is("SequenceAt") && use.node.input(1).is_literal();
         });
}

Detail Unsupported(Node node, const Survey& survey) {
  const Target& target = survey.target;
  if (!node.schema()) return std::nullopt;
  // ONNX Runtime has the operators for classical machine learning, and none of the previews.
  const bool is_there = node.domain().empty()
                            ? target.Supports(node.op_type())
                            : target.IsOnnxRuntime() && node.domain() == "ai.onnx.ml";
  if (is_there ||
      (OnOpenVINO(target) && IsOnlyIndexed(node.Is("SequenceAt") ? node.input(0) : node.output())))
    return std::nullopt;
  return fmt::format("{} has no {}", target.name(), node.op_type());
}

Detail HasFunctions(const Survey& survey) {
  return DetailIf(survey.model.has_functions() && !TakesFunctions(survey.target),
                  "the model has local functions");
}

Detail OpsetOutOfRange(const Survey& survey) {
  const int opset = survey.model.opset();
  const Target& target = survey.target;
  return DetailIf(opset != 0 && (opset < target.min_opset() || opset > target.max_opset()),
                  fmt::format("the model has opset {}; {} reads {} to {}", opset, target.name(),
                              target.min_opset(), target.max_opset()));
}

// ONNX Runtime loads an older model if it has kernels for its nodes, which is another rule's
// matter.
template <bool kIsOlder>
Detail OpsetBeyondOnnxRuntime(const Survey& survey) {
  const bool is_older = survey.model.opset() < survey.target.min_opset();
  return is_older == kIsOlder ? OpsetOutOfRange(survey) : std::nullopt;
}

Detail UnknownOpset(const Survey& survey) {
  return DetailIf(
      IsBeyondKnownOpsets(survey.model),
      fmt::format("this onnxmend knows opsets up to {0}, so it leaves the model as it is "
                  "and checks none of its operators; export at opset {0} or earlier, or "
                  "update onnxmend",
                  kNewestOpset));
}

// Until opset 18, a Split without sizes gave equal parts. Stamping a model with 18 breaks that.
Detail UncountedSplit(Node node, const Survey& /*unused*/) {
  const bool has_count = node.FindAttribute("num_outputs") != nullptr;
  if (node.opset() < 18) return std::nullopt;
  if (node.input(1)) return DetailIf(has_count, "it has both sizes and num_outputs");
  if (!has_count) return "it has neither sizes nor num_outputs";
  return DetailIf(node.GetInt("num_outputs", 0) != node.num_outputs(),
                  "its num_outputs is not the number of its outputs");
}

Detail MachineLearningOpset(const Survey& survey) {
  const int opset = survey.model.opset("ai.onnx.ml");
  return DetailIf(opset > 3, fmt::format("the model has opset {} of ai.onnx.ml", opset));
}

Detail IrVersionTooNew(const Survey& survey) {
  return DetailIf(
      survey.model.ir_version() > MaxIrVersion(survey.target),
      fmt::format("the model has IR version {}; {} reads up to {}", survey.model.ir_version(),
                  survey.target.name(), MaxIrVersion(survey.target)));
}

}  // namespace

void AddStandardRules(Rules& rules) {
  const std::string_view standard = "the ONNX standard";
  rules.push_back({.id = "malformed-node",
                   .title = "node that does not fit its operator",
                   .message = "This is an invalid model",
                   .source = standard,
                   .check_node = Malformed});
  rules.push_back({.id = "wrong-type",
                   .title = "input of a type that the operator does not take",
                   .message = "Type Error: Type parameter (T) of Optype ... bound to different "
                              "types; Type Error: Type ... of input parameter ... is invalid",
                   .source = standard,
                   .check_node = IllTyped});
  rules.push_back({.id = "impossible-shape",
                   .title = "node that cannot run on any input",
                   .message = "[ShapeInferenceError]",
                   .source = standard,
                   .check_node = Impossible});
  rules.push_back({.id = "split-count",
                   .title = "Split that does not say how to split",
                   .message = "Neither 'split' input nor 'num_outputs' attribute has been given",
                   .source = standard,
                   .op_types = {"Split"},
                   .check_node = UncountedSplit});
  rules.push_back({.id = "unknown-opset",
                   .title = "opset that onnxmend does not know",
                   .source = standard,
                   .check_model = UnknownOpset});
  const std::string_view no_plugin = "Plugin not found; could not find plugin";
  const Reaction no_conversion = OpenVINORefuses(
      "OpenVINO does not support the following ONNX operations; No conversion rule found for "
      "operations");
  AddRule(rules,
          {.id = "unsupported-operator",
           .title = "operator that the target lacks",
           .check_node = Unsupported},
          {{OnOnnxRuntime, kOnnxRuntimeRun, "is not a registered function/op"},
           {OnTensorRT, kOperatorList, no_plugin, Severity::kRefused, OnTensorRTBefore<11, 5>},
           no_conversion});
  AddRule(
      rules, {.id = "local-functions", .title = "local functions", .check_model = HasFunctions},
      {{OnTensorRTBefore<10, 0>, "onnx-tensorrt, docs/Changelog.md", no_plugin}, no_conversion});
  Rule opset = {.id = "opset",
                .title = "opset that the target does not read",
                .check_model = OpsetOutOfRange};
  // TensorRT and OpenVINO read a newer opset by the old rules, and drop what those don't know.
  AddRule(rules, opset, {{OnTensorRT, kOperatorList, "", Severity::kMisread}, OpenVINOMisreads()});
  opset.check_model = OpsetBeyondOnnxRuntime<false>;
  AddRule(rules, opset,
          {{OnOnnxRuntime, "ONNX Runtime's compatibility table",
            "official support for domain ai.onnx is till opset"}});
  AddRule(
      rules,
      {.id = "old-opset", .title = "opset below 7", .check_model = OpsetBeyondOnnxRuntime<true>},
      {AsWarning({OnOnnxRuntime, kOnnxRuntimeRun,
                  "support for models stamped with opset version 7 or above"})});
  AddRule(rules,
          {.id = "ml-opset",
           .title = "opset of ai.onnx.ml above 3",
           .check_model = MachineLearningOpset},
          {{OnOldOnnxRuntime, kOldOnnxRuntimeRun,
            "official support for domain ai.onnx.ml is till opset"}});
  rules.push_back({.id = "ir-version",
                   .title = "IR version that the target does not read",
                   .message = "Unsupported model IR version",
                   .source = "ONNX Runtime's compatibility table",
                   .applies = OnOnnxRuntime,
                   .check_model = IrVersionTooNew});
}

}  // namespace onnxmend
