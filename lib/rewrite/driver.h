#pragma once

#include <functional>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "lib/ir/storage.h"
#include "onnxmend/pass.h"

namespace onnxmend {

enum class WalkOrder : uint8_t {
  kSubgraphsFirst,
  kHoldersFirst,
  // Likewise, and not into a holder that has declined. Inside a pattern, whose root will then
  // decline as well, that would double the time with each level of nesting.
  kHoldersOrNothing,
};

struct Walk {
  const Options& options;
  const Patterns& patterns;
  WalkOrder order = WalkOrder::kSubgraphsFirst;
  // These hear the description of each rewrite, and of each pattern that threw a std::logic_error.
  std::function<void(std::string_view)> on_rewrite;
  std::function<void(Node, std::string_view)> on_bug;
};

// See PassContext::Apply.
absl::StatusOr<bool> ApplyPatterns(Model& model, const Walk& walk);
absl::StatusOr<bool> ApplyPatterns(GraphImpl& graph, const Walk& walk);

// Calls a pattern. The exceptions that the released API lets it decline with become a Declined.
Outcome CallPattern(absl::FunctionRef<Outcome()> pattern);

// Runs `job` on a copy of the node, and then discards the copy and all that was built.
void Rehearse(Node node, const Options& options, const std::function<void(Node, Builder&)>& job);

}  // namespace onnxmend
