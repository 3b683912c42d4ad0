// Which axes of an operator are like a batch.
#include <map>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace axis_labels {
namespace {

constexpr int64_t kMixed = AxisLabels::kMixed;

// Starts with every axis mixed. What it cannot know throws std::bad_optional_access.
struct Labeller {
  explicit Labeller(Node node) : node(node) {
    auto mixed = [](Value value) { return Ints(value ? value.rank().value() : 0, kMixed); };
    for (Value input : node.inputs()) labels.inputs.push_back(mixed(input));
    for (Value output : node.outputs()) labels.outputs.push_back(mixed(output));
  }

  int64_t Rank(int input = 0) const { return std::ssize(labels.inputs.at(input)); }
  int64_t ResultRank() const { return std::ssize(labels.outputs.at(0)); }
  int64_t Counted(int64_t axis) const { return axis < 0 ? axis + Rank() : axis; }
  int64_t Axis(int64_t fallback) const { return Counted(node.GetInt("axis", fallback)); }

  // `count` axes of an input, from `first` on, go to those of each result from `to` on.
  void Pass(int input, int64_t first, int64_t to, int64_t count = 1) {
    for (int64_t i = 0; node.input(input) && i < count; ++i) {
      labels.inputs.at(input).at(first + i) = to + i;
      for (Ints& output : labels.outputs) {
        if (to + i < std::ssize(output)) output[to + i] = to + i;
      }
    }
  }
  // All but the last `spared` axes line up with the result's, from the right.
  void Broadcast(int input, int64_t spared = 0) {
    labels.broadcasts = true;
    if (node.input(input)) Pass(input, 0, ResultRank() - Rank(input), Rank(input) - spared);
  }
  // For an operand that is stretched to the others, but they not to it. It shares their labels
  // where it is not 1.
  void Align(int input) {
    for (int64_t axis = 0; node.input(input) && axis < Rank(input); ++axis) {
      if (node.input(input).shape()->at(axis) != 1)
        labels.inputs[input][axis] = labels.outputs[0].at(ResultRank() - Rank(input) + axis);
    }
  }
  void PassAllBut(const Ints& axes, int inputs = 1, bool drops = false) {
    for (int64_t axis = 0, to = 0; axis < Rank(); ++axis) {
      const bool is_mixed =
          std::ranges::any_of(axes, [&](int64_t a) { return Counted(a) == axis; });
      for (int i = 0; !is_mixed && i < inputs; ++i) Pass(i, axis, to);
      to += is_mixed && drops ? 0 : 1;
    }
  }

  Node node;
  AxisLabels labels;
};

void Elementwise(Labeller& l) {
  for (int i = 0; i < l.node.num_inputs(); ++i) l.Broadcast(i);
}

void Softmax(Labeller& l) {
  if (l.node.opset() < 13) return l.Pass(0, 0, 0, l.Axis(1));
  l.PassAllBut({l.Axis(-1)});
}

void Reduction(Labeller& l) {
  const Ints axes = l.node.op_type().starts_with("Arg") ? Ints{l.Axis(0)}
                                                        : l.node.GetIntsOrInput("axes", 1).value();
  if (!axes.empty() || l.node.GetInt("noop_with_empty_axes", 0) != 0)
    l.PassAllBut(axes, 1, l.node.GetInt("keepdims", 1) == 0);
}

void Transpose(Labeller& l) {
  const Ints perm = l.node.GetInts("perm");
  for (int64_t to = 0; to < l.Rank(); ++to)
    l.Pass(0, perm.empty() ? l.Rank() - 1 - to : perm.at(to), to);
}

void Squeeze(Labeller& l) {
  Ints axes = l.node.GetIntsOrInput("axes", 1).value();
  const bool drops_all_ones = axes.empty();
  for (int64_t axis = 0; drops_all_ones && axis < l.Rank(); ++axis) {
    if ((*l.node.input(0).shape())[axis] == 1) axes.push_back(axis);
  }
  l.PassAllBut(axes, 1, true);
}

void Unsqueeze(Labeller& l) {
  const Ints axes = l.node.GetIntsOrInput("axes", 1).value();
  for (int64_t to = 0, axis = 0; to < l.ResultRank(); ++to) {
    if (std::ranges::count(axes, to) + std::ranges::count(axes, to - l.ResultRank()) == 0)
      l.Pass(0, axis++, to);
  }
}

void Reshape(Labeller& l) {
  const auto ends = std::ranges::mismatch(*l.node.input(0).shape(), *l.node.output().shape());
  l.Pass(0, 0, 0, ends.in1 - l.node.input(0).shape()->begin());
}

// The axes that a list of one entry for each, or for each of `axes`, does something to.
Ints Touched(const Labeller& l, const Ints& axes, const std::function<bool(size_t)>& is_idle) {
  Ints touched;
  for (size_t i = 0; i < (axes.empty() ? static_cast<size_t>(l.Rank()) : axes.size()); ++i) {
    if (!is_idle(i)) touched.push_back(axes.empty() ? static_cast<int64_t>(i) : axes[i]);
  }
  return touched;
}

std::vector<Dim> ListOf(Node node, std::string_view attribute, int input) {
  if (node.input(input)) return node.input(input).facts().elements.value();
  const Ints list = node.GetInts(attribute);
  return {list.begin(), list.end()};
}

void Slice(Labeller& l) {
  const std::vector<Dim> starts = ListOf(l.node, "starts", 1);
  const std::vector<Dim> ends = ListOf(l.node, "ends", 2);
  const std::vector<Dim> steps = ListOf(l.node, "steps", 4);
  l.PassAllBut(Touched(l, l.node.GetIntsOrInput("axes", 3).value(), [&](size_t i) {
    return i >= starts.size() || (starts[i] == 0 && ends.at(i).constant() >= INT32_MAX &&
                                  (steps.empty() || steps.at(i) == 1));
  }));
}

void Pad(Labeller& l) {
  const std::vector<Dim> pads = ListOf(l.node, "pads", 1);
  l.PassAllBut(Touched(l, l.node.GetIntsOrInput("axes", 3).value(), [&](size_t i) {
    return pads.at(i) == 0 && pads.at(pads.size() / 2 + i) == 0;
  }));
}

void Tile(Labeller& l) {
  const std::vector<Dim> repeats = ListOf(l.node, "repeats", 1);
  l.PassAllBut(Touched(l, {}, [&](size_t i) { return repeats.at(i) == 1; }));
}

void Resize(Labeller& l) {
  Ints touched = Touched(l, {}, [&](size_t i) {
    return l.node.input(0).shape()->at(i) == l.node.output().shape()->at(i);
  });
  // A scale of 1.5 leaves a size of 1 as it is, but no other.
  const Value scales = l.node.input(l.node.opset() < 11 ? 1 : 2);
  if (scales && !l.node.input(3)) {
    const std::vector<double> factors = scales.constant().value().floats();
    std::ranges::copy(
        Touched(l, l.node.GetInts("axes"), [&](size_t i) { return factors.at(i) == 1; }),
        std::back_inserter(touched));
  }
  l.PassAllBut(touched);
}

void Gather(Labeller& l) {
  const int64_t axis = l.Axis(0);
  l.Pass(0, 0, 0, axis);
  l.Pass(1, 0, axis, l.Rank(1));
  l.Pass(0, axis + 1, axis + l.Rank(1), l.Rank() - axis - 1);
}

void GatherND(Labeller& l) {
  const int64_t outer = l.Rank(1) - 1;
  const int64_t inner = l.ResultRank() - outer;
  l.Pass(0, 0, 0, l.node.GetInt("batch_dims", 0));
  l.Pass(1, 0, 0, outer);
  l.Pass(0, l.Rank() - inner, outer, inner);
}

void OneHot(Labeller& l) {
  const int64_t axis = (l.node.GetInt("axis", -1) + l.ResultRank()) % l.ResultRank();
  l.Pass(0, 0, 0, axis);
  l.Pass(0, axis, axis + 1, l.Rank() - axis);
}

void MatMul(Labeller& l) {
  if (l.Rank(1) == 1) return l.Pass(0, 0, 0, l.Rank() - 1);
  l.Pass(1, l.Rank(1) - 1, l.ResultRank() - 1);
  if (l.Rank() == 1) return l.Pass(1, 0, 0, l.Rank(1) - 2);
  l.Broadcast(0, 1);
  l.Broadcast(1, 2);
}

void Gemm(Labeller& l) {
  l.Pass(0, l.node.GetInt("transA", 0) != 0 ? 1 : 0, 0);
  l.Pass(1, l.node.GetInt("transB", 0) != 0 ? 0 : 1, 1);
  l.Align(2);
}

void Normalization(Labeller& l) {
  l.Pass(0, 0, 0, l.Axis(-1));
  for (const int input : {1, 2}) l.Align(input);
}

void Quantization(Labeller& l) {
  if (l.node.GetInt("block_size", 0) > 0) return;
  const bool has_one_scale = Product(l.node.input(1).shape().value()) == 1;
  l.PassAllBut(has_one_scale ? Ints() : Ints{l.Axis(1)});
}

void Einsum(Labeller& l) {
  std::string equation = l.node.GetString("equation", "");
  std::erase(equation, ' ');
  std::string_view result = equation;
  if (result.find("->") == std::string_view::npos) throw std::bad_optional_access();
  const std::vector<std::string_view> terms = Pieces(TakeUntil(result, "->"), ",");
  // The ellipsis becomes characters that no letter is, numbered from the right.
  auto spelt_out = [](std::string_view term, int64_t rank) {
    std::string letters(term);
    const size_t dots = letters.find("...");
    std::string between;
    for (int64_t left = rank - std::ssize(term) + 3; left > 0; --left)
      between += static_cast<char>(left);
    return dots == std::string::npos ? letters : letters.replace(dots, 3, between);
  };
  const std::string kept = spelt_out(result, l.ResultRank());
  l.labels.broadcasts = true;
  for (int i = 0; i < std::ssize(terms); ++i) {
    const std::string letters = spelt_out(terms[i], l.Rank(i));
    for (int64_t axis = 0; axis < std::ssize(letters); ++axis) {
      const size_t to = kept.find(letters[axis]);
      if (to != std::string::npos && std::ranges::count(letters, letters[axis]) == 1)
        l.Pass(i, axis, static_cast<int64_t>(to));
    }
  }
}

void Recurrent(Labeller& l) {
  const int64_t axis = l.node.GetInt("layout", 0) != 0 ? 0 : 1;
  for (const int input : {0, 4, 5, 6}) {
    if (l.node.input(input)) l.labels.inputs.at(input).at(input == 4 ? 0 : axis) = 0;
  }
  for (Ints& output : l.labels.outputs) {
    if (!output.empty()) output.at(output.size() == 4 ? 2 * axis : axis) = 0;
  }
}

void Attention(Labeller& l) {
  for (const int input : {0, 1, 2, 4, 5, 6}) l.Pass(input, 0, 0);
  if (l.node.input(3).rank() == 4) l.Pass(3, 0, 0);
}

void RotaryEmbedding(Labeller& l) {
  for (const int input : {0, 1, 2, 3}) {
    if (input == 0 || (input == 3) == static_cast<bool>(l.node.input(3))) l.Pass(input, 0, 0);
  }
}

using Rule = void (*)(Labeller&);

const std::map<std::string_view, Rule>& Rules() {
  static const auto* const rules = [] {
    auto* all = new std::map<std::string_view, Rule>;
    auto add = [&](std::string_view op_types, Rule rule) {
      for (const std::string_view name : Pieces(op_types, " ")) (*all)[name] = rule;
    };
    add("Mean", Elementwise);
    add("PRelu", [](Labeller& l) { l.PassAllBut({}), l.Align(1); });
    add("DequantizeLinear QuantizeLinear", Quantization);
    add("CastLike Dropout Expand Shrink", [](Labeller& l) { l.Broadcast(0); });
    add("Hardmax LogSoftmax Softmax", Softmax);
    add("ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
        "ReduceMin ReduceProd ReduceSum ReduceSumSquare",
        Reduction);
    add("CumProd CumSum", [](Labeller& l) { l.PassAllBut(l.node.input(1).ints().value()); });
    add("LpNormalization TopK", [](Labeller& l) { l.PassAllBut({l.Axis(-1)}); });
    add("Split", [](Labeller& l) { l.PassAllBut({l.Axis(0)}); });
    add("Concat GatherElements ScatterElements",
        [](Labeller& l) { l.PassAllBut({l.Axis(0)}, l.node.num_inputs()); });
    add("LayerNormalization RMSNormalization", Normalization);
    add("Trilu", [](Labeller& l) { l.Pass(0, 0, 0, l.Rank() - 2); });
    add("AveragePool Conv ConvInteger ConvTranspose DFT DepthToSpace GlobalAveragePool "
        "GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool "
        "QLinearConv STFT SpaceToDepth",
        [](Labeller& l) { l.Pass(0, 0, 0); });
    // Further results are statistics of the batch, or positions that count its samples.
    add("BatchNormalization MaxPool", [](Labeller& l) {
      if (l.node.output(1).use_count() == 0 && l.node.GetInt("training_mode", 0) == 0)
        l.Pass(0, 0, 0);
    });
    add("GridSample", [](Labeller& l) { l.Pass(0, 0, 0), l.Pass(1, 0, 0); });
    add("DynamicQuantizeLinear", [](Labeller& /*l*/) {});
    add("Flatten Reshape", Reshape);
    add("Resize Upsample", Resize);
    add("MatMul MatMulInteger", MatMul);
    add("GRU LSTM RNN", Recurrent);
    all->insert({{"Attention", Attention},
                 {"Einsum", Einsum},
                 {"Gather", Gather},
                 {"GatherND", GatherND},
                 {"Gemm", Gemm},
                 {"OneHot", OneHot},
                 {"Pad", Pad},
                 {"RotaryEmbedding", RotaryEmbedding},
                 {"Slice", Slice},
                 {"Squeeze", Squeeze},
                 {"Tile", Tile},
                 {"Transpose", Transpose},
                 {"Unsqueeze", Unsqueeze}});
    return all;
  }();
  return *rules;
}

}  // namespace
}  // namespace axis_labels

std::optional<AxisLabels> LabelAxes(Node node) {
  const auto found = axis_labels::Rules().find(OperatorKey(node));
  const axis_labels::Rule rule = HasTrait(node, OpTrait::kElementwise) ? axis_labels::Elementwise
                                 : found != axis_labels::Rules().end() ? found->second
                                                                       : nullptr;
  if (!rule || !SignatureOf(node) || FindSignatureError(node, *SignatureOf(node))) return {};
  try {
    axis_labels::Labeller labeller(node);
    rule(labeller);
    return std::move(labeller.labels);
  } catch (const std::bad_optional_access&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

}  // namespace onnxmend
