#include "lib/verify/compare.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace onnxmend {
namespace {

constexpr Tolerance kForFloat32 = {1e-4, 1e-3};
constexpr Tolerance kForFloat16 = {1e-2, 1e-2};
constexpr Tolerance kForBFloat16 = {2e-2, 2e-2};

// Only what nodes compute on counts, since narrow weights may just be widened.
bool ComputesIn(const Model& model, DType dtype) {
  return std::ranges::any_of(model.graph().AllNodes(), [&](Node node) {
    return !node.Is("Constant") && node.output().dtype() == dtype;
  });
}

std::string TypeOf(const std::vector<Tensor>& tensors) {
  if (tensors.size() != 1) return fmt::format("{} tensors", tensors.size());
  return fmt::format("{}[{}]", Name(tensors[0].dtype()), fmt::join(tensors[0].shape(), ", "));
}

std::string ElementAt(const Tensor& tensor, int64_t index) {
  return IsFloat(tensor.dtype()) ? fmt::format("{:.7g}", tensor.FloatAt(index))
                                 : std::to_string(tensor.IntAt(index));
}

Ints PositionOf(int64_t index, const Ints& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = index % shape[axis];
  return position;
}

// Raises the errors in `result`, and returns what differs.
std::string CompareElements(const Tensor& expected, const Tensor& actual, Tolerance tolerance,
                            Comparison& result) {
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape())
    return fmt::format("{} instead of {}", TypeOf({actual}), TypeOf({expected}));
  if (expected == actual) return "";
  if (!expected.is_numeric()) return "other values";

  const bool is_float = IsFloat(expected.dtype());
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double a = expected.FloatAt(i);
    const double b = actual.FloatAt(i);
    const bool same = is_float ? a == b || (std::isnan(a) && std::isnan(b))
                               : expected.IntAt(i) == actual.IntAt(i);
    if (same) continue;
    const bool is_finite = std::isfinite(a) && std::isfinite(b);
    const double error = is_finite ? std::abs(a - b) : INFINITY;
    result.max_absolute_error = std::max(result.max_absolute_error, error);
    if (a != 0) {
      result.max_relative_error =
          std::max(result.max_relative_error, is_finite ? error / std::abs(a) : error);
    }
    if (is_float && is_finite && error <= tolerance.absolute + tolerance.relative * std::abs(a))
      continue;
    if (count++ == 0) first = i;
  }
  if (count == 0) return "";
  return fmt::format("{} of {} differ; [{}] is {}, not {}", count, expected.size(),
                     fmt::join(PositionOf(first, expected.shape()), ", "), ElementAt(actual, first),
                     ElementAt(expected, first));
}

}  // namespace

Tolerance ChooseTolerance(const VerifyOptions& options, const Model& reference) {
  Tolerance usual = kForFloat32;
  if (ComputesIn(reference, DType::kFloat16)) usual = kForFloat16;
  if (ComputesIn(reference, DType::kBFloat16)) usual = kForBFloat16;
  return {options.atol.value_or(usual.absolute), options.rtol.value_or(usual.relative)};
}

Comparison CompareTensors(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual,
                          Tolerance tolerance) {
  Comparison result{.type = TypeOf(expected)};
  if (expected.size() != actual.size()) {
    result.difference = fmt::format("{} instead of {}", TypeOf(actual), result.type);
    return result;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = CompareElements(expected[i], actual[i], tolerance, result);
    if (difference.empty() || !result.difference.empty()) continue;
    result.difference =
        expected.size() == 1 ? difference : fmt::format("item {}: {}", i, difference);
  }
  return result;
}

const Comparison* FindDifference(const std::vector<Comparison>& comparisons) {
  const auto found = std::ranges::find_if(
      comparisons, [](const Comparison& comparison) { return !comparison.difference.empty(); });
  return found == comparisons.end() ? nullptr : &*found;
}

std::string_view FindWeakness(const std::vector<Sample>& samples, const std::string& output,
                              Tolerance tolerance) {
  std::vector<const std::vector<Tensor>*> results;
  int64_t count = 0;
  double low = INFINITY;
  double high = -INFINITY;
  double noise = 0;
  bool is_numeric = true;
  for (const Sample& sample : samples) {
    const auto found = sample.expected.find(output);
    if (found == sample.expected.end()) continue;
    results.push_back(&found->second);
    for (const Tensor& tensor : found->second) {
      count += tensor.size();
      is_numeric = is_numeric && tensor.is_numeric();
      if (IsFloat(tensor.dtype())) noise = tolerance.absolute;
      for (int64_t i = 0; is_numeric && i < tensor.size(); ++i) {
        const double number = tensor.FloatAt(i);
        if (!std::isfinite(number)) continue;
        low = std::min(low, number);
        high = std::max(high, number);
      }
    }
  }
  if (count == 0) return "empty";
  if (is_numeric && low > high) return "NaN or infinite";
  const bool is_flat = is_numeric && count > 1 && high - low <= noise;
  const bool ignores_inputs =
      results.size() > 1 &&
      std::ranges::all_of(results, [&](const auto* result) { return *result == *results[0]; });
  return is_flat || ignores_inputs ? "constant" : "";
}

}  // namespace onnxmend
