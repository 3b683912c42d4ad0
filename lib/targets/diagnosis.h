#pragma once

#include <vector>

#include "lib/ir/storage.h"
#include "onnxmend/options.h"
#include "onnxmend/registry.h"
#include "onnxmend/report.h"

namespace onnxmend {

// A finding, and the node of the file that it goes back to. Copies of a model share their origins.
struct TracedFinding {
  Finding finding;
  const Origin* origin = nullptr;
};

enum class RuleSet : uint8_t { kAll, kAboutTheExport, kAboutTheModel };

std::vector<TracedFinding> Trace(const Model& model, const Options& options, RuleSet rules,
                                 const std::vector<TargetRule>& added = {});

}  // namespace onnxmend
