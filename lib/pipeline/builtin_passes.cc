#include "lib/edit/edits.h"
#include "onnxmend/mend.h"
#include "passes/passes.h"

namespace onnxmend {

Registry BuiltinPasses() {
  Registry registry;
  auto add = [&](Pass::Phase phase, std::initializer_list<Pass (*)()> makers) {
    for (const auto make : makers) {
      Pass pass = make();
      pass.phase = phase;
      pass.is_builtin = true;
      registry.AddPass(std::move(pass));
    }
  };
  using enum Pass::Phase;
  // These run once. --roi-align must see the file's nodes, and none that a lowering makes.
  add(kLower, {PinInputs, FreezeWeights, InlineFunctions, SetRoiAlignMode, ReadPoolsAsPyTorch,
               ChooseOpset});
  // Types first, since all else asks for them.
  add(kLower, {InsertCasts, LowerForeign});
  add(kSimplify, {RemoveDeadCode, FoldConstants, RemoveNoOps, MergeDuplicates, RemoveSequences,
                  UnifyIfBranches});
  add(kLegalize, {FreeBatch, LegalizeQuantization, AdaptForms, DecomposeOperators, RewriteScatters,
                  FoldShapeTensors, FixLiteralInputs, LegalizePools, NormalizeRoiAlign,
                  SpellOutDefaults, MeetRestrictions, FlattenControlFlow, AvoidOptimizerFaults,
                  WidenUint8, LowerRanks, ComputeInFloat32, SupplyKernels, RetreatOpset});
  // Last, so that the repairs meet the forms that exporters write.
  add(kOptimize, {SimplifySizes, ShortenChains, CancelTransposes, CapSuppression, FuseLayers,
                  FoldWeights, FixSizes, Fuse, ConvertPrecision, AnnotateShapes});
  return registry;
}

}  // namespace onnxmend
