// A rule names one thing that a target refuses or misreads. The rules are the only statement of
// what is legal: `check` reports them, and `fix` offers each node that breaks one to its repairs.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxmend/options.h"
#include "onnxmend/report.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// What a rule may look at, beside the node.
struct RuleContext {
  const Model& model;
  const Options& options;
  const Target& target;
  // Whether the value is one of FindShapeTensors.
  std::function<bool(Value)> decides_size;
  // Whether a node of this operator has a part in computing the value, however far back.
  std::function<bool(Value, const std::string& op_type)> descends_from;
};

// What is wrong. A plain sentence converts to it.
struct RuleFault {
  // NOLINTBEGIN(google-explicit-constructor)
  RuleFault(const char* detail) : detail(detail) {}
  RuleFault(std::string detail, Severity at_most = Severity::kRefused, std::string message = "")
      : detail(std::move(detail)), at_most(at_most), runtime_message(std::move(message)) {}
  // NOLINTEND(google-explicit-constructor)

  std::string detail;
  // For a case that is milder than the rule's others.
  Severity at_most = Severity::kRefused;
  // If not empty, it replaces the rule's.
  std::string runtime_message;
};

// A function of (Node), of (Node, const RuleContext&), or for the whole model of (const
// RuleContext&). It returns what is wrong, or nothing. Declining counts as nothing.
struct RuleCheck {
  template <std::invocable<Node> F>
  RuleCheck(F f)  // NOLINT(google-explicit-constructor)
      : of_node([f = std::move(f)](Node node, const RuleContext&) { return f(node); }) {}
  template <std::invocable<Node, const RuleContext&> F>
  RuleCheck(F f) : of_node(std::move(f)) {}  // NOLINT(google-explicit-constructor)
  template <std::invocable<const RuleContext&> F>
  RuleCheck(F f) : of_model(std::move(f)) {}  // NOLINT(google-explicit-constructor)

  std::function<std::optional<RuleFault>(Node, const RuleContext&)> of_node;
  std::function<std::optional<RuleFault>(const RuleContext&)> of_model;
};

struct RuleDef {
  // A stable identifier such as "wide-kernel", and the same in a few words.
  std::string id;
  std::string title;
  // "Conv" or "acme::Snake". A node that does not fit its signature is not checked. None stands for
  // every node.
  std::vector<std::string> op_types;
  RuleCheck check;
  // For a target whose profile does not name the rule. With no severity, it is off there.
  std::optional<Severity> severity;
  // What the runtime prints, and where the fact comes from.
  std::string runtime_message;
  std::string source;
  // It speaks of what the exporter lost, which a repaired model no longer shows.
  bool about_the_export = false;
};

struct Violation {
  const RuleDef* rule = nullptr;
  Severity severity = Severity::kRefused;
  std::string detail;
  std::string runtime_message;
};

// The built-in rules that have repairs. docs/targets.md describes all.
namespace rules {
inline constexpr RuleId kAttentionHiddenRow("attention-hidden-row");
inline constexpr RuleId kAttentionPaddedKeys("attention-padded-keys");
inline constexpr RuleId kAttentionShortMask("attention-short-mask");
inline constexpr RuleId kAttentionSoftcap("attention-softcap");
inline constexpr RuleId kAttentionWindow("attention-window");
inline constexpr RuleId kCeilModeDivisor("ceil-mode-divisor");
inline constexpr RuleId kCeilModeInference("ceil-mode-inference");
inline constexpr RuleId kCeilModeLastWindow("ceil-mode-last-window");
inline constexpr RuleId kCol2imRank("col2im-rank");
inline constexpr RuleId kComputedLiteral("computed-literal");
inline constexpr RuleId kCounterAsBound("counter-as-bound");
inline constexpr RuleId kCoupledGates("coupled-gates");
inline constexpr RuleId kDataDependentSize("data-dependent-size");
inline constexpr RuleId kDftAxis("dft-axis");
inline constexpr RuleId kDftOneSided("dft-one-sided");
inline constexpr RuleId kDilatedPool("dilated-pool");
inline constexpr RuleId kDroppedExpand("dropped-expand");
inline constexpr RuleId kDynamicRank("dynamic-rank");
inline constexpr RuleId kDynamicScan("dynamic-scan");
inline constexpr RuleId kEinsumEquation("einsum-equation");
inline constexpr RuleId kEmptyBoxes("empty-boxes");
inline constexpr RuleId kEmptyConstant("empty-constant");
inline constexpr RuleId kEmptyReduction("empty-reduction");
inline constexpr RuleId kEmptyReversal("empty-reversal");
inline constexpr RuleId kFloatSizeInput("float-size-input");
inline constexpr RuleId kFusedBias("fused-bias");
inline constexpr RuleId kFusedCelu("fused-celu");
inline constexpr RuleId kFusedDivision("fused-division");
inline constexpr RuleId kFusedHalfNormalization("fused-half-normalization");
inline constexpr RuleId kFusedIsNaN("fused-is-nan");
inline constexpr RuleId kFusedNormalizationCast("fused-normalization-cast");
inline constexpr RuleId kFusedPadding("fused-padding");
inline constexpr RuleId kFusedQuantizedProduct("fused-quantized-product");
inline constexpr RuleId kFusedReciprocal("fused-reciprocal");
inline constexpr RuleId kFusedReluClip("fused-relu-clip");
inline constexpr RuleId kFusedSoftplus("fused-softplus");
inline constexpr RuleId kFusedTanhGelu("fused-tanh-gelu");
inline constexpr RuleId kFusedTranspose("fused-transpose");
inline constexpr RuleId kGridSampleMode("grid-sample-mode");
inline constexpr RuleId kGridSampleRank("grid-sample-rank");
inline constexpr RuleId kGrowingLoop("growing-loop");
inline constexpr RuleId kHalfSoftmax("half-softmax");
inline constexpr RuleId kIfTypes("if-types");
inline constexpr RuleId kIgnoredReduction("ignored-reduction");
inline constexpr RuleId kImplicitSamplingRatio("implicit-sampling-ratio");
inline constexpr RuleId kImplicitScoreThreshold("implicit-score-threshold");
inline constexpr RuleId kInnerUint8("inner-uint8");
inline constexpr RuleId kIntegerPower("integer-power");
inline constexpr RuleId kIntegerRelu("integer-relu");
inline constexpr RuleId kMaxPoolIndices("max-pool-indices");
inline constexpr RuleId kMaybeUnevenIf("maybe-uneven-if");
inline constexpr RuleId kMissingKernel("missing-kernel");
inline constexpr RuleId kNegativeSamplingRatio("negative-sampling-ratio");
inline constexpr RuleId kNestedIf("nested-if");
inline constexpr RuleId kNormalizationOutputs("normalization-outputs");
inline constexpr RuleId kNotInProfile("not-in-profile");
inline constexpr RuleId kOperatorForm("operator-form");
inline constexpr RuleId kOperatorType("operator-type");
inline constexpr RuleId kPadAxes("pad-axes");
inline constexpr RuleId kPartlySupported("partly-supported");
inline constexpr RuleId kPeepholes("peepholes");
inline constexpr RuleId kQuantizedType("quantized-type");
inline constexpr RuleId kRank("rank");
inline constexpr RuleId kRecurrentActivations("recurrent-activations");
inline constexpr RuleId kRecurrentLayout("recurrent-layout");
inline constexpr RuleId kReferenceKernel("reference-kernel");
inline constexpr RuleId kRefusedReduction("refused-reduction");
inline constexpr RuleId kResizeAfterRecurrence("resize-after-recurrence");
inline constexpr RuleId kResizeAntialias("resize-antialias");
inline constexpr RuleId kResizeAspect("resize-aspect");
inline constexpr RuleId kResizeCoordinates("resize-coordinates");
inline constexpr RuleId kResizeExcludeOutside("resize-exclude-outside");
inline constexpr RuleId kResizeOuterAxes("resize-outer-axes");
inline constexpr RuleId kReturnedState("returned-state");
inline constexpr RuleId kScatterExtent("scatter-extent");
inline constexpr RuleId kScatterRoom("scatter-room");
inline constexpr RuleId kShapeRange("shape-range");
inline constexpr RuleId kShapeTensor("shape-tensor");
inline constexpr RuleId kShapeTensorRank("shape-tensor-rank");
inline constexpr RuleId kSharedAngles("shared-angles");
inline constexpr RuleId kSplitCount("split-count");
inline constexpr RuleId kStateInBranch("state-in-branch");
inline constexpr RuleId kStaticSize("static-size");
inline constexpr RuleId kTooNew("too-new");
inline constexpr RuleId kTrainingMode("training-mode");
inline constexpr RuleId kUnconvertibleNode("unconvertible-node");
inline constexpr RuleId kUncountedScan("uncounted-scan");
inline constexpr RuleId kUnevenIf("uneven-if");
inline constexpr RuleId kUnsortedTopK("unsorted-top-k");
inline constexpr RuleId kUnsupportedOperator("unsupported-operator");
inline constexpr RuleId kUnsupportedType("unsupported-type");
inline constexpr RuleId kVectorCounter("vector-counter");
inline constexpr RuleId kWrapPadding("wrap-padding");
inline constexpr RuleId kWrongType("wrong-type");
inline constexpr RuleId kZeroPoint("zero-point");
}  // namespace rules

}  // namespace onnxmend
#pragma GCC visibility pop
