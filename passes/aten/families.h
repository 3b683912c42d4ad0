// One file to a family of ATen operators.
#pragma once

#include "passes/foreign/lowerings.h"

namespace onnxmend::aten {

void AddActivations(Lowerings& lowerings);
void AddAdvancedIndexing(Lowerings& lowerings);
void AddArithmetic(Lowerings& lowerings);
void AddAttention(Lowerings& lowerings);
void AddBitwise(Lowerings& lowerings);
void AddCasts(Lowerings& lowerings);
void AddComparison(Lowerings& lowerings);
void AddConvolution(Lowerings& lowerings);
void AddCreation(Lowerings& lowerings);
void AddDiagonals(Lowerings& lowerings);
void AddDistances(Lowerings& lowerings);
void AddDropout(Lowerings& lowerings);
void AddEmbedding(Lowerings& lowerings);
void AddJoining(Lowerings& lowerings);
void AddLinearSystems(Lowerings& lowerings);
void AddLosses(Lowerings& lowerings);
void AddNormalization(Lowerings& lowerings);
void AddPadding(Lowerings& lowerings);
void AddPooling(Lowerings& lowerings);
void AddProducts(Lowerings& lowerings);
void AddRearranging(Lowerings& lowerings);
void AddRecurrent(Lowerings& lowerings);
void AddSampling(Lowerings& lowerings);
void AddScalars(Lowerings& lowerings);
void AddScans(Lowerings& lowerings);
void AddScattering(Lowerings& lowerings);
void AddSearching(Lowerings& lowerings);
void AddSelecting(Lowerings& lowerings);
void AddSorting(Lowerings& lowerings);
void AddSpecialFunctions(Lowerings& lowerings);
void AddSpectral(Lowerings& lowerings);
void AddSplitting(Lowerings& lowerings);
void AddStatistics(Lowerings& lowerings);
void AddTotals(Lowerings& lowerings);
void AddUnary(Lowerings& lowerings);
void AddUpsampling(Lowerings& lowerings);
void AddViews(Lowerings& lowerings);

// After all the others.
void AddAliases(Lowerings& lowerings);

}  // namespace onnxmend::aten
