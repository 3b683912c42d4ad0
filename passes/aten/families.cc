#include "passes/aten/families.h"

namespace onnxmend {

void AddAtenLowerings(Lowerings& lowerings) {
  aten::AddAdvancedIndexing(lowerings);
  aten::AddPadding(lowerings);
  aten::AddPooling(lowerings);
  aten::AddSampling(lowerings);
  aten::AddSplitting(lowerings);
}

}  // namespace onnxmend
