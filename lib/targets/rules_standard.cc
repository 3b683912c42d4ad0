// What no runtime takes, and what the standard forbids.
#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/ops/catalog.h"
#include "lib/profiles/profile.h"
#include "lib/targets/rules.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// Exporters write the arguments of foreign nodes in ways that are wrong by themselves.
bool OnlyServesForeign(Node node, const RuleContext& context) {
  const std::vector<Use> uses = node.output().uses();
  return !uses.empty() &&
         std::ranges::all_of(uses, [&](Use use) { return IsForeign(use.node, context); });
}

// A foreign operator's signature binds only where the target runs it. Elsewhere its lowering
// decides.
const Schema* BindingSignature(Node node, const Target& target) {
  if (node.schema() || !SignatureOf(node)) return node.schema();
  if (!target.Supports(OperatorKey(node))) return nullptr;
  const Schema* of_release = FindContributedSchema(node.op_type(), target.profile().contributed);
  return node.domain() == kContributedDomain && of_release ? of_release : SignatureOf(node);
}

Detail Malformed(Node node, const RuleContext& context) {
  const Schema* schema = BindingSignature(node, context.target);
  if (!schema || node.impl()->well_formed) return std::nullopt;
  if (!node.schema()) return FindSignatureError(node, *schema);
  if (OnlyServesForeign(node, context)) return std::nullopt;
  return FindSignatureError(node, *schema)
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

Detail IllTyped(Node node, const RuleContext& context) {
  const Schema* schema = BindingSignature(node, context.target);
  if (!schema || !FitsItsSignature(node)) return std::nullopt;
  const Detail error = FindTypeError(node, *schema);
  return error ? error : FindClash(node);
}

Detail Impossible(Node node) {
  // In a subgraph it may never be reached.
  return DetailIf(!ExtrasOf(*node.impl()).failure.empty() && !node.graph().parent(),
                  ExtrasOf(*node.impl()).failure);
}

Detail UnknownOpset(const RuleContext& context) {
  return DetailIf(
      IsBeyondKnownOpsets(context.model),
      fmt::format("this onnxmend knows opsets up to {0}, so it leaves the model as it is "
                  "and checks none of its operators; export at opset {0} or earlier, or "
                  "update onnxmend",
                  kNewestOpset));
}

// Until opset 18, a Split without sizes gave equal parts. Stamping a model with 18 breaks that.
Detail UncountedSplit(Node node) {
  const bool has_count = node.FindAttribute("num_outputs") != nullptr;
  if (node.opset() < 18) return std::nullopt;
  if (node.input(1)) return DetailIf(has_count, "it has both sizes and num_outputs");
  if (!has_count) return "it has neither sizes nor num_outputs";
  return DetailIf(node.GetInt("num_outputs", 0) != node.num_outputs(),
                  "its num_outputs is not the number of its outputs");
}

// The opset that brought this form of the node's operator, if that is later than the operator.
int FirstOpsetOfForm(Node node) {
  auto if_computed = [&](int input, int opset) {
    return node.input(input) && !node.input(input).constant() ? opset : 0;
  };
  auto is_sequence = [](Value value) { return value.facts().kind == ValueKind::kSequence; };
  const std::string_view op = node.op_type();
  if (op == "ReduceSum" || op == "Squeeze" || op == "Unsqueeze") return if_computed(1, 13);
  if (op.starts_with("Reduce")) return if_computed(1, 18);
  // Opset 10 takes a tensor, but no negative axes in it.
  if (op == "Slice") return if_computed(3, 11);
  if (op == "DFT") return if_computed(2, 20);
  if (op == "Pad") return node.GetString("mode", "") == "wrap" ? 19 : if_computed(3, 18);
  if (op == "GridSample") return node.input(0).rank().value_or(4) == 4 ? 0 : 20;
  if (op == "If" || op == "Loop") return std::ranges::any_of(node.outputs(), is_sequence) ? 13 : 0;
  if (op == "RoiAlign")
    return node.GetString("coordinate_transformation_mode", "half_pixel") == "half_pixel" ? 16 : 0;
  if (op == "ScatterElements" || op == "ScatterND") {
    const std::string reduction = node.GetString("reduction", "none");
    return reduction == "min" || reduction == "max" ? 18 : reduction == "none" ? 0 : 16;
  }
  if (op == "AveragePool" || op == "LpPool") return !IsDilated(node) ? 0 : op == "LpPool" ? 18 : 19;
  return 0;
}

// Converting the opset knows a form for most of these, and a repair a better one for some.
Detail TooNew(Node node, const RuleContext& context) {
  const int highest = context.options.highest_opset();
  if (!node.impl()->well_formed || !node.domain().empty()) return std::nullopt;
  // Its form before opset 21 is withdrawn.
  if (node.Is("GroupNormalization") && highest < 21) return "it needs opset 21";
  if (node.opset() <= highest) return std::nullopt;
  if (!FindSchema(node.op_type(), highest))
    return fmt::format("opset {} has no {}", highest, node.op_type());
  const int first = FirstOpsetOfForm(node);
  return DetailIf(highest < first && first <= node.opset(),
                  fmt::format("in this form it needs opset {}", first));
}

}  // namespace

RuleDefs StandardRules() {
  using enum Severity;
  return {
      {"malformed-node",
       "node that does not fit its operator",
       {},
       Malformed,
       kRefused,
       "This is an invalid model",
       kStandard},
      {rules::kWrongType,
       "input of a type that the operator does not take",
       {},
       IllTyped,
       kRefused,
       "Type Error: Type parameter (T) of Optype ... bound to different types; Type Error: Type "
       "... of input parameter ... is invalid",
       kStandard},
      {"impossible-shape",
       "node that cannot run on any input",
       {},
       Impossible,
       kRefused,
       "[ShapeInferenceError]",
       kStandard},
      {rules::kSplitCount,
       "Split that does not say how to split",
       {"Split"},
       UncountedSplit,
       kRefused,
       "Neither 'split' input nor 'num_outputs' attribute has been given",
       kStandard},
      {"unknown-opset",
       "opset that onnxmend does not know",
       {},
       UnknownOpset,
       kRefused,
       "",
       kStandard},
      {rules::kTooNew,
       "node that the opset to be reached does not have",
       {},
       TooNew,
       kWarning,
       "",
       kStandard},
  };
}

}  // namespace onnxmend
