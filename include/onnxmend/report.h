// What was changed, what was assumed, and what is left.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/decline.h"

#pragma GCC visibility push(default)
namespace onnxmend {

enum class Severity : uint8_t {
  // The target will not load the model.
  kRefused,
  // It loads the model and computes something else.
  kMisread,
  // Against the standard, though the target tolerates it.
  kInvalid,
  // Worth a look, and no blocker.
  kWarning,
};

std::string_view Name(Severity severity);

// A repair that was offered a node, and declined.
struct TriedRepair {
  std::string repair;
  DeclineKind kind = DeclineKind::kNoRewrite;
  std::string reason;
};

struct Finding {
  Severity severity = Severity::kRefused;
  // A stable identifier such as "uneven-if", and the same in a few words.
  std::string rule;
  std::string title;
  // What the runtime prints, where that is known.
  std::string runtime_message;

  // Empty for a finding about the whole model.
  std::string op_type;
  std::string node;
  // The framework's module and the line of source that made the node, if the exporter said.
  std::string module;
  std::string source;
  // What is wrong with this node.
  std::string detail;
  // Why it is not repaired, and what to do next.
  std::string reason;
  // Set by Check: whether Mend repairs it.
  std::optional<bool> repairable;
  std::vector<TriedRepair> tried;
  // For a blocker that stays: what to do, where `reason` does not say.
  std::string next_step;

  bool is_blocker() const { return severity != Severity::kWarning; }
};

struct Change {
  std::string pass;
  std::string description;
  int64_t count = 0;
};

// An output that --fixed-size has padded.
struct PaddedOutput {
  std::string name;
  // The output that holds its true shape.
  std::string shape_output;
  // Its type and shape with the padding: "float[100, 4]".
  std::string bound;
};

struct Report {
  std::string target;
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  std::vector<Change> changes;
  std::vector<std::string> assumptions;
  std::vector<Finding> findings;
  std::vector<PaddedOutput> padded_outputs;

  int64_t blockers() const;
  // For a terminal, with at most `nodes_per_rule` nodes listed for each rule.
  std::string ToText(int nodes_per_rule = 5) const;
  std::string ToJson() const;
};

// Escapes control characters and invalid UTF-8, so that a name from a file can't drive a terminal.
std::string Printable(std::string_view text);

}  // namespace onnxmend
#pragma GCC visibility pop
