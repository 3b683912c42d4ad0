// Attention and RotaryEmbedding, whose kernels are younger than the standard's corrections.
#include <algorithm>
#include <cmath>

#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

Detail LateSoftcap(Node node) {
  const bool hides_keys = node.input(3) || node.input(6) || node.GetInt("is_causal", 0) != 0;
  return DetailIf(node.GetFloat("softcap", 0) != 0 && (hides_keys || node.output(3)),
                  "the cap is applied after the mask, so hidden keys get a weight");
}

Detail CausalWithCounts(Node node) {
  return DetailIf(node.input(6) && node.GetInt("is_causal", 0) != 0,
                  "its diagonal starts at the first key, and does not end at the last real one");
}

Detail Windowed(Node node) {
  return DetailIf(node.FindAttribute("left_window_size") || node.FindAttribute("right_window_size"),
                  "it has a window");
}

Detail ShortMask(Node node) {
  auto size = [](Value x, int from_end) {
    return x.rank() >= from_end ? std::optional((*x.shape())[*x.rank() - from_end]) : std::nullopt;
  };
  const std::optional<Dim> covered = size(node.input(3), 1);
  const std::optional<Dim> keys = size(node.input(1), 2);
  const std::optional<Dim> past = node.input(4) ? size(node.input(4), 2) : Dim(0);
  if (node.opset() < 24 || !covered || !keys || !past || *covered == *keys + *past)
    return std::nullopt;
  // Only a cache with padding gives a reason for one; other sizes may just not be known equal.
  return DetailIf(node.input(6) || Proven(!Equal(*covered, *keys + *past)),
                  "its mask may be shorter than its keys");
}

bool HidesNoRow(Node node) {
  const std::optional<Tensor>& mask = node.input(3).constant();
  if (!mask || mask->shape().empty() || mask->size() == 0 || node.input(6)) return false;
  const double hidden = mask->dtype() == DType::kBool ? 0 : -INFINITY;
  const int64_t keys = mask->shape().back();
  // Causality leaves the first query only the first key.
  const int64_t surely_seen = node.GetInt("is_causal", 0) != 0 ? 1 : keys;
  for (int64_t row = 0; row < mask->size(); row += keys) {
    int64_t key = 0;
    while (key < surely_seen && mask->FloatAt(row + key) == hidden) ++key;
    if (key == surely_seen) return false;
  }
  return true;
}

Detail HiddenRows(Node node) {
  if ((!node.input(3) && !node.input(6)) || HidesNoRow(node)) return std::nullopt;
  return DetailIf(!IsZeroedByWhere(node.output()),
                  "a query whose keys are all masked does not give 0");
}

Detail SharedAngles(Node node) {
  const Value x = node.input(0);
  const Value angles = node.input(node.input(3) ? 3 : 1);
  if (x.rank() < 3 || angles.rank() < 2) return std::nullopt;
  const Dim length = (*x.shape())[x.rank() == 4 ? 2 : 1];
  return DetailIf(((*angles.shape())[0] == 1 && (*x.shape())[0] != 1) ||
                      ((*angles.shape())[1] == 1 && length != 1),
                  "its angles must be given for each sample and position");
}

}  // namespace

bool IsZeroedByWhere(Value value) {
  return !value.is_output() && std::ranges::all_of(value.uses(), [](Use use) {
    return use.node.Is("Where") && use.index == 2 && use.node.input(1).number() == 0.0;
  });
}

RuleDefs AttentionRules() {
  return {
      {rules::kAttentionSoftcap,
       "Attention with a soft cap and a mask",
       {"Attention"},
       LateSoftcap},
      {rules::kAttentionPaddedKeys,
       "causal Attention with nonpad_kv_seqlen",
       {"Attention"},
       CausalWithCounts},
      {rules::kAttentionWindow, "Attention with a window", {"Attention"}, Windowed},
      {rules::kAttentionShortMask,
       "Attention whose mask is shorter than its keys",
       {"Attention"},
       ShortMask},
      {rules::kAttentionHiddenRow,
       "Attention whose mask may hide every key from a query",
       {"Attention"},
       HiddenRows},
      {rules::kSharedAngles,
       "RotaryEmbedding that broadcasts its angles",
       {"RotaryEmbedding"},
       SharedAngles},
  };
}

}  // namespace onnxmend
