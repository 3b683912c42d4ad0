#include <algorithm>

#include "passes/shape_tensors/rows.h"
#include "passes/shape_tensors/scatters.h"

namespace onnxmend::shape_tensors {
namespace {

// The largest temporary, in elements, of a form that compares all positions at once.
constexpr int64_t kLargestComparison = 1 << 24;

bool AreDistinct(Value positions) {
  std::optional<Ints> numbers = positions.ints();
  if (!numbers) return false;
  std::ranges::sort(*numbers);
  return std::ranges::adjacent_find(*numbers) == numbers->end();
}

int FirstOpsetWith(const std::string& reduction) {
  return reduction == "min" || reduction == "max" ? 18 : 16;
}

// Whether a ScatterElements can do what this ScatterND does.
bool HasOtherScatter(Node scatter, const std::string& reduction, const Options& options) {
  return scatter.Is("ScatterND") && options.target.Supports("ScatterElements") &&
         !options.target.Minds(rules::kIgnoredReduction) &&
         !options.target.ObjectsTo(scatter, "reduction") &&
         options.highest_opset() >= FirstOpsetWith(reduction);
}

Value Write(Builder& b, Value data, Value positions, Value rows) {
  return b.Op("ScatterND", {data, b.Unsqueeze(positions, {1}), rows});
}

Value Accumulate(Node scatter, Builder& b, const std::string& reduction) {
  const auto [data, positions, updates] = AsRows(scatter, b);
  if (AreDistinct(positions)) {
    return Write(b, data, positions, Combine(b, reduction, b.Gather(data, positions, 0), updates));
  }
  if (HasOtherScatter(scatter, reduction, b.options())) {
    const Value everywhere =
        b.Expand(b.Unsqueeze(positions, Iota(1, RankOf(data))), {b.ShapeOf(updates)});
    const int opset = FirstOpsetWith(reduction);
    return b
        .OpAt(opset, 1, "ScatterElements", {data, everywhere, updates}, {{"reduction", reduction}})
        .front();
  }

  auto is_small = [&, updates = updates](Value x) {
    return Proven(AtLeast(kLargestComparison, DimsOf(x).at(0) * Product(DimsOf(updates))));
  };
  if (is_small(positions)) {
    // Updates to one place all become its total, so it does not matter which is written last.
    const Value matches = b.Equal(b.Unsqueeze(positions, {1}), positions);
    return Write(b, data, positions,
                 CombineMatches(b, reduction, b.Gather(data, positions, 0), matches, updates));
  }
  if (is_small(data)) {
    return CombineMatches(b, reduction, data,
                          b.Equal(b.Unsqueeze(b.Arange(b.SizeOf(data, 0)), {1}), positions),
                          updates);
  }
  // The builder of TensorRT for RTX crashes on a Loop that scatters into a vector, and fails on a
  // computed one that was only given an axis. So a vector goes round as two equal columns.
  const Ints column = RankOf(data) == 1 ? Ints{1} : Ints();
  auto one_update = [&, positions = positions, updates = b.Unsqueeze(updates, column)](
                        Value counter, const Values& carried) -> Values {
    const Value k = b.Unsqueeze(counter, {0});
    const Value place = b.Gather(positions, k, 0);
    return {Write(b, carried[0], place,
                  Combine(b, reduction, b.Gather(carried[0], place, 0), b.Gather(updates, k, 0)))};
  };
  const Value rows = b.Unsqueeze(data, column);
  const Value start = column.empty() ? data : b.Concat({rows, rows}, 1);
  const Value end = b.Loop(b.SizeOf(positions, 0), {start}, one_update).front();
  return column.empty() ? end : b.Gather(end, 0, 1);
}

}  // namespace

Outcome WithoutReduction(Node scatter, Builder& b) {
  const std::optional<std::string> reduction = scatter.Get<std::string>("reduction");
  // Converting the opset makes sums of a mean.
  if (!reduction || reduction == "mean") return NoMatch();
  if (reduction == "none") {
    scatter.RemoveAttribute("reduction");
    return Updated();
  }
  return b.Reshape(Accumulate(scatter, b, *reduction), {b.ShapeOf(scatter.input(0))});
}

}  // namespace onnxmend::shape_tensors
