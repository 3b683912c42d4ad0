#include "onnxmend/mend.h"
#include "passes/passes.h"

namespace onnxmend {

Registry BuiltinPasses() {
  Registry registry;
  // Before the repairs. --roi-align must see the file's nodes, and none that a lowering makes.
  registry.AddPass(PinInputs());
  registry.AddPass(FreezeWeights());
  registry.AddPass(InlineFunctions());
  registry.AddPass(SetRoiAlignMode());
  registry.AddPass(ReadPoolsAsPyTorch());
  registry.AddPass(ChooseOpset());

  // Types first, since all else asks for them. The clean-up lets the later patterns see through.
  registry.AddPass(InsertCasts());
  registry.AddPass(LowerForeign());
  registry.AddPass(RemoveDeadCode());
  registry.AddPass(FoldConstants());
  registry.AddPass(RemoveNoOps());
  registry.AddPass(MergeDuplicates());
  registry.AddPass(RemoveSequences());
  registry.AddPass(UnifyIfBranches());
  registry.AddPass(DecomposeOperators());
  registry.AddPass(RewriteScatters());
  registry.AddPass(FoldShapeTensors());
  registry.AddPass(FixLiteralInputs());
  registry.AddPass(LegalizePools());
  registry.AddPass(NormalizeRoiAlign());
  registry.AddPass(SpellOutDefaults());
  registry.AddPass(MeetRestrictions());
  registry.AddPass(AvoidOptimizerFaults());
  registry.AddPass(WidenUint8());
  registry.AddPass(ComputeInFloat32());
  registry.AddPass(SupplyKernels());
  registry.AddPass(RetreatOpset());

  // Last, so that the repairs meet the forms that exporters write.
  registry.AddPass(SimplifySizes());
  registry.AddPass(ShortenChains());
  registry.AddPass(FuseLayers());
  registry.AddPass(FoldWeights());

  registry.AddPass(AnnotateShapes());
  return registry;
}

}  // namespace onnxmend
