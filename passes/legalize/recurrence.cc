// Recurrent layers and Loops, in the forms that all targets read.
#include "passes/legalize/remedies.h"

namespace onnxmend::legalize {
namespace {

// The inputs of GRU, LSTM and RNN.
enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kHidden, kCell, kPeepholes };

Values Rebuild(Node node, Builder& b, const Values& inputs, Attributes attributes) {
  return b.OpAt(node.opset(), node.num_outputs(), node.op_type(), {inputs.begin(), inputs.end()},
                std::move(attributes));
}

Value Uncopied(Value value) {
  while (value.producer().Is("Identity") ||
         (value.producer().Is("Cast") && value.producer().input(0).dtype() == value.dtype())) {
    value = value.producer().input(0);
  }
  return value;
}

// The first value of the body's input that `next` is one more than, if it grows by one each trip.
Value CounterStart(Node loop, Builder& b, Value next) {
  const Graph body = loop.GetGraph("body");
  const Node step = next.producer();
  const int one = step.input(1).number() == 1.0 ? 1 : 0;
  if (!step.Is("Add") || step.input(one).number() != 1.0) return {};
  const Value counter = Uncopied(step.input(1 - one));
  if (counter == body.input(0)) return b.Cast(0, DType::kInt64);
  for (int i = 2; i < loop.num_inputs(); ++i) {
    if (counter == body.input(i) && Uncopied(body.output(i - 1)) == next) return loop.input(i);
  }
  return {};
}

}  // namespace

Outcome PutTimeFirst(Node node, Builder& b) {
  if (node.GetInt("layout", 0) == 0) return NoMatch();
  Values inputs = node.inputs();
  for (const int i : {kX, kHidden, kCell}) {
    if (node.input(i)) inputs[i] = b.Transpose(inputs[i], {1, 0, 2});
  }
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "layout"; });
  Values results = Rebuild(node, b, inputs, std::move(attributes));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = b.Transpose(results[i], i == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
  return results;
}

Outcome SplitDirections(Node node, Builder& b) {
  Require(!node.FindAttribute("activation_alpha") && !node.FindAttribute("activation_beta"),
          "runtimes disagree on which activation takes which alpha and beta");
  Require(node.GetInt("layout", 0) == 0, "its layout puts the batch first");
  const auto activations = node.Get<std::vector<std::string>>("activations").value();
  const auto middle = activations.begin() + std::ssize(activations) / 2;
  auto run = [&](int direction, const std::vector<std::string>& own) {
    Values inputs = node.inputs();
    for (const int i : {kW, kR, kBias, kHidden, kCell, kPeepholes}) {
      if (node.input(i)) inputs[i] = b.Slice(inputs[i], 0, direction, direction + 1);
    }
    Attributes attributes = node.attributes();
    for (Attribute& attribute : attributes) {
      if (attribute.name() == "activations") attribute = {"activations", own};
      if (attribute.name() == "direction")
        attribute = {"direction", direction == 0 ? "forward" : "reverse"};
    }
    return Rebuild(node, b, inputs, std::move(attributes));
  };
  Values results = run(0, {activations.begin(), middle});
  const Values reverse = run(1, {middle, activations.end()});
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = b.Concat({results[i], reverse[i]}, i == 0 ? 1 : 0);
  return results;
}

// `while (i < n) { ...; i += 1; }` runs n - i times, and once if it is entered regardless.
Outcome CountTrips(Node loop, Builder& b) {
  const Graph body = loop.GetGraph("body");
  const Node test = Uncopied(body.output(0)).producer();
  const int side = test.Is("Less") ? 0 : 1;
  const Value next = Uncopied(test.input(side));
  Value limit = Uncopied(test.input(1 - side));
  if (limit.constant()) limit = b.Constant(*limit.constant());
  const bool is_counted = (test.Is("Less") || test.Is("Greater")) && limit.graph() != body &&
                          IsInteger(next.dtype()) && loop.input(1);
  const Value start = is_counted ? CounterStart(loop, b, next) : Value();
  Require(static_cast<bool>(start),
          "its number of trips is not known when it starts; give it a fixed range");

  auto scalar = [&](Value x, DType dtype) { return b.Reshape(b.Cast(x, dtype), {}); };
  const Value distance = scalar(limit, DType::kInt64) - scalar(start, DType::kInt64);
  Value trips = b.Where(scalar(loop.input(1), DType::kBool), b.Max(distance, 1), 0);
  if (loop.input(0) && loop.input(0).ints() != Ints{INT64_MAX})
    trips = b.Min(trips, scalar(loop.input(0), DType::kInt64));
  loop.SetInput(0, trips);
  loop.SetInput(1, b.Cast(Operand(true), DType::kBool));
  body.SetOutput(0, body.input(1));
  return Updated();
}

}  // namespace onnxmend::legalize
