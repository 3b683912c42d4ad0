// Passes, and the patterns that most of them are made of.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/builder.h"
#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/report.h"
#include "onnxmend/rules.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// The node is none of the pattern's business. To leave a node that is, see Decline.
struct NoMatch {};
// The pattern has edited the node in place. It must not decline after its first edit.
struct Updated {};

// What a pattern returns: one of the above, or the values that replace the node's outputs. An
// output that nothing uses needs no replacement.
struct Outcome {
  enum class Kind : uint8_t { kNoMatch, kUpdated, kReplaced };

  // NOLINTBEGIN(google-explicit-constructor)
  Outcome(NoMatch /*unused*/) : kind(Kind::kNoMatch) {}
  Outcome(Updated /*unused*/) : kind(Kind::kUpdated) {}
  Outcome(Value value) : kind(Kind::kReplaced), values{value} {}
  Outcome(std::vector<Value> values) : kind(Kind::kReplaced), values(std::move(values)) {}
  // NOLINTEND(google-explicit-constructor)

  // Internal.
  Kind kind;
  std::vector<Value> values;
};

struct Pattern {
  // "Conv" or "acme::Snake". A node that does not fit its signature does not reach the pattern. If
  // empty, every node does.
  std::vector<std::string> op_types;
  // For the report, after a count: "no-op Cast removed".
  std::string description;
  // What it builds is discarded unless it returns a replacement or Updated. Throwing
  // std::logic_error or std::bad_optional_access declines too; any other exception fails the
  // repair.
  std::function<Outcome(Node, Builder&)> rewrite;
};

using Patterns = std::vector<Pattern>;

// Cures nodes that break one of its rules. Its result is kept only if the target takes it, or if
// other repairs can make it so.
struct RepairDef {
  // Such as rules::kWrapPadding, or the id of a RuleDef.
  std::vector<std::string> rules;
  // These three are as in a Pattern. With no `rewrite`, it says that its pass cures such nodes in
  // another way, as by a conversion.
  std::vector<std::string> op_types;
  std::string description;
  std::function<Outcome(Node, Builder&)> rewrite;
};

// Cheapest first.
using RepairDefs = std::vector<RepairDef>;

class Registry;
struct ValueConversion;
struct PassRun;

class PassContext {
 public:
  Model& model() const;
  const Options& options() const;
  const Registry& registry() const;
  const Target& target() const { return options().target; }

  // Offers each node to the patterns, in order and in subgraphs too, and then what they have built.
  // Facts are up to date for the node and all before it. Returns whether anything changed.
  absl::StatusOr<bool> Apply(const Patterns& patterns);

  // The same, after `patterns`, for the repairs of the rules that a node breaks.
  absl::StatusOr<bool> Legalize(const RepairDefs& repairs, Patterns patterns = {});
  // See onnxmend/conversion.h.
  absl::StatusOr<bool> Convert(const ValueConversion& conversion);

  // The rules that the node breaks on the target.
  std::vector<Violation> Violations(Node node) const;
  bool Violates(Node node, RuleId rule) const;
  // What all rules find in the model as it stands, the bodies of its functions included.
  std::vector<Finding> Diagnose() const;

  // For a change that no pattern made.
  void Record(std::string_view description, int64_t count = 1);
  // Adds a warning about a node to the report. `rule` and `title` are as in a Finding.
  void Warn(Node node, std::string rule, std::string title, std::string detail);
  // The opset to bring all nodes to when the passes have settled; by default the model's own. The
  // model ends higher only if some node has no form there.
  void RequestOpset(int opset);

  // Internal.
  explicit PassContext(PassRun& run) : run_(run) {}

 private:
  PassRun& run_;
};

struct Pass {
  enum class Stage : uint8_t {
    // Once, at the start.
    kPrepare,
    // Again and again, until none of these passes changes anything.
    kRepair,
    // Once, when those have settled. Then they run again.
    kConvert,
    // Once, when all nodes are of one opset. These passes must not build nodes.
    kFinish,
  };

  // The named stages of kRepair. Each runs until it settles, and again if another changes the
  // model.
  enum class Phase : uint8_t { kLower, kSimplify, kLegalize, kOptimize };

  std::string name;
  // One sentence.
  std::string summary;
  // Returns whether it changed the model. Outside a pattern, Decline fails the repair.
  std::function<absl::StatusOr<bool>(PassContext&)> run;
  Stage stage = Stage::kRepair;
  Phase phase = Phase::kOptimize;
  // What it cures, so that other repairs may count on it.
  RepairDefs repairs;

  // "prepare", "lower", "simplify", "legalize", "optimize", "convert" or "finish".
  std::string_view stage_name() const;

  // Internal. A std::logic_error from such a pass is reported as a bug.
  bool is_builtin = false;
};

Pass PatternPass(std::string name, std::string summary, Patterns patterns);

// A pass of the stage "legalize" that calls PassContext::Legalize.
Pass RepairPass(std::string name, std::string summary, RepairDefs repairs, Patterns patterns = {});

}  // namespace onnxmend
#pragma GCC visibility pop
