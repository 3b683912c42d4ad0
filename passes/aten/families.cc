#include "passes/aten/families.h"

namespace onnxmend {

void AddAtenLowerings(Lowerings& lowerings) {
  aten::AddActivations(lowerings);
  aten::AddAdvancedIndexing(lowerings);
  aten::AddArithmetic(lowerings);
  aten::AddAttention(lowerings);
  aten::AddBitwise(lowerings);
  aten::AddCasts(lowerings);
  aten::AddComparison(lowerings);
  aten::AddConvolution(lowerings);
  aten::AddCreation(lowerings);
  aten::AddDiagonals(lowerings);
  aten::AddDistances(lowerings);
  aten::AddDropout(lowerings);
  aten::AddEmbedding(lowerings);
  aten::AddJoining(lowerings);
  aten::AddLinearSystems(lowerings);
  aten::AddLosses(lowerings);
  aten::AddNormalization(lowerings);
  aten::AddPadding(lowerings);
  aten::AddPooling(lowerings);
  aten::AddProducts(lowerings);
  aten::AddRearranging(lowerings);
  aten::AddRecurrent(lowerings);
  aten::AddSampling(lowerings);
  aten::AddScalars(lowerings);
  aten::AddScans(lowerings);
  aten::AddScattering(lowerings);
  aten::AddSearching(lowerings);
  aten::AddSelecting(lowerings);
  aten::AddSorting(lowerings);
  aten::AddSpecialFunctions(lowerings);
  aten::AddSpectral(lowerings);
  aten::AddSplitting(lowerings);
  aten::AddStatistics(lowerings);
  aten::AddTotals(lowerings);
  aten::AddUnary(lowerings);
  aten::AddUpsampling(lowerings);
  aten::AddViews(lowerings);

  aten::AddAliases(lowerings);
}

}  // namespace onnxmend
