#include <algorithm>

#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

// In nodes that are passed by.
constexpr int64_t kInference = 8;
constexpr int64_t kForAnyModel = 4096 * kInference;
constexpr int64_t kForEachNode = 8 * kInference;
constexpr int64_t kForEachIf = 32 * kInference;

}  // namespace

size_t SizeWithSubgraphs(Node node) {
  size_t size = 1;
  for (Graph subgraph : node.subgraphs()) size += subgraph.AllNodes().size();
  return size;
}

SearchBudget SearchBudget::Unlimited() {
  SearchBudget budget{Graph()};
  budget.left_ = INT64_MAX;
  return budget;
}

void SearchBudget::Renew() {
  if (!left_) left_ = kForAnyModel + kForEachNode * std::ssize(graph_.AllNodes());
  left_ = std::max(*left_, kForEachIf);
  ran_out_ = false;
}

bool SearchBudget::Infer(Node node) {
  return Spend(kInference * static_cast<int64_t>(SizeWithSubgraphs(node)));
}

bool SearchBudget::PassBy() { return Spend(1); }

bool SearchBudget::Spend(int64_t cost) {
  ran_out_ = ran_out_ || cost > left_.value();
  if (!ran_out_) *left_ -= cost;
  return !ran_out_;
}

}  // namespace onnxmend::control_flow
