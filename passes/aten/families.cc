#include "passes/aten/families.h"

namespace onnxmend {

void AddAtenLowerings(Lowerings& lowerings) {
  aten::AddActivations(lowerings);
  aten::AddAdvancedIndexing(lowerings);
  aten::AddArithmetic(lowerings);
  aten::AddBitwise(lowerings);
  aten::AddCasts(lowerings);
  aten::AddComparison(lowerings);
  aten::AddCreation(lowerings);
  aten::AddPadding(lowerings);
  aten::AddPooling(lowerings);
  aten::AddSampling(lowerings);
  aten::AddScalars(lowerings);
  aten::AddScans(lowerings);
  aten::AddSearching(lowerings);
  aten::AddSorting(lowerings);
  aten::AddSpecialFunctions(lowerings);
  aten::AddSplitting(lowerings);
  aten::AddStatistics(lowerings);
  aten::AddTotals(lowerings);
  aten::AddUnary(lowerings);

  aten::AddAliases(lowerings);
}

}  // namespace onnxmend
