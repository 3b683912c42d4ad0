// The foreign nodes that stay.
#include <algorithm>
#include <set>

#include <absl/strings/str_split.h>

#include "lib/rewrite/foreign.h"
#include "passes/foreign/arguments.h"

namespace onnxmend {
namespace {

// From get_all_opkernel_def() of ONNX Runtime 1.26: the CPU provider's kernels in com.microsoft.
constexpr const char* kContributedKernels =
    "Attention AttnLSTM BeamSearch BiasGelu BifurcationDetector CDist CausalConvWithState "
    "ConvTransposeWithDynamicPads CropAndResize DecoderMaskedMultiHeadAttention DequantizeLinear "
    "DynamicQuantizeLSTM DynamicQuantizeMatMul DynamicTimeWarping EmbedLayerNormalization "
    "ExpandDims FastGelu FusedConv FusedGemm FusedMatMul GatherBlockQuantized GatherND Gelu "
    "GreedySearch GridSample GroupQueryAttention Inverse LinearAttention MatMulBnb4 MatMulFpQ4 "
    "MatMulInteger16 MatMulIntegerToFloat MatMulNBits MaxpoolWithMask MoE MultiHeadAttention "
    "MurmurHash3 NGramRepeatBlock NhwcMaxPool Pad QAttention QEmbedLayerNormalization QGemm "
    "QLinearAdd QLinearAveragePool QLinearConcat QLinearConv QLinearGlobalAveragePool "
    "QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearSoftmax QLinearWhere QMoE QuantizeLinear "
    "QuickGelu Range RotaryEmbedding SampleOp Sampling SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization SparseAttention SparseToDenseMatMul Tokenizer "
    "TransposeMatMul Trilu UnfoldTensor Unique WhisperBeamSearch WordConvEmbedding";

}  // namespace

bool IsKept(Node node, const Options& options) {
  if (node.schema() || node.callee()) return false;
  const std::string domain = std::string(node.domain()) + "::";
  const std::string qualified = QualifiedName(node);
  return std::ranges::any_of(options.keep, [&](const std::string& name) {
    return name == qualified || name == domain + std::string(node.op_type()) ||
           name == domain + "*" || name == qualified.substr(0, qualified.find("::")) + "::*";
  });
}

bool IsNative(Node node, const Target& target) {
  static const std::set<std::string> kKernels = absl::StrSplit(kContributedKernels, ' ');
  if (!target.IsOnnxRuntime()) return false;
  return node.domain() == "com.microsoft.nchwc" ||
         (node.domain() == "com.microsoft" && kKernels.contains(std::string(node.op_type())));
}

}  // namespace onnxmend
