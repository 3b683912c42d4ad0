// If and Loop. Each is rebuilt so that only buffers and counts cross its edge: a Pad brings a
// result to its bound, and a Slice takes the padding off again. The other rules then convert these
// too.
#include "onnxmend/hypothesis.h"
#include "passes/decompose/while_loop.h"
#include "passes/fixed_size/demand.h"
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

// For each axis the length of its buffer, or null if it needs no count.
using Lengths = Values;

// Appends the buffer, and then the counts.
void Pack(const Padder& p, Value x, const Lengths& lengths, Values& tensors) {
  Operands amounts(2 * lengths.size(), 0);
  Values counts;
  for (int64_t axis = 0; axis < std::ssize(lengths); ++axis) {
    if (!lengths[axis]) continue;
    counts.push_back(p.b.SizeOf(x, axis));
    amounts[lengths.size() + axis] = lengths[axis] - counts.back();
  }
  tensors.push_back(counts.empty() ? x : p.b.Op("Pad", {x, p.b.Vector(amounts)}));
  tensors.insert(tensors.end(), counts.begin(), counts.end());
}

// The reverse. A count exceeds its length only where a given bound has failed.
Padded Unpack(const Lengths& lengths, Values::const_iterator& next) {
  Padded x = {*next++, {}};
  for (Value length : lengths) x.counts.push_back(length ? *next++ : Value());
  return x;
}

Value Cut(const Padder& p, const Padded& x) {
  Value y = x.buffer;
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
    if (x.counts[axis]) y = p.b.Slice(y, axis, 0, p.Most(x.counts[axis], 0));
  }
  return y;
}

// What a subgraph yields at most, by its own facts.
Value BoundInside(const Padder& p, Value inner, int64_t axis) {
  for (const Dim size : p.ledger.Readings(inner, axis)) {
    const std::optional<Dim> bound = BoundOf(size);
    if (const Value computed = bound ? p.Compute(Max(*bound, 0)) : Value()) return computed;
    if (const std::optional<int64_t> number = NumericBoundOf(size)) return p.Scalar(*number);
  }
  const std::optional<int64_t> given = p.ledger.Given(inner, axis);
  return given ? p.Scalar(*given) : Value();
}

// What comes out of a subgraph is no longer known to lie within its buffer.
Padded Capped(const Padder& p, Padded x, Value like) {
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
    Value& count = x.counts[axis];
    if (!count) continue;
    count = p.Most(count, 0);
    if (!BoundOf(DimOf(count)) && !p.ledger.Given(like, axis) && !Demand(like, axis, true))
      count = p.Least(count, p.Length(x, axis));
  }
  return x;
}

Outcome If(Padder& p) {
  const Node node = p.node;
  // The padding of what came before may have settled the condition.
  if (const std::optional<double> known = node.input(0).number())
    return p.b.Inline(node.GetGraph(*known != 0 ? "then_branch" : "else_branch"));
  const std::array<Graph, 2> branches = {node.GetGraph("then_branch"),
                                         node.GetGraph("else_branch")};
  std::vector<Lengths> lengths(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Value result = node.output(i);
    for (int64_t axis = 0; IsSizedByData(result) && axis < RankOf(result); ++axis) {
      const Value first = BoundInside(p, branches[0].output(i), axis);
      const Value second = BoundInside(p, branches[1].output(i), axis);
      lengths[i].push_back(
          DimsOf(result)[axis].follows_from_input_shapes()
              ? Value()
              : p.Bound(result, axis, first && second ? p.Most(first, second) : Value()));
    }
  }
  auto packed = [&](Graph branch) {
    Values tensors;
    for (int i = 0; Value result : p.b.Inline(branch)) Pack(p, result, lengths[i++], tensors);
    return tensors;
  };
  const Values tensors = p.b.If(
      p.Input(0).buffer, [&] { return packed(branches[0]); }, [&] { return packed(branches[1]); });
  for (Graph branch : tensors[0].producer().subgraphs()) p.ledger.Remember(branch);
  Values results;
  auto next = tensors.begin();
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Padded x = Unpack(lengths[i], next);
    results.push_back(lengths[i].empty() ? x.buffer
                                         : p.Finish(Capped(p, x, node.output(i)), node.output(i)));
  }
  return results;
}

// A list that the Loop collects is stacked by it. For that it makes the most trips that it can, and
// an If skips those that the original would not make.
class LoopPadder {
 public:
  explicit LoopPadder(Padder& p)
      : p_(p), b_(p.b), loop_(p.node), body_(loop_.GetGraph("body")), yields_(body_.outputs()) {}

  Outcome Run() {
    for (int i = 0; i < loop_.num_outputs(); ++i) {
      const int place = i + 2;
      if (place >= loop_.num_inputs()) {
        lists_.push_back({i, yields_[i + 1], -1});
      } else if (const Node append = AppendTo(body_.input(place), yields_[i + 1])) {
        lists_.push_back({i, append.input(1), AxisOf(append.input(1), append.GetInt("axis", 0))});
      } else {
        states_.push_back({i, LengthsOfState(i)});
      }
    }
    for (List& list : lists_) {
      for (int64_t axis = 0; axis < RankOf(list.piece); ++axis) Measure(list, axis);
    }
    Values initial;
    for (const State& state : states_)
      Pack(p_, loop_.input(state.index + 2), state.lengths, initial);
    const Values tensors = lists_.empty() ? AsItIs(initial) : ForMostTrips(initial);
    p_.ledger.Remember(tensors.at(0).producer().GetGraph("body"));

    Values results(loop_.num_outputs());
    auto next = tensors.begin() + (lists_.empty() ? 0 : 2);
    for (const State& state : states_) {
      const Value like = loop_.output(state.index);
      const Padded x = Unpack(state.lengths, next);
      results[state.index] =
          state.lengths.empty() || !like ? x.buffer : p_.Finish(Capped(p_, x, like), like);
    }
    for (const List& list : lists_) {
      const Padded stack = Unpack(list.lengths, next);
      if (loop_.output(list.index).use_count() > 0)
        results[list.index] = Collected(list, stack, tensors[1]);
    }
    return results;
  }

 private:
  struct State {
    int index;
    Lengths lengths;
  };
  struct List {
    int index;
    Value piece;
    // The axis that it grows along, or -1 for a scan output.
    int64_t axis;
    Lengths lengths;
    Operands shape;
  };

  static Node AppendTo(Value before, Value after) {
    const Node concat = after.producer();
    const bool appends = concat.Is("Concat") && concat.num_inputs() == 2 &&
                         concat.input(0) == before && before.use_count() == 1 &&
                         after.use_count() == 1;
    return appends ? concat : Node();
  }

  // Null if there is none.
  Value MostTrips() const {
    const std::optional<Dim> bound = loop_.input(0) ? BoundOf(DimOf(loop_.input(0))) : std::nullopt;
    if (!bound || bound->constant() >= INT32_MAX) return {};
    const Value most = p_.Compute(Max(*bound, 0));
    const std::optional<int64_t> number = NumericBoundOf(*bound);
    return most || !number ? most : p_.Scalar(*number);
  }

  Lengths LengthsOfState(int i) const {
    const Value before = body_.input(i + 2);
    Lengths lengths;
    if (!IsSizedByData(before)) return lengths;
    const Padded start = p_.Of(loop_.input(i + 2));
    for (int64_t axis = 0; axis < RankOf(before); ++axis) {
      const Dim size = DimsOf(before)[axis];
      const Dim next = DimsOf(yields_[i + 1]).at(axis);
      Value most = size.follows_from_input_shapes() ? Value() : p_.Length(start, axis);
      if (most && VariesWithin(size, body_) && !Proven(AtLeast(size, next))) {
        const std::optional<Dim> growth = BoundOf(next - size);
        const Value step = growth ? p_.Compute(Max(*growth, 0)) : Value();
        const Value own = BoundInside(p_, yields_[i + 1], axis);
        const Value trips = MostTrips();
        // The state is read whole on the next trip, so a bound that fails cannot be told apart.
        Require(own || (step && trips), "its state '{}' grows, and no bound on that can be proved",
                before.name());
        most = own ? p_.Most(most, own) : most + step * trips;
      }
      lengths.push_back(most);
    }
    return lengths;
  }

  void Measure(List& list, int64_t axis) const {
    const Value most = BoundInside(p_, list.piece, axis);
    Require(static_cast<bool>(most), DeclineKind::kAdvised,
            "no bound on the size of '{}' can be proved; give {}", list.piece.name(),
            p_.ledger.OptionFor(list.piece, axis));
    list.lengths.push_back(DimsOf(list.piece)[axis].follows_from_input_shapes() ? Value() : most);
    list.shape.emplace_back(most);
  }

  // The next condition, the next states and the pieces.
  Values Trip(Value counter, Value condition, Values::const_iterator next) {
    auto as_declared = [&](int i, Value x) {
      return RankOf(body_.input(i)) == 0 ? x : b_.Unsqueeze(x, {0});
    };
    Values arguments = loop_.inputs();
    arguments[0] = as_declared(0, counter);
    arguments[1] = as_declared(1, condition);
    for (const State& state : states_) {
      Padded x = Unpack(state.lengths, next);
      const Value before = body_.input(state.index + 2);
      for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
        if (x.counts[axis] && !VariesWithin(DimsOf(before)[axis], body_))
          x.counts[axis] = p_.Count(p_.Of(loop_.input(state.index + 2)), axis);
      }
      arguments[state.index + 2] = Cut(p_, x);
    }
    const Values results = b_.Inline(body_, arguments);
    Values tensors = {b_.Reshape(results[0], {})};
    for (const State& state : states_) Pack(p_, results[state.index + 1], state.lengths, tensors);
    for (const List& list : lists_) {
      const Value result = results[list.index + 1];
      Pack(p_, list.axis < 0 ? result : result.producer().input(1), list.lengths, tensors);
    }
    return tensors;
  }

  Value Start() const {
    return loop_.input(1) ? b_.Reshape(p_.Input(1).buffer, {})
                          : b_.Cast(Operand(true), DType::kBool);
  }

  Values AsItIs(const Values& initial) {
    return WhileLoop(b_, p_.Input(0).buffer, loop_.input(1) ? Start() : Value(), initial,
                     [&](Value counter, Value condition, const Values& carried) {
                       return Trip(counter, condition, carried.begin());
                     });
  }

  // Before the states, it carries whether the original would go on, and how many trips it has made.
  Values ForMostTrips(Values initial) {
    const List& first = lists_.front();
    Value most = MostTrips();
    // One more than a given bound shows whether that is exceeded.
    if (const auto given =
            p_.ledger.Given(loop_.output(first.index), std::max<int64_t>(first.axis, 0));
        given && (first.axis < 0 || Proven(AtLeast(DimsOf(first.piece)[first.axis], 1))))
      most = most ? p_.Least(most, *given + 1) : p_.Scalar(*given + 1);
    Require(static_cast<bool>(most), DeclineKind::kAdvised,
            "no bound on its trips can be proved; give {}",
            p_.ledger.OptionFor(loop_.output(first.index), std::max<int64_t>(first.axis, 0)));
    const Value yes = b_.Cast(Operand(true), DType::kBool);
    const Value limit = loop_.input(0) ? p_.Scalar(p_.Input(0).buffer) : most;
    const bool never_stops =
        !loop_.input(1) || yields_[0].number() == 1.0 || yields_[0] == body_.input(1);
    initial.insert(initial.begin(), {Start(), p_.Scalar(0)});
    return b_.Loop(most, initial, [&](Value counter, const Values& carried) {
      const Value goes_on = never_stops ? initial[0] : carried[0];
      const bool is_counted = DimOf(limit) == DimOf(most);
      const Value runs = is_counted ? goes_on : goes_on & (counter < limit);
      auto idle = [&] {
        Values tensors = carried;
        for (const List& list : lists_) {
          tensors.push_back(b_.Full(list.shape, 0, TypeOf(list.piece)));
          for (Value length : list.lengths) {
            if (length) tensors.push_back(p_.Scalar(0));
          }
        }
        return tensors;
      };
      auto busy = [&] {
        Values tensors = Trip(counter, yes, carried.begin() + 2);
        tensors.insert(tensors.begin() + 1, carried[1] + 1);
        return tensors;
      };
      return b_.If(runs, busy, idle);
    });
  }

  Value Collected(const List& list, const Padded& stack, Value trips) {
    const Value like = loop_.output(list.index);
    const Value most = b_.SizeOf(stack.buffer, 0);
    Operands shape = list.shape;
    shape.insert(shape.begin(), most);
    // After no trip, a runtime does not know the pieces' shape.
    const Value pieces = b_.Reshape(stack.buffer, shape);
    Padded x = {pieces, {p_.Least(p_.Most(trips, 0), most)}};
    for (int64_t axis = 0; axis < std::ssize(stack.counts); ++axis) {
      const Value each = axis == list.axis ? Value() : stack.counts[axis];
      x.counts.push_back(each ? b_.Reduce("ReduceMax", each, {0}) : each);
    }
    if (list.axis < 0) return p_.Finish(Capped(p_, x, like), like);

    const Value length = b_.SizeOf(pieces, list.axis + 1);
    const Value counts = stack.counts[list.axis];
    if (counts) x.counts[0] = {};
    const Value rows = b_.MoveAxis(Cut(p_, x), 0, list.axis);
    Value joined =
        b_.Reshape(rows, {b_.ShapeOf(rows, 0, list.axis), b_.SizeOf(rows, list.axis) * length,
                          b_.ShapeOf(rows, list.axis + 2)});
    if (counts) {
      const Value is_real =
          b_.Reshape(b_.Arange(length) < b_.Unsqueeze(counts, {1}), {most * length});
      joined = b_.Op("Compress", {joined, is_real}, {{"axis", list.axis}});
    }
    const Value start = loop_.input(list.index + 2);
    return Product(DimsOf(start)) == 0 ? joined : b_.Concat({start, joined}, list.axis);
  }

  Padder& p_;
  Builder& b_;
  const Node loop_;
  const Graph body_;
  const Values yields_;
  std::vector<State> states_;
  std::vector<List> lists_;
};

}  // namespace

void AddControlFlow(Rules& rules) {
  rules["If"] = If;
  rules["Loop"] = [](Padder& p) { return LoopPadder(p).Run(); };
}

}  // namespace onnxmend::fixed_size
