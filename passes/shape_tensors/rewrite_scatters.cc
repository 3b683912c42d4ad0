#include "passes/passes.h"
#include "passes/shape_tensors/scatters.h"

namespace onnxmend {

Pass RewriteScatters() {
  return PatternPass("rewrite-scatters",
                     "Turns masked and slice writes into Where and Concat, and spells out "
                     "reductions that the target lacks.",
                     {{{"ScatterND"}, "masked write made a Where", shape_tensors::MaskedWrite},
                      {{"ScatterND"}, "slice write made a Concat", shape_tensors::SliceWrite},
                      {{"ScatterElements", "ScatterND"},
                       "scatter's reduction spelt out",
                       shape_tensors::WithoutReduction}});
}

}  // namespace onnxmend
