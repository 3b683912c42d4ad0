// What a repair runs with. Start from BuiltinPasses(), and add passes, lowerings and rules.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/lowering.h"
#include "onnxmend/pass.h"
#include "onnxmend/report.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// Something that a target refuses or misreads. Its findings are reported like the built-in rules'.
struct TargetRule {
  // A stable identifier such as "wide-kernel", and the same in a few words.
  std::string id;
  std::string title;
  Severity severity = Severity::kRefused;
  // "Conv", or for a foreign one also "acme::Snake". None stands for every node.
  std::vector<std::string> op_types;
  // What is wrong with the node on the options' target, or nothing. Declining counts as nothing.
  std::function<std::optional<std::string>(Node, const Options&)> check;
};

class Registry {
 public:
  // Replaces a pass of the same name, or else goes last in its stage.
  void AddPass(Pass pass);
  // The pass "lower-foreign" tries these in order, before its own.
  void AddLowering(Lowering lowering);
  void AddRule(TargetRule rule);

  // Null if there is none.
  const Pass* FindPass(std::string_view name) const;
  const std::vector<Pass>& passes() const { return passes_; }
  const std::vector<Lowering>& lowerings() const { return lowerings_; }
  const std::vector<TargetRule>& rules() const { return rules_; }

 private:
  std::vector<Pass> passes_;
  std::vector<Lowering> lowerings_;
  std::vector<TargetRule> rules_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
