// For a target that lacks an If, a Loop or a Scan, or this use of one.
#include "onnxmend/match.h"
#include "passes/control_flow/branches.h"
#include "passes/control_flow/totality.h"
#include "passes/control_flow/unrolling.h"
#include "passes/passes.h"

namespace onnxmend {
namespace control_flow {
namespace {

constexpr int64_t kMostUnrolledTrips = 64;
constexpr int64_t kMostUnrolledNodes = 8192;
constexpr size_t kLargestRepeatedConstant = 1024;

bool RepeatsWeights(Graph body) {
  auto is_large = [](Value value) {
    return value.constant() && value.constant()->bytes().size() > kLargestRepeatedConstant;
  };
  return std::ranges::any_of(body.initializers(), is_large) ||
         std::ranges::any_of(body.nodes(), [&](Node node) {
           return is_large(node.output()) || std::ranges::any_of(node.subgraphs(), RepeatsWeights);
         });
}

Outcome Unrolled(Node loop, Builder& b) {
  const std::optional<Values> results = Unroll(loop, b);
  Require(results.has_value(), "only a constant number of trips, up to {}, can be written out",
          kMostUnrolledTrips);
  return *results;
}

// Both branches run, so each must be proven to run whatever the condition is.
Outcome Speculated(Node node, Builder& b) {
  Require(CompareBranches(node) == Agreement::kEqualShapes && !HasEffects(node),
          "its branches differ in shape, or draw random numbers");
  for (const bool then : {true, false}) {
    Hypothesis regardless(node.graph());
    for (Node inner : Branch(node, then).nodes()) {
      Require(!regardless.Run(inner) && IsSureToRun(inner, regardless),
              "its {} may fail where the other branch is meant", inner.op_type());
    }
  }
  const Value condition = b.Reshape(node.input(0), {});
  Values results = b.Inline(Branch(node, true));
  const Values others = b.Inline(Branch(node, false));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = b.Where(condition, results[i], others[i]);
  return results;
}

Outcome ScanAsLoop(Node scan, Builder& b) {
  Require(scan.opset() >= 9, "its opset is too old");
  const int64_t states = scan.num_inputs() - scan.GetInt("num_scan_inputs", 0);
  Require(states >= 0 && states < scan.num_inputs(), "it scans no input");
  auto setting = [&](std::string_view name, int64_t i) {
    const Ints list = scan.GetInts(name);
    return i - states < std::ssize(list) ? list[i - states] : 0;
  };
  const Values inputs = scan.inputs();
  const Value steps = b.SizeOf(inputs[states], setting("scan_input_axes", states));
  auto trip = [&](Value counter, Values arguments) {
    for (const int64_t i : Iota(states, scan.num_inputs())) {
      const Value at = setting("scan_input_directions", i) != 0 ? steps - 1 - counter : counter;
      arguments.push_back(b.Gather(inputs[i], at, setting("scan_input_axes", i)));
    }
    return b.Inline(scan.GetGraph("body"), arguments);
  };
  Values results = b.Loop(steps, {inputs.begin(), inputs.begin() + states}, trip);
  for (const int64_t i : Iota(states, std::ssize(results))) {
    if (setting("scan_output_directions", i) != 0)
      results[i] = b.Gather(results[i], steps - 1 - b.Arange(steps), 0);
    results[i] = b.MoveAxis(results[i], 0, setting("scan_output_axes", i));
  }
  return results;
}

// The window's length is the same on every trip, so only indices need follow the counter.
Outcome WindowByGather(Node slice, Builder& b) {
  const std::optional<Ints> axes = slice.GetIntsOrInput("axes", 3);
  Require(axes && axes->size() == 1 && (!slice.input(4) || slice.input(4).number() == 1.0),
          "it cuts several axes, or in steps");
  const Value x = slice.input(0);
  const int64_t axis = AxisOf(x, axes->front());
  const Value size = b.SizeOf(x, axis);
  Dim length = DimsOf(slice.output()).at(axis);
  // A Squeeze of that axis is defined only for a length of 1.
  auto squeezes = [&](Use use) {
    return use.node.Is("Squeeze") && use.node.graph() == slice.graph() &&
           use.node.GetIntsOrInput("axes", 1) == Ints{axis};
  };
  if (std::ranges::any_of(slice.output().uses(), squeezes)) length = 1;
  const Value count =
      VariesWithin(length, slice.graph()) ? Value() : b.Materialize({length}, slice.inputs());
  Require(static_cast<bool>(count), "its length may change from trip to trip");
  const Value start = b.Reshape(b.Cast(slice.input(1), DType::kInt64), {});
  return b.Gather(
      x, b.Max(b.Where(start < 0, start + size, start), 0) + b.Arange(b.Reshape(count, {})), axis);
}

}  // namespace

std::optional<Values> Unroll(Node loop, Builder& b) {
  const Graph body = loop.GetGraph("body");
  const Value goes_on = body.output(0);
  const Value condition = body.input(1);
  const bool never_breaks =
      (!loop.input(1) || loop.input(1).number() == 1.0) &&
      (goes_on.number() == 1.0 || Match(goes_on, m::Maybe("Identity", m::Same(condition))));
  const int64_t trips = loop.input(0).number() ? loop.input(0).constant()->IntAt(0) : 0;
  if (!never_breaks || trips < 1 || trips > kMostUnrolledTrips || body.input(0).rank() != 0 ||
      condition.rank() != 0 || trips * std::ssize(body.AllNodes()) > kMostUnrolledNodes ||
      RepeatsWeights(body))
    return std::nullopt;

  Values state = loop.inputs();
  state.erase(state.begin(), state.begin() + 2);
  std::vector<Operands> scans(body.outputs().size() - 1 - state.size());
  for (int64_t trip = 0; trip < trips; ++trip) {
    Values arguments = {b.Cast(trip, DType::kInt64), b.Cast(Operand(true), DType::kBool)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Values outputs = b.Inline(body, arguments);
    std::copy_n(outputs.begin() + 1, state.size(), state.begin());
    for (size_t i = 0; i < scans.size(); ++i)
      scans[i].emplace_back(b.Unsqueeze(outputs[1 + state.size() + i], {0}));
  }
  for (const Operands& rows : scans) state.push_back(b.Concat(rows, 0));
  return state;
}

}  // namespace control_flow

Pass FlattenControlFlow() {
  using namespace control_flow;  // NOLINT(google-build-using-namespace)
  using namespace rules;         // NOLINT(google-build-using-namespace)
  return RepairPass(
      "flatten-control-flow", "Writes out the Ifs, Loops and Scans that the target does not take.",
      {{{kUnsupportedOperator, kOperatorForm, kNestedIf},
        {"If"},
        "If made a Where of both branches",
        Speculated},
       {{kUnsupportedOperator, kOperatorForm, kComputedLiteral, kGrowingLoop},
        {"Loop"},
        "Loop unrolled",
        Unrolled},
       {{kUnsupportedOperator, kOperatorForm}, {"Scan"}, "Scan made a Loop", ScanAsLoop},
       {{kCounterAsBound}, {"Slice"}, "moving Slice made a Gather", WindowByGather}});
}

}  // namespace onnxmend
