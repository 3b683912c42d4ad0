#include "onnxmend/target.h"

#include <algorithm>
#include <array>
#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/targets/capabilities.h"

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
    {Runtime::kOnnxRuntime, {1, 32}, 7, 28, 14},
    {Runtime::kTensorRT, {8, 6}, 9, 17, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 0}, 9, 20, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 6}, 9, 22, kAnyIrVersion},
    {Runtime::kTensorRT, {10, 15}, 9, 24, kAnyIrVersion},
    {Runtime::kTensorRT, {11, 5}, 9, 25, kAnyIrVersion},
    {Runtime::kOpenVINO, {2022, 1}, 1, 16, kAnyIrVersion},
    {Runtime::kOpenVINO, {2025, 4}, 1, 23, kAnyIrVersion},
    {Runtime::kOpenVINO, {2026, 5}, 1, 24, kAnyIrVersion},
});

struct Family {
  std::string_view name;
  Runtime runtime;
  Version unless_stated;
};

constexpr auto kFamilies = std::to_array<Family>({{"onnxruntime", Runtime::kOnnxRuntime, {1, 26}},
                                                  {"tensorrt", Runtime::kTensorRT, {10, 15}},
                                                  {"openvino", Runtime::kOpenVINO, {2026, 5}}});

// The releases that the manual speaks of. A later one is taken to be like the last.
struct Series {
  std::string_view name;
  int first_minor;
  int last_minor;
};

constexpr auto kSeries = std::to_array<Series>({{"onnxruntime-1", 7, 32},
                                                {"tensorrt-8", 6, 6},
                                                {"tensorrt-10", 0, 16},
                                                {"tensorrt-11", 0, 5},
                                                {"openvino-2022", 1, 3},
                                                {"openvino-2023", 0, 3},
                                                {"openvino-2024", 0, 6},
                                                {"openvino-2025", 0, 4},
                                                {"openvino-2026", 0, 5}});

const Release* FindRelease(const Target& target) {
  const Release* found = nullptr;
  for (const Release& release : kReleases) {
    if (release.runtime == target.runtime() && release.since <= target.version()) found = &release;
  }
  return found;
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

int64_t MaxIrVersion(const Target& target) { return FindRelease(target)->max_ir_version; }
bool TakesFunctions(const Target& target) {
  return target.runtime() != Runtime::kOpenVINO && !target.IsTensorRTBefore({10, 0});
}
bool NeedsEqualBranchRanks(const Target& target) { return !target.IsOnnxRuntime(); }
bool NeedsEqualBranchShapes(const Target& target) { return target.IsTensorRTBefore({10, 11}); }

std::vector<Target> KnownReleases() {
  std::vector<Target> targets;
  for (const Series& series : kSeries) {
    for (int minor = series.first_minor; minor <= series.last_minor; ++minor)
      targets.push_back(*Target::Parse(fmt::format("{}.{}", series.name, minor)));
  }
  return targets;
}

}  // namespace onnxmend
