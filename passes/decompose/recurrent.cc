// RNN, GRU and LSTM as a Loop over their steps.
#include <absl/strings/ascii.h>

#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

// A layer that is fed one step or a few at a time needs no Loop.
constexpr int64_t kMostUnrolledSteps = 4;

class Direction {
 public:
  Direction(Node node, Builder& b, int64_t index, bool is_reversed)
      : node_(node),
        b_(b),
        index_(index),
        is_reversed_(is_reversed),
        hidden_(b.SizeOf(node.input(2), 2)) {}

  // All steps' hidden states, and then the last states.
  Values Run() {
    const Value x = node_.input(0);
    const Value steps = b_.SizeOf(x, 0);
    const Value count = b_.SizeOf(node_.input(1), 1);
    Value from_inputs = b_.Op("MatMul", {x, b_.Transpose(Own(1), {1, 0})});
    if (node_.input(3)) {
      from_inputs = from_inputs + b_.Slice(Own(3), 0, 0, count);
      recurrent_bias_ = b_.Slice(Own(3), 0, count, count * 2);
    }
    recurrent_ = b_.Transpose(Own(2), {1, 0});
    const Value zeros = b_.Full({b_.SizeOf(x, 1), hidden_}, 0, TypeOf(x));
    Values state = {node_.input(5) ? Own(5) : zeros};
    if (node_.Is("LSTM")) state.push_back(node_.input(6) ? Own(6) : zeros);

    auto step = [&](Value counter, const Values& old) {
      const Value time = is_reversed_ ? steps - 1 - counter : counter;
      Values next = Cell(b_.Gather(from_inputs, time, 0), old);
      next.push_back(next[0]);
      if (!node_.input(4)) return next;
      const Value is_real = b_.Unsqueeze(time < b_.Cast(node_.input(4), DType::kInt64), {1});
      for (size_t i = 0; i < next.size(); ++i)
        next[i] = b_.Where(is_real, next[i], i < old.size() ? old[i] : zeros);
      return next;
    };
    const auto known = static_cast<int64_t>(steps.number().value_or(0));
    Value all;
    if (known >= 1 && known <= kMostUnrolledSteps) {
      Operands rows;
      for (const int64_t i : Iota(0, known)) {
        state = step(b_.Cast(i, DType::kInt64), state);
        rows.emplace_back(b_.Unsqueeze(state.back(), {0}));
        state.pop_back();
      }
      all = b_.Concat(rows, 0);
    } else {
      state = b_.Loop(steps, state, step);
      all = b_.Reshape(state.back(), {steps, b_.SizeOf(x, 1), hidden_});
      state.pop_back();
    }
    state.insert(state.begin(),
                 is_reversed_ ? b_.Gather(all, steps - 1 - b_.Arange(steps), 0) : all);
    return state;
  }

 private:
  Value Own(int input) { return b_.Gather(node_.input(input), index_, 0); }
  Value Gate(Value all, int64_t i) { return b_.Slice(all, -1, hidden_ * i, hidden_ * (i + 1)); }

  Value Activate(size_t place, Value x, bool clips = true) {
    const std::vector<std::string> usual =
        node_.Is("RNN")   ? std::vector<std::string>{"Tanh"}
        : node_.Is("GRU") ? std::vector<std::string>{"Sigmoid", "Tanh"}
                          : std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"};
    const auto stated = node_.Get<std::vector<std::string>>("activations");
    std::string name =
        absl::AsciiStrToLower(stated ? stated->at(index_ * usual.size() + place) : usual[place]);
    Require(name == "sigmoid" || name == "tanh" || name == "relu" || name == "softsign" ||
                name == "softplus",
            "runtimes disagree on the settings of its activation {}", name);
    name[0] = absl::ascii_toupper(name[0]);
    const std::optional<float> limit = node_.Get<float>("clip");
    return b_.Op(name, {limit && clips ? b_.Op("Clip", {x, -*limit, *limit}) : x});
  }

  Values Cell(Value from_input, const Values& state) {
    Value from_state = b_.Op("MatMul", {state[0], recurrent_});
    if (recurrent_bias_) from_state = from_state + recurrent_bias_;
    if (node_.Is("RNN")) return {Activate(0, from_input + from_state)};
    const Value gates = from_input + from_state;
    if (node_.Is("GRU")) {
      const Value keep = Activate(0, Gate(gates, 0));
      const Value reset = Activate(0, Gate(gates, 1));
      Value recalled = reset * Gate(from_state, 2);
      if (node_.GetInt("linear_before_reset", 0) == 0) {
        recalled = b_.Op("MatMul", {reset * state[0], Gate(recurrent_, 2)});
        if (recurrent_bias_) recalled = recalled + Gate(recurrent_bias_, 2);
      }
      return {(1 - keep) * Activate(1, Gate(from_input, 2) + recalled) + keep * state[0]};
    }
    auto gate = [&](int64_t i, Value cell) {
      return Activate(0, node_.input(7) ? Gate(gates, i) + Gate(Own(7), i) * cell : Gate(gates, i));
    };
    const Value enter = gate(0, state[1]);
    const Value stay = node_.GetInt("input_forget", 0) != 0 ? 1 - enter : gate(2, state[1]);
    const Value cell = stay * state[1] + enter * Activate(1, Gate(gates, 3));
    return {gate(1, cell) * Activate(2, cell, false), cell};
  }

  Node node_;
  Builder& b_;
  int64_t index_;
  bool is_reversed_;
  Value hidden_;
  Value recurrent_;
  Value recurrent_bias_;
};

Outcome Recurrent(Node node, Builder& b) {
  if (node.GetInt("layout", 0) != 0) return NoMatch();
  const std::string way = node.GetString("direction", "forward");
  std::vector<Operands> parts(3);
  for (int64_t index = 0; index < (way == "bidirectional" ? 2 : 1); ++index) {
    const Values results = Direction(node, b, index, index == 1 || way == "reverse").Run();
    for (size_t i = 0; i < results.size(); ++i)
      parts[i].emplace_back(b.Unsqueeze(results[i], {i == 0 ? 1 : 0}));
  }
  Values results;
  for (int i = 0; i < node.num_outputs(); ++i)
    results.push_back(b.Concat(parts[i], i == 0 ? 1 : 0));
  return results;
}

}  // namespace

void AddRecurrent(Decompositions& table) {
  table["GRU"] = table["RNN"] = {Recurrent, {rules::kStateInBranch}};
  table["LSTM"] = {Recurrent, {rules::kCoupledGates, rules::kPeepholes, rules::kStateInBranch}};
}

}  // namespace onnxmend::decompose
