// The rules' verdicts on a whole model, as the report states them.
#pragma once

#include <vector>

#include "lib/ir/storage.h"
#include "onnxmend/rules.h"

namespace onnxmend {

// A finding, and the node of the file that it goes back to. Copies of a model share their origins.
struct TracedFinding {
  Finding finding;
  const Origin* origin = nullptr;
  // What to do if it stays, unless its reason says so.
  std::string next_step;
};

enum class RuleSet : uint8_t { kAll, kAboutTheExport, kAboutTheModel };

// The bodies of the model's functions are included. The gravest come first.
std::vector<TracedFinding> Trace(const Model& model, const Options& options, RuleSet rules,
                                 const std::vector<RuleDef>& added = {});

std::vector<Finding> Diagnose(const Model& model, const Options& options,
                              const std::vector<RuleDef>& added = {});

// Fills in which node it is, and where that comes from.
void Locate(Finding& finding, Node node);

}  // namespace onnxmend
