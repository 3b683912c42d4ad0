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
Pass FlattenControlFlow();
Pass UnifyIfBranches();

// conversions/
Pass LowerRanks();
Pass WidenUint8();

// decompose/
Pass DecomposeOperators();

// fixed_size/
Pass FixSizes();

// forms/
Pass AdaptForms();

// foreign/, with the lowerings of aten/ and custom/
Pass LowerForeign();

// fuse/
Pass Fuse();

// legalize/
Pass ReadPoolsAsPyTorch();
Pass LegalizePools();
Pass FixLiteralInputs();
Pass InsertCasts();
Pass SupplyKernels();
Pass ComputeInFloat32();
Pass RetreatOpset();
Pass MeetRestrictions();
Pass SpellOutDefaults();
Pass AvoidOptimizerFaults();

// precision/
Pass ConvertPrecision();

// prepare/
Pass PinInputs();
Pass FreezeWeights();
Pass InlineFunctions();
Pass ChooseOpset();

// quantized/
Pass LegalizeQuantization();

// roi_align/
Pass SetRoiAlignMode();
Pass NormalizeRoiAlign();

// sequences/
Pass RemoveSequences();

// shape_tensors/
Pass FoldShapeTensors();
Pass RewriteScatters();

// simplify/
Pass CancelTransposes();
Pass CapSuppression();
Pass FoldWeights();
Pass FuseLayers();
Pass ShortenChains();
Pass SimplifySizes();

}  // namespace onnxmend
