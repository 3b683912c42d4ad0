// The rules of single runtimes, and what they share.
#pragma once

#include <initializer_list>

#include "lib/targets/rule.h"

namespace onnxmend {

// Whether all that read the value take it from a Where that puts 0 in some places.
bool IsZeroedByWhere(Value value);

void AddAttentionRules(Rules& rules);
void AddOptimizerRules(Rules& rules);
void AddKernelRules(Rules& rules);
void AddMisreadingRules(Rules& rules);
void AddOpenVINORules(Rules& rules);
void AddRestrictionRules(Rules& rules);
void AddTypeRules(Rules& rules);

inline bool OnOpenVINO(const Target& target) { return target.runtime() == Runtime::kOpenVINO; }

inline bool OnOldOnnxRuntime(const Target& target) {
  return target.IsOnnxRuntime() && target.version() < Version{1, 17};
}

template <int kMajor, int kMinor>
bool OnTensorRTBefore(const Target& target) {
  return target.IsTensorRTBefore({kMajor, kMinor});
}

template <int kMajor, int kMinor>
bool OnTensorRTFrom(const Target& target) {
  return target.IsTensorRT() && !target.IsTensorRTBefore({kMajor, kMinor});
}

// How one runtime takes a fault. The fields are Rule's.
struct Reaction {
  bool (*applies)(const Target&) = nullptr;
  std::string_view source;
  std::string_view message;
  Severity severity = Severity::kRefused;
  bool (*is_confirmed)(const Target&) = nullptr;
};

// Adds the rule once for each reaction.
void AddRule(Rules& rules, Rule rule, std::initializer_list<Reaction> reactions);

inline constexpr std::string_view kParser = "onnx-tensorrt's parser";
inline constexpr std::string_view kOperatorList = "onnx-tensorrt, docs/operators.md";
inline constexpr std::string_view kHeader = "NvInfer.h";
inline constexpr std::string_view kOnnxRuntimeRun = "measured in ONNX Runtime 1.26";
inline constexpr std::string_view kOldOnnxRuntimeRun = "measured in ONNX Runtime 1.16";

inline Reaction ParserRefuses(std::string_view message = "") {
  return {OnTensorRT, kParser, message};
}

// Other releases than the measured ones get a warning.
Reaction OpenVINORefuses(std::string_view message);
Reaction OpenVINOMisreads();
// For a fault of OpenVINO 2025.4 that is gone in 2026.5.
Reaction UntilFixed(Reaction reaction);
bool OnOldOpenVINO(const Target& target);

inline Reaction AsWarning(Reaction reaction) {
  reaction.severity = Severity::kWarning;
  return reaction;
}

}  // namespace onnxmend
