// Where a target loads the model, and computes something else.
#include <fmt/format.h>

#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

Detail SlicesShape(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("start", 0) != 0 || node.FindAttribute("end"),
                  "its start and end are ignored");
}

Detail ReducesNothing(Node node, const Survey& /*unused*/) {
  const bool has_no_axes = !node.input(1) || node.input(1).shape() == Shape{0};
  return DetailIf(has_no_axes && node.GetInt("noop_with_empty_axes", 0) != 0,
                  "it would sum over all axes, and not over none");
}

Detail RenamedMode(Node node, const Survey& /*unused*/) {
  const std::string mode = node.GetString("mode", "");
  return DetailIf(mode == "linear" || mode == "cubic",
                  fmt::format("its mode '{0}' is known only as 'bi{0}'", mode));
}

Detail BatchFirst(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("layout", 0) != 0, "its layout puts the batch first");
}

Detail Seeded(Node node, const Survey& /*unused*/) {
  return DetailIf(node.FindAttribute("seed") != nullptr, "its seed is ignored");
}

Detail SortsIntegers(Node node, const Survey& /*unused*/) {
  return DetailIf(IsInteger(node.input(0).dtype()), "integers beyond 2^24 are rounded");
}

Detail ManyCandidates(Node node, const Survey& /*unused*/) {
  const Value scores = node.input(1);
  if (scores.rank() == 3 && (*scores.shape())[1] != 1)
    return "it orders its result by score, and not by class first";
  return DetailIf(scores.rank() != 3 || !Proven(AtLeast(2000, (*scores.shape())[2])),
                  "it sees only the best 5000 boxes of an image (2000 on SM 5.3 and 6.2)");
}

Detail UncountedScan(Node node, const Survey& /*unused*/) {
  return DetailIf(!node.input(0) && node.num_outputs() > node.num_inputs() - 2,
                  "without a trip count, its stacked results get length 1024");
}

}  // namespace

void AddMisreadingRules(Rules& rules) {
  const Reaction misreads = {OnTensorRT, kParser, "", Severity::kMisread};
  const Reaction old_misreads = {OnTensorRTBefore<10, 0>, kParser, "", Severity::kMisread};
  AddRule(rules,
          {.id = "shape-range",
           .title = "Shape with a start or an end",
           .op_types = {"Shape"},
           .check_node = SlicesShape},
          {old_misreads});
  AddRule(rules,
          {.id = "empty-reduction",
           .title = "ReduceSum over no axes",
           .op_types = {"ReduceSum"},
           .check_node = ReducesNothing},
          {old_misreads});
  AddRule(rules,
          {.id = "grid-sample-mode",
           .title = "GridSample with a mode of opset 20, which TensorRT runs as nearest",
           .op_types = {"GridSample"},
           .check_node = RenamedMode},
          {{OnTensorRT, kParser, "", Severity::kMisread, OnTensorRTBefore<11, 2>},
           UntilFixed(
               OpenVINORefuses("is not a member of enum op::v9::GridSample::InterpolationMode"))});
  AddRule(rules,
          {.id = "recurrent-layout",
           .title = "recurrent layer with the batch first",
           .op_types = {"GRU", "LSTM", "RNN"},
           .check_node = BatchFirst},
          {{OnOnnxRuntime, kOnnxRuntimeRun,
            "Batchwise recurrent operations (layout == 1) are not supported"},
           misreads,
           UntilFixed(OpenVINOMisreads())});
  AddRule(rules,
          {.id = "uncounted-scan",
           .title = "Loop that stacks results without a trip count",
           .op_types = {"Loop"},
           .check_node = UncountedScan},
          {misreads});
  AddRule(rules,
          {.id = "ignored-seed",
           .title = "random operator with a seed",
           .op_types = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"},
           .check_node = Seeded},
          {AsWarning({OnTensorRT, kOperatorList})});
  AddRule(rules,
          {.id = "integer-top-k",
           .title = "TopK that sorts integers as floats",
           .op_types = {"TopK"},
           .check_node = SortsIntegers},
          {AsWarning(old_misreads)});
  AddRule(rules,
          {.id = "suppression-limits",
           .title = "NonMaxSuppression with many boxes or classes",
           .op_types = {"NonMaxSuppression"},
           .check_node = ManyCandidates},
          {AsWarning({OnTensorRT, kHeader})});
}

}  // namespace onnxmend
