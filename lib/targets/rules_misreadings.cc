// Where a target loads the model, and computes something else.
#include <fmt/format.h>

#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

Detail SlicesShape(Node node) {
  return DetailIf(node.GetInt("start", 0) != 0 || node.FindAttribute("end"),
                  "its start and end are ignored");
}

Detail ReducesNothing(Node node) {
  const bool has_no_axes = !node.input(1) || node.input(1).shape() == Shape{0};
  return DetailIf(has_no_axes && node.GetInt("noop_with_empty_axes", 0) != 0,
                  "it would sum over all axes, and not over none");
}

Detail RenamedMode(Node node) {
  const std::string mode = node.GetString("mode", "");
  return DetailIf(mode == "linear" || mode == "cubic",
                  fmt::format("its mode '{0}' is known only as 'bi{0}'", mode));
}

Detail BatchFirst(Node node) {
  return DetailIf(node.GetInt("layout", 0) != 0, "its layout puts the batch first");
}

Detail Seeded(Node node) {
  return DetailIf(node.FindAttribute("seed") != nullptr, "its seed is ignored");
}

Detail SortsIntegers(Node node) {
  return DetailIf(IsInteger(node.input(0).dtype()), "integers beyond 2^24 are rounded");
}

Detail ManyCandidates(Node node) {
  const Value scores = node.input(1);
  if (scores.rank() == 3 && (*scores.shape())[1] != 1)
    return "it orders its result by score, and not by class first";
  return DetailIf(scores.rank() != 3 || !Proven(AtLeast(2000, (*scores.shape())[2])),
                  "it sees only the best 5000 boxes of an image (2000 on SM 5.3 and 6.2)");
}

}  // namespace

RuleDefs MisreadingRules() {
  return {
      {rules::kShapeRange, "Shape with a start or an end", {"Shape"}, SlicesShape},
      {rules::kEmptyReduction, "ReduceSum over no axes", {"ReduceSum"}, ReducesNothing},
      {rules::kGridSampleMode,
       "GridSample with a mode of opset 20, which TensorRT runs as nearest",
       {"GridSample"},
       RenamedMode},
      {rules::kRecurrentLayout,
       "recurrent layer with the batch first",
       {"GRU", "LSTM", "RNN"},
       BatchFirst},
      {"ignored-seed",
       "random operator with a seed",
       {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"},
       Seeded},
      {"integer-top-k", "TopK that sorts integers as floats", {"TopK"}, SortsIntegers},
      {"suppression-limits",
       "NonMaxSuppression with many boxes or classes",
       {"NonMaxSuppression"},
       ManyCandidates},
  };
}

}  // namespace onnxmend
