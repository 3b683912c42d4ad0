// The standard operators that a target lacks altogether.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include "lib/targets/capabilities.h"
#include "onnxmend/target.h"

namespace onnxmend {
namespace {

constexpr Version kNever = {INT32_MAX, 0};

// Operators, and the release from which the runtime has them.
struct Arrival {
  Runtime runtime;
  Version since;
  const char* op_types;
};

constexpr const char* kContainersAndText =
    "ConcatFromSequence ImageDecoder Optional OptionalGetElement OptionalHasElement RegexFullMatch "
    "SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength "
    "SequenceMap SplitToSequence StringConcat StringNormalizer StringSplit TfIdfVectorizer";

// TensorRT's are from onnx-tensorrt's operator list and change log. OpenVINO's are measured.
constexpr Arrival kArrivals[] = {
    {Runtime::kTensorRT, {10, 0}, "CastLike Gelu Hardmax Mish"},
    {Runtime::kTensorRT, {10, 1}, "DeformConv"},
    {Runtime::kTensorRT, {10, 4}, "BlackmanWindow HammingWindow HannWindow"},
    {Runtime::kTensorRT, {10, 5}, "STFT"},
    {Runtime::kTensorRT, {10, 9}, "GroupNormalization"},
    {Runtime::kTensorRT, {10, 14}, "Attention"},
    {Runtime::kTensorRT, {10, 15}, "RMSNormalization RotaryEmbedding TensorScatter"},
    {Runtime::kTensorRT, {11, 0}, "Swish"},
    {Runtime::kTensorRT, {11, 2}, "DFT"},
    {Runtime::kTensorRT, kNever, kContainersAndText},
    {Runtime::kTensorRT, kNever,
     "AffineGrid Bernoulli BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor "
     "CausalConvWithState CenterCropPad Col2Im Compress ConvInteger CumProd Det "
     "DynamicQuantizeLinear LinearAttention MatMulInteger MaxRoiPool MaxUnpool MelWeightMatrix "
     "Multinomial NegativeLogLikelihoodLoss QLinearConv QLinearMatMul SoftmaxCrossEntropyLoss "
     "Unique"},
    {Runtime::kOpenVINO,
     {2026, 5},
     "Attention Col2Im DeformConv GroupNormalization LpPool MaxUnpool RMSNormalization "
     "RotaryEmbedding TensorScatter"},
    {Runtime::kOpenVINO, kNever, kContainersAndText},
    {Runtime::kOpenVINO, kNever,
     "Bernoulli BitCast CausalConvWithState CumProd Det LinearAttention MelWeightMatrix"},
};

}  // namespace

bool Target::Supports(std::string_view op_type) const {
  using Table = absl::flat_hash_map<std::pair<Runtime, std::string_view>, Version>;
  static const Table* const table = [] {
    auto* since = new Table;
    for (const Arrival& arrival : kArrivals) {
      for (const auto name : absl::StrSplit(arrival.op_types, ' '))
        (*since)[{arrival.runtime, {name.data(), name.size()}}] = arrival.since;
    }
    return since;
  }();
  const auto found = table->find(std::pair(runtime_, op_type));
  return found == table->end() || found->second <= version_;
}

bool CanComputeShapeWith(const Target& target, std::string_view op_type) {
  if (op_type == "GatherND" || op_type == "GatherElements")
    return !target.IsTensorRTBefore({10, 4});
  return !target.IsTensorRT() || (!op_type.starts_with("Scatter") && op_type != "OneHot");
}

}  // namespace onnxmend
