// The runtime and release that a model is meant for. A target is a profile: a text that lists what
// the runtime takes. docs/adding-a-runtime.md has its format.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/operators.h"

#pragma GCC visibility push(default)
namespace onnxmend {

enum class Runtime : uint8_t { kOnnxRuntime, kTensorRT, kOpenVINO, kOther };

struct Version {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const Version&, const Version&) = default;
};

// What a profile does not list is unknown.
enum class TargetSupport : uint8_t { kWorks, kRefused, kMisread, kUnknown };

enum class TargetLimit : uint8_t {
  kRank,
  kTopK,
  // Of any tensor, and of one that a size is computed from.
  kElements,
  kShapeTensor,
  // How many of the last axes TopK can sort along.
  kSortedAxes,
};

enum class TargetTrait : uint8_t {
  // An If's branches must agree in shape, and not only in rank.
  kEqualBranchShapes,
  // A caller may pass another value for a weight that is listed as an input.
  kOverridableWeights,
  // It computes these in 32 bits.
  kNarrowsInt64,
  kNarrowsDouble,
  // It takes a sequence that is only built, and read at constant positions.
  kIndexedSequences,
  kEinsumWithoutEllipsis,
  // Nor does its Einsum broadcast.
  kEinsumWithoutDiagonals,
  // A Pad that it fuses into an AveragePool makes the pool count its own padding.
  kCountsFusedPadding,
  // The fused operators of com.microsoft are its own, and its fastest forms.
  kOwnFusions,
  // It shares buffers between values whose declared sizes have the same names, which is slower.
  kReusesByName,
  // Its Attention is slower than the nodes that it would replace.
  kSlowAttention,
  // Its LayerNormalization takes the mean square less the squared mean, which cancels.
  kNaiveVariance,
};

// Names a rule. onnxmend/rules.h has those of the built-in rules.
struct RuleId {
  constexpr explicit RuleId(std::string_view name) : name(name) {}
  operator std::string() const { return std::string(name); }  // NOLINT(google-explicit-constructor)

  std::string_view name;
};

struct Profile;

class Target {
 public:
  // ONNX Runtime 1.26.
  Target() = default;

  // A runtime with an optional release, such as "tensorrt-8.6", or the path of a profile.
  static absl::StatusOr<Target> Parse(std::string_view text);
  // From the text of a profile.
  static absl::StatusOr<Target> FromProfile(std::string_view profile);

  // "tensorrt-8.6"
  std::string name() const;

  // The opsets that it reads.
  int min_opset() const;
  int max_opset() const;

  // Of an operator as a whole: "Erf", or "com.microsoft::Gelu".
  TargetSupport SupportOf(std::string_view op_type) const;
  TargetSupport SupportOf(DType dtype) const;
  bool Supports(std::string_view op_type) const {
    return SupportOf(op_type) == TargetSupport::kWorks;
  }
  // Whether it runs this foreign node itself, as ONNX Runtime does many of com.microsoft.
  bool Runs(Node node) const;
  // False if it is known not to take the node in these types.
  bool Takes(Node node, const TypeBinding& types) const;
  // False if the profile lists kernels, and none for this version of the operator in these types.
  bool HasKernel(const Schema& schema, const TypeBinding& types = {}) const;
  // Whether a condition that speaks against the node names this subject: an attribute, an input, or
  // one such as "rank", which stands for the ranks of all inputs.
  bool ObjectsTo(Node node, std::string_view subject) const;
  // The nearest opset in whose version of the operator the profile has nothing against the node.
  std::optional<int> OpsetThatTakes(Node node) const;
  // The positions of the node's inputs that must become constants of the file.
  std::vector<int> InputsToMakeLiteral(Node node) const;

  std::optional<int64_t> LimitOf(TargetLimit limit) const;
  bool Has(TargetTrait trait) const;
  // Whether the profile turns this rule on.
  bool Minds(RuleId rule) const;

  // These tell which built-in profile it is or extends. A pass that asks the questions above
  // instead also serves runtimes that its author never saw.
  Runtime runtime() const;
  Version version() const;
  bool IsOnnxRuntime() const { return runtime() == Runtime::kOnnxRuntime; }
  bool IsTensorRT() const { return runtime() == Runtime::kTensorRT; }
  bool IsTensorRTBefore(Version release) const { return IsTensorRT() && version() < release; }

  // Internal.
  explicit Target(std::shared_ptr<const Profile> profile) : profile_(std::move(profile)) {}
  const Profile& profile() const;

 private:
  std::shared_ptr<const Profile> profile_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
