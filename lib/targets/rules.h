// The built-in rules, by subject. Which of them hold for a target, and what it prints, is in its
// profile. Only those that hold for all state a severity here.
#pragma once

#include "onnxmend/rules.h"

namespace onnxmend {

using Detail = std::optional<RuleFault>;
using RuleDefs = std::vector<RuleDef>;

RuleDefs ForeignRules();
RuleDefs StandardRules();
RuleDefs StructureRules();
RuleDefs ProfileRules();
// Whether this one of them only reports what the profile, or --avoid, says against an operator.
bool IsObjection(std::string_view id);
RuleDefs ControlFlowRules();
RuleDefs DetectionRules();
RuleDefs PoolingRules();
RuleDefs SizeRules();
RuleDefs KernelRules();
RuleDefs AttentionRules();
RuleDefs OptimizerRules();
RuleDefs TypeRules();
RuleDefs RestrictionRules();
RuleDefs MisreadingRules();
RuleDefs FormRules();

inline constexpr const char* kStandard = "the ONNX standard";
inline constexpr const char* kMeasured = "measured in ONNX Runtime 1.26";

inline Detail DetailIf(bool is_wrong, std::string detail) {
  return is_wrong ? Detail(std::move(detail)) : std::nullopt;
}

// Neither standard, nor a call of a local function, nor left to the target or to a plugin.
bool IsForeign(Node node, const RuleContext& context);

// Whether all that read the value take it from a Where that puts 0 in some places.
bool IsZeroedByWhere(Value value);

// Nothing if its rank is not known, or has no such axis.
inline std::optional<Dim> SizeAlong(Value x, int64_t axis) {
  if (!x.rank() || axis < -*x.rank() || axis >= x.rank()) return std::nullopt;
  return (*x.shape())[axis < 0 ? axis + *x.rank() : axis];
}

inline bool IsDilated(Node pool) {
  return std::ranges::any_of(pool.GetInts("dilations"), [](int64_t d) { return d != 1; });
}

}  // namespace onnxmend
