#include "passes/sequences/carriers.h"

#include <algorithm>
#include <limits>

#include "onnxmend/analysis.h"
#include "onnxmend/hypothesis.h"
#include "passes/control_flow/unrolling.h"
#include "passes/sequences/contents.h"
#include "passes/sequences/rows.h"

namespace onnxmend::sequences {
namespace {

constexpr int64_t kMostRows = std::numeric_limits<int32_t>::max();

bool IsSequence(Value value) { return value.facts().kind == ValueKind::kSequence; }
// Whether it holds the same number of tensors on every run.
bool IsPackable(Value value) {
  return value.facts().has_element.value_or(1) == 1 && (!IsSequence(value) || FixedLength(value));
}

// Finds out whether a Loop does nothing with a carried sequence but append to it, be that under an
// If or in an inner Loop.
class AppendTracer {
 public:
  static bool OnlyAppends(Node loop, int place) {
    AppendTracer tracer;
    return tracer.ThroughBody(loop, place) &&
           std::ranges::all_of(tracer.reads_, [](const auto& entry) {
             return entry.first.use_count() == entry.second;
           });
  }

 private:
  bool ThroughBody(Node loop, int place) {
    const Graph body = loop.GetGraph("body");
    return body && place + 2 < loop.num_inputs() &&
           std::ssize(body.inputs()) == loop.num_inputs() &&
           body.num_outputs() == loop.num_outputs() + 1 &&
           Extends(body.output(place + 1), body.input(place + 2));
  }

  bool Extends(Value value, Value base) {
    while (value) {
      // A value that was met before must have led to the same start.
      if (++reads_[value] > 1) return bases_.at(value) == base;
      bases_[value] = base;
      if (value == base) return true;
      const Node node = value.producer();
      const int place = value.index();
      if (node.Is("If")) {
        return node.subgraphs().size() == 2 &&
               std::ranges::all_of(node.subgraphs(), [&](Graph branch) {
                 return place < branch.num_outputs() && Extends(branch.output(place), base);
               });
      }
      const bool appends =
          node.Is("Loop") ? ThroughBody(node, place)
                          : node.Is("Identity") || (node.Is("SequenceInsert") && !node.input(2));
      value = appends ? node.input(node.Is("Loop") ? place + 2 : 0) : Value();
    }
    return false;
  }

  // How many of a value's uses are steps of the chain.
  absl::flat_hash_map<Value, int> reads_;
  absl::flat_hash_map<Value, Value> bases_;
};

// Stacking is defined only for items of one shape, proven or not.
bool IsStacked(Value sequence) {
  return std::ranges::any_of(sequence.uses(), [&](Use use) {
    return use.node.Is("ConcatFromSequence") && use.node.GetInt("new_axis", 0) != 0 &&
           use.node.graph() == sequence.graph();
  });
}

bool MeetsControlFlow(Value sequence) {
  return sequence.graph().parent() || std::ranges::any_of(sequence.uses(), [&](Use use) {
           return use.node.graph() != sequence.graph() || use.node.Is("Loop") ||
                  IsSequence(use.node.output());
         });
}

// What one trip adds to a sequence, as the values to stack: an item, rows, or rows and their mask.
struct Addition {
  Values scans;
  bool is_one_item = false;
  Dim rows = 1;
};

Addition AdditionOf(Builder& b, Value sequence, Graph body, Value whole) {
  if (FixedLength(sequence) == 1) {
    if (const std::optional<Values> items = ItemsOf(b, sequence)) return {*items, true};
  }
  const Rows rows = RowsOf(b, sequence);
  if (!rows.stack) return {};
  RequireShapeOf(whole, rows);
  auto varies = [&](Dim size) { return VariesWithin(size, body); };
  const Dim count = DimsOf(rows.stack).at(0);
  Require(!varies(count), "the number of items that a trip may append varies");
  if (!rows.is_item) return {{rows.stack}, false, count};
  Require(std::ranges::none_of(DimsOf(rows.stack), varies), "the shape of its items may vary");
  return {{rows.stack, rows.is_item}, false, count};
}

Rows AllAdded(Builder& b, Node loop, const Addition& addition, Values::const_iterator& next) {
  auto take = [&] {
    const Value stacked = *next++;
    if (addition.is_one_item) return stacked;
    // After no trip the stack has lost this size, so inference does not see it there.
    const Value each = b.Materialize({addition.rows}, CapturedValues(loop));
    return each ? b.Reshape(stacked, {b.SizeOf(stacked, 0) * each, b.ShapeOf(stacked, 2)})
                : MergeAxes(b, stacked, 0);
  };
  Rows rows;
  if (!addition.scans.empty()) rows.stack = take();
  if (addition.scans.size() > 1) rows.is_item = take();
  return rows;
}

// An outer If or Loop has to reckon with the number of rows, which inference does only for what
// cannot overflow. No stack is this high, so the bound costs no trip.
Value LimitAsSize(Builder& b, Node loop) {
  const Value limit = loop.input(0);
  if (!loop.graph().parent() || !limit || !limit.facts().elements || limit.number()) return limit;
  const bool is_size = Proven(AtLeast(kMostRows, limit.facts().elements->at(0)));
  return is_size ? limit : b.Min(limit, kMostRows);
}

void RequireInternal(Node node) {
  for (Value output : node.outputs()) {
    Require(!IsContainer(output) || !output.is_output() || node.graph().parent(),
            "it yields an output of the model that is no tensor");
  }
}

struct Branch {
  Graph graph;
  bool has_element;
};

// What each branch puts into an Optional that an If yields.
std::optional<std::pair<Branch, Branch>> BranchesOf(Value optional) {
  const Node node = optional.producer();
  if (!node.Is("If")) return std::nullopt;
  auto read = [&](std::string_view name) {
    const Graph graph = node.GetGraph(name);
    Require(static_cast<bool>(graph), "the If that fills its Optional has no {}", name);
    const Dim has = graph.output(optional.index()).facts().has_element.value_or(1);
    Require(has.constant().has_value(), "it is not known which branch fills its Optional");
    return Branch{graph, has == 1};
  };
  return std::pair(read("then_branch"), read("else_branch"));
}

}  // namespace

bool IsContainer(Value value) { return IsSequence(value) || value.facts().has_element; }

Values Unpack(Builder& b, Value value, Value like) {
  Require(IsPackable(like), "the number of its tensors varies");
  if (value.facts().has_element) value = b.Op("OptionalGetElement", {value});
  if (!IsSequence(like)) return {value};
  Values tensors;
  for (const int64_t i : Iota(0, *FixedLength(like)))
    tensors.push_back(b.Op("SequenceAt", {value, i}));
  return tensors;
}

Value Pack(Builder& b, const Values& tensors, Value like) {
  const Value content = IsSequence(like) ? FromItems(b, tensors, TypeOf(like)) : tensors.at(0);
  return like.facts().has_element ? b.Op("Optional", {content}) : content;
}

Outcome IfOfTensors(Node node, ConversionBuilder& b) {
  if (std::ranges::none_of(node.outputs(), IsContainer)) return NoMatch();
  RequireInternal(node);
  Ints uneven;
  for (Value output : node.outputs()) {
    if (output.use_count() == 0 || IsPackable(output)) continue;
    Require(!output.facts().has_element && HasAlikeItems(output),
            "its branches yield different numbers of tensors");
    uneven.push_back(output.index());
  }
  Values results = b.ConvertIf(node, uneven, [&](const Values& own, const Values& other) {
    Values tensors;
    for (const int64_t i : uneven) {
      const Value like = node.output(static_cast<int>(i));
      const Value item_shape = ItemShape(b, like, node);
      const Value capacity =
          b.Materialize({Max(CapacityOf(Uncopied(other[i])), CapacityOf(Uncopied(own[i])))},
                        CapturedValues(node));
      Require(item_shape && capacity,
              "its branches yield different numbers of tensors, whose sizes are known only inside "
              "them");
      const Rows found = RowsOf(b, Uncopied(own[i]));
      RequireShapeOf(like, found);
      const Rows rows = Padded(b, found, item_shape, capacity, TypeOf(like));
      tensors.insert(tensors.end(), {rows.stack, rows.is_item});
    }
    return tensors;
  });
  for (size_t next = node.num_outputs(); const int64_t i : uneven) {
    results[i] = FromRows(b, {results[next], results[next + 1]}, TypeOf(results[next]));
    next += 2;
  }
  return results;
}

// A sequence that is only appended to is not carried: each trip's additions are stacked.
Outcome LoopOfTensors(Node loop, ConversionBuilder& b) {
  const Values inputs = loop.GetGraph("body").inputs();
  if (std::ranges::none_of(inputs, IsContainer)) return NoMatch();
  RequireInternal(loop);
  Require(inputs[0].rank() == 0 && inputs[1].rank() == 0, "its counter or condition is no scalar");
  Ints growing;
  Values empty;
  for (int i = 0; i + 2 < loop.num_inputs(); ++i) {
    if (IsPackable(inputs[i + 2])) continue;
    const Value result = loop.output(i);
    const bool is_alike = result.use_count() == 0 || HasAlikeItems(result) || IsStacked(result);
    if (inputs[i + 2].facts().has_element || !is_alike || !AppendTracer::OnlyAppends(loop, i))
      return NoMatch();
    growing.push_back(i);
    empty.push_back(FromItems(b, {}, TypeOf(loop.input(i + 2))));
  }
  std::vector<Addition> additions;
  auto yield = [&](Graph body, const Values& carried) {
    Values scans;
    for (const int64_t i : growing) {
      const Value whole = loop.output(static_cast<int>(i));
      additions.push_back(whole.use_count() > 0 ? AdditionOf(b, Uncopied(carried[i]), body, whole)
                                                : Addition());
      std::ranges::copy(additions.back().scans, std::back_inserter(scans));
    }
    return scans;
  };
  const Value limit = growing.empty() ? loop.input(0) : LimitAsSize(b, loop);
  Values results = b.ConvertLoop(loop, growing, empty, yield, limit);
  const Values stacked(results.begin() + loop.num_outputs(), results.end());
  auto next = stacked.begin();
  for (size_t k = 0; k < growing.size(); ++k) {
    const auto i = static_cast<int>(growing[k]);
    Rows added = AllAdded(b, loop, additions[k], next);
    results[i] = loop.input(i + 2);
    if (!added.stack) continue;
    const Rows earlier = RowsOf(b, results[i]);
    RequireShapeOf(loop.output(i), earlier);
    // Stacking has hidden the sizes that another If or Loop needs to know.
    if (const Value sizes =
            MeetsControlFlow(loop.output(i)) ? ItemShape(b, loop.output(i), loop) : Value())
      added.stack = b.Reshape(added.stack, {b.SizeOf(added.stack, 0), sizes});
    results[i] = FromRows(b, Appended(b, earlier, added), TypeOf(added.stack));
  }
  return results;
}

// With each trip written out, a sequence has a fixed length everywhere, whatever its shapes.
Outcome UnrolledLoop(Node loop, Builder& b) {
  const Graph body = loop.GetGraph("body");
  if (std::ranges::none_of(body.inputs(), IsContainer)) return NoMatch();
  RequireInternal(loop);
  const std::optional<Values> results = control_flow::Unroll(loop, b);
  Require(results.has_value(),
          "it does more than append a bounded number of tensors of one shape to its sequence, and "
          "cannot be unrolled");
  return *results;
}

Outcome HasElementOfIf(Node node, Builder& b) {
  const auto branches = BranchesOf(node.input(0));
  if (!branches || branches->first.has_element == branches->second.has_element) return NoMatch();
  const Value condition = b.Reshape(node.input(0).producer().input(0), {});
  return branches->first.has_element ? condition : ~condition;
}

// To read an empty Optional is an error, so wherever this node runs, the other branch was taken.
Outcome GetElementOfIf(Node node, Builder& b) {
  const Value optional = node.input(0);
  const auto branches = BranchesOf(optional);
  if (!branches || branches->first.has_element == branches->second.has_element) return NoMatch();
  Require(!HasEffects(optional.producer()), "the If that fills its Optional cannot be run twice");
  const Graph filled = (branches->first.has_element ? branches->first : branches->second).graph;
  const Value result = b.Inline(filled).at(optional.index());
  return result.facts().has_element ? b.Op("OptionalGetElement", {result}) : result;
}

}  // namespace onnxmend::sequences
