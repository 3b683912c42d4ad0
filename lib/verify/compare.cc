#include "lib/verify/compare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

// For float32, float16, bfloat16, and quantized activations, where a rounding turns a whole step.
constexpr auto kUsual =
    std::to_array<Tolerance>({{1e-4, 1e-3}, {1e-2, 1e-2}, {2e-2, 2e-2}, {1e-4, 1e-3, 5e-2}});

// An index into kUsual. Only what nodes compute on counts, since narrow weights may just be
// widened.
size_t Coarseness(Node node) {
  const DType dtype = node.Is("Constant") ? DType::kUnknown : node.output().dtype();
  size_t coarseness = dtype == DType::kBFloat16 ? 2 : dtype == DType::kFloat16 ? 1 : 0;
  const std::string_view op = node.op_type();
  if ((op == "QuantizeLinear" || op.starts_with("DynamicQuantize")) && !node.input(0).constant())
    coarseness = 3;
  for (Graph graph : node.subgraphs()) {
    for (Node inner : graph.nodes()) coarseness = std::max(coarseness, Coarseness(inner));
  }
  return coarseness;
}

// Of the finite elements.
struct Statistics {
  double low = INFINITY;
  double high = -INFINITY;
  double sum = 0;
  int64_t count = 0;

  void Include(const Tensor& tensor) {
    for (int64_t i = 0; tensor.is_numeric() && i < tensor.size(); ++i) {
      const double number = tensor.FloatAt(i);
      if (!std::isfinite(number)) continue;
      low = std::min(low, number);
      high = std::max(high, number);
      sum += number;
      ++count;
    }
  }
};

// Whether the tensors look like one constant, repeated along free axes.
bool RepeatOneConstant(const std::vector<const std::vector<Tensor>*>& results) {
  std::vector<Statistics> filled;
  for (const std::vector<Tensor>* result : results) {
    if (result->size() != 1 || !IsFloat(result->front().dtype())) return false;
    if (result->front().size() > 0) filled.emplace_back().Include(result->front());
  }
  auto mean = [](const Statistics& s) { return s.sum / static_cast<double>(s.count); };
  auto is_like_first = [&](const Statistics& s) {
    return s.low == filled[0].low && s.high == filled[0].high &&
           std::abs(mean(s) - mean(filled[0])) <= 1e-9 * (s.high - s.low);
  };
  // A one-hot result has the same statistics, wherever its ones are.
  return filled.size() > 2 && (filled[0].low != 0 || filled[0].high != 1) &&
         std::ranges::all_of(filled, is_like_first);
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

// Returns the error relative to the norm, and keeps the worst measures in `result`.
double MeasureAsVectors(const Tensor& expected, const Tensor& actual, Comparison& result) {
  double aa = 0;
  double ab = 0;
  double bb = 0;
  double gap = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double a = expected.FloatAt(i);
    const double b = actual.FloatAt(i);
    if (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))) continue;
    aa += a * a;
    ab += a * b;
    bb += b * b;
    gap += (a - b) * (a - b);
  }
  const double error = gap == 0 ? 0 : std::isfinite(gap) ? std::sqrt(gap / aa) : INFINITY;
  const double cosine = ab / std::sqrt(aa * bb);
  result.norm_error = std::max(result.norm_error, error);
  result.cosine = std::min(result.cosine, gap == 0 ? 1 : std::isfinite(cosine) ? cosine : 0);
  return error;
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
  const double norm_error = MeasureAsVectors(expected, actual, result);
  if (count == 0 || (is_float && tolerance.norm > 0 && norm_error <= tolerance.norm)) return "";
  return fmt::format("{} of {} differ; [{}] is {}, not {}", count, expected.size(),
                     fmt::join(PositionOf(first, expected.shape()), ", "), ElementAt(actual, first),
                     ElementAt(expected, first));
}

}  // namespace

Tolerances::Tolerances(const VerifyOptions& options, const Model& reference) {
  absl::flat_hash_map<Node, size_t> coarseness;
  for (Node node : reference.graph().nodes()) {
    size_t own = Coarseness(node);
    for (const Values& sources : {node.inputs(), CapturedValues(node)}) {
      for (Value source : sources) own = std::max(own, coarseness[source.producer()]);
    }
    coarseness[node] = own;
  }
  auto choose = [&](size_t index) {
    const Tolerance usual = kUsual.at(index);
    return Tolerance{options.atol.value_or(usual.absolute), options.rtol.value_or(usual.relative),
                     options.norm_tol.value_or(options.atol || options.rtol ? 0 : usual.norm)};
  };
  size_t coarsest = 0;
  for (Value output : reference.graph().outputs()) {
    coarsest = std::max(coarsest, coarseness[output.producer()]);
    of_outputs_.emplace(output.name(), choose(coarseness[output.producer()]));
  }
  loosest_ = choose(coarsest);
}

Tolerance Tolerances::Of(const std::string& output) const {
  const auto found = of_outputs_.find(output);
  return found == of_outputs_.end() ? loosest_ : found->second;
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
  Statistics all;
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
      all.Include(tensor);
    }
  }
  if (count == 0) return "empty";
  if (is_numeric && all.count == 0) return "NaN or infinite";
  if (is_numeric && count > 1 && all.high - all.low <= noise)
    return all.high == all.low ? "constant" : "within atol of one number";
  const bool ignores_inputs =
      results.size() > 1 &&
      std::ranges::all_of(results, [&](const auto* result) { return *result == *results[0]; });
  return ignores_inputs || RepeatOneConstant(results) ? "constant" : "";
}

}  // namespace onnxmend
