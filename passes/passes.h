// The built-in passes.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend {

// cleanup/
Pass FoldConstants();
Pass RemoveNoOps();
Pass MergeDuplicates();
Pass RemoveDeadCode();
Pass AnnotateShapes();

// control_flow/
Pass UnifyIfBranches();

// decompose/
Pass DecomposeOperators();

// foreign/, with the lowerings of aten/ and custom/
Pass LowerForeign();

// legalize/
Pass PinInputs();
Pass FreezeWeights();
Pass InlineFunctions();
Pass ReadPoolsAsPyTorch();
Pass LegalizePools();
Pass ChooseOpset();
Pass FixLiteralInputs();
Pass InsertCasts();
Pass SupplyKernels();
Pass WidenUint8();
Pass ComputeInFloat32();
Pass RetreatOpset();
Pass MeetRestrictions();
Pass SpellOutDefaults();
Pass AvoidOptimizerFaults();

// roi_align/
Pass SetRoiAlignMode();
Pass NormalizeRoiAlign();

// sequences/
Pass RemoveSequences();

// shape_tensors/
Pass FoldShapeTensors();
Pass RewriteScatters();

// simplify/
Pass FoldWeights();
Pass FuseLayers();
Pass ShortenChains();
Pass SimplifySizes();

}  // namespace onnxmend
