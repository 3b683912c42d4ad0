#include "passes/forms/forms.h"
#include "passes/passes.h"

namespace onnxmend {

Pass AdaptForms() {
  using namespace forms;  // NOLINT(google-build-using-namespace)
  RepairDefs repairs;
  for (auto family : {ArgumentRepairs, AxisRepairs, RankRepairs, OperandRepairs, WindowRepairs})
    std::ranges::move(family(), std::back_inserter(repairs));
  return RepairPass(
      "adapt-forms",
      "Calls an operator with other arguments, axes or ranks, where the target has it only so.",
      std::move(repairs));
}

}  // namespace onnxmend
