#include "onnxmend/target.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace onnxmend {
namespace {

// A release stands for all versions up to the next row.
struct Release {
  Runtime runtime;
  Version since;
  int min_opset;
  int max_opset;
  int64_t max_ir_version;
};

constexpr int64_t kAnyIrVersion = INT64_MAX;

constexpr auto kReleases = std::to_array<Release>({
    {Runtime::kOnnxRuntime, {1, 7}, 7, 13, 7},
    {Runtime::kOnnxRuntime, {1, 8}, 7, 14, 7},
    {Runtime::kOnnxRuntime, {1, 9}, 7, 15, 8},
    {Runtime::kOnnxRuntime, {1, 11}, 7, 16, 8},
    {Runtime::kOnnxRuntime, {1, 12}, 7, 17, 8},
    {Runtime::kOnnxRuntime, {1, 14}, 7, 18, 8},
    {Runtime::kOnnxRuntime, {1, 15}, 7, 19, 8},
    {Runtime::kOnnxRuntime, {1, 16}, 7, 19, 9},
    {Runtime::kOnnxRuntime, {1, 17}, 7, 20, 9},
    {Runtime::kOnnxRuntime, {1, 18}, 7, 21, 10},
    {Runtime::kOnnxRuntime, {1, 21}, 7, 22, 10},
    {Runtime::kOnnxRuntime, {1, 23}, 7, 23, 11},
    {Runtime::kOnnxRuntime, {1, 24}, 7, 25, 13},
    {Runtime::kOnnxRuntime, {1, 25}, 7, 26, 13},
    {Runtime::kTensorRT, {8, 6}, 9, 17, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 0}, 9, 20, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 6}, 9, 22, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 15}, 9, 24, kAnyIrVersion},
    {Runtime::kTensorRT, {11, 5}, 9, 25, kAnyIrVersion},
    {Runtime::kOpenVINO, {2022, 1}, 1, 16, kAnyIrVersion},
    {Runtime::kOpenVINO, {2025, 4}, 1, 23, kAnyIrVersion},
});

struct Family {
  std::string_view name;
  Runtime runtime;
  Version unless_stated;
};

constexpr auto kFamilies = std::to_array<Family>({{"onnxruntime", Runtime::kOnnxRuntime, {1, 26}},
                                                  {"tensorrt", Runtime::kTensorRT, {10, 15}},
                                                  {"openvino", Runtime::kOpenVINO, {2025, 4}}});

const Release* FindRelease(const Target& target) {
  const Release* found = nullptr;
  for (const Release& release : kReleases) {
    if (release.runtime == target.runtime() && release.since <= target.version()) found = &release;
  }
  return found;
}

constexpr Version kNever = {INT32_MAX, 0};

// The version from which TensorRT has an operator.
Version InTensorRTSince(std::string_view op_type) {
  static constexpr auto kLate =
      std::to_array<std::pair<std::string_view, Version>>({{"CastLike", {10, 0}},
                                                           {"Gelu", {10, 0}},
                                                           {"Hardmax", {10, 0}},
                                                           {"Mish", {10, 0}},
                                                           {"DeformConv", {10, 1}},
                                                           {"BlackmanWindow", {10, 4}},
                                                           {"HammingWindow", {10, 4}},
                                                           {"HannWindow", {10, 4}},
                                                           {"STFT", {10, 5}},
                                                           {"GroupNormalization", {10, 9}},
                                                           {"Attention", {10, 14}},
                                                           {"RMSNormalization", {10, 15}},
                                                           {"RotaryEmbedding", {10, 15}},
                                                           {"TensorScatter", {10, 15}},
                                                           {"Swish", {11, 0}},
                                                           {"DFT", {11, 2}}});
  static constexpr auto kMissing = std::to_array<std::string_view>({"AffineGrid",
                                                                    "Bernoulli",
                                                                    "BitShift",
                                                                    "CenterCropPad",
                                                                    "Col2Im",
                                                                    "Compress",
                                                                    "ConcatFromSequence",
                                                                    "ConvInteger",
                                                                    "Det",
                                                                    "DynamicQuantizeLinear",
                                                                    "ImageDecoder",
                                                                    "MatMulInteger",
                                                                    "MaxRoiPool",
                                                                    "MaxUnpool",
                                                                    "MelWeightMatrix",
                                                                    "Multinomial",
                                                                    "NegativeLogLikelihoodLoss",
                                                                    "QLinearConv",
                                                                    "QLinearMatMul",
                                                                    "RegexFullMatch",
                                                                    "SoftmaxCrossEntropyLoss",
                                                                    "SplitToSequence",
                                                                    "TfIdfVectorizer",
                                                                    "Unique"});
  for (std::string_view prefix : {"Sequence", "Optional", "String", "Bitwise"}) {
    if (op_type.starts_with(prefix)) return kNever;
  }
  for (auto [name, since] : kLate) {
    if (name == op_type) return since;
  }
  return std::ranges::count(kMissing, op_type) > 0 ? kNever : Version();
}

}  // namespace

absl::StatusOr<Target> Target::Parse(std::string_view text) {
  const std::vector<std::string> words = absl::StrSplit(std::string(text), absl::ByAnyChar("-."));
  const auto* family = std::ranges::find(kFamilies, words.front(), &Family::name);
  Target target;
  if (family != kFamilies.end()) {
    target.runtime_ = family->runtime;
    target.version_ = family->unless_stated;
  }
  const bool has_version = words.size() == 3 &&
                           absl::SimpleAtoi(words[1], &target.version_.major) &&
                           absl::SimpleAtoi(words[2], &target.version_.minor);
  if (family == kFamilies.end() || (words.size() > 1 && !has_version)) {
    return absl::InvalidArgumentError(
        fmt::format("there is no target '{}'; use onnxruntime, tensorrt or openvino, each with an "
                    "optional -X.Y",
                    text));
  }
  if (FindRelease(target)) return target;
  const Version oldest = std::ranges::find(kReleases, target.runtime_, &Release::runtime)->since;
  return absl::InvalidArgumentError(fmt::format("the oldest {} that is known is {}.{}",
                                                family->name, oldest.major, oldest.minor));
}

std::string Target::name() const {
  return fmt::format("{}-{}.{}", std::ranges::find(kFamilies, runtime_, &Family::runtime)->name,
                     version_.major, version_.minor);
}

int Target::min_opset() const { return FindRelease(*this)->min_opset; }
int Target::max_opset() const { return FindRelease(*this)->max_opset; }
int64_t Target::max_ir_version() const { return FindRelease(*this)->max_ir_version; }
bool Target::takes_functions() const { return !IsTensorRTBefore({10, 0}); }
bool Target::needs_equal_branch_ranks() const { return !IsOnnxRuntime(); }
bool Target::needs_equal_branch_shapes() const { return IsTensorRTBefore({10, 11}); }

bool Target::Supports(std::string_view op_type) const {
  return !IsTensorRTBefore(InTensorRTSince(op_type));
}

bool Target::CanComputeShapeWith(std::string_view op_type) const {
  if (op_type == "GatherND" || op_type == "GatherElements") return !IsTensorRTBefore({10, 4});
  return !IsTensorRT() || (!op_type.starts_with("Scatter") && op_type != "OneHot");
}

}  // namespace onnxmend
