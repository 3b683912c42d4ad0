#include "passes/passes.h"
#include "passes/shape_tensors/scatters.h"

namespace onnxmend {

Pass RewriteScatters() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  return RepairPass("rewrite-scatters",
                    "Turns masked and slice writes into Where and Concat, and spells out "
                    "reductions that the target lacks.",
                    {{{kIgnoredReduction, kRefusedReduction, kOperatorForm, kTooNew},
                      {"ScatterElements", "ScatterND"},
                      "scatter's reduction spelt out",
                      shape_tensors::WithoutReduction}},
                    {{{"ScatterND"}, "masked write made a Where", shape_tensors::MaskedWrite},
                     {{"ScatterND"}, "slice write made a Concat", shape_tensors::SliceWrite}});
}

}  // namespace onnxmend
