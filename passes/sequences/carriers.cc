// The subgraph is copied between nodes that pack its inputs and unpack its outputs. The patterns
// for single nodes then cancel those against the subgraph's own.
#include "passes/sequences/carriers.h"

#include <algorithm>

#include "onnxmend/analysis.h"
#include "passes/control_flow/while_loop.h"
#include "passes/sequences/contents.h"

namespace onnxmend::sequences {
namespace {

constexpr int64_t kMostUnrolledTrips = 64;
constexpr int64_t kMostUnrolledNodes = 8192;
constexpr size_t kLargestRepeatedConstant = 1024;

bool IsSequence(Value value) { return value.facts().kind == ValueKind::kSequence; }
bool IsContainer(Value value) { return IsSequence(value) || value.facts().has_element; }

// Whether it holds the same number of tensors on every run.
bool IsPackable(Value value) {
  return value.facts().has_element.value_or(1) == 1 && (!IsSequence(value) || FixedLength(value));
}

// Appends the tensors of `value`, which has the form of `like`.
void Unpack(Builder& b, Value value, Value like, Values& tensors) {
  if (value.facts().has_element) value = b.Op("OptionalGetElement", {value});
  if (!IsSequence(like)) return tensors.push_back(value);
  for (int64_t i = 0; i < FixedLength(like).value(); ++i)
    tensors.push_back(b.Op("SequenceAt", {value, i}));
}

Value Pack(Builder& b, Value like, Values::const_iterator& next) {
  const auto first = next;
  next += IsSequence(like) ? FixedLength(like).value() : 1;
  const Value content = IsSequence(like) ? FromItems(b, {first, next}, TypeOf(like)) : *first;
  return like.facts().has_element ? b.Op("Optional", {content}) : content;
}

// How many items each trip adds to a carried sequence, if the body does nothing else with it.
std::optional<int> CountAppends(Value input, Value output) {
  for (int count = 0; output.use_count() == 1; output = output.producer().input(0)) {
    if (output == input) return count;
    const Node node = output.producer();
    if (node.Is("Identity")) continue;
    if (!node.Is("SequenceInsert") || node.input(2)) break;
    ++count;
  }
  return std::nullopt;
}

// Stacking is defined only for items of one shape, proven or not.
bool IsStacked(Value sequence) {
  return std::ranges::any_of(sequence.uses(), [&](Use use) {
    return use.node.Is("ConcatFromSequence") && use.node.GetInt("new_axis", 0) != 0 &&
           use.node.graph() == sequence.graph();
  });
}

struct Carried {
  Value initial;
  Value input;
  Value result;
  // If set, the items become scan outputs.
  std::optional<int> appends;
};

// Nothing if some carried value fits neither way.
std::optional<std::vector<Carried>> PlanLoop(Node loop) {
  const Graph body = loop.GetGraph("body");
  const Values inputs = body.inputs();
  const Values outputs = body.outputs();
  std::vector<Carried> plan;
  for (int i = 2; i < loop.num_inputs(); ++i) {
    Carried& slot = plan.emplace_back(Carried{loop.input(i), inputs[i], loop.output(i - 2)});
    if (IsPackable(slot.input)) continue;
    if (slot.input.facts().has_element) return std::nullopt;
    slot.appends = CountAppends(slot.input, outputs[i - 1]);
    const bool is_read = slot.result.use_count() > 0;
    if (slot.appends && !is_read) slot.appends = 0;
    if (!slot.appends) return std::nullopt;
    if (slot.appends > 0 && !HasAlikeItems(slot.result) && !IsStacked(slot.result))
      return std::nullopt;
  }
  return plan;
}

Value Extend(Builder& b, Value sequence, const Values& scans) {
  if (scans.empty()) return sequence;
  const Value added = scans.size() == 1 ? scans[0] : MergeAxes(b, Stack(b, scans, 1), 0);
  if (FixedLength(sequence) == 0) return FromStack(b, added);
  // After no trip, a scan output has only the sizes that are numbers.
  const Value head = StackOf(b, sequence);
  return FromStack(b,
                   b.Concat({head, b.Reshape(added, {b.SizeOf(added, 0), b.ShapeOf(head, 1)})}, 0));
}

Values Rebuild(Node loop, const std::vector<Carried>& plan, Builder& b) {
  auto body = [&](Value counter, Value condition, const Values& tensors) {
    Values arguments = {counter, condition};
    auto next = tensors.begin();
    for (const Carried& slot : plan) {
      arguments.push_back(slot.appends ? FromItems(b, {}, TypeOf(slot.initial))
                                       : Pack(b, slot.input, next));
    }
    const Values outputs = b.Inline(loop.GetGraph("body"), arguments);
    Values results = {outputs[0]};
    Values scans;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (!plan[i].appends) Unpack(b, outputs[i + 1], plan[i].input, results);
      for (int k = 0; k < plan[i].appends; ++k)
        scans.push_back(b.Op("SequenceAt", {outputs[i + 1], k}));
    }
    results.insert(results.end(), scans.begin(), scans.end());
    results.insert(results.end(), outputs.begin() + 1 + std::ssize(plan), outputs.end());
    return results;
  };
  Values initial;
  for (const Carried& slot : plan) {
    if (!slot.appends) Unpack(b, slot.initial, slot.input, initial);
  }
  const Values tensors = WhileLoop(b, loop.input(0), loop.input(1), initial, body);

  Values results;
  auto next = tensors.begin();
  auto scan = tensors.begin() + std::ssize(initial);
  for (const Carried& slot : plan) {
    const auto first = std::exchange(scan, scan + slot.appends.value_or(0));
    results.push_back(slot.appends ? Extend(b, slot.initial, {first, scan})
                                   : Pack(b, slot.input, next));
  }
  results.insert(results.end(), scan, tensors.end());
  return results;
}

bool RepeatsWeights(Graph body) {
  auto is_large = [](Value value) {
    return value.constant() && value.constant()->bytes().size() > kLargestRepeatedConstant;
  };
  return std::ranges::any_of(body.initializers(), is_large) ||
         std::ranges::any_of(body.nodes(), [&](Node node) {
           return is_large(node.output()) || std::ranges::any_of(node.subgraphs(), RepeatsWeights);
         });
}

// With each trip written out, a sequence has a fixed length everywhere, whatever its shapes.
Values Unroll(Node loop, Builder& b) {
  const Graph body = loop.GetGraph("body");
  const Value goes_on = body.outputs()[0];
  const Value condition = body.inputs()[1];
  const bool never_breaks =
      (!loop.input(1) || loop.input(1).number() == 1.0) &&
      (goes_on.number() == 1.0 || goes_on == condition ||
       (goes_on.producer().Is("Identity") && goes_on.producer().input(0) == condition));
  const int64_t trips = loop.input(0).ints().value_or(Ints{0}).at(0);
  Require(never_breaks && trips >= 1 && trips <= kMostUnrolledTrips &&
              trips * std::ssize(body.AllNodes()) <= kMostUnrolledNodes && !RepeatsWeights(body),
          "it does more than append tensors of one shape to its sequence, and cannot be unrolled");

  Values state = loop.inputs();
  state.erase(state.begin(), state.begin() + 2);
  std::vector<Values> scans(body.outputs().size() - 1 - state.size());
  for (int64_t trip = 0; trip < trips; ++trip) {
    Values arguments = {b.Cast(trip, DType::kInt64), b.Cast(Operand(true), DType::kBool)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Values outputs = b.Inline(body, arguments);
    std::copy_n(outputs.begin() + 1, state.size(), state.begin());
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(outputs[1 + state.size() + i]);
  }
  for (const Values& items : scans) state.push_back(Stack(b, items, 0));
  return state;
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
    const Dim has = graph.outputs().at(optional.index()).facts().has_element.value_or(1);
    Require(has.constant().has_value(), "it is not known which branch fills its Optional");
    return Branch{graph, has == 1};
  };
  return std::pair(read("then_branch"), read("else_branch"));
}

}  // namespace

Outcome IfOfTensors(Node node, Builder& b) {
  const Values outputs = node.outputs();
  auto is_kept = [](Value output) { return output.use_count() > 0; };
  if (std::ranges::none_of(outputs, IsContainer)) return NoMatch();
  RequireInternal(node);
  for (Value output : outputs) {
    Require(!is_kept(output) || IsPackable(output),
            "its branches yield different numbers of tensors");
  }
  auto branch = [&](std::string_view name) {
    const Values results = b.Inline(node.GetGraph(name));
    Values tensors;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_kept(outputs[i])) Unpack(b, results[i], outputs[i], tensors);
    }
    return tensors;
  };
  const Values tensors = b.If(
      node.input(0), [&] { return branch("then_branch"); }, [&] { return branch("else_branch"); });
  Values results;
  auto next = tensors.begin();
  for (Value output : outputs) results.push_back(is_kept(output) ? Pack(b, output, next) : Value());
  return results;
}

Outcome LoopOfTensors(Node loop, Builder& b) {
  const Values inputs = loop.GetGraph("body").inputs();
  if (std::ranges::none_of(inputs, IsContainer)) return NoMatch();
  RequireInternal(loop);
  Require(inputs[0].rank() == 0 && inputs[1].rank() == 0, "its counter or condition is no scalar");
  const std::optional<std::vector<Carried>> plan = PlanLoop(loop);
  return plan ? Rebuild(loop, *plan, b) : Unroll(loop, b);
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
