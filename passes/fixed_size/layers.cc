// Operators that pass the padding on, since they treat the entries of some axes apart.
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

std::vector<Padded> InputsOf(const Padder& p) {
  std::vector<Padded> inputs;
  for (Value input : p.node.inputs()) inputs.push_back(p.Of(input));
  return inputs;
}

// Each result gets the counts of its leading axes.
Outcome OnBuffers(Padder& p, const std::vector<Padded>& inputs, const Values& counts) {
  Values buffers;
  for (const Padded& input : inputs) buffers.push_back(input.buffer);
  Values results = p.b.Recompute(p.node, buffers);
  for (int i = 0; i < std::ssize(results); ++i) {
    if (p.node.output(i)) results[i] = p.Finish({results[i], counts}, p.node.output(i));
  }
  return results;
}

// Of all axes but the last `spared`.
Values BroadcastAll(const Padder& p, std::vector<Padded>& inputs, int64_t spared = 0) {
  int64_t rank = 0;
  for (const Padded& input : inputs) rank = std::max(rank, std::ssize(input.counts));
  Values counts(std::max<int64_t>(rank - spared, 0));
  for (int64_t back = spared + 1; back <= rank; ++back) {
    std::vector<std::pair<Padded*, int64_t>> axes;
    for (Padded& input : inputs) {
      if (back <= std::ssize(input.counts)) axes.emplace_back(&input, input.counts.size() - back);
    }
    counts[rank - back] = p.Broadcast(axes).count;
  }
  return counts;
}

// Only the first input is padded, and only before this axis.
Outcome ApartBefore(Padder& p, int64_t axis) {
  const std::vector<Padded> inputs = InputsOf(p);
  auto is_padded = [](const Padded& x) { return x.IsPaddedFrom(0); };
  if (inputs[0].IsPaddedFrom(axis) || std::any_of(inputs.begin() + 1, inputs.end(), is_padded))
    return NoMatch();
  return OnBuffers(p, inputs, inputs[0].counts);
}

Outcome OverBatch(Padder& p) { return ApartBefore(p, 1); }

Outcome Gemm(Padder& p) {
  const Value bias = p.node.input(2);
  const bool has_rows = bias.rank() == 2 && DimsOf(bias)[0] != 1;
  return p.node.GetInt("transA", 0) != 0 || has_rows ? NoMatch() : OverBatch(p);
}

Outcome MatMul(Padder& p) {
  std::vector<Padded> inputs = InputsOf(p);
  Padded& x = inputs[0];
  Padded& y = inputs[1];
  const int64_t x_inner = RankOf(x.buffer) - 1;
  const int64_t y_inner = std::max<int64_t>(RankOf(y.buffer) - 2, 0);
  p.Align({{&x, x_inner}, {&y, y_inner}});
  x.buffer = p.Masked(x, 0, Ints{x_inner});
  y.buffer = p.Masked(y, 0, Ints{y_inner});
  Values counts = BroadcastAll(p, inputs, 2);
  if (x.counts.size() > 1) counts.push_back(x.counts[x_inner - 1]);
  if (y.counts.size() > 1) counts.push_back(y.counts.back());
  return OnBuffers(p, inputs, counts);
}

// Zeros beyond the true size are what the operator pads with itself.
Outcome Convolution(Padder& p) {
  const Node node = p.node;
  std::vector<Padded> inputs = InputsOf(p);
  Padded& x = inputs[0];
  if (!x.IsPaddedFrom(1)) return OverBatch(p);
  const std::string padding = node.GetString("auto_pad", "NOTSET");
  if (x.counts[1] || inputs[1].IsPaddedFrom(0) || padding.starts_with("SAME") ||
      node.FindAttribute("output_shape"))
    return NoMatch();
  const int64_t rank = RankOf(x.buffer) - 2;
  auto setting = [&](std::string_view name, int64_t i, int64_t usual) {
    return node.GetInts(name, Ints(2 * rank, usual)).at(i);
  };
  Values counts = x.counts;
  for (int64_t i = 0; i < rank; ++i) {
    Value& count = counts[i + 2];
    if (!count) continue;
    const Value reach = (p.Length(inputs[1], i + 2) - 1) * setting("dilations", i, 1) + 1;
    const int64_t pads = setting("pads", i, 0) + setting("pads", i + rank, 0);
    const int64_t stride = setting("strides", i, 1);
    if (node.Is("Conv"))
      x.buffer = p.Fit(x.buffer, i + 2, p.Most(p.Length(x, i + 2), reach - pads));
    count = p.Most(node.Is("Conv")
                       ? (count + pads - reach + stride) / stride
                       : (count - 1) * stride + reach + (setting("output_padding", i, 0) - pads),
                   0);
  }
  x.buffer = p.Masked(x, 0, Iota(2, rank + 2));
  return OnBuffers(p, inputs, counts);
}

// A wild box would cost time, and a wild image would fail.
Outcome RoiAlign(Padder& p) {
  std::vector<Padded> inputs = InputsOf(p);
  if (inputs[0].IsPaddedFrom(2) || inputs[1].IsPaddedFrom(1)) return NoMatch();
  const Value count = p.Align({{&inputs[1], 0}, {&inputs[2], 0}}).count;
  for (const int i : {1, 2}) inputs[i].buffer = p.Masked(inputs[i], 0);
  return OnBuffers(p, inputs, {count, inputs[0].counts.at(1)});
}

Outcome GridSample(Padder& p) {
  std::vector<Padded> inputs = InputsOf(p);
  Padded& grid = inputs[1];
  if (inputs[0].IsPaddedFrom(2) || grid.counts.back()) return NoMatch();
  Values counts = {p.Align({{inputs.data(), 0}, {&grid, 0}}).count, inputs[0].counts.at(1)};
  counts.insert(counts.end(), grid.counts.begin() + 1, grid.counts.end() - 1);
  grid.buffer = p.Masked(grid, 0);
  return OnBuffers(p, inputs, counts);
}

}  // namespace

Outcome Elementwise(Padder& p) {
  std::vector<Padded> inputs = InputsOf(p);
  const Values counts = BroadcastAll(p, inputs);
  if ((p.node.Is("Div") || p.node.Is("Mod")) && IsInteger(TypeOf(inputs[1].buffer))) {
    Padded& divisor = inputs[1];
    divisor.buffer = p.Masked(divisor, 1);
    // It is 0 only where there is nothing to divide.
    if (!divisor.IsPaddedFrom(0) && RangeOf(divisor.buffer).lowest <= 0 &&
        !divisor.buffer.constant())
      divisor.buffer = p.b.Where(p.b.Equal(divisor.buffer, 0), 1, divisor.buffer);
  }
  return OnBuffers(p, inputs, counts);
}

void AddLayers(Rules& rules) {
  for (const char* name :
       {"Bernoulli", "Dropout", "Mean", "PRelu", "RandomNormalLike", "RandomUniformLike", "Shrink"})
    rules[name] = Elementwise;
  rules["CastLike"] = [](Padder& p) { return p.b.CastLike(p.node.input(0), p.node.input(1)); };
  for (const char* name : {"AveragePool", "ConvInteger", "DepthToSpace", "GlobalAveragePool",
                           "GlobalLpPool", "GlobalMaxPool", "GroupNormalization",
                           "InstanceNormalization", "LRN", "LpPool", "QLinearConv", "SpaceToDepth"})
    rules[name] = OverBatch;
  rules["BatchNormalization"] = [](Padder& p) {
    const bool is_training = p.node.GetInt("training_mode", 0) != 0 || p.node.num_outputs() > 1;
    return is_training || p.Input(0).counts.at(1) ? NoMatch() : ApartBefore(p, INT32_MAX);
  };
  rules["Conv"] = rules["ConvTranspose"] = Convolution;
  rules["DequantizeLinear"] = rules["QuantizeLinear"] = [](Padder& p) {
    const bool has_one_scale = Product(DimsOf(p.node.input(1))) == 1;
    return ApartBefore(
        p, has_one_scale ? INT32_MAX : AxisOf(p.node.input(0), p.node.GetInt("axis", 1)));
  };
  rules["Det"] = rules["Trilu"] = [](Padder& p) {
    return ApartBefore(p, RankOf(p.node.input(0)) - (p.node.Is("Det") ? 2 : 0));
  };
  rules["Gemm"] = Gemm;
  rules["GridSample"] = GridSample;
  rules["LayerNormalization"] = rules["RMSNormalization"] = [](Padder& p) {
    return ApartBefore(p, AxisOf(p.node.input(0), p.node.GetInt("axis", -1)));
  };
  rules["MatMul"] = MatMul;
  rules["MaxPool"] = OverBatch;
  rules["RoiAlign"] = RoiAlign;
}

}  // namespace onnxmend::fixed_size
