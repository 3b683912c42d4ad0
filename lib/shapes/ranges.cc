// Bounds on the elements of tensors that are too large to have expressions.
#include <algorithm>
#include <cmath>

#include "lib/shapes/bounds.h"
#include "lib/shapes/substitution.h"
#include "onnxmend/analysis.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// How many values one question may look at.
constexpr int kBudget = 48;
constexpr int64_t kMostElementsScanned = 1 << 20;
constexpr NumberRange kAnyNumber = {-INFINITY, INFINITY};

NumberRange OfType(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (!IsInteger(dtype)) return kAnyNumber;
  const double count = std::ldexp(1, BitWidth(dtype));
  return IsUnsigned(dtype) ? NumberRange{0, count - 1} : NumberRange{-count / 2, count / 2 - 1};
}

NumberRange Hull(NumberRange a, NumberRange b) {
  return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
}

NumberRange Times(NumberRange a, NumberRange b) {
  auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({product(a.lowest, b.lowest), product(a.lowest, b.highest),
                   product(a.highest, b.lowest), product(a.highest, b.highest)});
  return {low, high};
}

NumberRange Below(Dim size) {
  return {0, std::max<double>(static_cast<double>(UpperBound(size)) - 1, 0)};
}

class Tracer {
 public:
  NumberRange Of(Value x) {
    const NumberRange whole = OfType(x.dtype());
    const NumberRange found = --budget_ < 0 ? whole : Find(x);
    // What leaves the type has wrapped around.
    return found.lowest >= whole.lowest && found.highest <= whole.highest ? found : whole;
  }

 private:
  NumberRange Find(Value x) {
    const std::optional<Tensor>& tensor = x.constant();
    if (tensor && tensor->is_numeric() && tensor->size() <= kMostElementsScanned) {
      NumberRange range = tensor->size() > 0 ? NumberRange{INFINITY, -INFINITY} : NumberRange();
      for (const double number : tensor->floats()) range = Hull(range, {number, number});
      return range;
    }
    const Node node = x.producer();
    const NumberRange traced =
        node.schema() && !FindSignatureError(node, *node.schema()) ? Follow(node, x) : kAnyNumber;
    const std::optional<std::vector<Dim>>& elements = x.facts().elements;
    if (!elements || elements->empty()) return traced;
    NumberRange stated = {INFINITY, -INFINITY};
    for (const Dim each : *elements) {
      stated = Hull(
          stated, {LowerBound(each) <= -kInfinity ? -0x1p63 : static_cast<double>(LowerBound(each)),
                   UpperBound(each) >= kInfinity ? 0x1p63 : static_cast<double>(UpperBound(each))});
    }
    return {std::max(stated.lowest, traced.lowest), std::min(stated.highest, traced.highest)};
  }

  NumberRange HullOf(Node node, int first, int last) {
    NumberRange range = Of(node.input(first));
    for (int i = first + 1; i <= last; ++i) range = Hull(range, Of(node.input(i)));
    return range;
  }

  NumberRange Follow(Node node, Value x) {
    const Value first = node.input(0);
    auto is_among = [&](std::initializer_list<std::string_view> names) {
      return node.domain().empty() && std::ranges::count(names, node.op_type()) > 0;
    };
    if (is_among({"NonZero", "ArgMax", "ArgMin", "NonMaxSuppression"}) ||
        (node.Is("TopK") && x.index() == 1))
      return Below(first.rank() && !node.Is("NonMaxSuppression") ? Product(*first.shape())
                                                                 : INT32_MAX);
    if (HasTrait(node, OpTrait::kView) ||
        is_among({"Expand", "Gather", "GatherElements", "GatherND", "Slice", "Split", "Tile",
                  "TopK", "Transpose"}))
      return Of(first);
    if (is_among({"Sigmoid", "Softmax", "HardSigmoid"})) return {0, 1};
    if (node.Is("ConstantOfShape")) {
      const std::optional<Tensor> fill = node.Get<Tensor>("value");
      if (fill && (!fill->is_numeric() || fill->size() != 1)) return kAnyNumber;
      return fill ? NumberRange{fill->FloatAt(0), fill->FloatAt(0)} : NumberRange();
    }
    if (node.Is("Concat")) return HullOf(node, 0, node.num_inputs() - 1);
    if (node.Is("Where")) return HullOf(node, 1, 2);
    if (node.Is("Range") && node.input(2).number() > 0)
      return {Of(first).lowest, std::max(Of(first).lowest, Of(node.input(1)).highest)};
    if (node.Is("Cast")) {
      const NumberRange from = Of(first);
      if (x.dtype() == DType::kBool || (IsFloat(x.dtype()) && BitWidth(x.dtype()) < 32))
        return kAnyNumber;
      return {std::floor(from.lowest - (IsFloat(x.dtype()) ? std::abs(from.lowest) * 1e-6 : 0)),
              std::ceil(from.highest + (IsFloat(x.dtype()) ? std::abs(from.highest) * 1e-6 : 0))};
    }
    if (node.Is("Relu")) return {0, std::max(Of(first).highest, 0.0)};
    if (node.Is("Clip") && node.opset() >= 11) {
      const NumberRange low = node.input(1) ? Of(node.input(1)) : NumberRange{-INFINITY, -INFINITY};
      const NumberRange high = node.input(2) ? Of(node.input(2)) : NumberRange{INFINITY, INFINITY};
      const NumberRange from = Of(first);
      return {std::min(std::max(from.lowest, low.lowest), high.lowest),
              std::min(std::max(from.highest, low.highest), high.highest)};
    }
    return node.num_inputs() == 2 && HasTrait(node, OpTrait::kElementwise) ? OfPair(node)
                                                                           : kAnyNumber;
  }

  NumberRange OfPair(Node node) {
    const NumberRange a = Of(node.input(0));
    const NumberRange b = Of(node.input(1));
    if (node.Is("Max")) return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    if (node.Is("Min")) return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    if (!IsInteger(node.output().dtype()))
      return node.Is("Mul") && a.lowest >= 0 && b.lowest >= 0 ? NumberRange{0, INFINITY}
                                                              : kAnyNumber;
    if (node.Is("Add")) return {a.lowest + b.lowest, a.highest + b.highest};
    if (node.Is("Sub")) return {a.lowest - b.highest, a.highest - b.lowest};
    if (node.Is("Mul")) return Times(a, b);
    if (node.Is("Div") && b.lowest >= 0) return Hull(a, {0, 0});
    const bool is_positive = b.lowest >= 0 && (a.lowest >= 0 || node.GetInt("fmod", 0) == 0);
    return node.Is("Mod") && is_positive ? NumberRange{0, b.highest} : kAnyNumber;
  }

  int budget_ = kBudget;
};

}  // namespace

NumberRange RangeOf(Value value) { return Tracer().Of(value); }

bool MayVanish(Dim size) {
  return size == 0 || (!size.follows_from_input_shapes() && !Proven(AtLeast(size, 1)));
}

bool IsPositiveIfInputsAre(Dim size) {
  Substitution filled({});
  for (Dim symbol : SymbolsOf(size)) {
    if (symbol.expr()->pool->input_sizes.contains(symbol.expr()))
      filled.Bind(symbol, Max(symbol, 1));
  }
  return ProvenAtLeast(size, 1) || ProvenAtLeast(filled(size), 1);
}

}  // namespace onnxmend
