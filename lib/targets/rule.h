// A rule names one thing that a target refuses or misreads.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/report.h"

namespace onnxmend {

// What a rule may look at, beside the node.
struct Survey {
  // For node rules, its functions are inlined.
  const Model& model;
  const Options& options;
  const Target& target;
  absl::flat_hash_set<Value> shape_tensors;
};

// What is wrong, or nothing.
using Detail = std::optional<std::string>;

struct Rule {
  std::string_view id;
  std::string_view title;
  // An unconfirmed rule is a warning.
  Severity severity = Severity::kRefused;
  // What the runtime prints.
  std::string_view message;
  // Where the fact comes from.
  std::string_view source;
  // Null for every target.
  bool (*applies)(const Target&) = nullptr;
  // For the targets that it applies to and is not confirmed for, it only warns. Null for none.
  bool (*is_confirmed)(const Target&) = nullptr;

  // Standard operators, whose nodes are checked only if they fit their schema. If empty, all nodes.
  std::vector<std::string_view> op_types;
  Detail (*check_node)(Node, const Survey&) = nullptr;
  Detail (*check_model)(const Survey&) = nullptr;
  // It speaks of what the exporter lost, which a repaired model no longer shows.
  bool about_the_export = false;
};

using Rules = std::vector<Rule>;

const Rules& AllRules();
// Whether `check_node` may be asked about this node.
bool Concerns(const Rule& rule, Node node);
Severity SeverityFor(const Rule& rule, const Target& target);

void AddStandardRules(Rules& rules);
void AddStructureRules(Rules& rules);
void AddLiteralRules(Rules& rules);
void AddControlFlowRules(Rules& rules);
void AddDetectionRules(Rules& rules);
void AddPoolingRules(Rules& rules);
void AddTensorRTRules(Rules& rules);

inline bool OnTensorRT(const Target& target) { return target.IsTensorRT(); }
inline bool OnOnnxRuntime(const Target& target) { return target.IsOnnxRuntime(); }

inline Detail DetailIf(bool is_wrong, std::string detail) {
  return is_wrong ? Detail(std::move(detail)) : std::nullopt;
}

}  // namespace onnxmend
