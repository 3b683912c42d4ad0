// Determinants and running products.
#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

constexpr int64_t kLargestByCofactors = 3;

// The minor of the last rows and the given columns, expanded along its first row.
Value Minor(const std::vector<Values>& entries, const Ints& columns) {
  const Values& row = entries[entries.size() - columns.size()];
  if (columns.size() == 1) return row[columns[0]];
  Value sum;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    Ints others = columns;
    others.erase(others.begin() + i);
    const Value term = row[columns[i]] * Minor(entries, others);
    if (sum) {
      sum = i % 2 == 0 ? sum + term : sum - term;
    } else {
      sum = term;
    }
  }
  return sum;
}

Value ByCofactors(Builder& b, Value x, int64_t size) {
  std::vector<Values> entries(size);
  for (int64_t i = 0; i < size; ++i) {
    const Value row = b.Gather(x, i, -2);
    for (int64_t j = 0; j < size; ++j) entries[i].push_back(b.Gather(row, j, -1));
  }
  return Minor(entries, Iota(0, size));
}

// Gaussian elimination with partial pivoting, on all matrices at once.
Value ByElimination(Builder& b, Value x) {
  const int64_t down = RankOf(x) - 2;
  const Value rows = PositionsAlong(b, x, down);
  auto eliminate = [&](Value k, const Values& state) -> Values {
    const Value here = b.Unsqueeze(k, {0});
    auto column = [&](Value matrix) { return b.Gather(matrix, here, down + 1); };
    const Value candidates = b.Where(rows < k, -1, b.Op("Abs", {column(state[0])}));
    const Value best = b.Op("ArgMax", {candidates}, {{"axis", down}});
    const Value is_best = b.Equal(rows, best);
    const Value pivot_row = b.Reduce("ReduceSum", b.Where(is_best, state[0], 0), {down}, true);
    const Value pivot = column(pivot_row);
    // Half a swap will do: no later step reads row k.
    const Value swapped = b.Where(is_best, b.Gather(state[0], here, down), state[0]);
    const Value factors = column(swapped) / b.Where(b.Equal(pivot, 0), 1, pivot);
    return {swapped - factors * pivot_row, state[1] * b.Where(b.Equal(best, k), pivot, -pivot)};
  };
  const Value ones = b.Full({b.ShapeOf(x, 0, down), 1, 1}, 1, TypeOf(x));
  return b.Squeeze(b.Loop(b.SizeOf(x, down), {x, ones}, eliminate)[1], {down, down + 1});
}

Outcome Det(Node node, Builder& b) {
  const Value x = b.Cast(node.input(0), WorkingFloat(node.input(0)));
  Require(RankOf(x) >= 2, "its input holds no matrix");
  const int64_t size = DimsOf(x).at(AxisOf(x, -1)).constant().value_or(0);
  const bool is_small = size >= 1 && size <= kLargestByCofactors;
  return b.CastLike(is_small ? ByCofactors(b, x, size) : ByElimination(b, x), node.input(0));
}

// Each step doubles the stretch that an element is the product of. Logarithms would lose signs,
// zeros and digits.
Outcome CumProd(Node node, Builder& b) {
  const std::optional<Ints> stated = node.input(1).ints();
  Require(stated && stated->size() == 1, "its axis is not constant");
  Value x = node.input(0);
  const int64_t axis = AxisOf(x, stated->front());
  const Value size = b.SizeOf(x, axis);
  const Value positions = b.Arange(size);
  const bool is_reversed = node.GetInt("reverse", 0) != 0;
  auto shifted = [&](Value y, Value distance) {
    const Value from = is_reversed ? positions + distance : positions - distance;
    const Value exists = is_reversed ? from < size : from > -1;
    return b.Where(b.Unsqueeze(exists, Iota(1, RankOf(y) - axis)),
                   b.Gather(y, b.Where(exists, from, 0), axis), 1);
  };
  Ints distances;
  for (int i = 0; i < 31; ++i) distances.push_back(int64_t{1} << i);
  const Value table = b.Vector({distances});
  if (node.GetInt("exclusive", 0) != 0) x = shifted(x, b.Cast(1, DType::kInt64));
  const Value steps = b.Reduce("ReduceSum", b.Cast(table < size, DType::kInt64), {});
  return b.Loop(steps, {x}, [&](Value step, const Values& y) -> Values {
    return {y[0] * shifted(y[0], b.Gather(table, step, 0))};
  });
}

}  // namespace

void AddAlgebra(Decompositions& table) {
  table["CumProd"] = {CumProd};
  table["Det"] = {Det};
}

}  // namespace onnxmend::decompose
