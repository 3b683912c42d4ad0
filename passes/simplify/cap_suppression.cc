// Detectors keep `nms(boxes)[:100]`, and export an NMS without a limit. It compares each box with
// all that it has kept so far, so stopping at 100 saves most of its time.
#include "passes/fixed_size/demand.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

// The limit holds for each class, and no class can have more than k of the first k rows.
Outcome StopAtWhatIsRead(Node nms, Builder& b) {
  const std::optional<Ints> limit = nms.input(2).ints();
  if (!limit || limit->size() != 1 || nms.output().use_count() == 0) return NoMatch();
  const int64_t read =
      fixed_size::Demand(nms.output(), 0, false).value_or(0).constant().value_or(0);
  if (read < 1 || read >= limit->front()) return NoMatch();
  nms.SetInput(
      2, b.Constant(Tensor::FromInts(DType::kInt64, nms.input(2).constant()->shape(), {read})));
  return Updated();
}

}  // namespace

Pass CapSuppression() {
  return PatternPass(
      "cap-suppression", "Has NonMaxSuppression stop at the number of boxes that the model reads.",
      {{{"NonMaxSuppression"}, "NMS stopped at the boxes that are read", StopAtWhatIsRead}});
}

}  // namespace onnxmend
