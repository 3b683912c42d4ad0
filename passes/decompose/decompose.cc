// Decides which nodes are decomposed. One that the target takes stays, even at the price of a newer
// opset: its kernel is faster than any decomposition.
#include <algorithm>

#include "lib/schema/schema.h"
#include "lib/targets/capabilities.h"
#include "passes/decompose/decompositions.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

using decompose::Decomposition;
using decompose::Decompositions;
using decompose::Goal;

Outcome ByDefinition(Node node, Builder& b) { return b.InlineDefinition(node); }

// TensorRT takes heads on an axis of their own, and has neither a cache nor a soft cap.
bool IsRefusedAttention(Node node, const Goal& goal) {
  if (!goal.target.IsTensorRT()) return false;
  const bool has_cache = node.input(4) || node.input(5) || node.input(6);
  const bool has_extras = node.output(1) || node.output(2) || node.output(3);
  const bool has_window =
      node.GetInt("left_window_size", -1) >= 0 || node.GetInt("right_window_size", -1) >= 0;
  return node.input(0).rank() == 3 || has_window || has_cache || has_extras ||
         node.GetFloat("softcap", 0) != 0 || node.FindAttribute("softmax_precision");
}

const Decompositions& Table() {
  static const Decompositions* const table = [] {
    auto* all = new Decompositions{{"Attention", {ByDefinition, IsRefusedAttention}}};
    for (auto add : {decompose::AddAlgebra, decompose::AddBitwise, decompose::AddNormalization,
                     decompose::AddPatches, decompose::AddQuantized, decompose::AddRandom,
                     decompose::AddRecent, decompose::AddSampling, decompose::AddSelection,
                     decompose::AddSignal}) {
      add(*all);
    }
    return all;
  }();
  return *table;
}

Goal GoalOf(const PassContext& context) {
  const Target& target = context.target();
  const std::optional<int> asked = context.options().opset;
  const int newest = asked.value_or(target.max_opset());
  return {target, asked.value_or(std::min(context.model().opset(), newest)), newest};
}

// Narrower types than those of 64 bits are better cast to one that has a kernel.
bool LacksKernel(Node node, const Schema& schema, const Options& options) {
  if (!options.target.IsOnnxRuntime() || schema.has_definition) return false;
  const Kernels kernels(options.target.version());
  const DType dtype = node.input(0).dtype();
  const bool may_narrow = dtype == DType::kFloat64 && options.Assumes("float32");
  const bool is_widest = BitWidth(dtype) == 64 && !may_narrow;
  return !kernels.Has(schema, is_widest ? TypesOf(node) : TypeBinding());
}

bool MustGo(Node node, const Decomposition& decomposition, const Goal& goal,
            const Options& options) {
  const Schema* schema = FindSchema(node.op_type(), std::min(node.opset(), goal.newest_opset));
  return !schema || !goal.target.Supports(node.op_type()) || LacksKernel(node, *schema, options) ||
         (decomposition.is_refused && decomposition.is_refused(node, goal));
}

Outcome Decompose(Node node, Builder& b, const Goal& goal) {
  const Schema* schema = node.schema();
  if (!schema || !node.domain().empty()) return NoMatch();
  const auto found = Table().find(node.op_type());
  const bool is_listed = found != Table().end();
  // A definition that only the opset calls for is left to the conversion, which knows better forms.
  const bool must_go = is_listed ? MustGo(node, found->second, goal, b.options())
                                 : schema->has_definition && !goal.target.Supports(node.op_type());
  if (!must_go || FindSignatureError(node, *schema)) return NoMatch();
  b.Describe(fmt::format("{} decomposed", node.op_type()));
  return is_listed ? found->second.rewrite(node, b) : ByDefinition(node, b);
}

absl::StatusOr<bool> Run(PassContext& context) {
  const Goal goal = GoalOf(context);
  return context.Apply({{{}, "", [&](Node node, Builder& b) { return Decompose(node, b, goal); }}});
}

}  // namespace

Pass DecomposeOperators() {
  return {"decompose",
          "Spells standard operators that the target lacks or misreads with ones that it has.",
          Run};
}

}  // namespace onnxmend
