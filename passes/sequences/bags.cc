// A Loop that counts from 0 to a size, and appends one row on each trip, computes all rows at once
// if the trips share nothing but the counter. That is how PyTorch's exporter writes an
// EmbeddingBag.
#include <absl/container/flat_hash_map.h>

#include "onnxmend/match.h"
#include "passes/sequences/carriers.h"

namespace onnxmend::sequences {
namespace {

Shape ShapeOnOneTrip(Value lifted) { return {DimsOf(lifted).begin() + 1, DimsOf(lifted).end()}; }

// Gives each value of the body a new first axis, for the trips.
class TripLifter {
 public:
  TripLifter(Builder& b, Graph body, Value counter, Value trips)
      : b_(b), body_(body), counter_(counter), trips_(trips) {}

  // Both branches of an If are computed, so only nodes that cannot fail are lifted.
  Value Lift(Value value) {
    Require(lifted_.size() + ++depth_ < kMostValues, "its Loop is too long");
    if (!lifted_.contains(value)) {
      const Value result = Compute(value);
      lifted_[value] = result;
    }
    --depth_;
    return lifted_.at(value);
  }

 private:
  static constexpr size_t kMostValues = 256;

  bool IsOutside(Value value) const {
    Graph graph = value.graph();
    while (graph && graph != body_) graph = graph.parent().graph();
    return !graph;
  }

  // The value as it can be read before the Loop, if it is the same on every trip.
  Value Invariant(Value value, int depth = 0) {
    if (value.constant()) return b_.Constant(*value.constant());
    if (IsOutside(value)) return value;
    const Node node = value.producer();
    const bool is_plain = node.Is("Shape") || node.Is("Concat") || node.Is("Expand") ||
                          node.Is("ConstantOfShape") || IsTotal(node) ||
                          HasTrait(node, OpTrait::kView);
    Builder::Replacements replacements;
    for (Value input : is_plain&& depth < 8 ? node.inputs() : Values()) {
      if (input && !replacements.emplace_back(input, Invariant(input, depth + 1)).second) return {};
    }
    return replacements.empty() ? Value() : b_.Clone(node, replacements).output();
  }

  static bool IsTotal(Node node) {
    const bool divides = node.Is("Div") || node.Is("Mod") || node.Is("Pow");
    return HasTrait(node, OpTrait::kElementwise) && (!divides || IsFloat(node.output().dtype()));
  }

  // How far a single integer is ahead of the counter, if that is fixed.
  std::optional<int64_t> Lead(Value value) const {
    const auto& own = value.facts().elements;
    const auto& counter = counter_.facts().elements;
    return own && counter && own->size() == 1 ? (own->at(0) - counter->at(0)).constant()
                                              : std::nullopt;
  }

  static bool CutsFirstAxis(Node slice) {
    return slice.Is("Slice") && slice.input(2) && !slice.input(4) &&
           (!slice.input(3) || slice.input(3).number() == 0.0);
  }

  Values Aligned(Values values) const {
    int64_t rank = 0;
    for (Value value : values) rank = std::max(rank, RankOf(value));
    for (Value& value : values) value = b_.Unsqueeze(value, Iota(1, 1 + rank - RankOf(value)));
    return values;
  }

  Value Single(Value value) {
    const Value lifted = Lift(value);
    Require(Product(ShapeOnOneTrip(lifted)) == 1, "'{}' is not one number", value.name());
    return b_.Squeeze(lifted, Iota(1, RankOf(lifted)));
  }

  Value OneEntry(Node slice) {
    const Value x = Invariant(slice.input(0));
    const std::optional<int64_t> lead = Lead(slice.input(1));
    Require(x && lead >= 0 && Lead(slice.input(2)) == *lead + 1 &&
                Proven(AtLeast(DimsOf(x).at(0), trips_.facts().elements.value().at(0) + *lead)),
            "its Loop takes a Slice of varying length");
    return b_.Unsqueeze(b_.Gather(x, b_.Arange(trips_) + *lead, 0), {1});
  }

  Value Chosen(Value result, const std::function<Value(Value)>& lift) {
    const Node node = result.producer();
    auto of = [&](std::string_view branch) {
      return lift(node.GetGraph(branch).outputs().at(result.index()));
    };
    const Values parts = {Single(node.input(0)), of("then_branch"), of("else_branch")};
    Require(ShapeOnOneTrip(parts[1]) == ShapeOnOneTrip(parts[2]),
            "its Loop has an If whose branches differ in shape");
    return b_.Where(Aligned(parts)[0], parts[1], parts[2]);
  }

  Value MaskedReduction(Node node, Value run) {
    const Node slice = run.producer();
    if (slice.Is("If")) return Chosen(run, [&](Value own) { return MaskedReduction(node, own); });
    const Value x = CutsFirstAxis(slice) ? Invariant(slice.input(0)) : Value();
    Require(x && IsFloat(TypeOf(x)) && node.GetIntsOrInput("axes", 1) == Ints{0},
            "its Loop reduces something else than a run of rows");
    const Value rows = b_.SizeOf(x, 0);
    auto bound = [&](int input) {
      const Value index = b_.Unsqueeze(b_.Cast(Single(slice.input(input)), DType::kInt64), {1});
      return b_.Where(index < 0, index + rows, index);
    };
    const Value row = b_.Arange(rows);
    const Value is_in = b_.Unsqueeze((row >= bound(1)) & (row < bound(2)), Iota(2, RankOf(x) + 1));
    const bool keeps = node.GetInt("keepdims", 1) != 0;
    if (node.Is("ReduceMax") || node.Is("ReduceMin")) {
      const double neutral = node.Is("ReduceMax") ? -INFINITY : INFINITY;
      return b_.Reduce(node.op_type(), b_.Where(is_in, x, neutral), {1}, keeps);
    }
    const Value sum = b_.Reduce("ReduceSum", b_.Where(is_in, x, 0), {1}, keeps);
    return node.Is("ReduceSum") ? sum
                                : sum / b_.Reduce("ReduceSum", b_.CastLike(is_in, x), {1}, keeps);
  }

  Value Compute(Value value) {
    if (value == counter_) return b_.Unsqueeze(b_.Arange(trips_), Iota(1, RankOf(value) + 1));
    if (const Value same = Invariant(value)) return b_.Unsqueeze(same, {0});
    const Node node = value.producer();
    if (CutsFirstAxis(node)) return OneEntry(node);
    if (node.Is("ReduceSum") || node.Is("ReduceMean") || node.Is("ReduceMax") ||
        node.Is("ReduceMin"))
      return MaskedReduction(node, node.input(0));
    if (node.Is("CastLike")) return b_.CastLike(Lift(node.input(0)), value);
    if (node.Is("If")) return Chosen(value, [&](Value own) { return Lift(own); });
    if (HasTrait(node, OpTrait::kView) && !node.Is("Identity"))
      return b_.Unsqueeze(Single(node.input(0)), Iota(1, RankOf(value) + 1));
    Require(node && IsTotal(node) && !node.Is("Clip"),
            "its Loop does more than reduce runs of rows");
    Values inputs;
    for (Value input : node.inputs()) inputs.push_back(Lift(input));
    return b_.Recompute(node, Aligned(inputs))[0];
  }

  Builder& b_;
  Graph body_;
  Value counter_;
  Value trips_;
  absl::flat_hash_map<Value, Value> lifted_;
  size_t depth_ = 0;
};

}  // namespace

Outcome JoinOfTrips(Node join, Builder& b) {
  const Value list = join.input(0);
  const Node loop = list.producer();
  if (!loop.Is("Loop") || loop.num_inputs() != 4 || loop.num_outputs() != 2 ||
      (loop.input(0) && !(loop.input(0).number() >= INT32_MAX)) || join.GetInt("axis", 1) != 0)
    return NoMatch();
  const Graph body = loop.GetGraph("body");
  const int place = list.index();
  const Value counter = body.input(3 - place);
  const Value before = body.input(2 + place);
  auto copy = [](const m::Matcher& inner) { return m::Maybe("Identity", inner); };
  Value row;
  Value next;
  Value limit;
  Value appended;
  if (counter.dtype() != DType::kInt64 || loop.input(3 - place).number() != 0.0 ||
      !loop.input(2 + place).producer().Is("SequenceEmpty") ||
      !Match(
          body.output(1 + place),
          copy(m::Capture(appended, m::Op("SequenceInsert", m::Same(before), m::Capture(row))))) ||
      appended.producer().input(2) ||
      !Match(body.output(2 - place),
             copy(m::Capture(next, m::Op("Add", m::Same(counter), m::Number(1))))) ||
      !Match(body.output(0), copy(m::Op("Less", copy(m::Same(next)), m::Capture(limit)))) ||
      !limit.facts().elements || limit.facts().elements->size() != 1 ||
      (limit.graph() == body && !limit.constant()))
    return NoMatch();
  const Dim trips = limit.facts().elements->front();
  const auto& starts = loop.input(1).facts().elements;
  if (!starts || *starts != std::vector{AtLeast(trips, 1)}) return NoMatch();
  const Value count = b.Reshape(limit.constant() ? b.Constant(*limit.constant()) : limit, {});
  const Value rows = TripLifter(b, body, counter, count).Lift(row);
  const Value all = b.Expand(rows, {count, b.ShapeOf(rows, 1)});
  if (join.GetInt("new_axis", 0) != 0) return all;
  return b.Reshape(all, {count * b.SizeOf(all, 1), b.ShapeOf(all, 2)});
}

}  // namespace onnxmend::sequences
