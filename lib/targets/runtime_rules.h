// The rules of single runtimes, and what they share.
#pragma once

#include "lib/targets/rule.h"

namespace onnxmend {

void AddOnnxRuntimeRules(Rules& rules);
void AddOpenVINORules(Rules& rules);
void AddTensorRTOperatorRules(Rules& rules);
void AddTensorRTTypeRules(Rules& rules);
void AddMisreadingRules(Rules& rules);

inline bool OnOpenVINO(const Target& target) { return target.runtime() == Runtime::kOpenVINO; }

template <int major, int minor>
bool OnTensorRTBefore(const Target& target) {
  return target.IsTensorRTBefore({major, minor});
}

// For Rule::op_types.
inline std::vector<std::string_view> Reductions() {
  return {"ReduceL1",   "ReduceL2",  "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
          "ReduceMean", "ReduceMin", "ReduceProd",   "ReduceSum",       "ReduceSumSquare"};
}

}  // namespace onnxmend
