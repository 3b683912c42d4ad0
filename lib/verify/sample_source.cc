#include "lib/verify/sample_source.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/ir/tensor_impl.h"
#include "lib/verify/input_uses.h"

namespace onnxmend {
namespace {

// Sizes for the free dimensions: those on a first axis, which is often a batch, and the others.
struct SizePlan {
  int64_t first;
  int64_t other;
  // Keeps the dimensions apart, so that a mix-up shows. With 0 they are equal, as a model may need.
  int64_t step;
};

// The first six are varied. The rest serve models that need large, round or equal sizes.
constexpr auto kPlans = std::to_array<SizePlan>({
    {2, 6, 3},
    {1, 1, 0},
    {3, 32, 32},
    {1, 67, 14},
    {11, 11, 0},
    {0, 8, 0},
    {1, 32, 0},
    {2, 64, 0},
    {1, 128, 32},
    {1, 224, 0},
    {2, 256, 0},
    {2, 2, 0},
    {3, 3, 0},
    {4, 4, 0},
    {8, 8, 0},
    {1, 512, 0},
    {1, 800, 0},
});
// How the sizes of different inputs belong together. All plans are tried with each in turn.
enum class Ties : uint8_t {
  kNone,
  // A decoder's mask spans its cache and its new tokens.
  kMaskOverCache,
  // A recurrent state has the batch on an inner axis.
  kBatchInState,
};
constexpr size_t kCandidates = 3 * kPlans.size();
constexpr size_t kSamplesOfFreeSize = 6;
constexpr size_t kSamplesOfFixedSize = 3;

// In elements of one input. Beyond the first, free dimensions may only multiply it by a little.
constexpr int64_t kModestSize = int64_t{1} << 22;
constexpr int64_t kModestGrowth = 4;
constexpr int64_t kLargestInput = int64_t{1} << 28;

// From `low` up to, and without, `high`.
struct Range {
  double low;
  double high;
};

// Samples take turns, as no one range suits images, masks, logarithms and signs alike.
constexpr auto kFloatRanges = std::to_array<Range>({{-1, 1}, {-3, 3}, {0, 1}});
constexpr auto kIntegerRanges = std::to_array<Range>({{0, 5}, {-4, 10}, {0, 2}, {1, 4}});

Values RequiredInputs(const Model& model) {
  Values inputs = model.graph().inputs();
  std::erase_if(inputs, [](Value input) { return input.initializer().has_value(); });
  return inputs;
}

std::optional<std::vector<Ints>> ChooseShapes(const Values& inputs, SizePlan plan, Ties ties) {
  std::vector<std::pair<Dim, int64_t>> sizes;
  int64_t firsts = 0;
  int64_t others = 0;
  auto tied = [&](Value input, bool is_first) {
    if (is_first || (ties == Ties::kBatchInState && input.rank() > 2)) return plan.first;
    if (ties == Ties::kBatchInState) return plan.other;
    const int64_t tokens = plan.first == 1 ? 1 + plan.step % 3 : 1;
    return IsMask(input) ? plan.other + tokens : input.rank() > 2 ? plan.other : tokens;
  };
  auto choose = [&](Value input, Dim dim, bool is_first) {
    auto known = std::ranges::find(sizes, dim, &std::pair<Dim, int64_t>::first);
    if (known != sizes.end()) return known->second;
    if (ties != Ties::kNone) return sizes.emplace_back(dim, tied(input, is_first)).second;
    const int64_t size = is_first ? plan.first + firsts++ % 3 * std::min<int64_t>(plan.step, 1)
                                  : plan.other + others++ % 3 * plan.step;
    return sizes.emplace_back(dim, size).second;
  };
  std::vector<Ints> shapes;
  for (Value input : inputs) {
    Ints shape;
    double growth = 1;
    for (Dim dim : *input.shape()) {
      shape.push_back(dim.constant() ? *dim.constant() : choose(input, dim, shape.empty()));
      if (!dim.constant()) growth *= static_cast<double>(shape.back());
    }
    const int64_t count = CountElements(shape).value_or(INT64_MAX);
    if (count > kLargestInput || (count > kModestSize && growth > kModestGrowth))
      return std::nullopt;
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

Range ChooseRange(Value input, size_t turn) {
  const DType dtype = input.dtype();
  if (dtype == DType::kBool) return {0, 2};
  Range range = IsFloat(dtype) ? kFloatRanges[turn % kFloatRanges.size()]
                               : kIntegerRanges[turn % kIntegerRanges.size()];
  if (dtype == DType::kUint8 && turn % 2 == 0) range = {0, 256};
  if (IsUnsigned(dtype)) range.low = std::max(range.low, 0.0);
  if (const std::optional<int64_t> limit = IndexLimit(input)) {
    // A narrow type must neither wrap around nor round up to the limit.
    const double largest =
        std::ldexp(1, IsFloat(dtype) ? BitWidth(dtype) / 2 : BitWidth(dtype) - 1);
    range = {0, std::clamp(static_cast<double>(*limit), 1.0, largest)};
    if (IsFloat(dtype)) range.high *= 0.99;
  }
  if (!IsFloat(dtype) && MayDivideIntegers(input)) range = {1, std::max(range.high, 2.0)};
  return range;
}

// The standard library's distributions differ between its implementations; its engines don't.
Tensor Draw(DType dtype, const Ints& shape, Range range, std::mt19937_64& engine) {
  std::vector<double> numbers(*CountElements(shape));
  for (double& number : numbers) {
    number = range.low + static_cast<double>(engine() >> 11) * 0x1p-53 * (range.high - range.low);
    if (!IsFloat(dtype)) number = std::floor(number);
  }
  if (dtype != DType::kString) return Tensor::FromFloats(dtype, shape, numbers);
  std::vector<std::string> words;
  for (const double number : numbers) words.push_back(std::to_string(static_cast<int>(number)));
  return Tensor::FromStrings(shape, std::move(words));
}

// Ones, and on every other turn some zeros at the end of each row but the first.
Tensor DrawMask(DType dtype, const Ints& shape, size_t turn, std::mt19937_64& engine) {
  Ints mask(*CountElements(shape), 1);
  for (int64_t end = 2 * shape.back(); turn % 2 == 0 && end > 0 && end <= std::ssize(mask);
       end += shape.back()) {
    const auto zeros = static_cast<int64_t>(engine() % shape.back());
    std::fill_n(mask.begin() + end - zeros, zeros, 0);
  }
  return Tensor::FromInts(dtype, shape, mask);
}

Tensor DrawFor(Value input, const Ints& shape, size_t turn, std::mt19937_64& engine) {
  if (IsMask(input)) return DrawMask(input.dtype(), shape, turn, engine);
  const Ints tested = CountElements(shape) == 1 && turn % 3 != 1 ? ValuesTestedFor(input) : Ints();
  if (!tested.empty())
    return Tensor::FromInts(input.dtype(), shape, {tested[engine() % tested.size()]});
  return Draw(input.dtype(), shape, ChooseRange(input, turn), engine);
}

std::optional<Sample> MakeSample(const Model& model, uint64_t seed, size_t turn) {
  const Values inputs = RequiredInputs(model);
  const SizePlan plan = kPlans.at(turn % kPlans.size());
  const auto ties = static_cast<Ties>(turn / kPlans.size());
  const std::optional<std::vector<Ints>> shapes = ChooseShapes(inputs, plan, ties);
  const bool is_repeated = ties != Ties::kNone &&
                           (inputs.size() < 2 || shapes == ChooseShapes(inputs, plan, Ties::kNone));
  if (!shapes || is_repeated) return std::nullopt;

  // At fixed sizes, inference knows the lengths of the axes that are indexed.
  const Model sized = model.Clone();
  const Values sized_inputs = RequiredInputs(sized);
  std::vector<std::string> free_shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    DeclaredType type = inputs[i].declared_type();
    type.shape.emplace((*shapes)[i].begin(), (*shapes)[i].end());
    sized_inputs[i].Declare(std::move(type));
    if (!inputs[i].static_shape())
      free_shapes.push_back(fmt::format("{}={}", inputs[i].name(), fmt::join((*shapes)[i], "x")));
  }

  Sample sample{.name = fmt::format("random {}{}{}", turn + 1, free_shapes.empty() ? "" : ": ",
                                    fmt::join(free_shapes, " "))};
  std::mt19937_64 engine(seed * kPlans.size() + turn);
  for (size_t i = 0; i < inputs.size(); ++i) {
    sample.inputs.emplace(inputs[i].name(), DrawFor(sized_inputs[i], (*shapes)[i], turn, engine));
  }
  return sample;
}

absl::Status CheckCanMakeUp(Value input) {
  const DType dtype = input.dtype();
  std::string_view problem;
  if (input.facts().kind != ValueKind::kTensor) {
    problem = "is not a tensor, and only tensors can be fed";
  } else if (!input.rank()) {
    problem = "has no declared rank; give --input-shape or --inputs";
  } else if (!IsFloat(dtype) && !IsInteger(dtype) && dtype != DType::kBool &&
             dtype != DType::kString) {
    problem = "is of a type that has no random values; give --inputs";
  } else if (IsCacheLength(input)) {
    problem = "is the length of a cache, and must fit the other inputs; give --inputs";
  }
  if (problem.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format("the input '{}' {}", input.name(), problem));
}

}  // namespace

SampleSource GivenSamples(std::vector<Sample> samples) {
  const size_t count = samples.size();
  return {count, count, [samples = std::move(samples)](size_t i) { return samples[i]; }};
}

absl::StatusOr<SampleSource> RandomSamples(Model model, uint64_t seed) {
  size_t wanted = kSamplesOfFixedSize;
  for (Value input : RequiredInputs(model)) {
    if (absl::Status status = CheckCanMakeUp(input); !status.ok()) return status;
    if (!input.static_shape()) wanted = kSamplesOfFreeSize;
  }
  return SampleSource{kCandidates, wanted,
                      [seed, owner = std::make_shared<Model>(std::move(model))](size_t turn) {
                        return MakeSample(*owner, seed, turn);
                      }};
}

}  // namespace onnxmend
