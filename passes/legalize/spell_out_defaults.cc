// Where the target's default differs from the standard's, the standard's is written out.
#include <limits>

#include "passes/passes.h"

namespace onnxmend {
namespace {

// TensorRT's default of 0 drops boxes whose score is negative.
Outcome ScoreThreshold(Node node, Builder& b) {
  if (!b.target().IsTensorRT() || node.input(4)) return NoMatch();
  if (!node.input(2)) node.SetInput(2, b.Vector({0}));
  if (!node.input(3)) node.SetInput(3, b.Cast(Ints{0}, DType::kFloat32));
  node.SetInput(4, b.Constant(Tensor::FromFloats(DType::kFloat32, {1},
                                                 {std::numeric_limits<float>::lowest()})));
  return Updated();
}

}  // namespace

Pass SpellOutDefaults() {
  return PatternPass(
      "spell-out-defaults", "Writes out what the target would otherwise read differently.",
      {{{"NonMaxSuppression"}, "NonMaxSuppression given its score threshold", ScoreThreshold}});
}

}  // namespace onnxmend
