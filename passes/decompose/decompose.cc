// A node that the target takes stays, even at the price of a newer opset: its kernel is faster than
// any decomposition.
#include "passes/decompose/decompositions.h"
#include "passes/legalize/remedies.h"
#include "passes/legalize/widening.h"
#include "passes/passes.h"

namespace onnxmend {
namespace decompose {
namespace {

Outcome ByDefinition(Node node, Builder& b) { return b.InlineDefinition(node); }

const Decompositions& Table() {
  static const Decompositions* const table = [] {
    auto* all = new Decompositions{{"Attention", {ByDefinition, {rules::kPartlySupported}}},
                                   {"Einsum", {legalize::EinsumByMatMul}}};
    for (auto add :
         {AddAlgebra, AddBitwise, AddElementary, AddNormalization, AddPatches, AddQuantized,
          AddRandom, AddRecent, AddSampling, AddSelection, AddSignal, AddTrees})
      add(*all);
    Decompositions basic;
    for (auto add :
         {AddActivations, AddArithmetic, AddLayout, AddRecurrent, AddReductions, AddRoiAlign})
      add(basic);
    for (auto& [op_type, decomposition] : basic) decomposition.is_for_old_opsets = op_type == "Pad";
    all->merge(basic);
    return all;
  }();
  return *table;
}

Outcome UnlistedByDefinition(Node node, Builder& b) {
  const Schema* schema = node.schema();
  if (!schema || !schema->has_definition || !node.domain().empty() ||
      Table().contains(node.op_type()) || FindSignatureError(node, *schema))
    return NoMatch();
  b.Describe(fmt::format("{} decomposed", node.op_type()));
  return ByDefinition(node, b);
}

RepairDefs Repairs() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  RepairDefs repairs;
  for (const auto& [op_type, decomposition] : Table()) {
    std::vector<std::string> cured = decomposition.rules;
    cured.insert(cured.end(), {kUnsupportedOperator, kOperatorForm, kNotInProfile});
    if (decomposition.is_for_old_opsets) cured.push_back(kTooNew);
    const std::string description = op_type.substr(op_type.rfind(':') + 1) + " decomposed";
    repairs.push_back({std::move(cured), {op_type}, description, decomposition.rewrite});
    // Casting to a type that has a kernel is cheaper. The oldest models may hold nodes that cannot
    // follow a replacement into a newer opset.
    auto unless_cast = [rewrite = decomposition.rewrite](Node node, Builder& b) {
      const bool stays = node.opset() < 6 || legalize::FindTakenTypes(node, b.options());
      return stays ? NoMatch() : rewrite(node, b);
    };
    repairs.push_back({{kMissingKernel, kOperatorType}, {op_type}, description, unless_cast});
  }
  // Only "cubic" has no other name that the target knows, unless the opset goes below 20.
  auto unless_renamed = [](Node node, Builder& b) {
    const bool must_go = node.GetString("mode", "") == "cubic" && b.options().highest_opset() >= 20;
    return must_go ? Table().at("GridSample").rewrite(node, b) : NoMatch();
  };
  repairs.push_back({{kGridSampleMode}, {"GridSample"}, "GridSample decomposed", unless_renamed});
  // A definition that only the opset calls for is left to the conversion, which knows better forms.
  repairs.push_back({{kUnsupportedOperator, kOperatorForm, kNotInProfile},
                     {},
                     "node replaced by its definition",
                     UnlistedByDefinition});
  auto point_to_option = [](Node /*node*/, Builder& /*b*/) -> Outcome {
    Decline(DeclineKind::kAdvised, "the size of its result depends on data; use --fixed-size");
  };
  repairs.push_back({{kUnsupportedOperator},
                     {"Compress", "NonMaxSuppression", "NonZero", "Unique"},
                     "node given a fixed size",
                     point_to_option});
  return repairs;
}

}  // namespace

Outcome Decompose(Node node, Builder& b) {
  const auto found = Table().find(node.op_type());
  if (found == Table().end() || !node.domain().empty()) return UnlistedByDefinition(node, b);
  return found->second.rewrite(node, b);
}

}  // namespace decompose

Pass DecomposeOperators() {
  return RepairPass(
      "decompose",
      "Spells standard operators that the target lacks or misreads with ones that it has.",
      decompose::Repairs());
}

}  // namespace onnxmend
