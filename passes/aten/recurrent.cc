// Recurrent layers, their cells, and packed sequences.
#include "passes/aten/families.h"
#include "passes/aten/layers.h"

namespace onnxmend::aten {
namespace {

enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };

// Of one layer in one direction. The last three may be null.
struct Weights {
  Value input;
  Value hidden;
  Value input_bias;
  Value hidden_bias;
  Value projection;
};

// For each of the standard's gates, its place among PyTorch's.
Ints GateOrder(Cell cell) {
  if (cell == Cell::kLstm) return {0, 3, 1, 2};
  return cell == Cell::kGru ? Ints{1, 0, 2} : Ints{0};
}

Values SplitGates(Builder& b, Value x, Cell cell, int64_t axis) {
  return b.MultiOp(static_cast<int>(GateOrder(cell).size()), "Split", {x},
                   {{"axis", AxisOf(x, axis)}});
}

// A state is h, and for an LSTM also c.
Values Step(Builder& b, Cell cell, Value x, const Values& state, const Weights& w) {
  const Value from_input = Project(b, x, w.input, w.input_bias);
  const Value from_state = Project(b, state[0], w.hidden, w.hidden_bias);
  auto sigmoid = [&](Value v) { return b.Op("Sigmoid", {v}); };
  auto tanh = [&](Value v) { return b.Op("Tanh", {v}); };
  if (cell == Cell::kLstm) {
    const Values gates = SplitGates(b, from_input + from_state, cell, -1);
    const Value kept = sigmoid(gates[1]) * state[1];
    const Value added = tanh(gates[2]);
    const Value c = kept + sigmoid(gates[0]) * added;
    const Value squashed = tanh(c);
    const Value h = sigmoid(gates[3]) * squashed;
    return {w.projection ? Project(b, h, w.projection, {}) : h, c};
  }
  if (cell == Cell::kGru) {
    const Values i = SplitGates(b, from_input, cell, -1);
    const Values s = SplitGates(b, from_state, cell, -1);
    const Value candidate = tanh(i[2] + sigmoid(i[0] + s[0]) * s[2]);
    const Value update = sigmoid(i[1] + s[1]);
    return {candidate + update * (state[0] - candidate)};
  }
  return {b.Op(cell == Cell::kTanh ? "Tanh" : "Relu", {from_input + from_state})};
}

// Packed data lists the sequences' first steps, then the second ones of those that have them, and
// so on. `live` is [time, batch], and true where a sequence has that step.
Value Pack(Builder& b, Value padded, Value live) {
  return b.Op("GatherND", {padded, b.Transpose(b.Op("NonZero", {live}), {1, 0})});
}

Value LiveSteps(Builder& b, Value batch_sizes) {
  return b.Arange(b.Gather(batch_sizes, 0, 0)) < b.Unsqueeze(batch_sizes, {1});
}

Value CountTrue(Builder& b, Value live, int64_t axis) {
  return b.Reduce("ReduceSum", b.Cast(live, DType::kInt64), {axis});
}

Value Unpack(Builder& b, Value data, Value batch_sizes, Value live, const Operand& fill) {
  const Value starts = b.Op("CumSum", {batch_sizes, 0}, {{"exclusive", 1}});
  const Value rows = b.Unsqueeze(starts, {1}) + b.Arange(b.SizeOf(live, 1));
  const Value taken = b.Gather(data, b.Where(live, rows, 0), 0);
  return b.Where(b.Unsqueeze(live, Iota(2, RankOf(taken))), taken, b.CastLike(fill, data));
}

Outcome PackPadded(Builder& b, const Arguments& args) {
  const Value x = args.Bool("batch_first") ? b.MoveAxis(args["input"], 0, 1) : args["input"];
  const Value lengths = b.Cast(args["lengths"], DType::kInt64);
  // Lengths are sorted, the longest first.
  const Value live = b.Unsqueeze(b.Arange(b.Gather(lengths, 0, 0)), {1}) < lengths;
  return Values{Pack(b, x, live), CountTrue(b, live, 1)};
}

Outcome PadPacked(Builder& b, const Arguments& args) {
  Value sizes = args["batch_sizes"];
  const Value missing = b.Max(b.Cast(args["total_length"], DType::kInt64) - b.SizeOf(sizes, 0), 0);
  sizes = b.Concat({sizes, b.Full({missing}, 0, DType::kInt64)}, 0);
  const Value live = LiveSteps(b, sizes);
  const Value padded = Unpack(b, args["data"], sizes, live, args["padding_value"]);
  return Values{args.Bool("batch_first") ? b.MoveAxis(padded, 0, 1) : padded,
                CountTrue(b, live, 0)};
}

class Network {
 public:
  Network(Builder& b, const Arguments& args, Cell cell)
      : b_(b),
        cell_(cell),
        directions_(args.Bool("bidirectional") ? 2 : 1),
        dropout_(args.Bool("train") ? args.Float("dropout") : 0) {
    const Values params = args.Tensors("params");
    const int64_t layers = args.Int("num_layers");
    const int64_t plain = args.Bool("has_biases") ? 4 : 2;
    const int64_t each = layers > 0 ? std::ssize(params) / directions_ / layers : 0;
    const bool projects = cell == Cell::kLstm && each == plain + 1;
    Require((each == plain || projects) && each * directions_ * layers == std::ssize(params),
            "its {} weights do not fit {} layers", params.size(), layers);
    for (auto p = params.begin(); p != params.end(); p += each) {
      weights_.push_back({p[0], p[1], plain == 4 ? p[2] : Value(), plain == 4 ? p[3] : Value(),
                          projects ? p[plain] : Value()});
    }
  }

  // x is [time, batch, width]; `live` is null if all sequences are whole. Returns the output and
  // the last state.
  Values Run(Value x, const Values& initial, Value live) const {
    Require(RankOf(x) == 3 && initial.size() == (cell_ == Cell::kLstm ? 2 : 1),
            "its input or its state has another form than PyTorch's");
    // Runtimes have no kernels for double.
    const bool fits_operator = !weights_[0].projection && TypeOf(x) != DType::kFloat64 &&
                               DimsOf(weights_[0].hidden).at(1).constant();
    std::vector<Operands> last(initial.size());
    for (int64_t first = 0; first < std::ssize(weights_); first += directions_) {
      if (first > 0) x = Drop(b_, x, dropout_);
      Values state;
      for (Value all : initial) state.push_back(b_.Slice(all, 0, first, first + directions_));
      const Values results =
          fits_operator ? AsOperator(x, state, live, first) : AsLoops(x, state, live, first);
      x = results[0];
      for (size_t i = 0; i < last.size(); ++i) last[i].emplace_back(results[i + 1]);
    }
    Values results = {x};
    for (const Operands& parts : last) results.push_back(b_.Concat(parts, 0));
    return results;
  }

 private:
  // A layer's weights of these kinds, with the standard's order of gates and an axis of directions.
  Value Stacked(int64_t first, std::initializer_list<Value Weights::*> kinds) const {
    Operands directions;
    for (int64_t d = 0; d < directions_; ++d) {
      Operands parts;
      for (Value Weights::* kind : kinds) {
        const Values gates = SplitGates(b_, weights_[first + d].*kind, cell_, 0);
        for (const int64_t gate : GateOrder(cell_)) parts.emplace_back(gates[gate]);
      }
      directions.emplace_back(b_.Unsqueeze(b_.Concat(parts, 0), {0}));
    }
    return b_.Concat(directions, 0);
  }

  Values AsOperator(Value x, const Values& state, Value live, int64_t first) const {
    const Weights& w = weights_[first];
    const int64_t hidden = DimsOf(w.hidden).at(1).constant().value();
    Attributes attributes = {{"hidden_size", hidden},
                             {"direction", directions_ == 2 ? "bidirectional" : "forward"}};
    if (cell_ == Cell::kGru) attributes.emplace_back("linear_before_reset", 1);
    if (cell_ == Cell::kRelu)
      attributes.emplace_back("activations", std::vector<std::string>(directions_, "Relu"));
    Operands inputs = {
        x, Stacked(first, {&Weights::input}), Stacked(first, {&Weights::hidden}),
        w.input_bias ? Stacked(first, {&Weights::input_bias, &Weights::hidden_bias}) : Value(),
        live ? b_.Cast(CountTrue(b_, live, 0), DType::kInt32) : Value()};
    inputs.insert(inputs.end(), state.begin(), state.end());
    const char* op_type = cell_ == Cell::kLstm ? "LSTM" : (cell_ == Cell::kGru ? "GRU" : "RNN");
    Values results = b_.MultiOp(static_cast<int>(state.size()) + 1, op_type, inputs, attributes);
    results[0] =
        b_.Reshape(b_.MoveAxis(results[0], 1, 2), {b_.ShapeOf(x, 0, 2), directions_ * hidden});
    return results;
  }

  Values AsLoops(Value x, const Values& state, Value live, int64_t first) const {
    const Value steps = b_.SizeOf(x, 0);
    std::vector<Operands> parts(state.size() + 1);
    for (int64_t d = 0; d < directions_; ++d) {
      Values start;
      for (Value both : state) start.push_back(b_.Gather(both, d, 0));
      const Values ends = b_.Loop(steps, start, [&](Value counter, const Values& old) {
        const Value t = d == 0 ? counter : steps - 1 - counter;
        Values next = Step(b_, cell_, b_.Gather(x, t, 0), old, weights_[first + d]);
        for (size_t i = 0; i < old.size(); ++i) {
          if (live) next[i] = b_.Where(b_.Unsqueeze(b_.Gather(live, t, 0), {1}), next[i], old[i]);
          next[i] = b_.Reshape(next[i], {b_.ShapeOf(old[i])});
        }
        next.push_back(b_.Op("Identity", {next[0]}));
        return next;
      });
      parts[0].emplace_back(d == 0 ? ends.back() : b_.Slice(ends.back(), 0, -1, INT64_MIN, -1));
      for (size_t i = 0; i < state.size(); ++i)
        parts[i + 1].emplace_back(b_.Unsqueeze(ends[i], {0}));
    }
    Values results;
    for (const Operands& both : parts) results.push_back(b_.Concat(both, results.empty() ? 2 : 0));
    return results;
  }

  Builder& b_;
  Cell cell_;
  int64_t directions_;
  double dropout_;
  std::vector<Weights> weights_;
};

// How a signature gives the state. Where lists are flattened, an LSTM's two must be named one by
// one to tell them from the weights.
struct StateForm {
  std::string_view parameters;
  Values (*read)(const Arguments&);
};

void AddCell(Lowerings& lowerings, std::string_view name, Cell cell, StateForm state) {
  lowerings.Add(
      fmt::format("{}_cell(Tensor input, {}, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
                  "Tensor? b_hh=None)",
                  name, state.parameters),
      [=](Builder& b, const Arguments& args) {
        const Values old = state.read(args);
        Require(old.size() == (cell == Cell::kLstm ? 2 : 1), "its state has {} parts", old.size());
        return Step(b, cell, args["input"], old,
                    {args["w_ih"], args["w_hh"], args["b_ih"], args["b_hh"]});
      });

  const std::string rest = fmt::format(
      "{}, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, "
      "bool bidirectional",
      state.parameters);
  lowerings.Add(fmt::format("{}(Tensor input, {}, bool batch_first)", name, rest),
                [=](Builder& b, const Arguments& args) {
                  const int64_t time = args.Bool("batch_first") ? 1 : 0;
                  const Value x = b.MoveAxis(args["input"], time, 0);
                  Values results = Network(b, args, cell).Run(x, state.read(args), {});
                  results[0] = b.MoveAxis(results[0], 0, time);
                  return results;
                });
  lowerings.Add(fmt::format("{}(Tensor data, Tensor batch_sizes, {})", name, rest),
                [=](Builder& b, const Arguments& args) {
                  const Value live = LiveSteps(b, args["batch_sizes"]);
                  const Value x = Unpack(b, args["data"], args["batch_sizes"], live, 0);
                  Values results = Network(b, args, cell).Run(x, state.read(args), live);
                  results[0] = Pack(b, results[0], live);
                  return results;
                });
}

}  // namespace

void AddRecurrent(Lowerings& lowerings) {
  const StateForm one = {"Tensor hx", [](const Arguments& args) { return Values{args["hx"]}; }};
  const StateForm two = {"Tensor h, Tensor c",
                         [](const Arguments& args) { return Values{args["h"], args["c"]}; }};
  const StateForm list = {"Tensor[] hx", [](const Arguments& args) { return args.Tensors("hx"); }};
  AddCell(lowerings, "lstm", Cell::kLstm, two);
  AddCell(lowerings, "lstm", Cell::kLstm, list);
  AddCell(lowerings, "gru", Cell::kGru, one);
  AddCell(lowerings, "rnn_tanh", Cell::kTanh, one);
  AddCell(lowerings, "rnn_relu", Cell::kRelu, one);
  lowerings.Add("_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first)",
                PackPadded);
  lowerings.Add(
      "_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, "
      "Scalar padding_value, int total_length)",
      PadPacked);
}

}  // namespace onnxmend::aten
