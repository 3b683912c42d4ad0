// Repairs that keep the target's kernels for Attention and RotaryEmbedding.
#include <cmath>

#include "passes/legalize/remedies.h"

namespace onnxmend::legalize {

Outcome ZeroHiddenRows(Node node, Builder& b) {
  const Value query = node.input(0);
  const Value mask = node.input(3);
  const bool is_joined = RankOf(query) == 3;
  const bool varies_by_head = mask && RankOf(mask) >= 3 && DimsOf(mask).at(RankOf(mask) - 3) != 1;
  if (!mask || node.input(6) || node.output(3) || (is_joined && varies_by_head) ||
      RankOf(mask) == 0)
    return b.InlineDefinition(node);

  Value visible = TypeOf(mask) == DType::kBool ? mask : ~b.Equal(mask, -INFINITY);
  if (node.GetInt("is_causal", 0) != 0) {
    Value places = b.Unsqueeze(b.Arange(b.SizeOf(query, -2)), {1});
    if (node.input(4)) places = places + b.SizeOf(node.input(4), 2);
    visible = visible & (b.Arange(b.SizeOf(mask, -1)) <= places);
  }
  Value hidden = b.Reduce("ReduceSum", b.Cast(visible, DType::kInt32), {-1}, true) < 1;
  if (is_joined && RankOf(hidden) == 4) hidden = b.Squeeze(hidden, {1});
  Values results = b.Recompute(node, node.inputs());
  results[0] = b.Where(hidden, 0, results[0]);
  return results;
}

Outcome ExpandAngles(Node node, Builder& b) {
  const Value x = node.input(0);
  const Value sizes = b.Vector({b.SizeOf(x, 0), b.SizeOf(x, RankOf(x) == 4 ? 2 : 1)});
  Values inputs = node.inputs();
  if (node.input(3)) {
    inputs[3] = b.Expand(inputs[3], {sizes});
  } else {
    for (const int i : {1, 2}) inputs[i] = b.Expand(inputs[i], {sizes, 1});
  }
  return b.Recompute(node, inputs);
}

}  // namespace onnxmend::legalize
