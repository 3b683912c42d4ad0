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
  // Standard operators, whose nodes reach the pattern only if they fit their schema. If empty,
  // every node does, foreign ones too.
  std::vector<std::string> op_types;
  // For the report, after a count: "no-op Cast removed".
  std::string description;
  // What it builds is discarded unless it returns a replacement or Updated. Throwing
  // std::logic_error or std::bad_optional_access declines too; any other exception fails the
  // repair.
  std::function<Outcome(Node, Builder&)> rewrite;
};

using Patterns = std::vector<Pattern>;

class Registry;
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

  // For a change that no pattern made.
  void Record(std::string_view description, int64_t count = 1);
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
    // Once, when all nodes are of one opset. These passes must not build nodes.
    kFinish,
  };

  std::string name;
  // One sentence.
  std::string summary;
  // Returns whether it changed the model. Outside a pattern, Decline fails the repair.
  std::function<absl::StatusOr<bool>(PassContext&)> run;
  Stage stage = Stage::kRepair;
};

Pass PatternPass(std::string name, std::string summary, Patterns patterns);

}  // namespace onnxmend
#pragma GCC visibility pop
