#include "onnxmend/mend.h"
#include "passes/passes.h"

namespace onnxmend {

Registry BuiltinPasses() {
  Registry registry;
  // Before the repairs. --roi-align must see the file's nodes, and none that a lowering makes.
  registry.Add(PinInputs());
  registry.Add(FreezeWeights());
  registry.Add(InlineFunctions());
  registry.Add(SetRoiAlignMode());
  registry.Add(ReadPoolsAsPyTorch());
  registry.Add(ChooseOpset());

  // Types first, since all else asks for them. The clean-up lets the later patterns see through.
  registry.Add(InsertCasts());
  registry.Add(LowerForeign());
  registry.Add(RemoveDeadCode());
  registry.Add(FoldConstants());
  registry.Add(RemoveNoOps());
  registry.Add(MergeDuplicates());
  registry.Add(RemoveSequences());
  registry.Add(UnifyIfBranches());
  registry.Add(DecomposeOperators());
  registry.Add(RewriteScatters());
  registry.Add(FoldShapeTensors());
  registry.Add(FixLiteralInputs());
  registry.Add(LegalizePools());
  registry.Add(NormalizeRoiAlign());
  registry.Add(SpellOutDefaults());
  registry.Add(MeetRestrictions());
  registry.Add(WidenUint8());
  registry.Add(ComputeInFloat32());
  registry.Add(SupplyKernels());
  registry.Add(RetreatOpset());

  // Last, so that the repairs meet the forms that exporters write.
  registry.Add(SimplifySizes());
  registry.Add(ShortenChains());
  registry.Add(FuseLayers());
  registry.Add(FoldWeights());

  registry.Add(AnnotateShapes());
  return registry;
}

}  // namespace onnxmend
